package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// IntegerProducts does the matrix products and convolutions of quantised models on whole
// numbers, with their scales applied to the sums. The factors are bytes if the weights are
// constant, or else pairs of int16, both with int32 sums, which never saturate; or float32 where
// that is faster. In every case the kernels store the weights as bytes.
func IntegerProducts(p *ir.Program) {
	q := quantisedLowering{program: p, costModel: newCostModel(), asFloat: map[*ir.Value]*ir.Value{}}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if len(n.Outputs) != 1 {
			return nil
		}
		q.shared = sharing(p, n)
		switch sums, converts := ir.Operands(n.Output(), ir.Convert); {
		case converts && n.Output().Elem == ir.Float32:
			return ir.One(q.asFloat[sums[0]])
		case isContraction(n) && n.Output().Elem == ir.Int32:
			return ir.One(q.integerProduct(b, n))
		case isContraction(n) && n.Output().Elem == ir.Float32:
			return ir.One(q.dequantisedProduct(b, n))
		}
		return nil
	})
}

type quantisedLowering struct {
	costModel
	program *ir.Program
	asFloat map[*ir.Value]*ir.Value // the float32 sums that some int32 sums were converted from
	shared  int                     // of the node under way; see sharing
}

func (q quantisedLowering) choose(forms []productForm) (productForm, float64) {
	return q.chooseFor(q.shared, forms)
}

// integerProduct rewrites an int32 product of small numbers. Its sums stay exact.
func (q quantisedLowering) integerProduct(b *ir.Builder, n *ir.Node) *ir.Value {
	x, w := n.Inputs[0], n.Inputs[1]
	xLimit, wLimit := integerLimit(x), integerLimit(w)
	if max(xLimit, wLimit) > math.MaxInt16 {
		return nil
	}
	inIntegers, cycles := q.chooseIntegers(b, n)
	const exactFloats = 1 << 24
	if depth, fixed := depthOf(n).Const(); fixed && xLimit*wLimit*float64(depth) <= exactFloats {
		x, w := integersAs(b, x, ir.Float32), integersAs(b, w, ir.Float32)
		// It is lowered here, since Winograd's algorithm would not be exact.
		if form, direct := q.choose(floatForms(b, n, x, w)); direct <= cycles {
			floats := form.emit(b)
			sums := b.Cast(floats, ir.Int32)
			q.asFloat[sums] = floats
			return sums
		}
	}
	if math.IsInf(cycles, 1) {
		return nil
	}
	return inIntegers()
}

// dequantisedProduct rewrites a product whose second factor is dequantised, with one scale
// for each sum. If the first factor is too, integer kernels compete with the others.
func (q quantisedLowering) dequantisedProduct(b *ir.Builder, n *ir.Node) *ir.Value {
	if _, isMatMul := n.Op.(*ir.MatMul); isMatMul && scaleOf(b, n.Inputs[1]) == nil {
		if w := asDequantize(b, n.Inputs[1]); w != n.Inputs[1] {
			n = b.Emit1(n.Op, n.Output().Type, n.Inputs[0], w).Node
		}
	}
	x, w := n.Inputs[0], n.Inputs[1]
	wScale, wLimit := scaleOf(b, w), 0.0
	if wScale != nil {
		wScale, wLimit = alongSums(b, n, wScale), integerLimit(w)
	}
	if wScale == nil || wLimit > math.MaxInt16 {
		return nil
	}
	floats := integersAs(b, w, ir.Float32)
	if xScale := uniform(b, scaleOf(b, x)); xScale != nil {
		depth, fixed := depthOf(n).Const()
		if limit := integerLimit(x); fixed && limit <= math.MaxInt16 && limit*wLimit*float64(depth) <= math.MaxInt32 {
			inIntegers, cycles := q.chooseIntegers(b, n)
			_, direct := q.choose(floatForms(b, n, x, floats))
			if _, winograd := q.winograd(b, n, x, floats); cycles < min(direct, winograd) {
				return b.Mul(b.Cast(inIntegers(), ir.Float32), b.Mul(xScale, wScale))
			}
		}
	}
	const mostWidened = 4096 // so few weights are faster as they would be in a float32 model
	if source, _ := ir.SplitView(w); source.IsConstant() && source.Count().Nominal() <= mostWidened && q.shared == 0 {
		return nil
	}
	if !w.IsConstant() {
		return nil
	}
	product := b.Emit1(n.Op, n.Output().Type, x, floats)
	if _, weights := factorsOf(product.Node); q.shared != 0 && weights != nil {
		q.program.SharedWeights[weights] = q.shared // they may be a new tensor
	}
	return b.Mul(product, wScale)
}

// depthOf returns the number of products in each sum of a contraction.
func depthOf(n *ir.Node) dim.Dim {
	if _, ok := n.Op.(*ir.Conv); ok {
		return dim.Product(n.Inputs[1].Shape[1:]...)
	}
	return n.Inputs[0].Dim(-1)
}

// alongSums turns the scales or zero points of the second factor of n into ones that broadcast
// against its result, or nil if they vary within a sum.
func alongSums(b *ir.Builder, n *ir.Node, scale *ir.Value) *ir.Value {
	if single := uniform(b, scale); single != nil {
		return single
	}
	axis, along := scale.Rank()-1, scale.Rank()-1
	if _, ok := n.Op.(*ir.Conv); ok {
		axis, along = 0, 1
	}
	scale = b.PerChannel(scale, axis)
	if scale == nil || !b.AdmitsFinite(scale.Folded()) {
		return nil
	}
	return b.Along(scale, along, n.Output().Rank())
}

