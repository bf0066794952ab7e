package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// lattice is a list of points that nested loops generate, each loop moving one coordinate
// evenly. Constant indices of this form need no gathering or scattering.
type lattice struct {
	start, greatest []int
	loops           []latticeLoop // outermost first
}

type latticeLoop struct{ axis, step, count int }

// unravel sets position to that of element i of a row-major array.
func unravel(position []int, i int, shape []int) {
	for axis := len(shape) - 1; axis >= 0; axis-- {
		position[axis], i = i%shape[axis], i/shape[axis]
	}
}

// fitLattice returns the lattice of count points within shape, or nil if they form none.
// Negative coordinates count from the end.
func fitLattice(count int, shape []dim.Dim, read func(i int, point []int)) *lattice {
	if count == 0 || len(shape) == 0 {
		return nil
	}
	inRange := true
	point := make([]int, len(shape))
	at := func(i int) []int {
		read(i, point)
		for axis, d := range shape {
			size, static := d.Const()
			if !static {
				size = dim.MaxSize
			} else if point[axis] < 0 {
				point[axis] += size
			}
			inRange = inRange && 0 <= point[axis] && point[axis] < size
		}
		return point
	}
	l := &lattice{start: slices.Clone(at(0)), greatest: make([]int, len(shape))}
	expected := make([]int, len(shape))
	for stride := 1; stride < count; stride *= l.loops[0].count {
		loop := latticeLoop{count: 2}
		for axis, coordinate := range at(stride) {
			if coordinate != l.start[axis] {
				loop.axis, loop.step = axis, coordinate-l.start[axis]
			}
		}
		copy(expected, l.start)
		for ; loop.count*stride < count; loop.count++ {
			expected[loop.axis] = l.start[loop.axis] + loop.count*loop.step
			if !slices.Equal(at(loop.count*stride), expected) {
				break
			}
		}
		if count%(stride*loop.count) != 0 {
			return nil
		}
		l.loops = slices.Insert(l.loops, 0, loop)
	}
	for i := range count {
		copy(expected, l.start)
		rest := i
		for _, loop := range slices.Backward(l.loops) {
			expected[loop.axis] += rest % loop.count * loop.step
			rest /= loop.count
		}
		if !slices.Equal(at(i), expected) || !inRange {
			return nil
		}
		for axis, coordinate := range expected {
			l.greatest[axis] = max(l.greatest[axis], coordinate)
		}
	}
	return l
}

// viewLattice returns the rows of x at the lattice's points, with an axis for each loop.
func viewLattice(n *lowering.Node, x *ir.Value, l *lattice) *ir.Value {
	view := ir.IdentityView(x.Rank())
	for axis, start := range l.start {
		last := dim.Of(l.greatest[axis])
		n.Require(n.Facts().Less(last, x.Shape[axis]), "index %d is out of range for an axis of size %d", last, x.Shape[axis])
		view.Start[axis] = dim.Of(start)
	}
	var axes []ir.ViewAxis
	var shape []dim.Dim
	for _, loop := range l.loops {
		axes, shape = append(axes, ir.ViewAxis{From: loop.axis, Step: dim.Of(loop.step)}), append(shape, dim.Of(loop.count))
	}
	view.Axes = append(axes, view.Axes[len(l.start):]...)
	return n.View(x, view, append(shape, x.Shape[len(l.start):]...))
}

// isBox reports whether replaceBox can place the points in a tensor of this shape.
func (l *lattice) isBox(shape []dim.Dim) bool {
	moved := map[int]bool{}
	for _, loop := range l.loops {
		size, static := shape[loop.axis].Const()
		groupsFit := static && loop.step*loop.count <= size
		if moved[loop.axis] || loop.step < 1 || loop.step > 1 && !groupsFit {
			return false
		}
		moved[loop.axis] = true
	}
	return true
}

// replaceBox returns x with the rows at the lattice's points replaced by those of
// updates, which is shaped like viewLattice's result.
func replaceBox(n *lowering.Node, x, updates *ir.Value, l *lattice) *ir.Value {
	// Give updates the axes of x.
	spans := slices.Repeat([]latticeLoop{{step: 1, count: 1}}, len(l.start))
	view := ir.IdentityView(updates.Rank())
	view.Axes = append(slices.Repeat([]ir.ViewAxis{ir.Stay}, len(spans)), view.Axes[len(l.loops):]...)
	shape := slices.Concat(lowering.UnitShape(len(spans)), x.Shape[len(spans):])
	for j, loop := range l.loops {
		spans[loop.axis], shape[loop.axis] = loop, dim.Of(loop.count)
		view.Axes[loop.axis] = ir.ViewAxis{From: j, Step: dim.One}
	}
	updates = n.View(updates, view, shape)

	var replace func(x *ir.Value, axis int) *ir.Value
	replace = func(x *ir.Value, axis int) *ir.Value {
		if axis == len(spans) {
			return updates
		}
		start, count, step := dim.Of(l.start[axis]), dim.Of(spans[axis].count), dim.Of(spans[axis].step)
		inner := replace(n.SliceStep(x, axis, start, count, step), axis+1)
		if step != dim.One {
			// Cut the axis into groups of step elements, and replace one element of each.
			base := dim.Min(start.Sub(start.Mod(step)), x.Shape[axis].Sub(count.Mul(step)))
			groups := n.SplitAxis(n.Slice(x, axis, base, count.Mul(step)), axis, count, step)
			inner = n.Flatten(splice(n, groups, n.Unsqueeze(inner, axis+1), axis+1, start.Sub(base)), axis, axis+2)
			start = base
		}
		return splice(n, x, inner, axis, start)
	}
	return replace(x, 0)
}

// splice returns x with part in place of the elements from start on along an axis.
func splice(n *lowering.Node, x, part *ir.Value, axis int, start dim.Dim) *ir.Value {
	end := start.Add(part.Shape[axis])
	return n.Concat(axis, n.Slice(x, axis, dim.Zero, start), part, n.Slice(x, axis, end, x.Shape[axis].Sub(end)))
}
