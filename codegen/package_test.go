package codegen_test

import (
	"bytes"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/rt"
)

func generate(t *testing.T, model *onnx.Model, options compile.Options) map[string][]byte {
	t.Helper()
	p, err := compile.Model(model, options)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, file := range p.Files {
		files[file.Name] = bytes.Join(file.Chunks, nil)
	}
	return files
}

func TestFieldNames(t *testing.T) {
	for name, want := range map[string]string{
		"input_ids": "InputIDs", "token.id": "TokenID", "url:0": "Url0", "0": "X0", "": "X", "/a/b-c": "ABC",
		"stateN": "StateN", "émission": "Émission", "入力": "X入力", "idle_Ids": "IdleIds",
	} {
		if got := codegen.FieldName(name); got != want {
			t.Errorf("%q becomes %s, want %s", name, got, want)
		}
	}
	model := onnxtext.Parse("input a.b float32[1]\ninput a_b float32[1]\ninput a-b float32[1]\ninput c float32[1]\ny = Sum(a.b, a_b, a-b, c)\noutput y")
	p, err := compile.Model(model, compile.Options{Renames: map[string]string{"c": "AB_2"}})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"AB", "AB_3", "AB_4", "AB_2"} {
		if got := p.Inputs[i].GoName; got != want {
			t.Errorf("input %d is %s, want %s", i, got, want)
		}
	}
}

func TestPackageNames(t *testing.T) {
	for base, want := range map[string]string{"GTCRN-v2.1": "gtcrn_v2_1", "3d": "model_3d", "select": "select_model", "main": "main_model", "AUX": "aux_model", "com1": "com1_model", "com10": "com10", "a_test": "a_test_model", "模型": "model"} {
		if got := codegen.PackageName(base); got != want {
			t.Errorf("%q becomes %s, want %s", base, got, want)
		}
	}
}

func TestPackageIsTidyAndExportsOnlyItsAPI(t *testing.T) {
	want := strings.Fields("ErrClosed ErrInput ErrLimit Info Inputs Metadata Model New Option Outputs Tensor WithMaxRuns WithMemoryLimit WithThreads")
	for _, model := range []*onnx.Model{onnxtext.Parse(denseModel), onnxtext.Parse(loopModel), onnxtext.Parse(scalesModel), hostileModel()} {
		var exported []string
		for name, source := range generate(t, model, compile.Options{Level: 2}) {
			if regexp.MustCompile(`(?m)^\s*(//go:embed /|func init|// ?\+build)`).Match(source) {
				t.Errorf("%s has a line that came from the model", name)
			}
			if !strings.HasSuffix(name, ".go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			if formatted, _ := format.Source(source); !bytes.Equal(formatted, source) || !ast.IsGenerated(file) || file.GoVersion != "go1.24" {
				t.Errorf("%s is not formatted, or lacks its header", name)
			}
			for _, imported := range file.Imports {
				if strings.Contains(imported.Path.Value, ".") {
					t.Errorf("%s imports %s", name, imported.Path.Value)
				}
			}
			for declared := range file.Scope.Objects {
				if token.IsExported(declared) {
					exported = append(exported, declared)
				}
			}
		}
		slices.Sort(exported)
		if !slices.Equal(exported, want) {
			t.Errorf("exports %v, want %v", exported, want)
		}
	}
}

// scalesModel has the same layer at three scales of an image, one of whose axes has no name.
const scalesModel = `input image float32[batch, 16, height, ?]
const w float32[16, 16, 1, 1]
const d float32[16, 1, 3, 3]
a = Conv(image, d) group=16 pads=[1, 1, 1, 1] strides=[2, 2]
b = Conv(a, d) group=16 pads=[1, 1, 1, 1] strides=[2, 2]
c = Conv(b, d) group=16 pads=[1, 1, 1, 1] strides=[2, 2]
e = Conv(c, d) group=16 pads=[1, 1, 1, 1] strides=[2, 2]
y = Conv(e, w)
output y`

func TestLayersOfRunTimeSizeShareKernels(t *testing.T) {
	files := generate(t, onnxtext.Parse(scalesModel), compile.Options{Level: 2})
	for _, kernel := range []string{"depthwise", "fillBorders"} {
		calls := regexp.MustCompile(`f\.(`+kernel+`_\d+)\(`).FindAllSubmatch(files["steps.go"], -1)
		if len(calls) < 3 || bytes.Count(files["kernels.go"], []byte("func "+kernel)) != 1 {
			t.Errorf("%d layers do not share one kernel %s:\n%s", len(calls), kernel, files["steps.go"])
		}
	}
}

