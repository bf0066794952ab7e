package pipeline_test

import (
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
)

const attentionInputs = `opset 23
input q float32[2, 4, L, 5]
input k float32[2, 4, 6, 5]
input v float32[2, 4, 6, 7]
input k2 float32[2, 2, 6, 5]
input v2 float32[2, 2, 6, 7]
input bias float32[2, 1, 1, 6]
input keep bool[2, 1, L, 6]
const c float32[] 0.4
const zero float32[] 0
const never float32[] -Inf
kt = Transpose(k) perm=[0, 1, 3, 2]
output y
`

func TestAttentionSpellings(t *testing.T) {
	for name, body := range map[string]string{
		"scale on the scores": `s = MatMul(q, kt)
			d = Div(s, c)
			m = Add(bias, d)
			p = Softmax(m)
			y = MatMul(p, v)`,
		"scale on both factors, NaN guard": `a = Mul(q, c)
			b = Mul(c, kt)
			s = MatMul(a, b)
			m = Where(keep, s, never)
			p = Softmax(m)
			bad = IsNaN(p)
			g = Where(bad, zero, p)
			y = MatMul(g, v)`,
		"heads merged into the batch": `const flat int64[3] 8 -1 5
			const wide int64[3] 8 6 7
			const split int64[4] 2 4 -1 6
			const merged int64[3] 8 -1 6
			a = Reshape(q, flat)
			b = Reshape(k, flat)
			bt = Transpose(b) perm=[0, 2, 1]
			s = MatMul(a, bt)
			u = Reshape(s, split)
			m = Add(u, bias)
			r = Reshape(m, merged)
			p = Softmax(r)
			w = Reshape(v, wide)
			y = MatMul(p, w)`,
		"grouped queries, capped and causal": `y = Attention(q, k2, v2, bias) softcap=2.0 is_causal=1`,
		"left padding":                       `y = Attention(q, k2, v2, keep) is_causal=1`,
		"unpadded lengths and a window": `const lengths int64[2] 2 6
			y = Attention(q, k2, v2, _, _, _, lengths) is_causal=1 left_window_size=2`,
		"more keys than queries": `opset com.microsoft 1
			input packed float32[2, L, 20]
			y = com.microsoft.MultiHeadAttention(packed, k, k) num_heads=4 unidirectional=1`,
		"mask that may broadcast the keys": `input wild float32[M]
			qt = Transpose(q) perm=[0, 1, 3, 2]
			s = MatMul(q, qt)
			m = Add(s, wild)
			p = Softmax(m)
			y = MatMul(p, q)`,
		"mask that may broadcast the scores": `input wild float32[M, 6]
			s = MatMul(q, kt)
			m = Add(s, wild)
			p = Softmax(m)
			y = MatMul(p, v)`,
	} {
		t.Run(name, func(t *testing.T) {
			p := optimisedAlike(t, attentionInputs+body)
			found := nodesOf[*attention.Op](p)
			if len(found) != 1 {
				t.Fatalf("attention is not recognised:\n%v", p)
			}
			for _, operand := range found[0].Inputs[:3] {
				for operand.Node != nil && ir.IsAlias(operand.Node.Op) {
					operand = operand.Node.Inputs[0]
				}
				if operand.Node != nil {
					t.Errorf("an operand is copied:\n%v", p)
				}
			}
		})
	}
}

func TestAttentionThroughASlidingCache(t *testing.T) {
	p := optimisedAlike(t, attentionInputs+`opset com.microsoft 1
		input packed float32[2, 1, 40]
		const lengths int32[2] 8 3
		const total int32[] 9
		const gain float32[5]
		y = com.microsoft.GroupQueryAttention(packed, _, _, k2, k2, lengths, total, _, _, _, _, _, _, _, gain, gain) `+
		"num_heads=4 kv_num_heads=2 local_window_size=4 sliding_window_cache=1")
	if len(nodesOf[*attention.Op](p)) != 1 {
		t.Errorf("attention is not recognised:\n%v", p)
	}
}

func TestWhatIsNotAttention(t *testing.T) {
	for name, body := range map[string]string{
		"softmax over the queries": `s = MatMul(q, kt)
			p = Softmax(s) axis=2
			y = MatMul(p, v)`,
		"the weights are an output": `s = MatMul(q, kt)
			p = Softmax(s)
			y = MatMul(p, v)
			output p`,
		"keys dropped after the softmax": `const from int64[1] 1
			const to int64[1] 6
			const last int64[1] 3
			const rows int64[1] 2
			s = MatMul(q, kt)
			p = Softmax(s)
			a = Slice(p, from, to, last)
			b = Slice(v, from, to, rows)
			y = MatMul(a, b)`,
	} {
		t.Run(name, func(t *testing.T) {
			if p := optimisedAlike(t, attentionInputs+body); len(nodesOf[*attention.Op](p)) != 0 {
				t.Errorf("taken for attention:\n%v", p)
			}
		})
	}
}

func TestCausalMaskIsNeverStored(t *testing.T) {
	requireNoSquare(t, optimisedAlike(t, `opset 23
		input x float32[1, 2, L, 8]
		y = Attention(x, x, x) is_causal=1
		output y`))
}

// Exporters compare positions in int64, and join that to the padding.
func TestWindowOfPositionsIsNeverStored(t *testing.T) {
	requireNoSquare(t, optimisedAlike(t, `input x float32[1, 2, L, 8]
		input keep bool[1, 1, 1, L]
		const axis int64[] 2
		const first int64[] 0
		const one int64[] 1
		const second int64[1] 1
		const zero float32[] 0
		const never float32[] -1e9
		shape = Shape(x)
		count = Gather(shape, axis)
		keys = Range(first, count, one)
		queries = Unsqueeze(keys, second)
		apart = Sub(queries, keys)
		distance = Abs(apart)
		near = LessOrEqual(distance, one)
		seen = And(near, keep)
		penalty = Where(seen, zero, never)
		xt = Transpose(x) perm=[0, 1, 3, 2]
		s = MatMul(x, xt)
		m = Add(s, penalty)
		p = Softmax(m)
		y = MatMul(p, x)
		output y`))
}

func requireNoSquare(t *testing.T, p *ir.Program) {
	t.Helper()
	tokens := p.Body.Params[0].Shape[2]
	p.Body.Walk(func(n *ir.Node) {
		if !ir.IsAlias(n.Op) && len(n.Outputs) > 0 && n.Output().Count().Eval(func(int) int64 { return 1000 }) >= 1000*1000 {
			t.Errorf("%s gives %v for %v tokens", n.Op.Name(), n.Output().Type, tokens)
		}
	})
}

func TestPlainAttentionGoesInBlocks(t *testing.T) {
	const model = `opset 23
		input q float32[2, 1, L, 2]
		input k float32[2, 1, K, 2]
		y = Attention(q, k, k) is_causal=1
		output y`
	whole, blocked := lowered(t, model), optimised(t, model, 0)
	if len(nodesOf[*ir.Loop](blocked)) != 1 {
		t.Fatalf("there is no loop:\n%v", blocked)
	}
	for _, queries := range []int{0, 1, 256, 600} {
		inputs := []*ir.Tensor{launchtest.Random(1, ir.Float32, 2, 1, queries, 2), launchtest.Random(2, ir.Float32, 2, 1, 300, 2)}
		if !evaluate(t, blocked, inputs...)[0].Equal(evaluate(t, whole, inputs...)[0]) {
			t.Errorf("%d queries give other results in blocks", queries)
		}
	}
}
