package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// chooseConstant lets an output of an If whose arms both give constants lie among the weights,
// at an offset that follows the condition. It reports whether it has.
func (p *planner) chooseConstant(n *ir.Node, at int, cond dim.Dim) bool {
	v := n.Outputs[at]
	if _, placed := p.homes[v]; placed || p.growths[v] != nil || v.Elem == ir.String {
		return false
	}
	yes, no := storedConstant(n.Regions[0].Results[at]), storedConstant(n.Regions[1].Results[at])
	if yes == nil || no == nil {
		return false
	}
	both := ir.Derive("join", []*ir.Tensor{yes, no}, func(parts []*ir.Tensor) []*ir.Tensor {
		joined := ir.NewTensor(v.Elem, yes.Len()+no.Len())
		copy(joined.Bytes(), slices.Concat(parts[0].Bytes(), parts[1].Bytes()))
		return []*ir.Tensor{joined}
	})[0]
	p.operands[v] = kernel.Operand{
		Type: v.Type, Buffer: kernel.Weights(both).Buffer,
		Offset: dim.Equal(cond, dim.Zero).Times(yes.Len()), Strides: ir.RowMajor(v.Shape),
	}
	return true
}

// storedConstant returns v's elements if it is a constant, or a view of one that is no larger; else nil.
func storedConstant(v *ir.Value) *ir.Tensor {
	source, _ := ir.SplitView(v)
	stored, ok := ir.OpOf[*ir.Const](source)
	if count, static := v.StaticCount(); !ok || !static || count == 0 || count > stored.Tensor.Len() {
		return nil
	}
	if v == source {
		return stored.Tensor
	}
	return v.Folded()
}
