package frontend

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func TestLastComputesOnePosition(t *testing.T) {
	const head = "input x float32[batch, tokens, 4]\ninput c bool[]\nconst w float32[4, 6]\nconst v float32[6, 4]\nconst gain float32[4]\n"
	for name, c := range map[string]struct {
		text      string
		fullWidth int // products that must still take every position
	}{
		"a residual block": {"h = MatMul(x, w)\nr = MatMul(h, v)\ns = Add(x, r)\nn = LayerNormalization(s, gain)\nl = MatMul(n, w)\ny = Softmax(l)\noutput y", 0},
		"a shared value":   {"h = MatMul(x, w)\ny = MatMul(h, v)\noutput y\noutput h", 1},
		"across positions": {"h = MatMul(x, w)\ns = Softmax(h) axis=1\ny = MatMul(s, v)\noutput y", 1},
		"a transpose":      {"h = MatMul(x, w)\ny = Transpose(h) perm=[0, 2, 1]\noutput y", 1},
		"branches":         {"y = If(c) then_branch={\na = MatMul(x, w)\noutput a\n} else_branch={\nn = Neg(x)\nb = MatMul(n, w)\noutput b\n}\noutput y", 0},
	} {
		t.Run(name, func(t *testing.T) {
			x := ir.NewTensor(ir.Float32, 2, 3, 4)
			for i := range x.Len() {
				x.SetFloat(i, float64(i*i%7)-3)
			}
			run := func(last ...string) (*ir.Program, *ir.Tensor) {
				p, err := Lower(onnxtext.Parse(head+c.text), Options{Last: last})
				if err == nil {
					err = ir.Verify(p)
				}
				if err != nil {
					t.Fatal(err)
				}
				outputs, err := p.Eval([]*ir.Tensor{x, ir.NewTensor(ir.Bool)})
				if err != nil {
					t.Fatal(err)
				}
				return p, outputs[0]
			}
			_, all := run()
			p, got := run("y")
			rows, width := all.Shape[1], all.Shape[2]
			want := all.Strided((rows-1)*width, []int{rows * width, width, 1}, []int{2, 1, width})
			if !slices.Equal(got.Shape, want.Shape) || !slices.Equal(ir.Data[float32](got), ir.Data[float32](want)) {
				t.Errorf("got %v, want %v", got, want)
			}
			count := 0
			p.Body.Walk(func(n *ir.Node) {
				if _, ok := n.Op.(*ir.MatMul); ok && n.Output().Dim(-2) != dim.One {
					count++
				}
			})
			if count != c.fullWidth {
				t.Errorf("%d products take every position, want %d", count, c.fullWidth)
			}
		})
	}
}
