package randomgraph

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// maxRow is the longest row: a vocabulary, or some seconds of sound.
const maxRow = 100_000

// longRow reduces a row that kernels must take in pieces, after work that is fused into each piece.
func (g *generator) longRow() {
	require(g.depth == 0)
	limit, pool := g.maxElements, slices.Clone(g.pool)
	defer func() { g.maxElements = limit }()
	g.maxElements = maxRow
	long := int(4000 * math.Pow(maxRow/4000, g.Float64()))
	length := oneOf(g, extent{long, g.size(1031)}, extent{g.size(1031), long}, extent{long, g.size(33)}, fixed(long))
	shape, axis := []extent{g.length(max(maxRow/long, 2)), length}, 1
	if g.chance(0.2) {
		shape, axis = []extent{length, shape[0]}, 0
	}
	x := g.input(ir.Float32, shape...)
	for range g.between(0, 2) {
		switch g.IntN(5) {
		case 0, 1:
			x = g.apply(oneOf(g, "Add", "Sub"), g.apply("Mul", x, g.positive(oneOf(g, 1, 1, 30.0))), g.positive(1))
		case 2:
			x = g.apply("Div", x, g.positive(oneOf(g, 1, 0.05)))
		case 3:
			x = g.activate(x)
		default:
			x = g.masked(x)
		}
	}
	along, axes := onnx.IntAttr("axis", axis), g.ints(axis)
	switch g.IntN(6) {
	case 0, 1:
		g.add(oneOf(g, "ArgMax", "ArgMin"), operands{x}, along, onnx.IntAttr("select_last_index", g.IntN(2)))
	case 2, 3:
		g.add(oneOf(g, "Softmax", "Softmax", "LogSoftmax", "Hardmax"), operands{x}, along)
	case 4:
		g.apply(oneOf(g, "Sub", "Div"), x, g.apply(oneOf(g, "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL2"), x, axes))
	default:
		g.apply(oneOf(g, "ReduceSum", "ReduceMean", "ReduceLogSumExp", "ReduceSumSquare", "ReduceMax"), x, axes)
	}
	g.pool = pool // other operators would take too long over such rows
}

// masked hides some of x's elements from a softmax or a maximum, in one of the ways that exporters do.
func (g *generator) masked(x *Value) *Value {
	shape := x.shape()
	shape = shape[g.between(0, max(len(shape)-1, 0)):]
	if len(shape) > 1 && g.chance(0.4) {
		shape[len(shape)-2] = fixed(1)
	}
	keep, hidden := g.inputOrConstant(ir.Bool, shape), g.scalar(ir.Float32, oneOf(g, math.Inf(-1), math.Inf(-1), -math.MaxFloat32))
	if len(shape) > 1 && g.chance(0.3) {
		keep = g.add("Trilu", operands{keep}, onnx.IntAttr("upper", 0))
	}
	if g.chance(0.5) {
		return g.apply("Where", keep, x, hidden)
	}
	return g.apply("Add", x, g.apply("Where", keep, g.scalar(ir.Float32, 0), hidden))
}

func (g *generator) maskedSoftmax() {
	x := g.masked(g.floats(1, 4))
	g.add(oneOf(g, "Softmax", "Softmax", "LogSoftmax", "ArgMax"), operands{x}, onnx.IntAttr("axis", -1))
}

// exaggerate makes an input huge, or puts NaN and infinities into it.
func (g *generator) exaggerate(t *ir.Tensor) {
	if t.Len() == 0 || g.chance(0.4) {
		return
	}
	if g.chance(0.4) {
		scale := oneOf(g, 50, 1e3, 1e6, 1e12, 1e25)
		for i := range t.Len() {
			t.SetFloat(i, scale*t.Float(i))
		}
		return
	}
	for range g.between(1, 3) {
		t.SetFloat(g.IntN(t.Len()), oneOf(g, math.NaN(), math.Inf(1), math.Inf(-1)))
	}
}

// onAnEdge leads plain arithmetic to a jump, at values for which the last bit decides. Each
// operator has one right result, so nothing here is given a tolerance.
func (g *generator) onAnEdge() {
	require(g.depth == 0)
	pool := slices.Clone(g.pool)
	g.exact = true
	defer func() { g.exact = false }()
	x := g.input(ir.Float32, g.newShape(g.between(1, 3))...)
	for _, t := range x.Tensors {
		for i := range t.Len() {
			t.SetFloat(i, float64(5*g.between(-20, 20)))
		}
	}
	number := func() *Value { return g.scalar(ir.Float32, oneOf(g, 0.1, 0.2, 0.3, 0.7, 1.1, 2.5, 3, 6, 7)) }
	x = g.apply(oneOf(g, "Mul", "Mul", "Div"), x, number())
	for range g.between(1, 3) {
		switch g.IntN(8) {
		case 0:
			x = g.add("Concat", operands{x, g.apply("Neg", x)}, onnx.IntAttr("axis", g.axis(x)))
		case 1:
			x = g.transposed(x, g.Perm(x.rank())...)
		case 2:
			x = g.apply("Gather", x, g.indices(x, 0, []extent{fixed(g.size(9))}))
		default:
			x = g.apply(oneOf(g, "Add", "Add", "Sub", "Sub", "Mul", "Div"), x, number())
		}
	}
	for range g.between(1, 2) {
		switch g.IntN(4) {
		case 0, 1:
			g.add("Cast", operands{x}, onnx.IntAttr("to", int(oneOf(g, ir.Int32, ir.Int64, ir.Int64, ir.Bool))))
		case 2:
			g.apply(oneOf(g, "Floor", "Ceil", "Round", "Sign"), x)
		default:
			g.apply(oneOf(g, "Equal", "Less", "GreaterOrEqual"), x, g.scalar(ir.Float32, float64(g.between(-2, 8))))
		}
	}
	g.pool = pool
}
