package ir

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// StridesOf returns the strides that v has if every node writes to a buffer of its own.
func StridesOf(v *Value) []dim.Dim {
	if v.Node == nil || !IsAlias(v.Node.Op) {
		return RowMajor(v.Shape)
	}
	if strides, ok := AliasStrides(v.Node, StridesOf(v.Node.Inputs[0])); ok {
		return strides
	}
	return RowMajor(v.Shape)
}

// NeedsCopy reports whether n is a Reshape or a Dense that its input's strides do not suit.
func NeedsCopy(n *Node) bool {
	if !IsAlias(n.Op) {
		return false
	}
	_, ok := AliasStrides(n, StridesOf(n.Inputs[0]))
	return !ok
}

// OrderBy sorts axes by distance, outermost first. One whose distance is 0 follows the axis before it.
func OrderBy(distances []int) []int {
	keys := slices.Clone(distances)
	previous := slices.Max(append(slices.Clone(keys), 0))
	for axis, key := range keys {
		keys[axis] = cmp.Or(key, previous)
		previous = keys[axis]
	}
	order := Iota(len(keys))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(keys[j], keys[i]) })
	return order
}

// Spacing returns the typical distance in memory along each axis of v; 0 where it does not move.
func Spacing(v *Value) []int {
	distances := make([]int, v.Rank())
	for axis, stride := range StridesOf(v) {
		if v.Shape[axis] != dim.One {
			distances[axis] = max(stride.Nominal(), -stride.Nominal())
		}
	}
	return distances
}

// CopyInOrder returns a copy of v whose axes lie in this order.
func (b *Builder) CopyInOrder(v *Value, order []int) *Value {
	var e ExprBuilder
	v = b.Transpose(v, order...)
	return b.Transpose(e.EmitMap(b, e.Input(v), v.Shape, nil, v.Shape), Inverse(order)...)
}
