package randomgraph

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

func (g *generator) unary() { g.activate(g.floats(0, 6)) }

func (g *generator) activate(x *Value) *Value {
	switch g.IntN(8) {
	case 0:
		bound := func(x float64) *Value { return g.maybe(func() *Value { return g.scalar(ir.Float32, x) }) }
		return g.apply("Clip", x, bound(oneOf(g, 0, -0.5)), bound(oneOf(g, 6, 0.75)))
	case 1:
		return g.apply(oneOf(g, "Sqrt", "Log", "Reciprocal"), g.apply("Add", g.apply("Abs", x), g.positive(1)))
	case 2:
		return g.apply("Pow", x, g.scalar(ir.Float32, oneOf(g, 2, 2, 2, 3, 1, 0.5, 0, 1.5, -0.5, -1, -2)))
	case 3:
		return g.apply("Relu", x)
	}
	return g.apply(oneOf(g, "Neg", "Abs", "Exp", "Tanh", "Sigmoid", "Erf", "Softplus", "Sin", "Cos", "Atan", "LeakyRelu",
		"Elu", "Selu", "HardSigmoid", "HardSwish", "Softsign", "Mish", "Identity"), x)
}

// partner returns a value that broadcasts with x.
func (g *generator) partner(x *Value, elem ir.DType) *Value {
	shape := x.shape()
	broadcasts := func(v *Value) bool {
		other := v.shape()
		for i := 1; i <= min(len(shape), len(other)); i++ {
			for set := range Sets {
				if a, b := shape[len(shape)-i][set], other[len(other)-i][set]; a != b && a != 1 && b != 1 {
					return false
				}
			}
		}
		return v.elem() == elem && (v != x || g.chance(0.3))
	}
	if v := g.find(broadcasts); v != nil && g.chance(0.6) {
		return v
	}
	if g.chance(0.25) {
		return g.scalar(elem, oneOf(g, 0, 1, 1, -1, 2, 0.5, 3))
	}
	shape = shape[oneOf(g, 0, g.between(0, len(shape))):]
	for i, e := range shape {
		switch {
		case g.chance(0.4):
			shape[i] = fixed(1)
		case e == fixed(1) && g.chance(0.2):
			shape[i] = fixed(g.size(4))
		case g.chance(g.dynamic / 3):
			shape[i][g.IntN(Sets)] = 1 // broadcasts in one data set only
		}
	}
	return g.inputOrConstant(elem, shape)
}

func (g *generator) binary() {
	x := g.anything(0)
	require(x.elem() != ir.Bool)
	g.combine(x)
}

func (g *generator) combine(x *Value) *Value {
	pair := operands{x, g.partner(x, x.elem())}
	if g.chance(0.3) {
		slices.Reverse(pair)
	}
	return g.add(oneOf(g, "Add", "Add", "Add", "Mul", "Mul", "Mul", "Sub", "Sub", "Div", "Max", "Min"), pair)
}

// discrete proposes an operator whose result jumps.
func (g *generator) discrete() {
	require(!g.smooth)
	x := g.anything(0)
	switch choice := g.IntN(8); {
	case x.elem() == ir.Bool && choice < 3:
		g.apply(oneOf(g, "And", "Or", "Xor"), x, g.partner(x, ir.Bool))
	case x.elem() == ir.Bool && choice < 6:
		g.apply("Where", g.apply("Not", x), g.partner(x, ir.Float32), g.partner(x, ir.Float32))
	case x.elem() == ir.Bool || choice < 3:
		to := oneOf(g, ir.Float32, ir.Float32, ir.Float32, ir.Int32, ir.Int64, ir.Bool, ir.Float64)
		if !x.elem().IsFloat() {
			to = oneOf(g, to, to, ir.Uint8, ir.Int8)
		}
		require(x.elem() != ir.Float64 || x.slack > 0 || to != ir.Float32)
		g.add("Cast", operands{x}, onnx.IntAttr("to", int(to)))
	case choice < 6:
		mask := g.apply(oneOf(g, "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"), x, g.partner(x, x.elem()))
		if g.chance(0.6) {
			g.apply("Where", mask, x, g.partner(x, x.elem()))
		}
	case choice == 6:
		g.apply(oneOf(g, "Floor", "Ceil", "Round", "Sign"), g.floats(0, 6))
	case g.chance(0.5):
		x = g.floats(1, 6)
		g.add(oneOf(g, "ArgMax", "ArgMin"), operands{x}, onnx.IntAttr("axis", g.axis(x)), onnx.IntAttr("keepdims", g.IntN(2)))
	default:
		x = g.floats(1, 6)
		g.addN("TopK", 2, operands{x, g.ints(g.size(3))}, onnx.IntAttr("axis", g.axis(x)), onnx.IntAttr("largest", g.IntN(2)))
	}
}

