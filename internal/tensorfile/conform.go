package tensorfile

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// Conform fits a value to a port's type, or says why it does not fit. Floats are rounded to
// the port's type, and other elements converted if they keep their value. A missing batch
// axis is added. Sizes are left for the model to check. A nil port takes anything.
func Conform(v Value, port *onnx.Type) (Value, error) {
	if port == nil {
		return v, nil
	}
	if v.Kind == onnx.KindTensor && (port.Kind == onnx.KindOptional || port.Kind == onnx.KindSequence) {
		v = Value{Kind: port.Kind, Items: []Value{v}}
	}
	if v.Kind != port.Kind {
		return v, fmt.Errorf("the model wants %v, which needs a .pb file of that kind", port)
	}
	var err error
	switch v.Kind {
	case onnx.KindTensor:
		v.Tensor, err = Convert(v.Tensor, port.Elem)
		if err == nil {
			v.Tensor, err = fitRank(v.Tensor, port)
		}
	case onnx.KindMap:
		v.Keys, err = Convert(v.Keys, port.Key)
		if err == nil && port.Inner != nil {
			v.Tensor, err = Convert(v.Tensor, port.Inner.Elem)
		}
	default:
		v.Items = slices.Clone(v.Items)
		for i := 0; i < len(v.Items) && err == nil; i++ {
			v.Items[i], err = Conform(v.Items[i], port.Inner)
		}
	}
	return v, err
}

func fitRank(t *ir.Tensor, port *onnx.Type) (*ir.Tensor, error) {
	fits := func(size int, d onnx.Dim) bool { return d.Size < 0 || d.Size == int64(size) }
	batched := append([]int{1}, t.Shape...)
	switch {
	case !port.HasShape || len(port.Shape) == len(t.Shape):
		return t, nil
	case slices.EqualFunc(batched, port.Shape, fits):
		return t.Reshaped(batched...), nil
	case len(port.Shape) == 0 && t.Len() == 1:
		return t.Reshaped(), nil
	}
	return nil, fmt.Errorf("its shape %v has %d axes, but the model wants %v; reshape the array", t.Shape, len(t.Shape), port)
}

// Convert returns t with another element type, under Conform's rules. Invalid takes any type.
func Convert(t *ir.Tensor, elem ir.DType) (*ir.Tensor, error) {
	if t.Elem == elem || elem == ir.Invalid {
		return t, nil
	}
	if t.Len() > 0 && (t.Elem == ir.String || elem == ir.String) || elem.Storage() == ir.Invalid {
		return nil, fmt.Errorf("it holds %v, but the model wants %v", t.Elem, elem)
	}
	out := ir.NewTensor(elem, t.Shape...)
	for i := range t.Len() {
		if !convertElement(out, t, i) {
			return nil, fmt.Errorf("it holds %v and the model wants %v, which cannot hold element %d, %s", t.Elem, elem, i, Element(t, i))
		}
	}
	return out, nil
}

// convertElement sets element i of out from t's, and reports whether Conform's rules allow that.
func convertElement(out, t *ir.Tensor, i int) bool {
	x := t.Float(i)
	switch {
	case out.Elem.IsFloat() && out.Elem.IsNarrow():
		out.SetFloat(i, float64(kernels.RoundFloat(x, kernels.FloatFormat(out.Elem), false)))
	case out.Elem.IsFloat() || t.Elem.IsFloat():
		out.SetFloat(i, x)
	default:
		out.SetInt(i, t.Int(i))
	}
	if out.Elem.IsFloat() && t.Elem.IsFloat() {
		return isFinite(out.Float(i)) || !isFinite(x)
	}
	if out.Elem.IsInteger() {
		// A narrow type has less room than its storage.
		if lo, hi := out.Elem.Limits(); x < lo || x > hi {
			return false
		}
	}
	const exactBelow = 1 << 53 // float64 holds every smaller integer
	return out.Float(i) == x && (math.Abs(x) < exactBelow || exactly(out, i).Cmp(exactly(t, i)) == 0)
}

// exactly returns element i of t, which is a number and not NaN, without rounding.
func exactly(t *ir.Tensor, i int) *big.Float {
	switch {
	case t.Elem.IsFloat():
		return big.NewFloat(t.Float(i))
	case t.Elem.IsUnsigned():
		return new(big.Float).SetUint64(uint64(t.Int(i)))
	}
	return new(big.Float).SetInt64(t.Int(i))
}

func isFinite(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }

// Element returns element i of t as text.
func Element(t *ir.Tensor, i int) string {
	switch {
	case t.Elem == ir.String:
		return fmt.Sprintf("%q", ir.Data[string](t)[i])
	case t.Elem == ir.Bool:
		return fmt.Sprint(t.Int(i) != 0)
	case t.Elem == ir.Float64:
		return fmt.Sprint(t.Float(i))
	case t.Elem.IsFloat():
		return fmt.Sprint(float32(t.Float(i)))
	case t.Elem.IsUnsigned():
		return fmt.Sprint(uint64(t.Int(i)))
	}
	return fmt.Sprint(t.Int(i))
}
