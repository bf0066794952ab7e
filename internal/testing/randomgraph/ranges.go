package randomgraph

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// A value's tolerance follows its largest element, which would excuse any harm to small ones beside
// huge ones. The idioms here end in a value of ordinary size, whose error is known beforehand.

// wideRange proposes an idiom that passes through numbers near an end of float32's range.
func (g *generator) wideRange() {
	require(g.depth == 0)
	defer func(limit int) { g.maxElements = limit }(g.maxElements)
	g.maxElements = max(g.maxElements, 4000)
	oneOf(g, g.filledConvolution, g.filledConvolution, g.holeOfZeros, g.countedMask, g.filledPackedProduct,
		g.smallExponential, g.alternatingProduct, g.hugeValues)()
}

// within adds an idiom whose result has about this error. Its other results are unspecified.
func (g *generator) within(slack float64, idiom func() *Value) *Value {
	pool, first := slices.Clone(g.pool), len(g.nodes)
	g.trusted = true
	defer func() { g.trusted = false }()
	result := idiom()
	for _, n := range g.nodes[first:] {
		for _, v := range g.lookup(n.Outputs) {
			v.unspecified = v != result
		}
	}
	if slices.ContainsFunc(g.nodes[first:], g.mayRound) {
		slack *= roundedError / rounding
	}
	result.slack, result.Tolerance = slack, margin*slack
	g.pool = append(pool, result)
	return result
}

// inputOf returns a float32 input with these elements, which later nodes do not read.
func (g *generator) inputOf(element func(set, i int) float64, shape ...extent) *Value {
	x := g.input(ir.Float32, shape...)
	g.pool = g.pool[:len(g.pool)-1]
	for set, t := range x.Tensors {
		for i := range t.Len() {
			t.SetFloat(i, element(set, i))
		}
	}
	return x
}

// uniform returns an input with elements from lo to hi.
func (g *generator) uniform(lo, hi float64, shape ...extent) *Value {
	return g.inputOf(func(_, _ int) float64 { return lo + float64((hi-lo)*g.Float64()) }, shape...)
}

func (g *generator) fillValue() float64 {
	return oneOf(g, -1e4, -1e9, -1e9, 1e30, -3.4e38, -math.MaxFloat32, math.Inf(-1), math.NaN())
}

// image is the input of a convolution that is wide enough for Winograd's algorithm.
type image struct {
	*generator
	shape  []extent
	kernel []int
	pads   *onnx.Attr
	hole   *Value // for each pixel, 1 within a rectangle and 0 elsewhere
}

func (g *generator) newImage() image {
	side := func() extent { return fixed(g.between(10, 16)) }
	m := image{generator: g, shape: []extent{fixed(1), fixed(oneOf(g, 24, 32, 33)), side(), side()}, kernel: oneOf(g, []int{3, 3}, []int{3, 3}, []int{5, 5})}
	if g.chance(0.4) {
		m.shape, m.kernel = []extent{g.length(2), fixed(oneOf(g, 32, 48)), fixed(g.between(60, 130))}, []int{oneOf(g, 3, 3, 5, 7)}
	}
	last := len(m.shape) - 1
	if g.chance(g.dynamic) {
		m.shape[last][g.IntN(Sets)] = g.between(7, 16)
	}
	pads := make([]int, 2*len(m.kernel))
	for i := range pads {
		pads[i] = oneOf(g, 0, m.kernel[0]/2, m.kernel[0]/2, m.kernel[0]-1)
	}
	m.pads = onnx.IntsAttr("pads", pads...)
	top, left := g.IntN(8), g.IntN(m.shape[last].least())
	bottom, right := top+g.between(1, 12), left+g.between(1, m.shape[last].least())
	m.hole = g.inputOf(func(set, i int) float64 {
		row, column := i/m.shape[last][set], i%m.shape[last][set]
		if left <= column && column < right && (len(m.kernel) == 1 || top <= row && row < bottom) {
			return 1
		}
		return 0
	}, slices.Concat([]extent{m.shape[0], fixed(1)}, m.shape[2:])...)
	return m
}

// convolveFilled convolves random pixels, with a fill value in the hole.
func (m image) convolveFilled(fill float64, hasBias bool) *Value {
	x := m.apply("Where", m.add("Cast", operands{m.hole}, onnx.IntAttr("to", int(ir.Bool))), m.scalar(ir.Float32, fill), m.uniform(-2, 2, m.shape...))
	channels, filters := m.shape[1][0], oneOf(m.generator, 24, 32, 35)
	inputs := operands{x, m.random(ir.Float32, 0.5/math.Sqrt(float64(channels)), append([]int{filters, channels}, m.kernel...)...)}
	if hasBias {
		inputs = append(inputs, m.random(ir.Float32, 1, filters))
	}
	return m.add("Conv", inputs, m.pads)
}

// count returns, for each of some filters, the sum of each window of a mask.
func (m image) count(mask *Value, filters int) *Value {
	ones := ir.NewTensor(ir.Float32, append([]int{filters, fixedSize(mask, 1)}, m.kernel...)...)
	for i := range ones.Len() {
		ones.SetFloat(i, 1)
	}
	return m.add("Conv", operands{mask, m.constant(ones)}, m.pads)
}

func (g *generator) isZero(x *Value) *Value { return g.apply("Equal", x, g.scalar(ir.Float32, 0)) }