// someAxes returns at least one axis of x.
func (g *generator) someAxes(x *Value) []int {
	if g.chance(0.3) {
		return []int{-1}
	}
	return g.Perm(x.rank())[:oneOf(g, 1, g.between(1, x.rank()))]
}

func (g *generator) reduce() {
	x := g.anything(1)
	op := oneOf(g, "ReduceSum", "ReduceMax", "ReduceMin")
	require(x.elem().Size() >= 4)
	if x.elem().IsFloat() {
		op = oneOf(g, op, op, op, "ReduceMean", "ReduceMean", "ReduceL2", "ReduceL1", "ReduceSumSquare", "ReduceLogSumExp", "ReduceProd", "CumSum")
	}
	if op == "CumSum" {
		g.add(op, operands{x, g.scalar(ir.Int64, float64(g.axis(x)))}, onnx.IntAttr("reverse", g.IntN(2)), onnx.IntAttr("exclusive", g.IntN(2)))
		return
	}
	y := g.add(op, operands{x, g.ints(g.someAxes(x)...)}, onnx.IntAttr("keepdims", oneOf(g, 0, 1, 1)))
	if g.chance(0.3) {
		g.apply(oneOf(g, "Sub", "Mul", "Max"), x, y)
	}
}

func (g *generator) normalize() {
	x := g.floats(1, 6)
	weights := func(shape ...int) *Value { return g.random(ir.Float32, 1.5, shape...) }
	switch g.IntN(6) {
	case 0, 1:
		g.add(oneOf(g, "Softmax", "Softmax", "LogSoftmax"), operands{x}, onnx.IntAttr("axis", oneOf(g, -1, g.axis(x))))
	case 2, 3:
		axis := oneOf(g, x.rank()-1, g.axis(x))
		var shape []int
		for i := axis; i < x.rank(); i++ {
			shape = append(shape, fixedSize(x, i))
		}
		g.add("LayerNormalization", operands{x, weights(shape...), g.maybe(func() *Value { return weights(shape...) })}, onnx.IntAttr("axis", axis))
	case 4:
		g.batchNormalize(g.floats(2, 5))
	default:
		x = g.floats(3, 5)
		g.apply("InstanceNormalization", x, weights(fixedSize(x, 1)), weights(fixedSize(x, 1)))
	}
}

func (g *generator) batchNormalize(x *Value) *Value {
	channels := fixedSize(x, 1)
	weights := func() *Value { return g.random(ir.Float32, 1.5, channels) }
	return g.apply("BatchNormalization", x, weights(), weights(), weights(), g.positive(1, channels))
}

// idiom proposes what exporters spell out in several nodes, which passes look for.
func (g *generator) idiom() {
	x := g.floats(1, 6)
	number := func(c float64) *Value { return g.scalar(ir.Float32, c) }
	switch g.IntN(6) {
	case 0:
		g.apply("Mul", x, g.apply("Sigmoid", x))
	case 1:
		g.apply("Mul", g.apply("Mul", x, g.apply("Add", g.apply("Erf", g.apply("Div", x, number(1.4142135))), number(1))), number(0.5))
	case 2:
		axes := g.ints(g.someAxes(x)...)
		if g.chance(0.6) {
			x = g.apply("Sub", x, g.apply("ReduceMean", x, axes))
		}
		variance := g.apply("ReduceMean", g.apply("Pow", x, number(2)), axes)
		g.combine(g.apply("Div", x, g.apply("Sqrt", g.apply("Add", variance, number(1e-3)))))
	case 3:
		x = g.floats(3, 4)
		g.apply("Mul", x, g.apply("Sigmoid", g.apply("GlobalAveragePool", x)))
	default:
		g.attend(g.floats(2, 4))
	}
}

func (g *generator) attend(query *Value) {
	keys, values := query, query
	if shape := query.shape(); g.chance(0.7) {
		shape[len(shape)-2] = g.newShape(2)[0]
		keys, values = g.input(ir.Float32, shape...), g.input(ir.Float32, shape...)
	}
	perm := ir.Iota(query.rank())
	slices.Reverse(perm[len(perm)-2:])
	scores := g.apply("MatMul", query, g.add("Transpose", operands{keys}, onnx.IntsAttr("perm", perm...)))
	scores = g.apply(oneOf(g, "Mul", "Div"), scores, g.positive(1))
	if g.chance(0.6) {
		scores = g.apply("Add", scores, g.partner(scores, ir.Float32))
	}
	if g.chance(0.3) {
		scores = g.masked(scores)
	}
	g.apply("MatMul", g.apply("Softmax", scores), values)
}