// chooseIntegers returns what builds the contraction n with int32 sums, and its cycles, which
// are infinite if there is no such form.
func (q quantisedLowering) chooseIntegers(b *ir.Builder, n *ir.Node) (emit func() *ir.Value, cycles float64) {
	// Bytes need corrections, and widening on some machines, which a small product does not repay.
	// With many weights that is not in doubt, and they are not widened just to find out.
	const leastCyclesForBytes, manyWeights = 4000, 1 << 18
	if w, _ := ir.SplitView(n.Inputs[1]); w.IsConstant() && w.Count().Nominal() >= manyWeights {
		emit, cycles = q.chooseBytes(b, n)
	}
	if emit == nil {
		emit, cycles = q.choosePaired(b, n)
		if cycles >= leastCyclesForBytes || q.shared != 0 {
			if onBytes, fewer := q.chooseBytes(b, n); onBytes != nil {
				emit, cycles = onBytes, fewer
			}
		}
	}
	if q.shared != 0 && !math.IsInf(cycles, 1) {
		return emit, 0 // so that every program chooses it
	}
	// The activations may need a kernel of their own to pad or widen them.
	const callCycles, elementsPerCycle = 30, 8
	return emit, cycles + callCycles + contract.TypicalCount(n.Inputs[0].Shape)/elementsPerCycle
}

// choosePaired is chooseBytes for pairs of int16, with the zero points subtracted.
func (q quantisedLowering) choosePaired(b *ir.Builder, n *ir.Node) (emit func() *ir.Value, cycles float64) {
	x, w := integersAs(b, n.Inputs[0], ir.Int16), integersAs(b, n.Inputs[1], ir.Int16)
	var form productForm
	if conv, ok := n.Op.(*ir.Conv); ok {
		form = wordsConv(b, x, w, conv, n.Output().Shape, 2)
	} else {
		form = wordsMatMul(b, x, w, 2)
	}
	if form.x.IsConstant() || isShifted(x) || isShifted(w) {
		return nil, math.Inf(1)
	}
	form, cycles = q.choose([]productForm{form})
	return func() *ir.Value { return form.emit(b) }, cycles
}

// isShifted reports whether a run-time value may start within a word of its buffer.
func isShifted(v *ir.Value) bool {
	for ; !v.IsConstant() && v.Node != nil && ir.IsAlias(v.Node.Op); v = v.Node.Inputs[0] {
		if view, ok := v.Node.Op.(*ir.View); ok && slices.ContainsFunc(view.Start, func(d dim.Dim) bool { return d != dim.Zero }) {
			return true
		}
	}
	return false
}

// denseOrConstant makes a run-time value contiguous, so that its words are aligned.
func denseOrConstant(b *ir.Builder, v *ir.Value) *ir.Value {
	if v.IsConstant() {
		return v
	}
	return b.Dense(v, v.Rank())
}

// The functions below take how many elements make a 32-bit word.

// toWholeWords extends an axis with zeros.
func toWholeWords(b *ir.Builder, v *ir.Value, axis, perWord int) *ir.Value {
	size := v.Shape[axis]
	v = extend(b, v, ir.WithDim(make([]dim.Dim, v.Rank()), axis, size.CeilDiv(dim.Of(perWord)).Times(perWord).Sub(size)))
	return storedIfConstant(b, v)
}

// inWords has an axis run over words, and appends one that runs within each.
func inWords(b *ir.Builder, v *ir.Value, axis, perWord int) *ir.Value {
	count := dim.Of(perWord)
	return b.Windows(v, axis, v.Shape[axis].Div(count), count, count, dim.One)
}

func wordsMatMul(b *ir.Builder, x, y *ir.Value, perWord int) productForm {
	rank := x.Rank()
	restore := func(v *ir.Value) *ir.Value { return v }
	x, y = withoutBatchRepeats(b, x, y)
	if x.IsConstant() {
		restore = func(v *ir.Value) *ir.Value { return b.MoveAxis(v, rank-1, rank-2) }
		x, y = restore(y), restore(x)
	}
	x = inWords(b, denseOrConstant(b, toWholeWords(b, x, rank-1, perWord)), rank-1, perWord)
	y = b.MoveAxis(denseOrConstant(b, inWords(b, toWholeWords(b, y, rank-2, perWord), rank-2, perWord)), rank-1, rank-2)
	return productForm{kind: contract.IntegerMatMul, x: b.Unsqueeze(x, rank-1), w: b.Unsqueeze(y, rank-2), depth: 2, restore: restore}
}

func wordsConv(b *ir.Builder, x, w *ir.Value, conv *ir.Conv, shape []dim.Dim, perWord int) productForm {
	// wordChannels puts the channels last in memory, whole words of them in each group.
	wordChannels := func(v *ir.Value, groups int) *ir.Value {
		last := v.Rank() - 1
		v = toWholeWords(b, b.SplitAxis(b.MoveAxis(v, 1, last), last, dim.Of(groups), w.Shape[1]), last+1, perWord)
		return b.MoveAxis(denseOrConstant(b, b.Flatten(v, last, last+2)), last, 1)
	}
	form := convForms(b, wordChannels(x, conv.Groups), wordChannels(w, 1), conv, shape)[0]
	if hasShortLines(conv, w, shape) {
		form = inColumns(b, form)
	}
	channels := form.x.Rank() - form.depth
	form.x, form.w = inWords(b, form.x, channels, perWord), inWords(b, form.w, channels, perWord)
	form.kind, form.depth = contract.IntegerConv, form.depth+1
	return form
}
