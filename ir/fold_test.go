package ir

import (
	"testing"

	"github.com/onnxc/onnxc/ir/dim"
)

func TestWorkOnLargeWeightsIsConstant(t *testing.T) {
	b := NewProgram()
	weights := b.Const(NewTensor(Uint8, 1025, 1<<16))
	scale := b.Broadcast(b.Scalar(Float32, 0.5), weights.Shape)
	if scale.IsConstant() {
		t.Error("one number is to be stored 2^26 times")
	}
	if !b.Mul(b.Cast(weights, Float32), b.Apply(Neg, scale)).IsConstant() {
		t.Error("each run would scale the weights")
	}
	if b.Add(b.Broadcast(b.Scalar(Uint8, 1), dim.List(100, 1025, 1<<16)), weights).IsConstant() {
		t.Error("a hundred copies of the weights are to be folded")
	}
}
