package onnxc_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/onnxc/onnxc"
)

func ExampleCompile() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)

	result, err := onnxc.Compile("examples/digits/digits.onnx", onnxc.Options{
		Dir:  filepath.Join(module, "digits"),
		Dims: map[string]int{"batch": 1},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote package", result.Package)
	// Output: wrote package digits
}

// A test can check that a committed package is what its model and options give.
func ExampleCompile_check() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)

	options := onnxc.Options{Dir: filepath.Join(module, "digits")}
	if _, err := onnxc.Compile("examples/digits/digits.onnx", options); err != nil {
		log.Fatal(err)
	}

	options.Check = true
	for _, model := range []string{"examples/digits/digits.onnx", "examples/models/digits_retrained.onnx"} {
		_, err := onnxc.Compile(model, options)
		fmt.Println(filepath.Base(model), "is stale:", errors.Is(err, onnxc.ErrStale))
	}
	// Output:
	// digits.onnx is stale: false
	// digits_retrained.onnx is stale: true
}

// An encoder and its decoder become two methods of one Model. The decoder's stream keeps its cache.
func ExampleCompile_graphs() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)

	cache := onnxc.State{Input: "past_key_values.*.decoder.*", Output: "present.*.decoder.*"}
	result, err := onnxc.Compile("", onnxc.Options{
		Dir: filepath.Join(module, "whisper"),
		Graphs: []onnxc.Graph{
			{Name: "encode", Path: "examples/models/encoder.onnx"},
			{Name: "next", Path: "examples/models/decoder_with_past.onnx", Options: onnxc.Options{States: []onnxc.State{cache}}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote package", result.Package)
	// Output: wrote package whisper
}

// A program that is already built takes the file by the generated package's WithWeightsFile.
func ExampleWriteWeights() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)

	dir := filepath.Join(module, "digits")
	if _, err := onnxc.Compile("examples/digits/digits.onnx", onnxc.Options{Dir: dir, SwappableWeights: true}); err != nil {
		log.Fatal(err)
	}

	options := onnxc.WeightsOptions{For: dir, Out: filepath.Join(module, "retrained.bin")}
	for _, model := range []string{"examples/models/digits_retrained.onnx", "examples/models/vad.onnx"} {
		err := onnxc.WriteWeights(model, options)
		fmt.Println(filepath.Base(model), "fits:", err == nil)
	}
	// Output:
	// digits_retrained.onnx fits: true
	// vad.onnx fits: false
}

func ExampleCompileTokenizer() {
	module, err := os.MkdirTemp("", "module")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(module)

	result, err := onnxc.CompileTokenizer("examples/chat/testdata/tokenizer.json", onnxc.TokenizerOptions{Dir: filepath.Join(module, "words")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote package", result.Package)
	// Output: wrote package words
}
