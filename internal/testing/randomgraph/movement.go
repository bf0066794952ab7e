package randomgraph

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// rearrange proposes an operator that is a view.
func (g *generator) rearrange() {
	x := g.anything(1)
	axis := g.axis(x)
	size := x.shape()[axis].least()
	switch g.IntN(8) {
	case 0, 1, 2:
		g.add("Transpose", operands{x}, onnx.IntsAttr("perm", g.Perm(x.rank())...))
	case 3, 4, 5:
		step := oneOf(g, 1, 1, 1, 2, 3, -1, -2)
		start, end := g.between(0, size/2), oneOf(g, math.MaxInt64, math.MaxInt64, -1, g.between(size/2+1, size+1))
		if step < 0 {
			start, end = -1-start, oneOf(g, math.MinInt64, 0)
		}
		g.apply("Slice", x, g.sizes(start), g.sizes(end), g.ints(axis), g.sizes(step))
	case 6:
		parts := g.between(2, min(size, 3))
		g.addN("Split", parts, operands{x}, onnx.IntAttr("axis", axis), onnx.IntAttr("num_outputs", parts))
	default:
		x = g.apply("Unsqueeze", x, g.ints(axis))
		shape := slices.Repeat([]int{1}, x.rank())
		shape[axis] = g.size(5)
		g.apply("Expand", x, g.sizes(shape...))
	}
}

func (g *generator) reshape() {
	x := g.anything(1)
	axis := g.axis(x)
	kept := make([]int, axis) // 0 copies a size
	choice := g.IntN(8)
	require(choice == 0 || !x.isEmpty()) // an empty tensor does not settle a size of -1
	switch choice {
	case 0:
		g.add("Flatten", operands{x}, onnx.IntAttr("axis", axis))
	case 1:
		g.apply("Reshape", x, g.sizes(append(kept, -1)...))
	case 2:
		g.apply("Reshape", x, g.sizes(append(kept, oneOf(g, []int{-1, g.size(8)}, []int{g.size(8), -1}, []int{2, -1, 2})...)...))
	case 3:
		// The sizes of x in another order, by shape arithmetic.
		g.apply("Reshape", x, g.apply("Gather", g.apply("Shape", x), g.ints(g.Perm(x.rank())...)))
	case 4:
		require(fixedSize(x, axis) == 1)
		g.apply("Squeeze", x, g.ints(axis))
	case 5:
		g.apply("Unsqueeze", x, g.ints(g.between(-x.rank()-1, x.rank())))
	case 6:
		g.add("DepthToSpace", operands{g.floats(4, 4)}, onnx.IntAttr("blocksize", 2), onnx.TextAttr("mode", oneOf(g, "DCR", "CRD")))
	default:
		g.add("SpaceToDepth", operands{g.floats(4, 4)}, onnx.IntAttr("blocksize", 2))
	}
}

// join proposes an operator that puts its input inside something larger.
func (g *generator) join() {
	x := g.anything(1)
	axis := g.axis(x)
	switch g.IntN(7) {
	case 0, 1, 2, 3:
		parts := operands{x}
		for range g.between(1, 3) {
			shape := x.shape()
			part := g.find(func(v *Value) bool {
				return v.elem() == x.elem() && v.rank() == x.rank() && (v != x || g.chance(0.3)) &&
					slices.Equal(v.shape()[:axis], shape[:axis]) && slices.Equal(v.shape()[axis+1:], shape[axis+1:])
			})
			if part == nil || g.chance(0.2) {
				shape[axis] = oneOf(g, shape[axis], fixed(g.size(9)))
				part = g.inputOrConstant(x.elem(), shape)
			}
			parts = slices.Insert(parts, g.IntN(len(parts)+1), part)
		}
		g.add("Concat", parts, onnx.IntAttr("axis", axis))
	case 4, 5:
		mode := oneOf(g, "constant", "constant", "constant", "reflect", "edge", "wrap")
		pads := make([]int, 2*x.rank())
		for range g.between(1, 4) {
			i := g.IntN(len(pads))
			pads[i] = g.between(1, 3)
			require(mode == "constant" || mode == "edge" || pads[i] < x.shape()[i%x.rank()].least())
		}
		var fill *Value
		if mode == "constant" {
			pads[g.IntN(len(pads))] = oneOf(g, 0, 0, -1)
			fill = g.maybe(func() *Value { return g.random(x.elem(), 2) })
		}
		g.add("Pad", operands{x, g.sizes(pads...), fill}, onnx.TextAttr("mode", mode))
	default:
		repeats := slices.Repeat([]int{1}, x.rank())
		repeats[axis], repeats[g.axis(x)] = 2, 3
		g.apply("Tile", x, g.sizes(repeats...))
	}
}

func (g *generator) inputOrConstant(elem ir.DType, shape []extent) *Value {
	var sizes []int
	for _, e := range shape {
		if e.isFixed() {
			sizes = append(sizes, e[0])
		}
	}
	if len(sizes) == len(shape) && g.chance(0.5) {
		return g.random(elem, 2, sizes...)
	}
	return g.input(elem, shape...)
}

// indices returns a constant or an input of positions, from either end, along an axis of x.
func (g *generator) indices(x *Value, axis int, shape []extent) *Value {
	size := x.shape()[axis].least()
	v := g.inputOrConstant(ir.Int64, shape)
	for _, t := range v.Tensors {
		for i := range t.Len() {
			t.SetInt(i, int64(g.between(-size, size-1)))
		}
	}
	return v
}

func (g *generator) index() {
	x := g.anything(1)
	axis := g.axis(x)
	switch g.IntN(9) {
	case 8:
		x = g.floats(1, 6)
		g.add("Gather", operands{x, g.apply("NonZero", g.input(ir.Bool, x.shape()[0]))})
	case 0, 1, 2:
		shape := []extent{fixed(g.size(9)), fixed(g.size(3))}[:g.IntN(3)]
		g.add("Gather", operands{x, g.indices(x, axis, shape)}, onnx.IntAttr("axis", axis))
	case 3:
		shape := x.shape()
		shape[axis] = fixed(g.size(5))
		g.add("GatherElements", operands{x, g.indices(x, axis, shape)}, onnx.IntAttr("axis", axis))
	case 4:
		shape := x.shape()
		shape[axis] = fixed(1)
		g.add("ScatterElements", operands{x, g.indices(x, axis, shape), g.inputOrConstant(x.elem(), shape)}, onnx.IntAttr("axis", axis))
	case 5:
		g.add("Compress", operands{x, g.input(ir.Bool, x.shape()[axis])}, onnx.IntAttr("axis", axis))
	case 6:
		g.add("Trilu", operands{g.floats(2, 6), g.scalar(ir.Int64, float64(g.between(-2, 2)))}, onnx.IntAttr("upper", g.IntN(2)))
	default:
		x = g.floats(3, 4)
		scales := []float32{1, 1, oneOf[float32](g, 2, 2, 3, 0.5, 1.5), oneOf[float32](g, 2, 2, 1, 0.5)}[:x.rank()]
		g.add("Resize", operands{x, nil, g.constant(ir.VectorOf(scales...))}, onnx.TextAttr("mode", oneOf(g, "nearest", "linear")),
			onnx.TextAttr("coordinate_transformation_mode", oneOf(g, "asymmetric", "half_pixel")), onnx.TextAttr("nearest_mode", "floor"))
	}
}
