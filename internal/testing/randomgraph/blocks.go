package randomgraph

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// block proposes a piece of a real model, at a size for which passes have kernels of their own.
func (g *generator) block() {
	require(g.depth == 0)
	defer func(limit int) { g.maxElements = limit }(g.maxElements)
	g.maxElements = max(g.maxElements, 4000)
	oneOf(g, g.headedAttention, g.headedAttention, g.embedding, g.oneHot, g.blockQuantized, g.wideConvolution,
		g.wideConvolution, g.sparseProduct, g.deepProduct, g.spectrum, g.shuffle, g.siblingCells)()
}

// length returns a size of at most limit that may be dynamic.
func (g *generator) length(limit int) extent {
	e := fixed(g.size(limit))
	if g.chance(g.dynamic) {
		e[g.IntN(Sets)] = g.size(limit)
	}
	return e
}

func (g *generator) transposed(x *Value, perm ...int) *Value {
	return g.add("Transpose", operands{x}, onnx.IntsAttr("perm", perm...))
}

func (g *generator) headedAttention() {
	batch, rows, size := g.length(2), g.length(33), g.size(33)
	shared, group := g.size(3), oneOf(g, 1, 1, 2, 3)
	heads := func(count int) *Value {
		x := g.input(ir.Float32, batch, rows, fixed(count*size))
		return g.transposed(g.apply("Reshape", x, g.ints(0, 0, count, size)), 0, 2, 1, 3)
	}
	past, cached := g.length(65), g.chance(0.5)
	memory := func() *Value {
		x := heads(shared)
		if cached {
			x = g.add("Concat", operands{g.input(ir.Float32, batch, fixed(shared), past, fixed(size)), x}, onnx.IntAttr("axis", 2))
		}
		if group > 1 {
			x = g.apply("Expand", g.apply("Unsqueeze", x, g.ints(2)), g.ints(1, 1, group, 1, 1))
			x = g.apply("Reshape", x, g.ints(0, shared*group, -1, size))
		}
		return x
	}
	scores := g.apply("MatMul", g.apply("Mul", heads(shared*group), g.positive(1/math.Sqrt(float64(size)))), g.transposed(memory(), 0, 1, 3, 2))
	if g.chance(0.2) {
		scores = g.apply("Mul", g.apply("Tanh", scores), g.positive(3))
	}
	switch shape := scores.shape(); g.IntN(4) {
	case 2:
		scores = g.masked(scores)
	case 0:
		scores = g.apply("Where", g.inputOrConstant(ir.Bool, shape[g.IntN(4):]), scores, g.scalar(ir.Float32, -30))
	case 1:
		scores = g.apply("Add", scores, g.partner(scores, ir.Float32))
	}
	y := g.apply("MatMul", g.apply("Softmax", scores), memory())
	g.follow(g.apply("Reshape", g.transposed(y, 0, 2, 1, 3), g.ints(0, 0, -1)))
}

func (g *generator) embedding() {
	rows := g.between(250, 520)
	columns := 1<<14/rows + g.between(1, 9)
	table := g.weights(ir.Float32, columns, rows, columns)
	if g.chance(0.4) {
		axis := g.IntN(2)
		q := g.grid(oneOf(g, ir.Int8, ir.Uint8), 0.2, oneOf(g, nil, []int{rows, columns}[axis:axis+1])...)
		q.data, q.axis = g.random(q.zero.elem(), 0, rows, columns), axis
		table = g.dequantizeLinear(q)
	}
	y := g.apply("Gather", table, g.indices(table, 0, []extent{g.length(2), g.length(9)}))
	if g.chance(0.5) {
		y = g.apply("MatMul", g.activate(y), g.transposed(table, 1, 0))
	}
	g.follow(y)
}

func (g *generator) oneHot() {
	depth := g.size(17)
	keys := g.input(ir.Int64, g.length(5), g.length(17))
	var hot *Value
	if g.chance(0.5) {
		hot = g.apply("OneHot", keys, g.scalar(ir.Int64, float64(depth)), g.constant(ir.VectorOf[float32](0, 1)))
	} else {
		hot = g.add("Cast", operands{g.apply("Equal", g.apply("Unsqueeze", keys, g.ints(-1)), g.ints(ir.Iota(depth)...))}, onnx.IntAttr("to", int(ir.Float32)))
	}
	g.follow(g.apply("MatMul", hot, g.weights(ir.Float32, 1, depth, g.size(33))))
}

func (g *generator) blockQuantized() {
	block, blocks := oneOf(g, 16, 32, 48, 64), g.between(1, 5)
	depth := block * blocks
	columns := 1<<14/depth + g.between(1, 17)
	q := g.grid(oneOf(g, ir.Int8, ir.Uint8), 1/math.Sqrt(float64(depth)), blocks, columns)
	q.data = g.random(q.zero.elem(), 0, depth, columns)
	mask, elements := oneOf[byte](g, 3, 15, 15, 255), q.data.Tensors[0].Bytes()
	for i := range elements {
		elements[i] &= mask
	}
	w := g.add("DequantizeLinear", operands{q.data, q.scale, q.zero}, onnx.IntAttr("axis", 0), onnx.IntAttr("block_size", block))
	x := g.input(ir.Float32, g.length(2), g.length(9), fixed(depth))
	g.follow(g.apply("MatMul", x, w))
}

