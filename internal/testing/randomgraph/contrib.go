package randomgraph

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

const contribDomain = "com.microsoft"

// contrib proposes one of the operators that ONNX Runtime's tools write.
func (g *generator) contrib() {
	oneOf(g, g.fusedActivation, g.skipNorm, g.fusedProduct, g.packedProduct, g.multiHeadAttention, g.groupQueryAttention, g.rotary)()
}

func (g *generator) fusedActivation() {
	x := g.floats(1, 4)
	if g.chance(0.5) {
		g.apply(contribDomain+oneOf(g, ".Gelu", ".QuickGelu", ".FastGelu"), x)
		return
	}
	g.apply(contribDomain+oneOf(g, ".BiasGelu", ".FastGelu"), x, g.random(ir.Float32, 1, fixedSize(x, -1)))
}

func (g *generator) skipNorm() {
	x := g.floats(2, 3)
	vector := func() *Value { return g.random(ir.Float32, 1.5, fixedSize(x, -1)) }
	op, inputs := ".SkipSimplifiedLayerNormalization", operands{x, g.input(ir.Float32, x.shape()...), vector(), g.maybe(vector)}
	if g.chance(0.5) {
		op, inputs = ".SkipLayerNormalization", append(inputs, g.maybe(vector))
	}
	g.follow(g.add(contribDomain+op, inputs, onnx.FloatAttr("epsilon", 1e-3)))
}

func (g *generator) fusedProduct() {
	x, flip := g.floats(2, 4), g.IntN(2)
	shape := []int{fixedSize(x, -1), g.size(65)}
	w := g.weights(ir.Float32, shape[0], shape[flip], shape[1-flip])
	g.follow(g.add(contribDomain+".FusedMatMul", operands{x, w}, onnx.IntAttr("transB", flip), onnx.FloatAttr("alpha", oneOf[float32](g, 1, 0.3))))
}

func (g *generator) packedProduct() {
	block, blocks, columns, bits := oneOf(g, 16, 32, 64), g.between(1, 3), g.size(65), oneOf(g, 4, 4, 8)
	depth := block*blocks - oneOf(g, 0, 0, g.IntN(block))
	x := g.input(ir.Float32, g.length(2), g.length(9), fixed(depth))
	scales := g.positive(1/math.Sqrt(float64(depth))/float64(int(1)<<(bits-1)), columns*blocks)
	zeros := g.maybe(func() *Value { return g.random(ir.Uint8, 0, columns*((blocks*bits+7)/8)) })
	g.follow(g.add(contribDomain+".MatMulNBits", operands{x, g.random(ir.Uint8, 0, columns, blocks, block*bits/8), scales, zeros},
		onnx.IntAttr("K", depth), onnx.IntAttr("N", columns), onnx.IntAttr("bits", bits), onnx.IntAttr("block_size", block)))
}

func (g *generator) multiHeadAttention() {
	batch, rows, heads, size := g.length(2), g.length(17), g.size(3), g.size(17)
	keys, causal := g.length(65), g.IntN(2)
	if causal == 1 {
		keys = rows
	}
	memory := func() *Value { return g.input(ir.Float32, batch, keys, fixed(heads*size)) }
	bias := g.maybe(func() *Value { return g.input(ir.Float32, fixed(1), fixed(heads), rows, keys) })
	g.follow(g.add(contribDomain+".MultiHeadAttention", operands{g.input(ir.Float32, batch, rows, fixed(heads*size)), memory(), memory(), nil, nil, bias},
		onnx.IntAttr("num_heads", heads), onnx.IntAttr("unidirectional", causal)))
}

func (g *generator) groupQueryAttention() {
	rows, past, shared, group, size := g.length(9), g.length(33), g.size(2), g.size(3), 8*g.size(3)
	fresh := func(heads int) *Value { return g.input(ir.Float32, fixed(1), rows, fixed(heads*size)) }
	cache := func() *Value { return g.input(ir.Float32, fixed(1), fixed(shared), past, fixed(size)) }
	last, total := g.input(ir.Int32, fixed(1)), g.input(ir.Int32)
	g.pool = g.pool[:len(g.pool)-2]
	for set := range Sets {
		last.Tensors[set].SetInt(0, int64(past[set]+rows[set]-1))
		total.Tensors[set].SetInt(0, int64(past[set]+rows[set]))
	}
	g.addN(contribDomain+".GroupQueryAttention", 3, operands{fresh(shared * group), fresh(shared), fresh(shared), cache(), cache(), last, total},
		onnx.IntAttr("num_heads", shared*group), onnx.IntAttr("kv_num_heads", shared), onnx.FloatAttr("softcap", oneOf[float32](g, 0, 0, 2)))
}

func (g *generator) rotary() {
	const positions = 20
	batch, rows, half := g.length(2), g.length(9), g.size(9)
	at := g.input(ir.Int64, batch, rows)
	for _, t := range at.Tensors {
		for i := range t.Len() {
			t.SetInt(i, g.Int64N(positions))
		}
	}
	x := g.input(ir.Float32, batch, fixed(g.size(3)), rows, fixed(2*half))
	g.add(contribDomain+".RotaryEmbedding", operands{x, at, g.random(ir.Float32, 1, positions, half), g.random(ir.Float32, 1, positions, half)},
		onnx.IntAttr("interleaved", g.IntN(2)))
}
