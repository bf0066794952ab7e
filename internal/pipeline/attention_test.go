package pipeline_test

import (
	"math"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/codegen/kernel/launchtest"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// optimisedAlike returns a model's program at -O2, having checked it against -O0 on random
// inputs in which every size that is not constant is 3.
func optimisedAlike(t *testing.T, model string) *ir.Program {
	t.Helper()
	p, err := frontend.Lower(onnxtext.Parse(model), frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var inputs []*ir.Tensor
	for i, param := range p.Body.Params {
		var shape []int
		for _, d := range param.Shape {
			shape = append(shape, int(d.Eval(func(int) int64 { return 3 })))
		}
		inputs = append(inputs, launchtest.Random(i, param.Elem, shape...))
	}
	want, err := p.Eval(inputs)
	if err != nil {
		t.Fatal(err)
	}
	if err := evalcheck.Optimize(p, pipeline.Options{Level: 2}); err != nil {
		t.Fatal(err)
	}
	got, err := p.Eval(inputs)
	if err != nil {
		t.Fatal(err)
	}
	for output := range want {
		for i := range want[output].Len() {
			x, y := got[output].Float(i), want[output].Float(i)
			if math.IsNaN(x) != math.IsNaN(y) || math.Abs(x-y) > 1e-5*(1+math.Abs(y)) {
				t.Fatalf("element %d of output %d is %v, want %v", i, output, x, y)
			}
		}
	}
	return p
}

func nodesOf[T ir.Op](p *ir.Program) []*ir.Node {
	var nodes []*ir.Node
	p.Body.Walk(func(n *ir.Node) {
		if _, ok := n.Op.(T); ok {
			nodes = append(nodes, n)
		}
	})
	return nodes
}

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
	p := optimisedAlike(t, `opset 23
		input x float32[1, 2, L, 8]
		y = Attention(x, x, x) is_causal=1
		output y`)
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
	whole, err := frontend.Lower(onnxtext.Parse(model), frontend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	blocked, _ := frontend.Lower(onnxtext.Parse(model), frontend.Options{})
	if err := evalcheck.Optimize(blocked, pipeline.Options{Level: 0}); err != nil || len(nodesOf[*ir.Loop](blocked)) != 1 {
		t.Fatalf("%v\n%s", err, blocked)
	}
	for _, queries := range []int{0, 1, 256, 600} {
		inputs := []*ir.Tensor{launchtest.Random(1, ir.Float32, 2, 1, queries, 2), launchtest.Random(2, ir.Float32, 2, 1, 300, 2)}
		want, err := whole.Eval(inputs)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := blocked.Eval(inputs); err != nil || !got[0].Equal(want[0]) {
			t.Errorf("%d queries give other results in blocks: %v", queries, err)
		}
	}
}
