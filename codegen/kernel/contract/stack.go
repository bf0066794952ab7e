package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Stack implements kernel.Stackable.
func (p *Product) Stack(inputs []kernel.Operand, output kernel.Operand) (kernel.Stacking, bool) {
	x, w, columns := inputs[first], inputs[second], output.Rank()-1
	if columns < 0 || !isPackable(w) || x.Shape[columns] != dim.One || dim.Product(w.Shape[:columns]...) != dim.One {
		return kernel.Stacking{}, false
	}
	// Each factor has an axis of size 1 where the other has its rows or columns.
	withUnit := func(o kernel.Operand, axis int) kernel.Operand {
		o.Shape, o.Strides = slices.Insert(slices.Clone(o.Shape), axis, dim.One), slices.Insert(slices.Clone(o.Strides), axis, dim.Zero)
		return o
	}
	w.Shape, w.Strides = w.Shape[columns:], w.Strides[columns:]
	sum := SumType(x.Elem)
	return kernel.Stacking{Op: p.WithEpilogue(ir.IdentityExpr(sum)).(*Product), Depth: p.Depth, Sum: sum, Inputs: func(rows kernel.Operand) []kernel.Operand {
		return []kernel.Operand{withUnit(rows, 1), withUnit(w, 0)}
	}}, true
}
