package lowering

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// OptionalList returns, as a vector, the one of these attributes that is given and not
// empty, or nil. It may be a list, a single value or a tensor.
func (n *Node) OptionalList(names ...string) *ir.Tensor {
	n.Ignore(names...)
	var list *ir.Tensor
	for _, name := range names {
		a := n.Source.Attr(name)
		if a == nil {
			continue
		}
		var t *ir.Tensor
		switch a.Kind {
		case onnx.AttrInt:
			t = ir.VectorOf(a.Int)
		case onnx.AttrFloat:
			t = ir.VectorOf(a.Float)
		case onnx.AttrString:
			t = ir.VectorOf(a.String)
		case onnx.AttrInts:
			t = ir.VectorOf(a.Ints...)
		case onnx.AttrFloats:
			t = ir.VectorOf(a.Floats...)
		case onnx.AttrStrings:
			t = ir.VectorOf(a.Strings...)
		case onnx.AttrTensor:
			t = a.Tensor.Reshaped(a.Tensor.Len())
		default:
			ir.Failf("attribute %q is of kind %v, but must hold values", name, a.Kind)
		}
		if t.Len() > 0 && list != nil {
			ir.Failf("only one of the attributes %q may be given", names)
		} else if t.Len() > 0 {
			list = t
		}
	}
	return list
}

// ListAttr is OptionalList for a list that is required.
func (n *Node) ListAttr(names ...string) *ir.Tensor {
	list := n.OptionalList(names...)
	if list == nil {
		ir.Failf("one of the attributes %q must be given, and not be empty", names)
	}
	return list
}

// NumberList is OptionalList for numbers.
func (n *Node) NumberList(names ...string) []float64 {
	list := n.OptionalList(names...)
	if list == nil {
		return nil
	}
	if list.Elem == ir.String {
		ir.Failf("attribute %q must hold numbers", names[0])
	}
	numbers := make([]float64, list.Len())
	for i := range numbers {
		numbers[i] = list.Float(i)
	}
	return numbers
}

// Numbers returns a constant of the given type and shape.
func (n *Node) Numbers(elem ir.DType, values []float64, shape ...int) *ir.Value {
	t := ir.NewTensor(elem, len(values))
	for i, x := range values {
		t.SetFloat(i, x)
	}
	return n.Reshape(n.Const(t), dim.List(shape...)...)
}

// PositionsIn returns where each element of x last appears among keys, or else their number.
func (n *Node) PositionsIn(x *ir.Value, keys *ir.Tensor) *ir.Value {
	if (x.Elem == ir.String) != (keys.Elem == ir.String) {
		ir.Failf("the input holds %v, but the keys are of type %v", x.Elem, keys.Elem)
	}
	var sorted *ir.Tensor
	var positions []int64
	switch {
	case keys.Elem == ir.String:
		sorted, positions = sortKeys(ir.Data[string](keys))
	case keys.Elem.IsFloat():
		sorted, positions = sortKeys(ir.Data[float64](n.Cast(n.Const(keys), ir.Float64).Constant()))
	default:
		sorted, positions = sortKeys(keys.Ints())
	}
	found := n.Call("Lookup", ir.TypeOf(ir.Int64, x.Shape...), []*ir.Value{n.Cast(x, sorted.Elem), n.Const(sorted)})
	return n.Gather(n.Const(ir.VectorOf(append(positions, int64(keys.Len()))...)), 0, found)
}

// sortKeys returns keys in order, the last of equal ones first, and where each came from.
func sortKeys[T int64 | float64 | string](keys []T) (*ir.Tensor, []int64) {
	order := ir.Iota(len(keys))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), b-a) })
	sorted, positions := make([]T, len(keys)), make([]int64, len(keys))
	for i, from := range order {
		sorted[i], positions[i] = keys[from], int64(from)
	}
	return ir.VectorOf(sorted...), positions
}
