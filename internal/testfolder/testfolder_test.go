package testfolder

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/ir"
)

func vector[T ir.Element](data ...T) tensorfile.Value {
	return tensorfile.Value{Tensor: ir.VectorOf(data...)}
}

func TestCompare(t *testing.T) {
	nan, inf, l2 := math.NaN(), math.Inf(1), Tolerance{RelativeL2: 0.1}
	sequence := func(items ...tensorfile.Value) tensorfile.Value {
		return tensorfile.Value{Kind: onnx.KindSequence, Items: items}
	}
	mapOf := func(keys []string, values ...float32) tensorfile.Value {
		return tensorfile.Value{Kind: onnx.KindMap, Keys: ir.VectorOf(keys...), Tensor: ir.VectorOf(values...)}
	}
	for _, c := range []struct {
		got, want tensorfile.Value
		tolerance Tolerance
		message   string
	}{
		{vector(1000.9, nan, inf), vector(1000, nan, inf), DefaultTolerance, ""},
		{vector(1, 1001.1, 9), vector(1., 1000, 3), DefaultTolerance, "2 of 3 elements differ (rtol 0.001, atol 1e-07); the worst is at [2]: got 9, want 3"},
		{vector(nan), vector(1.), DefaultTolerance, "got NaN, want 1"},
		{vector(1.), vector(inf), DefaultTolerance, "got 1, want +Inf"},
		{vector(-inf), vector(inf), DefaultTolerance, "got -Inf"},
		{vector[int64](1<<62 + 1), vector[int64](1 << 62), l2, "1 of 1 elements differ"},
		{vector("a"), vector("b"), DefaultTolerance, `got "a", want "b"`},
		{vector[float32](1), vector(1.), DefaultTolerance, "got type float32, want float64"},
		{vector(1., 1), vector(1.), DefaultTolerance, "got shape [2], want [1]"},
		{vector(10, 0.9), vector(10., 0), l2, ""},
		{vector(10, 1.1), vector(10., 0), l2, "relative L2 error is 0.11"},
		{vector(10, nan), vector(10., 0), l2, "got NaN"},
		{vector(3e200), vector(1e200), l2, "relative L2 error is 2,"},
		{vector(3e-200), vector(1e-200), l2, "relative L2 error is 2,"},
		{vector(1.), sequence(vector(1.)), l2, "got a tensor, want a sequence"},
		{sequence(vector(1.), vector(2.)), sequence(vector(1.), vector(3.)), l2, "item 1: "},
		{sequence(), sequence(vector(1.)), l2, "of 0 items, want 1"},
		{mapOf([]string{"a", "b"}, 1, 2), mapOf([]string{"b", "a"}, 2, 1), l2, ""},
		{mapOf([]string{"a", "b"}, 1, 2), mapOf([]string{"b", "c"}, 2, 1), l2, `lacks key "c"`},
	} {
		err := c.tolerance.Compare(c.got, c.want)
		if (err == nil) != (c.message == "") || err != nil && !strings.Contains(err.Error(), c.message) {
			t.Errorf("got %v, want %q", err, c.message)
		}
	}
}

func TestFind(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{"b/model.onnx", "a/deep/net.onnx", "a/deep/test_data_set_10/x", "a/deep/test_data_set_2/x", "c/notes.txt"} {
		path := filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Find(root)
	want := []Folder{
		{"deep", filepath.Join(root, "a/deep"), filepath.Join(root, "a/deep/net.onnx")},
		{"b", filepath.Join(root, "b"), filepath.Join(root, "b/model.onnx")},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	sets, err := got[0].DataSets(&onnx.Graph{})
	if err != nil || len(sets) != 2 || sets[0].Name != "test_data_set_2" {
		t.Fatalf("got data sets %v, %v", sets, err)
	}
	if err := sets[0].Check("y", vector(1.), DefaultTolerance); err == nil {
		t.Error("an output with no expected value passed")
	}
	if _, err := got[1].DataSets(&onnx.Graph{}); err == nil {
		t.Error("a folder without data was accepted")
	}
	if _, err := Find(filepath.Join(root, "c")); err == nil {
		t.Error("a folder without tests was accepted")
	}
}

func TestFilesThatNameTheirPortsMayComeInAnyOrder(t *testing.T) {
	folder := Folder{Dir: t.TempDir()}
	set := filepath.Join(folder.Dir, "test_data_set_0")
	if err := os.Mkdir(set, 0o777); err != nil {
		t.Fatal(err)
	}
	write := func(file, name string, tensor *ir.Tensor) {
		data, err := onnx.MarshalTensor(name, tensor)
		if err == nil {
			err = os.WriteFile(filepath.Join(set, file), data, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	const oneAndAHalf = 0x3fc0 // as the bits of a bfloat16
	write("input_0.pb", "counts", ir.VectorOf[uint16](oneAndAHalf))
	write("input_1.pb", "narrow", ir.VectorOf[uint16](oneAndAHalf))
	write("output_0.pb", "plain", ir.VectorOf[float32](2))
	sets, err := folder.DataSets(&onnx.Graph{
		Inputs:  []*onnx.ValueInfo{{Name: "narrow", Type: &onnx.Type{Elem: ir.BFloat16}}, {Name: "counts", Type: &onnx.Type{Elem: ir.Uint16}}},
		Outputs: []*onnx.ValueInfo{{Name: "list", Type: &onnx.Type{Kind: onnx.KindSequence}}, {Name: "plain", Type: &onnx.Type{Elem: ir.Float32}}},
		Nodes:   []*onnx.Node{{Outputs: []string{"list", "plain"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if narrow, counts := sets[0].Inputs["narrow"].Tensor, sets[0].Inputs["counts"].Tensor; narrow.Float(0) != 1.5 || counts.Int(0) != oneAndAHalf {
		t.Errorf("the inputs are %v and %v", narrow.Float(0), counts.Float(0))
	}
	if err := sets[0].Check("plain", vector[float32](2), DefaultTolerance); err != nil {
		t.Error(err)
	}
}

func TestZooDataFitsItsModels(t *testing.T) {
	zoo := os.Getenv("ONNXC_ZOO")
	if zoo == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	folders, err := Find(filepath.Join(zoo, "cases"), filepath.Join(zoo, "onnx"))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range folders {
		m, err := onnx.Load(f.Model)
		if err != nil {
			t.Fatal(err)
		}
		sets, err := f.DataSets(m.Graph)
		if _, toleranceErr := f.Tolerance(); err != nil || toleranceErr != nil {
			t.Errorf("%s: %v, %v", f.Name, err, toleranceErr)
		}
		for _, set := range sets {
			for _, in := range m.Graph.RunInputs() {
				v, err := set.Input(in.Name)
				if err != nil || v.Kind != in.Type.Kind || v.Kind == onnx.KindTensor && v.Tensor.Elem != in.Type.Elem {
					t.Errorf("%s: input %q is not %v: %v", f.Name, in.Name, in.Type, err)
				}
			}
			for _, out := range m.Graph.Outputs {
				if err := set.Check(out.Name, set.Outputs[out.Name], Tolerance{}); err != nil {
					t.Errorf("%s: %v", f.Name, err)
				}
			}
		}
	}
}
