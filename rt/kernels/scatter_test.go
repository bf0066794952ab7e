package kernels

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestTupleRows(t *testing.T) {
	rows := func(indices ...int64) ([]int64, error) {
		out := Tensor[int64]{[]int{4}, make([]int64, 4)}
		return out.Data, TupleRows(out, Tensor[int64]{[]int{2, 2, 2}, indices}, []int{2, 3, 5}, 1, &Schedule{})
	}
	if got, err := rows(0, 4, -1, -5, 1, -1, -3, 2); err != nil || !slices.Equal(got, []int64{4, 10, 24, 17}) {
		t.Errorf("the rows are %v (%v)", got, err)
	}
	for bad, want := range map[int64]string{5: "index 5 ", -6: "index -6 ", math.MinInt64: "index -9223372036854775808 "} {
		if _, err := rows(0, 0, 0, 0, 0, bad, 3, 0); err == nil || !strings.Contains(err.Error(), want+"is out of range for an axis of size 5") {
			t.Errorf("index %d gives %v", bad, err)
		}
	}
}

func TestSingleElementsCombineInOrder(t *testing.T) {
	vector := func(data ...int32) Tensor[int32] { return Tensor[int32]{[]int{len(data)}, data} }
	for fn, want := range map[string][]int32{"Add": {4, 2, 12}, "Mul": {3, 2, 60}, "Min": {1, 2, 3}, "Max": {3, 2, 5}} {
		out := vector(0, 0, 0)
		CombineRows(out, vector(1, 2, 3), vector(5, 3, 4), Tensor[int64]{[]int{3}, []int64{2, 0, 2}}, 1, fn, &Schedule{})
		if !slices.Equal(out.Data, want) {
			t.Errorf("%s gives %v, want %v", fn, out.Data, want)
		}
	}
}
