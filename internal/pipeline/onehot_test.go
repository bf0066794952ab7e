package pipeline_test

import (
	"math"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestOneHotProductBecomesLookup(t *testing.T) {
	for _, c := range []struct {
		name      string
		positions []int32
		corner    float32
		lookup    bool
	}{
		{"one-hot", []int32{0, 1, 2}, 1, true},
		{"a position twice", []int32{0, 1, 1}, 1, false},
		{"infinity times zero", []int32{0, 1, 2}, float32(math.Inf(1)), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := ir.NewProgram()
			keys := b.Region.NewParam(ir.TypeOf(ir.Int32, dim.One, b.Program.NewSize()))
			hot := b.Cast(b.Apply(ir.Equal, b.Unsqueeze(keys, 2), b.Const(ir.VectorOf(c.positions...))), ir.Float32)
			b.Region.Results = []*ir.Value{b.MatMul(hot, b.Const(ir.TensorOf([]float32{c.corner, 2, 3, 4, 5, 6}, 3, 2)))}
			inputs := []*ir.Tensor{ir.TensorOf([]int32{2, 0, -1, 3, 1, 1 << 30}, 1, 6)}
			want, err := b.Program.Eval(inputs)
			if err != nil {
				t.Fatal(err)
			}
			if err := pipeline.Run(b.Program, pipeline.Options{Level: 1}); err != nil {
				t.Fatal(err)
			}
			if got, err := b.Program.Eval(inputs); err != nil || !got[0].Equal(want[0]) {
				t.Errorf("got %v, %v; want %v", got, err, want)
			}
			if text := b.Program.String(); strings.Contains(text, "matmul") == c.lookup {
				t.Errorf("lookup should be %v:\n%s", c.lookup, text)
			}
		})
	}
}
