package compile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// repeated writes a statement count times, with %[1]d for the round and %[2]d for the next.
func repeated(count int, statement string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, statement+"\n", i, i+1)
	}
	return text.String()
}

// Each model is a few lines, and would take hours or all memory to fold.
func TestCostlyFoldsAreLeftToTheRun(t *testing.T) {
	for name, text := range map[string]string{
		"product": `const s int64[2] 8000 8000
			c = ConstantOfShape(s)
			e = Exp(c)
			m = MatMul(e, e)
			y = ReduceSum(m)
			`,
		"chain": `const zero float32[] 0
			const count float32[] 60000000
			const one float32[] 1
			t0 = Range(zero, count, one)
			` + repeated(300, "t%[2]d = Sin(t%[1]d)") + "y = ReduceSum(t300)\n",
		"powers of a size": `input x float32[n]
			t0 = Shape(x)
			` + repeated(60, "t%[2]d = Mul(t%[1]d, t%[1]d)") + "y = Identity(t60)\n",
	} {
		t.Run(name, func(t *testing.T) {
			program, err := frontend.Lower(onnxtext.Parse("opset 18\n"+text+"output y\n"), frontend.Options{})
			if err == nil {
				err = pipeline.Run(program, pipeline.Options{Level: 1})
			}
			if err != nil {
				t.Fatal(err)
			}
			if _, computed := program.Body.Results[0].Node.Op.(ir.Library); !computed {
				t.Errorf("the result comes from %v", program.Body.Results[0].Node)
			}
		})
	}
}

func TestEndlessProductOfSizesIsRefused(t *testing.T) {
	text := "opset 18\ninput t0 float32[n]\nconst axis int64[1] 1\nconst flat int64[1] -1\n" +
		repeated(40, "u%[1]d = Unsqueeze(t%[1]d, axis)\nm%[1]d = Mul(u%[1]d, t%[1]d)\nt%[2]d = Reshape(m%[1]d, flat)") + "output t40\n"
	if _, err := frontend.Lower(onnxtext.Parse(text), frontend.Options{}); err == nil || !strings.Contains(err.Error(), "beyond the limit") {
		t.Errorf("got %v, want a refusal", err)
	}
}
