package randomgraph

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// quantized is an 8-bit tensor with its grid.
type quantized struct {
	data, scale, zero *Value
	axis              int // along which a scale that is a vector runs
}

// grid returns a scale and zero point for values up to about this size.
func (g *generator) grid(elem ir.DType, size float64, shape ...int) quantized {
	q := quantized{scale: g.positive(max(size, 0.01)/128, shape...), zero: g.random(elem, 0, shape...)}
	if g.chance(0.5) {
		clear(q.zero.Tensors[0].Bytes())
	}
	return q
}

func (g *generator) quantizeLinear(x *Value) quantized {
	q := g.grid(oneOf(g, ir.Uint8, ir.Int8), magnitude(x.Tensors[0]))
	q.data = g.apply("QuantizeLinear", x, q.scale, q.zero)
	return q
}

func (g *generator) dequantizeLinear(q quantized) *Value {
	return g.add("DequantizeLinear", operands{q.data, q.scale, q.zero}, onnx.IntAttr("axis", q.axis))
}

func (g *generator) quantize() {
	require(!g.smooth)
	x := g.floats(1, 4)
	if g.chance(0.15) {
		y := g.dequantizeLinear(g.quantizeLinear(x))
		if g.chance(0.7) {
			g.dequantizeLinear(g.quantizeLinear(oneOf(g, g.activate, g.combine)(y)))
		}
		return
	}
	op, axis, depth := "MatMul", 1, fixedSize(x, -1)
	shape := []int{depth, g.size(65)}
	var attrs []*onnx.Attr
	if x.rank() > 2 && g.chance(0.6) {
		op, axis = "Conv", 0
		shape, depth, attrs = g.filters(x)
	}
	elem, channels := oneOf(g, ir.Int8, ir.Int8, ir.Uint8), oneOf(g, nil, shape[axis:axis+1])
	w := g.grid(elem, 1/math.Sqrt(float64(max(depth, 1))), channels...)
	w.data, w.axis = g.random(elem, 0, shape...), axis
	switch g.IntN(5) {
	case 0, 1:
		y := g.add(op, operands{g.dequantizeLinear(g.quantizeLinear(x)), g.dequantizeLinear(w)}, attrs...)
		g.follow(y)
		if g.chance(0.6) {
			g.try(func() { g.dequantizeLinear(g.quantizeLinear(g.floats(0, 6))) })
		}
	case 2:
		g.dequantizeLinear(g.quantizedLayer(op, g.quantizeLinear(x), w, attrs))
	default:
		dynamic := g.addN("DynamicQuantizeLinear", 3, operands{x})
		sums := g.add(op+"Integer", operands{dynamic[0], w.data, dynamic[2], g.grid(elem, 1).zero}, attrs...)
		scale := g.apply("Mul", dynamic[1], g.grid(elem, 1/math.Sqrt(float64(max(depth, 1)))).scale)
		g.follow(g.apply("Mul", g.add("Cast", operands{sums}, onnx.IntAttr("to", int(ir.Float32))), scale))
	}
}

// quantizedLayer adds a QLinearConv or QLinearMatMul.
func (g *generator) quantizedLayer(op string, x, w quantized, attrs []*onnx.Attr) quantized {
	y := g.grid(x.data.elem(), 256*x.scale.Tensors[0].Float(0))
	y.scale.slack = rounding * y.scale.Tensors[0].Float(0) // so that results near a tie are noticed
	inputs := operands{x.data, x.scale, x.zero, w.data, w.scale, w.zero, y.scale, y.zero}
	if op == "Conv" && g.chance(0.7) {
		inputs = append(inputs, g.random(ir.Int32, 0, fixedSize(w.data, 0)))
	}
	y.data = g.add("QLinear"+op, inputs, attrs...)
	return y
}
