package lowering

import (
	"math"
	"math/bits"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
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
		if t.Len() == 0 {
			continue
		}
		if list != nil {
			ir.Failf("only one of the attributes %q may be given", names)
		}
		list = t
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
	elem, found := ir.Int64, ir.TypeOf(ir.Int64, x.Shape...)
	switch {
	case keys.Elem == ir.String:
		elem = ir.String
	case keys.Elem.IsFloat():
		elem = ir.Float64
	case isRange(keys.Ints()):
		return n.Call(library.LookupInRange, found, []*ir.Value{n.Cast(x, elem)}, ir.DimParam(dim.Of(int(keys.Int(0)))), ir.IntParam(keys.Len()))
	case isCompact(keys.Ints()):
		return n.positionsByIndex(n.Cast(x, elem), keys.Ints())
	}
	known := n.Const(n.Cast(n.Const(keys), elem).Constant())
	return n.Call(library.LookupInTable, found, []*ir.Value{n.Cast(x, elem), known, n.TableOf(known)})
}

// TableOf returns the slots of a hash table of constant keys. Few are in use, so that most searches end at once.
func (n *Node) TableOf(keys *ir.Value) *ir.Value {
	slots := dim.Of(4 << bits.Len(uint(keys.Constant().Len())))
	return n.Const(n.Call(library.MakeTable, ir.TypeOf(ir.Int32, slots), ir.One(keys)).Constant())
}

// isCompact reports whether a list with a place for every number between the keys is no larger than their hash table.
func isCompact(keys []int64) bool {
	if len(keys) == 0 {
		return false
	}
	least, most := slices.Min(keys), slices.Max(keys)
	return least >= math.MinInt32 && most <= math.MaxInt32 && most-least < int64(4*len(keys)+256)
}

// positionsByIndex is PositionsIn for compact keys.
func (n *Node) positionsByIndex(x *ir.Value, keys []int64) *ir.Value {
	least := slices.Min(keys)
	span := int(slices.Max(keys)-least) + 1
	positions := slices.Repeat([]int64{int64(len(keys))}, span+1)
	for i, key := range keys {
		positions[key-least] = int64(i)
	}
	at := n.Call(library.LookupInRange, x.Type, ir.One(x), ir.DimParam(dim.Of(int(least))), ir.IntParam(span))
	return n.Gather(n.Const(ir.VectorOf(positions...)), 0, at)
}

// isRange reports whether some numbers count up by one, from a moderate start.
func isRange(keys []int64) bool {
	for i, key := range keys {
		if key != keys[0]+int64(i) {
			return false
		}
	}
	return len(keys) > 0 && keys[0] >= math.MinInt32 && keys[0] <= math.MaxInt32
}
