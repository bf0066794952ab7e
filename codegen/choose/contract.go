package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Contractions gives matrix products and convolutions to the kernels of package
// contract. Each gets the layout that is cheapest given how its inputs are likely to lie.
func Contractions(p *ir.Program) {
	costs := newCostModel().at(p.Precision)
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if !isContraction(n) || n.Output().Elem != ir.Float32 {
			return nil
		}
		best, _ := costs.chooseFor(sharing(p, n), formsForBatch(p, floatForms(b, n, n.Inputs[0], n.Inputs[1])))
		return ir.One(best.emit(b))
	})
}

// isContraction reports whether n is a matrix product or a convolution that a run must compute.
func isContraction(n *ir.Node) bool {
	switch n.Op.(type) {
	case *ir.MatMul, *ir.Conv:
		return !n.Output().IsConstant()
	}
	return false
}

// floatForms lists the ways to do the contraction n on these inputs.
func floatForms(b *ir.Builder, n *ir.Node, x, w *ir.Value) []productForm {
	if conv, ok := n.Op.(*ir.Conv); ok {
		forms := convForms(b, x, w, conv, n.Output().Shape)
		if hasShortLines(conv, w, n.Output().Shape) {
			return []productForm{inColumns(b, forms[0])}
		}
		return forms
	}
	return matMulForms(b, x, w)
}

// hasShortLines reports whether the lines of a convolution's result are too short to fill a register
// tile, and its filters so many that copying each window costs little beside multiplying it.
func hasShortLines(conv *ir.Conv, w *ir.Value, shape []dim.Dim) bool {
	const fewestFilters = 64
	width := shape[len(shape)-1]
	return conv.Groups == 1 && w.IsConstant() && shape[1].Nominal() >= fewestFilters && dim.AtMost(width, dim.Of(contract.ShortLine)) &&
		width != dim.One && shape[0].Mul(dim.Product(shape[2:]...)) != width &&
		(dim.Product(w.Shape[2:]...) != dim.One || slices.Max(conv.Strides) > 1)
}

// inColumns copies the windows of a form with its channels last, so that all pixels of all images make one axis of rows.
func inColumns(b *ir.Builder, f productForm) productForm {
	channels := f.x.Rank() - f.depth
	x := b.MoveAxis(f.x, channels, -1)
	f.x = b.MoveAxis(b.Dense(x, x.Rank()), -1, channels)
	return f
}

// productForm is one way to spell an operation as a contract.Product.
type productForm struct {
	kind    contract.Kind
	x, w    *ir.Value
	depth   int
	penalty float64                   // cycles that it is likely to cost other kernels
	restore func(*ir.Value) *ir.Value // gives the product's result the operation's axes
	shared  int                       // as in contract.Product
	rounded bool                      // likewise
}

func (f productForm) emit(b *ir.Builder) *ir.Value {
	product := contract.New(b, f.kind, f.x, f.w, f.depth)
	if op, ok := ir.OpOf[*contract.Product](product); ok {
		op.Shared, op.Rounded = f.shared, f.rounded && admitsRounding(b, f.w)
		if op.Shared == 0 && f.mayMeet(b.Program) {
			op.Shared = sharedByBatch
		}
	}
	return f.restore(product)
}

// choose returns the cheapest form and its cycles.
func (c costModel) choose(forms []productForm) (productForm, float64) {
	best, least := forms[0], math.Inf(1)
	for _, f := range forms {
		if f.x.IsConstant() {
			f.x, f.w = f.w, f.x
		}
		x, w := c.operand(f.x), c.operand(f.w)
		cycles := contract.Estimate(x, w, f.depth)
		if c.rounds {
			if rounded := contract.EstimateRounded(x, w, f.depth); !math.IsInf(rounded, 1) {
				f.rounded, cycles = true, min(cycles, rounded)
			}
		}
		if cycles += f.penalty + c.copyCycles(f.x) + c.copyCycles(f.w); cycles < least {
			best, least = f, cycles
		}
	}
	return best, least
}

