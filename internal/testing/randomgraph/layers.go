package randomgraph

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// weights returns random weights for sums of so many products, sometimes as an input.
func (g *generator) weights(elem ir.DType, depth int, shape ...int) *Value {
	v := g.random(elem, 1.5/math.Sqrt(float64(max(depth, 1))), shape...)
	v.constant = g.chance(0.9)
	if !v.constant || g.chance(0.9) {
		return v
	}
	// Stored as float16, which holds these values exactly.
	narrow := v.Tensors[0].As(ir.Float16)
	for i := range narrow.Len() {
		narrow.SetFloat(i, math.Round(narrow.Float(i)*1024)/1024)
	}
	wide := g.add("Cast", operands{g.constant(narrow)}, onnx.IntAttr("to", int(elem)))
	g.pool = g.pool[:len(g.pool)-1]
	return wide
}

// follow adds what often comes after a layer, and can fuse with it.
func (g *generator) follow(y *Value) {
	next := func() {
		if y.rank() > 2 && g.chance(0.2) {
			y = g.batchNormalize(y)
		} else {
			y = oneOf(g, g.activate, g.combine)(y)
		}
	}
	for g.chance(0.5) {
		if !g.try(next) {
			return
		}
	}
}

// window returns a kernel shape and attributes for sliding it over x.
func (g *generator) window(x *Value, dilate bool) ([]int, []*onnx.Attr) {
	spatial := x.rank() - 2
	kernel, strides, dilations := make([]int, spatial), make([]int, spatial), make([]int, spatial)
	pads, regular := make([]int, 2*spatial), g.chance(0.5)
	for i := range kernel {
		kernel[i], strides[i], dilations[i] = oneOf(g, 1, 1, 2, 3, 3, 3, 4, 5), oneOf(g, 1, 1, 1, 2, 2, 3), 1
		pads[i], pads[spatial+i] = g.IntN(kernel[i]), g.IntN(kernel[i])
		if regular {
			kernel[i], strides[i] = kernel[0], strides[0]
			pads[i], pads[spatial+i] = kernel[0]/2, (kernel[0]-1)/2
		} else if dilate {
			dilations[i] = oneOf(g, 1, 1, 2, 3)
		}
	}
	attrs := []*onnx.Attr{onnx.IntsAttr("kernel_shape", kernel...), onnx.IntsAttr("strides", strides...), onnx.IntsAttr("dilations", dilations...), onnx.IntsAttr("pads", pads...)}
	if slices.Max(dilations) == 1 && slices.Max(strides) <= slices.Min(kernel) && g.chance(0.1) {
		attrs[3] = onnx.TextAttr("auto_pad", oneOf(g, "SAME_UPPER", "SAME_LOWER", "VALID"))
	}
	return kernel, attrs
}

// filters returns the shape of a convolution's weights for x, the products in each sum, and the attributes.
func (g *generator) filters(x *Value) (shape []int, depth int, attrs []*onnx.Attr) {
	channels := fixedSize(x, 1)
	groups := oneOf(g, 1, 1, 1, channels, channels, 2, 3)
	require(channels > 0 && channels%groups == 0)
	kernel, attrs := g.window(x, true)
	each := g.size(oneOf(g, 9, 33, 65) / groups)
	if groups == channels && groups > 1 && g.chance(0.7) {
		each = 1
	}
	depth = channels / groups
	for _, size := range kernel {
		depth *= size
	}
	return append([]int{each * groups, channels / groups}, kernel...), depth, append(attrs, onnx.IntAttr("group", groups))
}

func (g *generator) convolve() {
	x := g.floats(3, oneOf(g, 4, 4, 5))
	shape, depth, attrs := g.filters(x)
	op, bias := "Conv", g.maybe(func() *Value { return g.random(ir.Float32, 1, shape[0]) })
	if groups := int(attrs[len(attrs)-1].Int); g.chance(0.2) {
		op, shape[0], shape[1] = "ConvTranspose", shape[1]*groups, shape[0]/groups
	}
	g.follow(g.add(op, operands{x, g.weights(ir.Float32, depth, shape...), bias}, attrs...))
}

