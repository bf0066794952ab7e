package kernels_test

import (
	"testing"

	"github.com/onnxc/onnxc/rt/kernels"
)

func TestProductSurvivesATinyPartialProduct(t *testing.T) {
	out := kernels.Tensor[float32]{Shape: []int{1}, Data: make([]float32, 1)}
	kernels.ReduceMul(out, kernels.Tensor[float32]{Shape: []int{5}, Data: []float32{0x1p-100, 0x1p-100, -3, 0x1p100, 0x1p100}}, &kernels.Schedule{})
	if out.Data[0] != -3 {
		t.Errorf("got %v, want -3", out.Data[0])
	}
}
