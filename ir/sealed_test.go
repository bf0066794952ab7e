package ir

import (
	"testing"

	"github.com/onnxc/onnxc/ir/dim"
)

func TestSealedElementsCannotBeRead(t *testing.T) {
	b := NewProgram()
	weight := b.Const(VectorOf[int32](0, 0).Sealed("w"))
	for name, v := range map[string]*Value{
		"itself":   weight,
		"reshaped": b.Reshape(weight, dim.List(2, 1)...),
		"picked":   b.Index(weight, 0, dim.One),
		"computed": b.Mul(weight, b.Like(weight, 0)),
		"large":    b.Add(b.Broadcast(weight, dim.List(5000, 2)), b.Like(weight, 1)),
	} {
		_, isSplat := v.Splat()
		if _, isSymbolic := v.Symbolic(); isSplat || isSymbolic || v.Constant() != nil {
			t.Errorf("%s: its value is known", name)
		}
		folded := v.Folded()
		for way, read := range map[string]func(){
			"Data":    func() { Data[int32](folded) },
			"Bytes":   func() { folded.Bytes() },
			"Float":   func() { folded.Float(0) },
			"Ints":    func() { folded.Ints() },
			"Strided": func() { folded.Strided(0, nil, nil).Int(0) },
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s: %s reads it", name, way)
					}
				}()
				read()
			}()
		}
	}
}

func TestSealedTensorsAreEqualOnlyByRecipe(t *testing.T) {
	b, zeros := NewProgram(), VectorOf[float32](0, 0)
	scaled := func(name string, factor float64) *Tensor {
		return b.Mul(b.Const(zeros.Sealed(name)), b.Scalar(Float32, factor)).Folded()
	}
	if !scaled("a", 2).Equal(scaled("a", 2)) {
		t.Error("one recipe gives different tensors")
	}
	for name, other := range map[string]*Tensor{"weight": scaled("b", 2), "factor": scaled("a", 3), "seal": zeros} {
		if scaled("a", 2).Equal(other) {
			t.Errorf("a tensor with another %s is equal", name)
		}
	}
}

func TestBoundsOfSealedTensorsFollowFromTypes(t *testing.T) {
	b := NewProgram()
	sealed := func(elem DType) *Value { return b.Const(NewTensor(elem, 2).Sealed("w")) }
	nibbles, halves := sealed(Int4), b.Cast(sealed(Float16), Float32)
	for name, c := range map[string]struct {
		v    *Value
		want Bounds
	}{
		"floats":     {sealed(Float32), Bounds{}},
		"halves":     {halves, Bounds{Float16: true}},
		"scaled":     {b.Mul(halves, halves), Bounds{}},
		"joined":     {b.Concat(0, halves, sealed(Float32)), Bounds{}},
		"difference": {b.Sub(b.Cast(sealed(Uint8), Float32), b.Cast(nibbles, Float32)), integerBounds(-7, 263)},
		"wrapped":    {b.Cast(nibbles, Uint8), integerBounds(0, 255)},
	} {
		if got := c.v.Folded().Bounds(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
