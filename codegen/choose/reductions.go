package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/scan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Reductions spells searches as reductions, which vector code can do, takes large pooling
// windows one axis at a time, and multiplies floats as the plain kernel does.
func Reductions(p *ir.Program) {
	p.RewriteRepeatedly(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch op := n.Op.(type) {
		case *ir.Call:
			if op.Func == library.FindExtreme && lanes.Worthwhile(n.Inputs[0].Type) && n.Inputs[0].Count() != dim.Zero {
				return ir.One(findByReducing(b, n.Inputs[0], op.Params[0].Ints[0].Nominal(), op.Params[1].Ints[0] == dim.One, op.Params[2].Ints[0] == dim.One))
			}
			if op.Func == library.Accumulate {
				return ir.One(scanAcross(b, n.Inputs[0], op.Params))
			}
		case *ir.Reduce:
			if op.Fn == ir.Mul && n.Output().Elem.IsFloat() {
				return ir.One(multiplyInOrder(b, n, op))
			}
			for _, tap := range slices.Backward(op.Axes) {
				if pooled := poolOneAxisFirst(b, n.Inputs[0], op, tap); pooled != nil {
					return ir.One(pooled)
				}
			}
		}
		return nil
	})
}

// multiplyInOrder has a product of floats taken in order and in float64. Vector code needs a row for
// each lane to do that, so few rows, and those that may be long, are left to kernels.ReduceMul.
func multiplyInOrder(b *ir.Builder, n *ir.Node, op *ir.Reduce) *ir.Value {
	const fewestRows, longestRow = 4, 1 << 14
	x, axis := n.Inputs[0], op.Axes[0]
	hasColumns := !dim.AtMost(dim.Product(x.Shape[axis+1:]...), dim.Of(fewestRows-1))
	hasShortRows := dim.AtMost(x.Shape[axis], dim.Of(longestRow)) && !dim.AtMost(n.Output().Count(), dim.Of(fewestRows-1))
	switch {
	case len(op.Axes) > 1 || !hasColumns && !hasShortRows:
		return b.Call(op.Call(n).Func, n.Output().Type, n.Inputs)
	case x.Elem == ir.Float64:
		return nil
	}
	return b.Cast(b.Reduce(ir.Mul, b.Cast(x, ir.Float64), axis), x.Elem)
}

// findByReducing is kernels.FindExtreme: the least or greatest position whose element is the extreme, or NaN.
func findByReducing(b *ir.Builder, x *ir.Value, axis int, largest, last bool) *ir.Value {
	size, rows := x.Shape[axis], dim.Product(ir.WithDim(x.Shape, axis, dim.One)...)
	b.Require(dim.Or(b.Facts().Less(dim.Zero, size), b.Facts().Equal(rows, dim.Zero)), "an empty axis has no largest or least element")
	extreme, among, nowhere := ir.Min, ir.Min, float64(math.MaxInt32)
	if largest {
		extreme = ir.Max
	}
	if last {
		among, nowhere = ir.Max, 0
	}
	positions := b.Along(b.Cast(b.Arange(size), ir.Int32), axis, x.Rank())
	found := b.Apply(ir.Select, b.Apply(ir.Equal, x, b.Reduce(extreme, x, axis)), positions, b.Like(positions, nowhere))
	if x.Elem.IsFloat() {
		found = b.Apply(ir.Select, b.Apply(ir.Equal, x, x), found, positions)
	}
	return b.Cast(b.Reduce(among, found, axis), ir.Int64)
}

// poolOneAxisFirst reduces overlapping windows along one of their axes, for the whole input,
// and then along the others. It returns nil unless that saves much.
func poolOneAxisFirst(b *ir.Builder, windows *ir.Value, op *ir.Reduce, tap int) *ir.Value {
	x, view := ir.SplitView(windows)
	from := view.Axes[tap].From
	var positions []int
	for j, a := range view.Axes {
		if j != tap && a.From == from {
			positions = append(positions, j)
		}
	}
	if len(op.Axes) < 2 || from < 0 || len(positions) != 1 || slices.Contains(op.Axes, positions[0]) {
		return nil
	}
	position, taps := positions[0], windows.Shape[tap]
	between := ir.WithDim(x.Shape, from, windows.Shape[position])
	// The tensor in between costs about as much as four more taps.
	const tapsBetween, worthwhileShare = 4, 0.75
	cost := func(d dim.Dim) float64 { return float64(d.Nominal()) }
	before := cost(windows.Count())
	if after := float64(cost(dim.Product(between...))*(cost(taps)+tapsBetween)) + before/cost(taps); !(after < worthwhileShare*before) {
		return nil
	}
	first := ir.IdentityView(x.Rank())
	first.Start[from], first.Axes[from] = view.Start[from], view.Axes[position]
	first.Axes = append(first.Axes, view.Axes[tap])
	lines := b.Squeeze(b.Reduce(op.Fn, b.View(x, first, append(slices.Clone(between), taps)), -1), -1)
	rest := &ir.View{Start: ir.WithDim(view.Start, from, dim.Zero), Axes: slices.Clone(view.Axes)}
	rest.Axes[position].Step, rest.Axes[tap] = dim.One, ir.Stay
	return b.Reduce(op.Fn, b.View(lines, rest, ir.WithDim(windows.Shape, tap, dim.One)), op.Axes...)
}

// scanAcross is kernels.Accumulate in vector code, or nil if too few elements follow its axis.
func scanAcross(b *ir.Builder, x *ir.Value, params []ir.Param) *ir.Value {
	const fewestColumns = 4
	axis, fixed := params[0].Ints[0].Const()
	if !fixed || !lanes.Worthwhile(x.Type) || dim.AtMost(dim.Product(x.Shape[axis+1:]...), dim.Of(fewestColumns-1)) {
		return nil
	}
	flag := func(i int) bool { return params[i].Ints[0] == dim.One }
	folded := b.Reshape(x, dim.Product(x.Shape[:axis]...), x.Shape[axis], dim.Product(x.Shape[axis+1:]...))
	return b.Reshape(b.Emit1(&scan.Op{Product: flag(1), Exclusive: flag(2), Reverse: flag(3)}, folded.Type, folded), x.Shape...)
}