func TestLayersThatDifferInAConstantShareAKernel(t *testing.T) {
	const model = "input x float32[40]\na = LeakyRelu(x) alpha=0.25\nb = LeakyRelu(x) alpha=0.375\noutput a\noutput b"
	files := generate(t, onnxtext.Parse(model), compile.Options{Level: 2})
	steps := string(files["steps.go"])
	if bytes.Count(files["kernels.go"], []byte("func mapMul")) != 1 || !strings.Contains(steps, ", 0x3e800000)") || !strings.Contains(steps, ", 0x3ec00000)") {
		t.Errorf("the slopes are not arguments of one kernel:\n%s", steps)
	}
}

func TestGeneratedCodeIsForReaders(t *testing.T) {
	files := generate(t, onnxtext.Parse(scalesModel), compile.Options{Level: 2})
	for name, wanted := range map[string][]string{
		"model.go":        {"[batch, 16, height, image[3]]"},
		"steps.go":        {"f.size.batch", "f.size.height_1", "f.size.imageAxis3_1"},
		"kernels_amd64.s": {"\nshares", "\ndepth", "\n#define "},
		"kernels_arm64.s": {"\nshares", "\ndepth", "\n#define "},
	} {
		for _, text := range wanted {
			if !bytes.Contains(files[name], []byte(text)) {
				t.Errorf("%s lacks %q", name, text)
			}
		}
	}
	if arithmetic := regexp.MustCompile(`f\.Launch|rtSizeDiv|max\(|f\.size\.\w+ =`).Find(files["steps.go"]); arithmetic != nil {
		t.Errorf("steps.go has %q", arithmetic)
	}
	for name, source := range files {
		if name != ".gitattributes" && !bytes.Contains(files[".gitattributes"], []byte("/"+name+" linguist-generated=true")) {
			t.Errorf("%s is not marked as generated", name)
		}
		if nameless := regexp.MustCompile(`\b[nd]\d+\b[^,]|(?m)^loop\d+:|//.*\$\d`).Find(source); nameless != nil && path.Ext(name) != ".bin" {
			t.Errorf("%s has %q", name, nameless)
		}
	}
}

// A graph's own declarations are some word and then its name, as in runParts for a graph called parts.
func TestRuntimeLeavesRoomForAnyGraphName(t *testing.T) {
	const words = `steps(\d+|OfBlock)|blocking|(read|check|derive|hasUsual)(General)?Sizes\d*|(separate|stack)States|modelSpec|texts\d+|test(Data|Sets?|Tolerance)|newTestModel`
	const method = `func \(\w+ \*Frame\) ` // run is only ever a method of Frame
	declaration := regexp.MustCompile(`(?m)^(` + method + `run|(` + method + `|func |type |var |const )(` + words + `))[A-Z]\w*`)
	paths, err := fs.Glob(rt.Source, "*/*.go")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no sources: %v", err)
	}
	for _, path := range paths {
		source, err := fs.ReadFile(rt.Source, path)
		if err != nil {
			t.Fatal(err)
		}
		if found := declaration.Find(source); found != nil && !strings.HasSuffix(path, "_test.go") {
			t.Errorf("%s has %s, which a graph's name could clash with", path, found)
		}
	}
}

func TestOnlyReachableCodeIsCopied(t *testing.T) {
	convolution := regexp.MustCompile(`(func|TEXT) \W?(rtConv\[|correlate|conv)`)
	has := func(text string, level int, pattern *regexp.Regexp) bool {
		for _, source := range generate(t, onnxtext.Parse(text), compile.Options{Level: level}) {
			if pattern.Match(source) {
				return true
			}
		}
		return false
	}
	for _, level := range []int{0, 2} {
		if !has("input x float32[1, 2, 9, 9]\nconst w float32[4, 2, 3, 3]\ny = Conv(x, w)\noutput y", level, convolution) {
			t.Errorf("-O%d: the test does not recognise convolution code", level)
		}
		if has(denseModel, level, convolution) || has(denseModel, level, regexp.MustCompile(`"os"|"fmt"|"reflect"|rtCarry`)) {
			t.Errorf("-O%d: a model without convolutions, streams or external weights has code for them", level)
		}
	}
}

func TestGrowingStateIsAppendedInPlace(t *testing.T) {
	p, err := compile.Plan(onnxtext.Parse(cacheModel), compile.Options{Level: 2, Options: frontend.Options{States: [][2]string{{"past", "present"}, {"sum", "sum_out"}}}})
	if err != nil {
		t.Fatal(err)
	}
	if p.States[0].Axis != 2 || p.States[1].Axis != -1 {
		t.Errorf("the axes that grow are %d and %d, want 2 and -1", p.States[0].Axis, p.States[1].Axis)
	}
}

func TestWeightsAreSplitBelowTheLimit(t *testing.T) {
	count := 0
	for name, data := range generate(t, onnxtext.Parse(denseModel), compile.Options{Level: 2, FileBytes: 10_000}) {
		if strings.HasSuffix(name, ".bin") {
			count++
			if len(data) > 10_000 {
				t.Errorf("%s has %d bytes", name, len(data))
			}
		}
	}
	if count < 3 {
		t.Errorf("the weights are in %d files", count)
	}
}
