package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// assignHomes lets producers write where their values would otherwise be copied to: a
// destination, a part of a Concat, the interior of a Pad.
func (p *planner) assignHomes(r *ir.Region, destinations []kernel.Operand) {
	position := map[*ir.Node]int{}
	for i, n := range r.Nodes {
		position[n] = i
	}
	boundAfter := bindings(r)
	offer := func(v *ir.Value, place kernel.Operand) {
		v, place, ok := producerPlace(v, place)
		at, local := position[v.Node]
		_, taken := p.homes[v]
		if ok && local && !taken && !p.isPacked(place) && (canWrite(v.Node.Op, place) || p.overwriter(v) != nil && isOrdered(place)) &&
			boundAfter(slices.Concat(place.Buffer.Shape, place.Strides, []dim.Dim{place.Offset})...) <= at &&
			p.copiesToRead(v, place.Strides) <= p.copiesToRead(v, ir.RowMajor(v.Shape)) {
			p.homes[v] = place
		}
	}
	for i, destination := range destinations {
		if destination.Buffer != nil {
			offer(r.Results[i], destination)
		}
	}
	for _, n := range slices.Backward(r.Nodes) {
		if part, ok := p.overwrittenPart(n); ok {
			offer(n.Inputs[1], part)
		}
		switch n.Op.(type) {
		case *ir.Concat, *ir.Pad:
			if p.growths[n.Output()] != nil {
				continue
			}
			for i, part := range parts(n, p.home(n.Output())) {
				offer(n.Inputs[i], part)
			}
		}
	}
}

// parts returns where the inputs of a Concat, or the first of a Pad, go in its output.
func parts(n *ir.Node, whole kernel.Operand) []kernel.Operand {
	if pad, ok := n.Op.(*ir.Pad); ok {
		for axis, before := range pad.Before {
			whole = whole.Slice(axis, before, n.Inputs[0].Shape[axis])
		}
		return []kernel.Operand{whole}
	}
	axis, start := n.Op.(*ir.Concat).Axis, dim.Zero
	pieces := make([]kernel.Operand, len(n.Inputs))
	for i, v := range n.Inputs {
		pieces[i] = whole.Slice(axis, start, v.Shape[axis])
		start = start.Add(v.Shape[axis])
	}
	return pieces
}

// producerPlace follows aliases up from v, and returns the computed value behind them with
// the place that it must have for v to lie at place.
func producerPlace(v *ir.Value, place kernel.Operand) (*ir.Value, kernel.Operand, bool) {
	for v.Node != nil && ir.IsAlias(v.Node.Op) {
		source, shape, strides := v.Node.Inputs[0], v.Shape, place.Strides
		if view, ok := v.Node.Op.(*ir.View); ok {
			order, ok := view.Permutation(source.Shape, v.Shape)
			if !ok {
				return v, place, false
			}
			shape, strides = ir.Pick(shape, order), ir.Pick(strides, order)
		}
		strides, ok := ir.Restride(shape, strides, source.Shape)
		if !ok {
			return v, place, false
		}
		v, place.Type, place.Strides = source, source.Type, strides
	}
	return v, place, true
}

// canWrite reports whether an operation writes to place about as fast as to a buffer of its own.
func canWrite(op ir.Op, place kernel.Operand) bool {
	switch op.(type) {
	case *ir.Const, *ir.Loop:
		return false
	case *ir.Concat, *ir.Pad, *ir.Map, *ir.If:
		return isOrdered(place)
	case kernel.Generator:
		return isOrdered(place) && innerStride(place) == dim.One
	}
	return place.IsDense()
}

// isOrdered reports whether an operand is row-major, gaps aside.
func isOrdered(o kernel.Operand) bool {
	previous := 0
	for axis, size := range slices.Backward(o.Shape) {
		if size != dim.One {
			stride := o.Strides[axis].Nominal()
			if stride < previous {
				return false
			}
			previous = stride
		}
	}
	return true
}

func innerStride(o kernel.Operand) dim.Dim {
	for axis, size := range slices.Backward(o.Shape) {
		if size != dim.One {
			return o.Strides[axis]
		}
	}
	return dim.One
}

// copiesToRead counts the readers of v that would need a copy if it had these strides.
func (p *planner) copiesToRead(v *ir.Value, strides []dim.Dim) int {
	return p.copiesWith(v, ir.Layouts{Placed: func(other *ir.Value) []dim.Dim {
		if other == v {
			return strides
		}
		return nil
	}})
}

func (p *planner) copiesWith(v *ir.Value, layouts ir.Layouts) (count int) {
	for _, n := range p.users[v] {
		switch _, isCall := n.Op.(ir.Library); {
		case layouts.NeedsCopy(n):
			count++
		case ir.IsAlias(n.Op):
			count += p.copiesWith(n.Output(), layouts)
		case isCall && !isVector(n.Op) && !ir.IsDense(v.Shape, layouts.Strides(v)):
			count++
		}
	}
	return count
}