// filledConvolution keeps the outputs whose windows miss a fill value.
func (g *generator) filledConvolution() {
	g.follow(g.within(1e-5, func() *Value {
		m := g.newImage()
		y := m.convolveFilled(g.fillValue(), g.chance(0.5))
		return g.apply("Where", g.isZero(m.count(m.hole, 1)), y, g.scalar(ir.Float32, 0))
	}))
}

// holeOfZeros asks whether the outputs whose windows hold only zeros are exactly 0.
func (g *generator) holeOfZeros() {
	g.within(0, func() *Value {
		m := g.newImage()
		y, outside := m.convolveFilled(0, false), g.apply("Sub", g.scalar(ir.Float32, 1), m.hole)
		return g.apply("And", g.isZero(m.count(outside, 1)), g.apply(oneOf(g, "Equal", "Greater", "LessOrEqual"), y, g.scalar(ir.Float32, 0)))
	})
}

// countedMask compares the share of each window that a mask covers with none or all, as a partial convolution does.
func (g *generator) countedMask() {
	g.within(0, func() *Value {
		m := g.newImage()
		channels := m.shape[1][0]
		mask := g.apply("Mul", m.hole, g.inputOf(func(_, _ int) float64 { return 1 }, m.shape...))
		y, whole := m.count(mask, oneOf(g, 24, 32)), float64(channels)*math.Pow(float64(m.kernel[0]), float64(len(m.kernel)))
		if g.chance(0.5) {
			y, whole = g.apply("Mul", y, g.scalar(ir.Float32, 1/whole)), 1
		}
		return g.apply(oneOf(g, "Equal", "Greater", "Less"), y, g.scalar(ir.Float32, oneOf(g, 0, whole)))
	})
}

// filledPackedProduct has a fill value in a feature whose weights are all 0.
func (g *generator) filledPackedProduct() {
	block, blocks, columns, bits := oneOf(g, 16, 32), g.between(1, 3), g.size(65), oneOf(g, 4, 8)
	depth, fill := block*blocks, oneOf(g, -1e9, 1e30, -3.4e38)
	packed, ignored := g.random(ir.Uint8, 0, columns, blocks, block*bits/8), g.IntN(depth*bits/8)
	for column := range columns {
		packed.Tensors[0].SetInt(column*depth*bits/8+ignored, map[int]int64{4: 0x88, 8: 0x80}[bits])
	}
	x := g.inputOf(func(_, i int) float64 {
		if i%depth == ignored*8/bits {
			return oneOf(g, fill, fill, 1)
		}
		return float64(4*g.Float64()) - 2
	}, g.length(9), fixed(depth))
	scales := g.positive(1/math.Sqrt(float64(depth))/float64(int(1)<<(bits-1)), columns*blocks)
	g.follow(g.within(5e-6, func() *Value {
		return g.add(contribDomain+".MatMulNBits", operands{x, packed, scales},
			onnx.IntAttr("K", depth), onnx.IntAttr("N", columns), onnx.IntAttr("bits", bits), onnx.IntAttr("block_size", block))
	}))
}

// smallExponential takes the logarithm of exponentials that reach the denormals, or divides them by their sum.
func (g *generator) smallExponential() {
	x := g.uniform(-91, oneOf(g, -87.0, -80, 0), g.length(9), g.length(33))
	x.Tensors[0].SetFloat(0, -90)
	g.within(1e-4, func() *Value {
		var y *Value
		switch g.IntN(4) {
		case 0:
			y = g.apply("Pow", g.scalar(ir.Float32, math.E), x)
		case 1:
			y = g.apply("Softmax", g.apply("Pad", x, g.ints(0, 0, 0, 1)))
		default:
			y = g.apply(oneOf(g, "Exp", "Sigmoid", "Softplus"), x)
		}
		if g.chance(0.3) {
			return g.apply("Div", y, g.apply("ReduceSum", y, g.ints(1)))
		}
		return g.apply("Log", y)
	})
}

// alternatingProduct multiplies factors of which every other is huge.
func (g *generator) alternatingProduct() {
	length, rows, huge := oneOf(g, 2*g.size(513), g.between(500, 2000)*2), g.length(9), oneOf(g, 1e3, 1e12, 1e30)
	x := g.inputOf(func(_, i int) float64 { return math.Pow(huge, float64(1-i%2*2)) * (0.99 + g.Float64()/50) }, rows, fixed(length))
	g.within(2e-5, func() *Value {
		if g.chance(0.3) {
			return g.apply("ReduceProd", g.transposed(x, 1, 0), g.ints(0))
		}
		return g.apply("ReduceProd", x, g.ints(1))
	})
}

// hugeValues attends over values whose plain sum would overflow.
func (g *generator) hugeValues() {
	heads, size, keys := g.length(2), fixed(g.size(17)), g.length(129)
	q, k := g.uniform(-1, 1, heads, g.length(33), size), g.uniform(-1, 1, heads, size, keys)
	v := g.uniform(1e37, 2e38, heads, keys, size)
	g.within(1e-5, func() *Value {
		y := g.apply("MatMul", g.apply("Softmax", g.apply("MatMul", q, k)), v)
		return g.apply("Div", y, g.scalar(ir.Float32, 1e38))
	})
}
