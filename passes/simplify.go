package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Simplify removes neutral arithmetic, repeated work along broadcast axes, and data
// movement that later movement undoes.
func Simplify(p *ir.Program) {
	p.RewriteRepeatedly(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch op := n.Op.(type) {
		case *ir.Elementwise:
			if v := dropNeutral(op.Fn, n.Inputs); v != nil {
				return ir.One(v)
			}
			return ir.One(shrinkBroadcast(b, n))
		case *ir.View:
			return ir.One(simplifyView(b, n, op))
		case *ir.Reshape:
			if v := mergeReshapes(b, n); v != nil {
				return ir.One(v)
			}
			return ir.One(reshapeParts(b, n))
		case *ir.Conv:
			return ir.One(dropUnreadRows(b, n, op))
		case *ir.Concat:
			return ir.One(simplifyConcat(b, n, op))
		case *ir.Pad:
			return ir.One(mergePads(b, n, op))
		}
		return nil
	})
}

// dropNeutral returns the operand that fn would leave as it is, or nil.
func dropNeutral(fn ir.Fn, xs []*ir.Value) *ir.Value {
	switch fn {
	case ir.Add, ir.Sub, ir.Or, ir.Mul, ir.Div, ir.And:
		neutral := 0.0
		if fn == ir.Mul || fn == ir.Div || fn == ir.And {
			neutral = 1
		}
		if xs[1].IsSplat(neutral) {
			return xs[0]
		}
		if fn != ir.Sub && fn != ir.Div && xs[0].IsSplat(neutral) {
			return xs[1]
		}
	case ir.Not:
		if inner, ok := ir.Operands(xs[0], ir.Not); ok {
			return inner[0]
		}
	case ir.Select:
		if cond, ok := xs[0].Splat(); ok {
			if cond != 0 {
				return xs[1]
			}
			return xs[2]
		}
	}
	return nil
}

// shrinkBroadcast computes once what is the same all along an axis.
func shrinkBroadcast(b *ir.Builder, n *ir.Node) *ir.Value {
	out := n.Output()
	shape := slices.Clone(out.Shape)
	for axis := range shape {
		moves := func(v *ir.Value) bool {
			_, view := ir.SplitView(v)
			return view.Axes[axis] != ir.Stay
		}
		if !slices.ContainsFunc(n.Inputs, moves) {
			shape[axis] = dim.One
		}
	}
	// An empty view may start out of bounds, and a division may fail where it had no elements.
	fallible := out.Elem.IsInteger() && slices.Contains([]ir.Fn{ir.Div, ir.Mod, ir.Rem}, n.Op.(*ir.Elementwise).Fn)
	if slices.Equal(shape, out.Shape) || out.Count() == dim.Zero || fallible {
		return nil
	}
	inputs := make([]*ir.Value, len(n.Inputs))
	for i, v := range n.Inputs {
		inputs[i] = b.View(v, ir.IdentityView(v.Rank()), shape)
	}
	return b.Broadcast(b.Emit1(n.Op, ir.TypeOf(out.Elem, shape...), inputs...), out.Shape)
}

// keepsOrder reports whether v is a Reshape, or a View that amounts to one.
func keepsOrder(v *ir.Value) bool {
	if view, ok := ir.OpOf[*ir.View](v); ok {
		order, ok := view.Permutation(v.Node.Inputs[0].Shape, v.Shape)
		return ok && isNatural(order, v.Shape)
	}
	_, ok := ir.OpOf[*ir.Reshape](v)
	return ok
}

// mergeReshapes makes one reshape, or a view, of a chain of them.
func mergeReshapes(b *ir.Builder, n *ir.Node) *ir.Value {
	source := n.Inputs[0]
	for keepsOrder(source) {
		source = source.Node.Inputs[0]
	}
	if source == n.Inputs[0] || source.Count() != n.Output().Count() {
		return nil
	}
	return b.Reshape(source, n.Output().Shape...)
}

func simplifyView(b *ir.Builder, n *ir.Node, view *ir.View) *ir.Value {
	source, out := n.Inputs[0], n.Output()
	if source.Node == nil {
		return nil
	}
	switch op := source.Node.Op.(type) {
	case *ir.Reshape:
		if keepsOrder(out) {
			return mergeReshapes(b, n)
		}
		return viewThroughReshape(b, view, out.Shape, source)
	case *ir.Concat:
		start := dim.Zero
		for _, part := range source.Node.Inputs {
			origin := ir.WithDim(make([]dim.Dim, part.Rank()), op.Axis, start)
			if v := viewOfPart(b, view, out.Shape, part, origin); v != nil {
				return v
			}
			start = start.Add(part.Shape[op.Axis])
		}
		if narrows(out, source) {
			return viewParts(b, out)
		}
	case *ir.Pad:
		if v := viewOfPart(b, view, out.Shape, source.Node.Inputs[0], op.Before); v != nil || !narrows(out, source) {
			return v
		}
		return viewInterior(b, out, op)
	}
	return nil
}

// narrows reports whether a view is all that reads its source, and leaves some of it out.
func narrows(view, source *ir.Value) bool {
	return source.Uses == 1 && view.Count().Nominal() < source.Count().Nominal()
}

