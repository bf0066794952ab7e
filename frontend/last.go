package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// keepLastPositions cuts the named outputs down to the last position of their second-last axis.
func keepLastPositions(p *ir.Program, names []string) {
	for i, port := range p.Outputs {
		if !slices.Contains(names, port.Name) {
			continue
		}
		at := ir.FirstValue(p.Outputs, i)
		rank := p.Body.Results[at].Rank()
		if port.Kind != ir.TensorPort || port.Optional || port.VariesInRank || rank < 2 {
			ir.Failf("--last %s: the output must be a plain tensor with at least two axes", port.Name)
		}
		keepLast(&ir.Builder{Program: p, Region: p.Body, Origins: []ir.Origin{{Name: port.Name, OpType: "output"}}}, at, rank-2)
		p.Sweep()
	}
}

// narrower computes values at their last position only, where nothing reads the others.
type narrower struct {
	*ir.Builder
	readers map[ir.AxisOf]int // how many of a value's uses need no more than its last position
}

// keepLast replaces a result of b's region by its last position along an axis.
func keepLast(b *ir.Builder, result, axis int) {
	wanted := b.Region.Results[result]
	b.Require(dim.Less(dim.Zero, wanted.Shape[axis]), "it is empty, so it has no last position")
	w := narrower{b, map[ir.AxisOf]int{{Value: wanted, Axis: axis}: 1}}
	for _, n := range slices.Backward(b.Region.Nodes) {
		for axis := 0; len(n.Outputs) == 1 && axis < n.Output().Rank(); axis++ {
			if !w.follows(n.Output(), axis) {
				continue
			}
			for i, from := range (ir.AxisMap{}).Inputs(n.Output(), axis) {
				w.readers[ir.AxisOf{Value: n.Inputs[i], Axis: from}]++
			}
		}
	}
	last := ir.Part{Builder: b, Count: dim.One, Follows: w.follows, Take: w.take}
	b.Region.Results[result] = last.Of(wanted, axis)
}

// isAllThatIsRead reports whether the region computes a value of which only the last position is needed.
func (w narrower) isAllThatIsRead(v *ir.Value, axis int) bool {
	readers := w.readers[ir.AxisOf{Value: v, Axis: axis}]
	return readers > 0 && readers == v.Uses && slices.Contains(w.Region.Nodes, v.Node)
}

func (w narrower) follows(v *ir.Value, axis int) bool {
	if !w.isAllThatIsRead(v, axis) || v.Shape[axis] == dim.One {
		return false
	}
	if _, ok := v.Node.Op.(*ir.MatMul); ok { // by one matrix; attention stays whole, for its recogniser
		matrix, _ := ir.SplitView(v.Node.Inputs[1])
		return axis == v.Rank()-2 && (matrix.Rank() <= 2 || matrix.IsConstant())
	}
	return true
}

func (w narrower) take(v *ir.Value, axis int) *ir.Value {
	size := v.Shape[axis]
	if size == dim.One || w.narrowArms(v, axis) {
		return v
	}
	return w.Slice(v, axis, size.Plus(-1), dim.One)
}

// narrowArms has both arms of an If give only a last position, and reports whether they can.
func (w narrower) narrowArms(v *ir.Value, axis int) bool {
	n := v.Node
	if _, branches := ir.OpOf[*ir.If](v); !branches || !w.isAllThatIsRead(v, axis) || slices.Contains(n.Defines, v.Shape[axis]) {
		return false
	}
	for _, arm := range n.Regions {
		keepLast(&ir.Builder{Program: w.Program, Region: arm, Origins: n.Origins}, slices.Index(n.Outputs, v), axis)
	}
	v.Shape = ir.WithDim(v.Shape, axis, dim.One)
	return true
}