func (g *generator) pooling() {
	x := g.floats(3, 5)
	_, attrs := g.window(x, g.chance(0.3))
	if attrs[3].Name == "pads" {
		attrs = append(attrs, onnx.IntAttr("ceil_mode", oneOf(g, 0, 0, 1)))
	}
	switch g.IntN(5) {
	case 0:
		g.apply(oneOf(g, "GlobalAveragePool", "GlobalMaxPool"), x)
	case 1, 2:
		g.add("MaxPool", operands{x}, attrs...)
	default:
		g.add("AveragePool", operands{x}, append(attrs, onnx.IntAttr("count_include_pad", g.IntN(2)))...)
	}
}

func (g *generator) multiply() {
	x, columns := g.floats(1, 5), g.size(oneOf(g, 17, 65, 129))
	var y *Value
	switch g.IntN(7) {
	case 6:
		x = g.floats(3, 3)
		equation := oneOf(g, "abc,abd->acd", "abc,dbc->da", "abc,abc->b", "abc,ade->ebdc", "abc,dec->adbe")
		y = g.add("Einsum", operands{x, x}, onnx.TextAttr("equation", equation))
	case 0, 1:
		y = g.apply("MatMul", x, g.weights(ir.Float32, fixedSize(x, -1), fixedSize(x, -1), columns))
	case 2:
		require(x.rank() > 1)
		y = g.apply("MatMul", g.weights(ir.Float32, fixedSize(x, -2), columns, fixedSize(x, -2)), x)
	case 3:
		x = g.floats(2, 2)
		flipX, flipW := g.IntN(2), g.IntN(2)
		shape := []int{fixedSize(x, 1-flipX), columns}
		w := g.weights(ir.Float32, shape[0], shape[flipW], shape[1-flipW])
		y = g.add("Gemm", operands{x, w, g.maybe(func() *Value { return g.random(ir.Float32, 1, oneOf(g, 1, columns, columns)) })},
			onnx.IntAttr("transA", flipX), onnx.IntAttr("transB", flipW), onnx.FloatAttr("alpha", oneOf[float32](g, 1, 0.5)), onnx.FloatAttr("beta", oneOf[float32](g, 1, -2)))
	default:
		shape := x.shape()
		depth := shape[len(shape)-1]
		other := g.find(func(v *Value) bool {
			return v.elem() == ir.Float32 && v.rank() > 0 && v.shape()[max(v.rank()-2, 0)] == depth
		})
		if batch := shape[:max(len(shape)-2, 0)]; other == nil || g.chance(0.3) {
			other = g.inputOrConstant(ir.Float32, append(batch[g.between(0, len(batch)):], depth, g.newShape(3)[0]))
		}
		y = g.apply("MatMul", x, other)
	}
	g.follow(y)
}

func (g *generator) recurrent() {
	x, hidden := g.floats(3, 3), g.size(33)
	shape, width := x.shape(), fixedSize(x, 2)
	gates := oneOf(g, 1, 3, 3, 4, 4)
	directions, direction := 1, oneOf(g, "forward", "forward", "reverse", "bidirectional")
	if direction == "bidirectional" {
		directions = 2
	}
	state := func() *Value {
		return g.inputOrConstant(ir.Float32, []extent{fixed(directions), shape[1], fixed(hidden)})
	}
	inputs := operands{
		x, g.weights(ir.Float32, width, directions, gates*hidden, width), g.weights(ir.Float32, hidden, directions, gates*hidden, hidden),
		g.maybe(func() *Value { return g.random(ir.Float32, 0.5, directions, 2*gates*hidden) }), nil, g.maybe(state),
	}
	if g.chance(0.2) {
		inputs[4] = g.input(ir.Int32, shape[1])
		for set, t := range inputs[4].Tensors {
			for i := range t.Len() {
				t.SetInt(i, int64(g.between(1, shape[0][set])))
			}
		}
	}
	attrs := []*onnx.Attr{onnx.IntAttr("hidden_size", hidden), onnx.TextAttr("direction", direction)}
	if g.chance(0.1) {
		attrs = append(attrs, onnx.FloatAttr("clip", 1.5))
	}
	switch gates {
	case 1:
		g.addN("RNN", g.between(1, 2), inputs, attrs...)
	case 3:
		g.addN("GRU", g.between(1, 2), inputs, append(attrs, onnx.IntAttr("linear_before_reset", g.IntN(2)))...)
	default:
		inputs = append(inputs, g.maybe(state), nil)
		if g.chance(0.2) {
			inputs[7] = g.random(ir.Float32, 0.5, directions, 3*hidden)
		}
		g.addN("LSTM", g.between(1, 3), inputs, attrs...)
	}
}