// matMulForms offers vectors along the columns of the result, and along its rows.
func matMulForms(b *ir.Builder, x, y *ir.Value) []productForm {
	rank := x.Rank()
	x, y = withoutBatchRepeats(b, x, y)
	swap := func(v *ir.Value) *ir.Value { return b.MoveAxis(v, rank-1, rank-2) }
	// forms multiplies [batch..., m, k] by [batch..., k, n].
	forms := func(x, y *ir.Value, penalty float64, restore func(*ir.Value) *ir.Value) []productForm {
		var forms []productForm
		for _, y := range asIsOrDense(b, y) {
			forms = append(forms, productForm{
				kind: contract.MatMul, x: b.Unsqueeze(x, rank-1), w: b.Unsqueeze(swap(y), rank-2), depth: 1, penalty: penalty, restore: restore,
			})
		}
		return forms
	}
	results := contract.TypicalCount(x.Shape[:rank-1]) * contract.TypicalCount(y.Shape[rank-1:])
	alongColumns := forms(x, y, 0, func(v *ir.Value) *ir.Value { return v })
	alongRows := forms(swap(y), swap(x), transposeCycles(results), swap)
	// Rows whose number only a run knows are often just one, whatever the cost model guesses.
	mayBeOneRow := !x.Dim(-2).IsConst()
	switch columns, fixed := y.Dim(-1).Const(); {
	case !mayBeOneRow || fixed && columns <= target.PanelColumns/2:
	case isListOfLongVectors(y):
		return alongRows // idle lanes cost less than transposing y
	case fixed:
		return alongColumns
	}
	return slices.Concat(alongColumns, alongRows)
}

// isListOfLongVectors reports whether the second factor of a product is a transposed run-time matrix, as
// the entries of a similarity search are, so deep that transposing the results costs little.
func isListOfLongVectors(y *ir.Value) bool {
	const leastDepth = 192
	depth, fixed := y.Dim(-2).Const()
	return !y.IsConstant() && fixed && depth >= leastDepth && ir.StridesOf(y)[y.Rank()-2] == dim.One
}

// withoutBatchRepeats leaves each batch axis its size in at least one of two matrices.
func withoutBatchRepeats(b *ir.Builder, x, y *ir.Value) (_, _ *ir.Value) {
	y = b.WithoutRepeats(y, func(int) bool { return true })
	return b.WithoutRepeats(x, func(axis int) bool { return y.Shape[axis] != dim.One }), y
}

// asIsOrDense returns v and, unless it can be packed, v with a contiguous last axis.
func asIsOrDense(b *ir.Builder, v *ir.Value) []*ir.Value {
	if v.IsConstant() || v.Dim(-1) == dim.One {
		return []*ir.Value{v}
	}
	// The request comes first and so wins a tie: it makes the forecast true.
	return []*ir.Value{b.Dense(v, 1), v}
}

