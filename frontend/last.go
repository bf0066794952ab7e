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

// lastPosition is the last position of a value along an axis.
type lastPosition struct {
	value *ir.Value
	axis  int
}

// narrower computes values at their last position only, where nothing reads the others.
type narrower struct {
	*ir.Builder
	readers map[lastPosition]int // how many of a value's uses need no more
	built   map[lastPosition]*ir.Value
}

// keepLast replaces a result of b's region by its last position along an axis.
func keepLast(b *ir.Builder, result, axis int) {
	wanted := lastPosition{b.Region.Results[result], axis}
	b.Require(dim.Less(dim.Zero, wanted.value.Shape[axis]), "it is empty, so it has no last position")
	w := narrower{b, map[lastPosition]int{wanted: 1}, map[lastPosition]*ir.Value{}}
	for _, n := range slices.Backward(b.Region.Nodes) {
		for axis := 0; len(n.Outputs) == 1 && axis < n.Output().Rank(); axis++ {
			for i, inputAxis := range w.inputAxes(lastPosition{n.Output(), axis}) {
				w.readers[lastPosition{n.Inputs[i], inputAxis}]++
			}
		}
	}
	b.Region.Results[result] = w.build(wanted)
}

// isAllThatIsRead reports whether the region computes a value of which nothing else is needed.
func (w narrower) isAllThatIsRead(last lastPosition) bool {
	return w.readers[last] > 0 && w.readers[last] == last.value.Uses && slices.Contains(w.Region.Nodes, last.value.Node)
}

// inputAxes returns, for the first inputs of a value's node, the axis whose last position gives
// the value's. Further inputs are needed whole. It returns nil for a node that is to stay as it is.
func (w narrower) inputAxes(last lastPosition) []int {
	if !w.isAllThatIsRead(last) {
		return nil
	}
	v, axis, n := last.value, last.axis, last.value.Node
	separate := false // the node treats each position of its first input by itself
	switch op := n.Op.(type) {
	case *ir.Elementwise:
		return slices.Repeat([]int{axis}, len(n.Inputs))
	case *ir.Reduce:
		separate = !slices.Contains(op.Axes, axis)
	case *ir.Softmax:
		separate = op.Axis != axis
	case *ir.BlockMatMul:
		separate = axis < v.Rank()-1
	case *ir.MatMul: // by one matrix; attention stays whole, for its recogniser
		matrix, _ := ir.SplitView(n.Inputs[1])
		separate = axis == v.Rank()-2 && (matrix.Rank() <= 2 || matrix.IsConstant())
	case *ir.View:
		from := op.Axes[axis].From
		isOther := func(a ir.ViewAxis) bool { return a.From == from }
		if op.Axes[axis].Step == dim.One && op.Start[from] == dim.Zero && n.Inputs[0].Shape[from] == v.Shape[axis] &&
			!slices.ContainsFunc(slices.Concat(op.Axes[:axis], op.Axes[axis+1:]), isOther) {
			return []int{from}
		}
	case *ir.Reshape:
		for from, shape := 0, n.Inputs[0].Shape; from < len(shape); from++ {
			if shape[from] == v.Shape[axis] && dim.Product(shape[:from]...) == dim.Product(v.Shape[:axis]...) {
				return []int{from}
			}
		}
	}
	if separate {
		return []int{axis}
	}
	return nil
}

// build returns a last position, as a value whose axis has size 1.
func (w narrower) build(last lastPosition) *ir.Value {
	if w.built[last] == nil {
		w.built[last] = w.compute(last)
	}
	return w.built[last]
}

func (w narrower) compute(last lastPosition) *ir.Value {
	v, n := last.value, last.value.Node
	size, axes := v.Shape[last.axis], w.inputAxes(last)
	if size == dim.One || w.narrowArms(last) {
		return v
	}
	if axes == nil {
		return w.Slice(v, last.axis, size.Plus(-1), dim.One)
	}
	inputs, shape := slices.Clone(n.Inputs), ir.WithDim(v.Shape, last.axis, dim.One)
	for i, axis := range axes {
		inputs[i] = w.build(lastPosition{inputs[i], axis})
	}
	w.Origins = n.Origins
	if view, ok := n.Op.(*ir.View); ok {
		return w.View(inputs[0], view, shape)
	}
	return w.Emit1(n.Op, ir.TypeOf(v.Elem, shape...), inputs...)
}

// narrowArms has both arms of an If give only a last position, and reports whether they can.
func (w narrower) narrowArms(last lastPosition) bool {
	v, n := last.value, last.value.Node
	if _, branches := ir.OpOf[*ir.If](v); !branches || !w.isAllThatIsRead(last) || slices.Contains(n.Defines, v.Shape[last.axis]) {
		return false
	}
	for _, arm := range n.Regions {
		keepLast(&ir.Builder{Program: w.Program, Region: arm, Origins: n.Origins}, slices.Index(n.Outputs, v), last.axis)
	}
	v.Shape = ir.WithDim(v.Shape, last.axis, dim.One)
	return true
}
