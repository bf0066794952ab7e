package plan

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestParametersHideHowSizesComeAbout(t *testing.T) {
	n, m := dim.Size(0), dim.Size(1)
	half := n.Plus(1).Div(dim.Of(2))
	for _, c := range []struct {
		shape []dim.Dim
		want  string
	}{
		{[]dim.Dim{m, n.Plus(2), dim.Of(3)}, "[$0, $1+2, 3]"},
		{[]dim.Dim{m, half.Plus(2), dim.Of(3)}, "[$0, $1+2, 3]"},
		{[]dim.Dim{half.Times(4), m.Times(2)}, "[$0, $1]"},
		{[]dim.Dim{n.Add(m), half.Plus(-1)}, "[$0, $1]"},
		{[]dim.Dim{n, n.Add(m)}, "[$0, $0+$1]"},
		{[]dim.Dim{n.Times(2), n}, "[2*$0, $0]"},
		{[]dim.Dim{n.Times(256)}, "[256*$0]"},
	} {
		actual := kernel.Temp(ir.Float32, c.shape...)
		ps := newParameters([]kernel.Operand{actual}, nil)
		hidden := ps.hideOperands([]kernel.Operand{actual})[0]
		if got := dim.FormatShape(hidden.Shape, nil); got != c.want || !hidden.IsDense() {
			t.Errorf("%v is shown as %s with strides %v, want a dense %s", c.shape, got, hidden.Strides, c.want)
		}
		if got := mapDims(slices.Concat(hidden.Shape, hidden.Strides), ps.reveal); !slices.Equal(got, slices.Concat(actual.Shape, actual.Strides)) {
			t.Errorf("%v comes back as %v", c.shape, got)
		}
	}
}
