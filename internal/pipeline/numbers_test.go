package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
)

func TestOnlyLargeTensorsOfInt64GetKernels(t *testing.T) {
	for shape, want := range map[string]int{"4": 0, "1, 512": 0, "100, 100": 1, "n": 1} {
		p := optimisedAlike(t, fmt.Sprintf("opset 17\ninput x int64[%s]\ns = Mul(x, x)\nd = Sub(s, x)\ny = Cast(d) to=1\noutput y", shape))
		if got := countOps(p, "map"); got != want {
			t.Errorf("int64[%s] takes %d maps, want %d", shape, got, want)
		}
	}
	p := optimisedAlike(t, "opset 17\ninput x int64[n, tokens]\ninput h float32[n, tokens, 64]\ns = Mul(x, x)\ny = Relu(h)\noutput s\noutput y")
	if got := countOps(p, "map"); got != 1 {
		t.Errorf("beside much larger floats, an int64 for each token takes %d maps, want none", got-1)
	}
}

func TestLongElementsStayOutOfEpilogues(t *testing.T) {
	p := optimisedAlike(t, "opset 17\ninput x float32[9, 8]\ninput w float32[8, 9]\np = MatMul(x, w)\ny = Cast(p) to=11\noutput y")
	if countOps(p, "product") != 1 || countOps(p, "map") != 1 {
		t.Errorf("the cast is not a map after the product:\n%v", p)
	}
}

func TestVectorDivisionReportsAZeroDivisor(t *testing.T) {
	const columns = 100
	for _, op := range []string{"Div", "Mod"} {
		text := fmt.Sprintf("opset 17\ninput x int64[n, %d]\ninput y int64[%[1]d]\nz = %s(x, y)\noutput z", columns, op)
		x, y := launchtest.Random(1, ir.Int64, 3, columns), launchtest.Random(2, ir.Int64, columns)
		p := optimisedAlike(t, text, x, y)
		if len(nodesOf[*ir.Guard](p)) == 0 || countOps(p, "map") == 0 {
			t.Fatalf("%s is not a map after a guard:\n%v", op, p)
		}
		y.SetInt(columns-1, 0)
		if _, err := p.Eval([]*ir.Tensor{x, y}); err == nil || !strings.Contains(err.Error(), "integer division by zero") {
			t.Errorf("%s by zero gives %v", op, err)
		}
		evaluate(t, p, ir.NewTensor(ir.Int64, 0, columns), y) // Nothing is divided.
	}
}

func TestPaddingNeverWinsAPool(t *testing.T) {
	p := optimised(t, "opset 17\ninput x uint8[1, 2, 2, 3]\ny, i = MaxPool(x) kernel_shape=[2, 2] strides=[2, 2] pads=[1, 1, 1, 0]\noutput i", 2)
	got := evaluate(t, p, ir.TensorOf([]uint8{0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2, 2}, 1, 2, 2, 3))[0]
	if want := ir.TensorOf([]int64{0, 1, 3, 4, 6, 8, 9, 10}, 1, 2, 2, 2); !got.Equal(want) {
		t.Errorf("the indices are %v, want %v", got.Ints(), want.Ints())
	}
}
