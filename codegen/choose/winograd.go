package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/winograd"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Winograd gives convolutions at stride 1 to Winograd's algorithm where that saves much
// time. Its rounding errors are a few times larger, so a small gain is not worth it.
func Winograd(p *ir.Program) {
	costs, ceilings, users := newCostModel().at(p.Precision), symbolCeilings(p), p.Users()
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if !isContraction(n) || n.Output().Elem != ir.Float32 {
			return nil
		}
		// Transformed filters are larger, which only many outputs repay.
		const fewestOutputs = 16
		if outputs, bounded := ceilings.of(n, dim.Product(n.Output().Shape[2:]...)); bounded && outputs < fewestOutputs {
			return nil
		}
		emit, cycles := costs.winograd(b, n, n.Inputs[0], n.Inputs[1])
		if emit == nil || streamsMeetAt(p, n) {
			return nil
		}
		if _, direct := costs.choose(floatForms(b, n, n.Inputs[0], n.Inputs[1])); cycles >= direct {
			return nil
		}
		if filters := n.Inputs[1].Folded(); isHandMade(filters) && !isQuantised(filters, users[n.Output()]) {
			return nil
		}
		return ir.One(emit())
	})
}

// isHandMade reports whether filters, [filters, channels, taps...], have a structure that training
// does not give. A model may then count on what plain sums make of it: exact counts and
// differences, and no trace of an input that meets only zeros.
func isHandMade(filters *ir.Tensor) bool {
	if filters.IsSealed() {
		return false
	}
	values, channels := ir.Data[float32](filters), filters.Shape[1]
	taps := len(values) / (filters.Shape[0] * channels)
	return filters.Bounds().Integral || hasFewValues(values) || hasUnusedTap(values, taps) || hasSelectiveFilter(values, channels, taps)
}

func hasFewValues(values []float32) bool {
	const fewestTrained = 32
	distinct := map[float32]bool{}
	for _, v := range values {
		if distinct[v] = true; len(distinct) == fewestTrained {
			return false
		}
	}
	return true
}

// hasUnusedTap reports whether a tap is zero in all filters, as in a masked convolution.
func hasUnusedTap(values []float32, taps int) bool {
	used := make([]bool, taps)
	for i, v := range values {
		used[i%taps] = used[i%taps] || v != 0
	}
	return slices.Contains(used, false)
}

// hasSelectiveFilter reports whether a filter reads some channels, but at most a quarter of them.
func hasSelectiveFilter(values []float32, channels, taps int) bool {
	for filter := range slices.Chunk(values, channels*taps) {
		read := 0
		for window := range slices.Chunk(filter, taps) {
			if slices.ContainsFunc(window, func(v float32) bool { return v != 0 }) {
				read++
			}
		}
		if 0 < read && 4*read <= channels {
			return true
		}
	}
	return false
}

// isQuantised reports whether filters are trained ones as IntegerProducts leaves them: integers
// from much of a byte's range, whose sums are only scaled.
func isQuantised(filters *ir.Tensor, users []*ir.Node) bool {
	if len(users) != 1 || len(users[0].Outputs) != 1 || !filters.Bounds().Integral || hasFewValues(ir.Data[float32](filters)) {
		return false
	}
	_, scaled := ir.Operands(users[0].Outputs[0], ir.Mul)
	return scaled
}

const (
	winogradHandicap = 1.25 // the least speed-up for which the larger errors are accepted
	exactHandicap    = 1.1  // the same for integers, where it only adds code
)

// winograd returns what builds the contraction n of these inputs as a winograd.Op,
// and its cycles times the handicap; or nil and infinity.
func (c costModel) winograd(b *ir.Builder, n *ir.Node, x, w *ir.Value) (emit func() *ir.Value, cycles float64) {
	const fewestChannels = 8
	conv, ok := n.Op.(*ir.Conv)
	sizes, fixed := dim.Consts(w.Shape)
	if !ok || !fixed || x.Rank() > 4 || conv.Groups != 1 || slices.Max(conv.Strides) != 1 || slices.Max(conv.Dilations) != 1 ||
		min(sizes[0], sizes[1]) < fewestChannels || slices.Max(sizes[2:]) == 1 {
		return nil, math.Inf(1)
	}
	shape := n.Output().Shape
	if x.Rank() == 3 {
		x, w, shape = b.Unsqueeze(x, 2), b.Unsqueeze(w, 2), slices.Insert(slices.Clone(shape), 2, dim.One)
	}
	filters := b.Transpose(w, 2, 3, 1, 0).Folded()
	if filters == nil || filters.Elem == ir.Float32 && !filters.IsSealed() && !b.AdmitsFinite(filters) {
		return nil, math.Inf(1)
	}
	shape = ir.Pick(shape, []int{0, 2, 3, 1})
	op, cycles := winograd.Choose(shape, filters, c.rounds)
	if op == nil {
		return nil, math.Inf(1)
	}
	dense, handicap := 1, winogradHandicap
	if x.Elem == ir.Uint8 {
		dense, handicap = quad, exactHandicap // its words must be aligned
	}
	return func() *ir.Value {
		if filters.Elem == ir.Float32 && filters.IsSealed() {
			b.AdmitsFinite(filters) // only now, since it refuses the model if they are not
		}
		overhang := func(size dim.Dim, patch int) dim.Dim { return size.CeilDiv(dim.Of(patch)).Times(patch).Sub(size) }
		x := extend(b, x, []dim.Dim{dim.Zero, dim.Zero, overhang(shape[1], op.Down), overhang(shape[2], op.Across)})
		y := b.Emit1(op, ir.TypeOf(op.Epilogue.Terms[0].Elem, shape...), b.Dense(b.MoveAxis(x, 1, -1), dense), b.Const(filters.As(w.Elem.Storage())))
		return b.Reshape(b.MoveAxis(y, -1, 1), n.Output().Shape...)
	}, (cycles + c.copyCycles(channelsLast(b, x))) * handicap
}

// extend adds zeros after x along each axis. No amount is negative.
func extend(b *ir.Builder, x *ir.Value, after []dim.Dim) *ir.Value {
	shape := slices.Clone(x.Shape)
	for i := range shape {
		shape[i] = shape[i].Add(after[i])
	}
	if slices.Equal(shape, x.Shape) {
		return x
	}
	return b.Emit1(&ir.Pad{Before: make([]dim.Dim, x.Rank()), After: after}, ir.TypeOf(x.Elem, shape...), x, b.Like(x, 0))
}