func (g *generator) wideConvolution() {
	shape := []extent{g.length(2), fixed(oneOf(g, 16, 24, 32, 33)), g.length(17), fixed(g.between(4, 15))}
	kernel, pads := []int{3, 3}, []int{1, 1, 1, 1}
	if g.chance(0.3) {
		shape[2], kernel[0], pads = g.length(129), oneOf(g, 3, 5), []int{g.IntN(3), g.IntN(3)}
		shape, kernel = shape[:3], kernel[:1]
	} else if g.chance(0.3) {
		pads[g.IntN(4)] = 0
	}
	x := g.input(ir.Float32, shape...)
	for range g.between(1, 2) {
		channels := fixedSize(x, 1)
		w := g.weights(ir.Float32, 9*channels, append([]int{oneOf(g, 16, 24, 32, 35), channels}, kernel...)...)
		g.follow(g.add("Conv", operands{x, w}, onnx.IntsAttr("pads", pads...)))
		x = g.floats(x.rank(), x.rank())
	}
}

// sparseProduct multiplies by a matrix that is zero outside a band, as a filter bank is.
func (g *generator) sparseProduct() {
	depth, columns, width := g.between(30, 260), g.between(17, 130), g.between(0, 12)
	w := g.random(ir.Float32, 0.5, depth, columns)
	for i := range depth * columns {
		if offset := i/columns - i%columns*depth/columns; offset < 0 || offset > width {
			w.Tensors[0].SetFloat(i, 0)
		}
	}
	g.follow(g.apply("MatMul", g.input(ir.Float32, g.length(13), fixed(depth)), w))
}

// deepProduct has sums long enough to be done in several blocks.
func (g *generator) deepProduct() {
	depth := oneOf(g, fixed(g.between(500, 2100)), extent{g.between(500, 2100), g.size(513)})
	g.follow(g.apply("MatMul", g.input(ir.Float32, g.length(17), depth), g.inputOrConstant(ir.Float32, []extent{depth, fixed(g.size(25))})))
}

func (g *generator) spectrum() {
	size := oneOf(g, 8, 12, 16, 20, 32, 64, 100, 128, 256, g.size(49))
	if g.chance(0.5) {
		hop := g.between(1, size)
		frames, spare := g.length(9), g.IntN(hop)
		for set := range frames {
			frames[set] = size + (frames[set]-1)*hop + spare
		}
		x := g.input(ir.Float32, g.length(2), frames, fixed(1))
		g.add("STFT", operands{x, g.scalar(ir.Int64, float64(hop)), g.positive(1, size)}, onnx.IntAttr("onesided", g.IntN(2)))
		return
	}
	parts, inverse := g.between(1, 2), g.IntN(2)
	x := g.input(ir.Float32, g.length(5), fixed(size), fixed(parts))
	g.add("DFT", operands{x, nil, g.scalar(ir.Int64, 1)}, onnx.IntAttr("inverse", inverse), onnx.IntAttr("onesided", (2-parts)*(1-inverse)*g.IntN(2)))
}

// shuffle interleaves the channels of two branches.
func (g *generator) shuffle() {
	x := g.floats(3, 4)
	require(!x.isEmpty()) // a size of 0 would mean "copy"
	both := g.add("Concat", operands{g.activate(x), x}, onnx.IntAttr("axis", 1))
	tail := g.add("Shape", operands{x}, onnx.IntAttr("start", 2))
	reshape := func(x *Value, channels ...int) *Value {
		return g.apply("Reshape", x, g.add("Concat", operands{g.ints(append([]int{0}, channels...)...), tail}, onnx.IntAttr("axis", 0)))
	}
	channels := fixedSize(x, 1)
	reshape(g.transposed(reshape(both, 2, channels), []int{0, 2, 1, 3, 4}[:x.rank()+1]...), 2*channels)
}

// siblingCells runs a small GRU on each half of the features, and joins the results.
func (g *generator) siblingCells() {
	width, hidden, reset := g.size(9), g.size(9), g.IntN(2)
	directions := g.between(1, 2)
	x := g.input(ir.Float32, g.length(9), g.length(9), fixed(2*width))
	var results operands
	for _, half := range g.addN("Split", 2, operands{x}, onnx.IntAttr("axis", 2), onnx.IntAttr("num_outputs", 2)) {
		inputs := operands{
			half, g.weights(ir.Float32, width, directions, 3*hidden, width), g.weights(ir.Float32, hidden, directions, 3*hidden, hidden),
			g.random(ir.Float32, 0.5, directions, 6*hidden),
		}
		results = append(results, g.addN("GRU", g.between(1, 2), inputs, onnx.IntAttr("hidden_size", hidden), onnx.IntAttr("linear_before_reset", reset),
			onnx.TextAttr("direction", []string{"forward", "bidirectional"}[directions-1]))[0])
	}
	g.add("Concat", results, onnx.IntAttr("axis", 3))
}
