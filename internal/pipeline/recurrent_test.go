package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/ir"
)

func TestSingleStepsUnroll(t *testing.T) {
	for node, gates := range map[string]int{
		"y, last = RNN(x, w, r, b, _, h)":                       1,
		"y, last = GRU(x, w, r, b, _, h) clip=0.5":              3,
		"y, last = GRU(x, w, r, b, _, h) linear_before_reset=1": 3,
		"y, _, last = LSTM(x, w, r, b, _, h, h, p) clip=0.5":    4,
		"y, last = LSTM(x, w, r, _, _, h, h) input_forget=1":    4,
	} {
		p := optimisedAlike(t, fmt.Sprintf(`opset 14
			input x float32[1, 3, 2]
			input h float32[2, 3, 5]
			const w float32[2, %[1]d, 2]
			const r float32[2, %[1]d, 5]
			const b float32[2, %d]
			const p float32[2, 15]
			%s direction="bidirectional"
			output y
			output last`, 5*gates, 10*gates, node))
		if countOps(p, "recurrence")+countOps(p, "cells") > 0 {
			t.Errorf("%s is not unrolled", node)
		}
	}
}

func TestOnlyIndependentCellsShareAKernel(t *testing.T) {
	for second, kernels := range map[string]int{"z": 1, "flat": 2} {
		p := optimisedAlike(t, `opset 14
			input x float32[6, 1, 4]
			input z float32[6, 1, 4]
			const w float32[1, 12, 4]
			const r float32[1, 12, 4]
			const one int64[1] 1
			a = GRU(x, w, r)
			flat = Squeeze(a, one)
			b = GRU(`+second+`, w, r) direction="reverse"
			output flat
			output b`)
		if got := countOps(p, "cells"); got != kernels {
			t.Errorf("with input %s there are %d kernels, want %d", second, got, kernels)
		}
	}
}

func TestSequenceLengthsAreChecked(t *testing.T) {
	const text = `opset 14
		input x float32[2, 2, 1]
		input lengths int32[2]
		const w float32[1, 1, 1]
		y = RNN(x, w, w, _, lengths)
		output y`
	for _, level := range []int{0, 2} {
		for _, bad := range []int32{-1, 3} {
			_, err := optimised(t, text, level).Eval([]*ir.Tensor{ir.NewTensor(ir.Float32, 2, 2, 1), ir.VectorOf(1, bad)})
			if want := fmt.Sprintf("length of %d is outside the 2 steps", bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("level %d: got %v, want %q", level, err, want)
			}
		}
	}
}
