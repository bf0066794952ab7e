package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
)

// manyIntegers declares a constant of count integers from least up to but not including end.
func manyIntegers(declaration string, count, least, end int) string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		fmt.Fprint(&text, " ", least+random.IntN(end-least))
	}
	return "const " + declaration + text.String() + "\n"
}

func TestLargeWeightsAreStoredNarrowAndOnce(t *testing.T) {
	const (
		count  = 256 * 128
		header = `opset 21
			output y
			input pick bool[n, 2]
			input x float32[1, n, 128]
			const first int64[] 7
			const last int64[] -1
			ids = Where(pick, first, last)
			`
	)
	for name, c := range map[string]struct {
		body string
		bits int // for each weight, with room for scales
	}{
		"float16 table": {manyIntegers("w float16[256, 128]", count, -99, 99) + "y = Gather(w, ids)", 17},
		"int8 table": {manyIntegers("q int8[256, 128]", count, -128, 128) + `const s float32[256]
			w = DequantizeLinear(q, s) axis=0
			y = Gather(w, ids)`, 9},
		"int4 table in blocks": {manyIntegers("q int4[256, 128]", count, -8, 8) + `const s float32[256, 2]
			w = DequantizeLinear(q, s) axis=1 block_size=64
			y = Gather(w, ids)`, 5},
		"int4 product in blocks": {manyIntegers("q int4[128, 256]", count, -8, 8) + `const s float32[2, 256]
			tiny = Mul(s, s)
			w = DequantizeLinear(q, tiny) axis=0 block_size=64
			y = MatMul(x, w)`, 5},
		"uint4 product, transposed": {manyIntegers("q uint4[256, 128]", count, 0, 16) + manyIntegers("z uint4[256, 2]", 512, 0, 16) + `const s float32[256, 2]
			w = DequantizeLinear(q, s, z) axis=1 block_size=64
			t = Transpose(w)
			y = MatMul(x, t)`, 5},
		"tied table": {`const w float32[256, 128]
			rows = Gather(w, ids)
			t = Transpose(w)
			y = MatMul(rows, t)`, 33},
	} {
		t.Run(name, func(t *testing.T) {
			planned, err := plan.Build(optimisedAlike(t, header+c.body))
			if err != nil {
				t.Fatal(err)
			}
			if limit := count * c.bits / 8; planned.WeightBytes > limit {
				t.Errorf("the weights take %d bytes, want at most %d", planned.WeightBytes, limit)
			}
		})
	}
}

func TestResamplingNeedsNoScalarGather(t *testing.T) {
	for _, body := range []string{
		`y = Resize(x, _, s)`,
		`y = Resize(x, _, s) mode="cubic"`,
		"c = Conv(x, w)\ny = Resize(c, _, s) mode=\"linear\"",
		"input grid float32[1, 24, 24, 2]\ny = GridSample(x, grid)",
	} {
		p := optimisedAlike(t, "opset 21\ninput x float32[1, 8, 20, 20]\nconst w float32[8, 8, 1, 1]\nconst s float32[4] 1 1 1.5 2.5\noutput y\n"+body)
		if len(nodesOf[*ir.Gather](p)) != 0 || len(nodesOf[*loops.Gathering](p)) == 0 {
			t.Errorf("%s gives\n%v", body, p)
		}
	}
}
