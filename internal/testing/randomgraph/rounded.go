package randomgraph

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

const (
	// roundedError is what rounding stands for in a product whose factors may be rounded to 16 bits.
	roundedError = 1e-4
	// roundedFloor is the error that such a product may have however small its rows are.
	roundedFloor = 1e-20
)

// roundedOperators may round their factors.
var roundedOperators = []string{
	"Attention", "Conv", "ConvTranspose", "Einsum", "FusedMatMul", "Gather", "Gemm", "GroupQueryAttention", "GRU", "LSTM", "MatMul", "MultiHeadAttention", "RNN",
}

// Rounded is Numbered for --precision 16. Its graphs start with a layer that is wide enough to be rounded.
func Rounded(seed int) *Case {
	name := fmt.Sprint("r", seed)
	return rapid.Map(drawLists, func(draws []uint64) *Case { return build(name, draws, true) }).Example(seed)
}

// mayRound reports whether a node, or one inside it, may round its factors.
func (g *generator) mayRound(n *onnx.Node) bool {
	for inner := range (&onnx.Graph{Nodes: []*onnx.Node{n}}).AllNodes() {
		if g.rounded && slices.Contains(roundedOperators, inner.OpType) {
			return true
		}
	}
	return false
}

func (g *generator) wideLayer() {
	wide := func() int { return oneOf(g, 48, 64, 66, 96, 130, 256) }
	depth, columns := wide(), wide()
	switch g.IntN(5) {
	case 0, 1:
		x := g.input(ir.Float32, g.length(3), g.length(25), fixed(depth))
		g.follow(g.apply("MatMul", x, g.weights(ir.Float32, depth, depth, columns)))
	case 2:
		x := g.input(ir.Float32, g.length(2), fixed(depth/2), g.length(13), g.length(17))
		kernel, attrs := g.window(x, true)
		g.follow(g.add("Conv", operands{x, g.weights(ir.Float32, depth/2*kernel[0]*kernel[1], columns, depth/2, kernel[0], kernel[1])}, attrs...))
	case 3:
		heads, keys, size := fixed(g.between(1, 2)), g.length(129), fixed(oneOf(g, 24, 32, 64))
		q, k, v := g.input(ir.Float32, heads, g.length(49), size), g.input(ir.Float32, heads, keys, size), g.input(ir.Float32, heads, keys, size)
		scores := g.apply("Mul", g.apply("MatMul", q, g.transposed(k, 0, 2, 1)), g.scalar(ir.Float32, 0.2))
		if g.chance(0.5) {
			scores = g.masked(scores)
		}
		weights := g.apply("Softmax", scores)
		g.pool = nil // so that nothing else reads the scores
		g.apply("MatMul", weights, v)
	default:
		x, gates := g.input(ir.Float32, g.length(5), g.length(3), fixed(16)), oneOf(g, 3, 4)
		hidden := oneOf(g, 64, 130, 192)
		inputs := operands{x, g.weights(ir.Float32, 16, 1, gates*hidden, 16), g.weights(ir.Float32, hidden, 1, gates*hidden, hidden)}
		g.add(map[int]string{3: "GRU", 4: "LSTM"}[gates], inputs, onnx.IntAttr("hidden_size", hidden))
	}
}