// dropUnreadRows gives a dilated convolution with one position along an axis, as in a
// streaming model, only the rows that it reads.
func dropUnreadRows(b *ir.Builder, n *ir.Node, op *ir.Conv) *ir.Value {
	x, conv := n.Inputs[0], &ir.Conv{Strides: op.Strides, Dilations: slices.Clone(op.Dilations), Groups: op.Groups}
	for i, dilation := range op.Dilations {
		if dilation > 1 && n.Output().Shape[2+i] == dim.One {
			x = b.SliceStep(x, 2+i, dim.Zero, n.Inputs[1].Shape[2+i], dim.Of(dilation))
			conv.Dilations[i] = 1
		}
	}
	if slices.Equal(conv.Dilations, op.Dilations) {
		return nil
	}
	return b.Emit1(conv, n.Output().Type, x, n.Inputs[1])
}

// reshapeParts moves a transpose between a Concat and a Reshape onto the parts, so that
// they are written where the Reshape needs them: a shuffle of channels.
func reshapeParts(b *ir.Builder, n *ir.Node) *ir.Value {
	v := n.Inputs[0]
	if source, _ := ir.SplitView(v); v.Uses == 1 && source.Uses == 1 && v.Count() == source.Count() {
		if parts := viewParts(b, v); parts != nil {
			return b.Emit1(n.Op, n.Output().Type, parts)
		}
	}
	return nil
}

// viewOfPart returns the view as one of part, which lies at origin in the viewed tensor,
// if it provably reads nothing else.
func viewOfPart(b *ir.Builder, view *ir.View, shape []dim.Dim, part *ir.Value, origin []dim.Dim) *ir.Value {
	shifted := &ir.View{Start: slices.Clone(view.Start), Axes: view.Axes}
	for axis := range origin {
		shifted.Start[axis] = view.Start[axis].Sub(origin[axis])
		first, last, ok := reach(shifted, shape, axis)
		if !ok || !dim.AtMost(dim.Zero, first) || !dim.AtMost(last.Plus(1), part.Shape[axis]) {
			return nil
		}
	}
	return b.View(part, shifted, shape)
}

// reach returns the first and last index that a view of this shape reads along an input axis.
func reach(view *ir.View, shape []dim.Dim, axis int) (first, last dim.Dim, ok bool) {
	first, last = view.Start[axis], view.Start[axis]
	for j, a := range view.Axes {
		if a.From != axis {
			continue
		}
		switch span := shape[j].Plus(-1).Mul(a.Step); {
		case dim.AtMost(dim.Zero, a.Step):
			last = last.Add(span)
		case dim.AtMost(a.Step, dim.Zero):
			first = first.Add(span)
		default:
			return first, last, false
		}
	}
	return first, last, true
}

// viewThroughReshape looks through a reshape of constant shape where each axis of the view
// moves along a single axis of the reshape's input, as when merged axes are split again.
func viewThroughReshape(b *ir.Builder, view *ir.View, shape []dim.Dim, reshaped *ir.Value) *ir.Value {
	source := reshaped.Node.Inputs[0]
	offset, strides := view.Apply(ir.RowMajor(reshaped.Shape))
	sizes, static := dim.Consts(source.Shape)
	steps, fixedSteps := dim.Consts(strides)
	rest, fixedStart := offset.Const()
	if !static || !fixedSteps || !fixedStart || slices.Contains(sizes, 0) {
		return nil
	}
	if rest < 0 || slices.ContainsFunc(steps, func(step int) bool { return step < 0 }) {
		return nil
	}
	// The start and the steps are written as digits, with the input's sizes as their radices.
	direct := &ir.View{Start: make([]dim.Dim, len(sizes)), Axes: slices.Repeat([]ir.ViewAxis{ir.Stay}, len(shape))}
	for axis, size := range slices.Backward(sizes) {
		direct.Start[axis], rest = dim.Of(rest%size), rest/size
		for j, step := range steps {
			if step%size != 0 {
				direct.Axes[j], steps[j] = ir.ViewAxis{From: axis, Step: dim.Of(step)}, 0
			} else {
				steps[j] /= size
			}
		}
	}
	if rest != 0 || slices.ContainsFunc(steps, func(step int) bool { return step != 0 }) {
		return nil
	}
	return viewOfPart(b, direct, shape, source, make([]dim.Dim, len(sizes)))
}

// mergePads makes one Pad of two that have the same fill.
func mergePads(b *ir.Builder, n *ir.Node, op *ir.Pad) *ir.Value {
	inner, ok := ir.OpOf[*ir.Pad](n.Inputs[0])
	fill, known := n.Inputs[1].Splat()
	if !ok || !known || n.Inputs[0].Uses > 1 || !n.Inputs[0].Node.Inputs[1].IsSplat(fill) {
		return nil
	}
	both := &ir.Pad{Before: slices.Clone(op.Before), After: slices.Clone(op.After)}
	for axis := range both.Before {
		both.Before[axis], both.After[axis] = op.Before[axis].Add(inner.Before[axis]), op.After[axis].Add(inner.After[axis])
	}
	return b.Emit1(both, n.Output().Type, n.Inputs[0].Node.Inputs[0], n.Inputs[1])
}
