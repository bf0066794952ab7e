package codegen_test

import (
	_ "embed"
	"image"
	"math"
	"path/filepath"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/picturefile"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

//go:embed testdata/torchvision_answers.py
var torchvisionAnswers string

func TestImagesAreResizedAsTorchvisionDoes(t *testing.T) {
	dir, text := t.TempDir(), ""
	reference.Python(t, "export", torchvisionAnswers, dir)
	inputs := map[string]string{"bicubic": "crop=256,bicubic", "bilinear": "crop=256", "whole": "crop=224,bicubic", "stretched": "bicubic", "padded": "crop=201"}
	for name := range inputs {
		inputs[name] += ",antialias,scale=1"
		text += "input " + name + " float32[224, 224, 3]\n" + name + "_seen = Identity(" + name + ")\noutput " + name + "_seen\n"
	}
	w := newWorkspace(t)
	p, err := w.Add(onnxtext.Parse(text), compile.Options{Level: 1, Targets: []string{"native"}, Images: inputs})
	if err == nil {
		err = w.Build(t.Context())
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.png"))
	if err != nil || len(files) == 0 {
		t.Fatalf("%d pictures: %v", len(files), err)
	}
	for _, file := range files {
		picture, err := picturefile.Read(file)
		if err != nil {
			t.Fatal(err)
		}
		p.Pictures = map[string]image.Image{}
		for name := range inputs {
			p.Pictures[name] = picture
		}
		outputs, err := p.Run(t.Context(), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for name, options := range inputs {
			want, err := tensorfile.Read(file+"."+name+".npy", nil)
			if err != nil {
				t.Fatal(err)
			}
			var mean, most float64
			for i := range want.Tensor.Len() {
				gap := math.Abs(outputs[name+"_seen"].Tensor.Float(i) - want.Tensor.Float(i))
				mean, most = mean+gap/float64(want.Tensor.Len()), max(most, gap)
			}
			t.Logf("%s, %s: %.2g on average, and %g at most", filepath.Base(file), options, mean, most)
			if !(mean <= 0.05 && most <= 2) {
				t.Fail()
			}
		}
	}
}