// convForms offers vectors first along the filters, with channels last, and then along the last
// spatial axis. The input is read through windows.
func convForms(b *ir.Builder, x, w *ir.Value, conv *ir.Conv, shape []dim.Dim) []productForm {
	spatial, groups := x.Rank()-2, dim.Of(conv.Groups)
	filters, channels := w.Shape[0].Div(groups), w.Shape[1]
	kind, planarKind := contract.Conv, contract.PlanarConv
	depthwise := conv.Groups > 1 && filters == dim.One && channels == dim.One
	if depthwise {
		kind, planarKind = contract.Depthwise, contract.PlanarDepthwise
	}
	// Both factors as [batch, groups, filters, positions..., channels, taps...].
	positions := ir.Iota(3 + spatial)[3:]
	weights := b.Unsqueeze(b.SplitAxis(w, 0, groups, filters), slices.Concat([]int{0}, positions)...)
	windows := func(x *ir.Value) *ir.Value {
		x = b.SplitAxis(x, 1, groups, channels)
		for i := range spatial {
			x = b.Windows(x, 3+i, shape[2+i], dim.Of(conv.Strides[i]), w.Shape[2+i], dim.Of(conv.Dilations[i]))
		}
		return b.Unsqueeze(b.MoveAxis(x, 2, 2+spatial), 2)
	}

	var forms []productForm
	inputs := []*ir.Value{x}
	if depthwise {
		inputs = []*ir.Value{channelsLast(b, x), x}
	}
	last := slices.Concat([]int{0}, positions, []int{1, 2}, ir.Iota(weights.Rank())[3+spatial:])
	for _, x := range inputs {
		forms = append(forms, productForm{
			kind: kind, x: b.Transpose(windows(x), last...), w: b.Transpose(weights, last...), depth: 1 + spatial,
			restore: func(v *ir.Value) *ir.Value {
				return b.MoveAxis(b.Reshape(v, slices.Concat(shape[:1], shape[2:], shape[1:2])...), -1, 1)
			},
		})
	}
	// A wide result is better for the next layer with its channels last.
	penalty := 0.0
	if shape[1].Nominal() >= 8 {
		penalty = transposeCycles(contract.TypicalCount(shape))
	}
	for _, x := range asIsOrDense(b, x) {
		forms = append(forms, productForm{
			kind: planarKind, x: windows(x), w: weights, depth: 1 + spatial, penalty: penalty,
			restore: func(v *ir.Value) *ir.Value { return b.Reshape(v, shape...) },
		})
	}
	return forms
}

// channelsLast returns an image, [batch, channels, spatial...], whose channels are contiguous.
func channelsLast(b *ir.Builder, x *ir.Value) *ir.Value {
	return b.MoveAxis(b.Dense(b.MoveAxis(x, 1, -1), 1), -1, 1)
}

// transposeCycles estimates a transposing copy with AVX2, where loads and stores set the pace.
func transposeCycles(elements float64) float64 {
	const callCycles, elementsPerCycle = 20, 2.5
	return callCycles + elements/elementsPerCycle
}

// costModel prices the forms of products, by how their inputs are likely to lie.
type costModel struct {
	layouts ir.Layouts
	rounds  bool // float32 factors may be rounded to 16 bits
}

func newCostModel() costModel { return costModel{layouts: ir.ExpectedLayouts(kernel.IsGenerator)} }

// at returns the model for an ir.Program.Precision.
func (c costModel) at(precision int) costModel {
	c.rounds = precision != 0
	return c
}

// admitsRounding reports whether constant weights are finite, and look trained. A model that
// multiplies by a few set values, as to select or to count, may rely on the exact results.
func admitsRounding(b *ir.Builder, w *ir.Value) bool {
	for ir.IsAlias(w.Node.Op) {
		w = w.Node.Inputs[0]
	}
	known := w.Folded()
	return known != nil && b.AdmitsFinite(known) && (known.IsSealed() || !hasFewValues(ir.Data[float32](known)))
}

// operand returns what a cost model needs to know of v.
func (c costModel) operand(v *ir.Value) kernel.Operand {
	o := kernel.Operand{Type: v.Type, Buffer: &kernel.Buffer{Kind: kernel.Slot, Elem: v.Elem, Shape: v.Shape}, Strides: c.layouts.Strides(v)}
	if v.IsConstant() {
		o.Buffer.Kind = kernel.Constant
	}
	return o
}

// copyCycles estimates the copy that a request for contiguity behind v will need.
func (c costModel) copyCycles(v *ir.Value) float64 {
	source, _ := ir.SplitView(v)
	if _, ok := ir.OpOf[*ir.Dense](source); ok && c.layouts.NeedsCopy(source.Node) {
		return transposeCycles(contract.TypicalCount(source.Shape))
	}
	return 0
}
