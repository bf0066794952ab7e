package ir

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Layouts tells how values lie in memory. Kernel choice, the layout pass and the planner all ask it, and
// differ only in what they know of where nodes write. With the zero Layouts, each writes a buffer of its own in row-major order.
type Layouts struct {
	// Placed, if set, returns the strides of a value that is known to lie otherwise, and else nil.
	Placed func(*Value) []dim.Dim
}

// Strides returns the strides of v.
func (l Layouts) Strides(v *Value) []dim.Dim {
	if l.Placed != nil {
		if strides := l.Placed(v); strides != nil {
			return strides
		}
	}
	if v.Node != nil && IsAlias(v.Node.Op) {
		if strides, ok := AliasStrides(v.Node, l.Strides(v.Node.Inputs[0])); ok {
			return strides
		}
	}
	return RowMajor(v.Shape)
}

// NeedsCopy reports whether n is a Reshape or a Dense that its input's strides do not suit.
func (l Layouts) NeedsCopy(n *Node) bool {
	if !IsAlias(n.Op) {
		return false
	}
	_, ok := AliasStrides(n, l.Strides(n.Inputs[0]))
	return !ok
}

// Spacing returns the typical distance in memory along each axis of v; 0 where it does not move.
func (l Layouts) Spacing(v *Value) []int {
	distances := make([]int, v.Rank())
	for axis, stride := range l.Strides(v) {
		if v.Shape[axis] != dim.One {
			distances[axis] = max(stride.Nominal(), -stride.Nominal())
		}
	}
	return distances
}

// MainInput returns the input whose order a node should follow: that which most elements come from, or nil
// if there are none. A constant gives way, and then whatever does not come from an operation that chose its layout.
func (l Layouts) MainInput(inputs []*Value, choseLayout func(Op) bool) *Value {
	var main *Value
	best := 0
	for _, v := range inputs {
		score := 2 // for each element, which leaves room to break a tie
		for axis, distance := range l.Spacing(v) {
			if distance != 0 {
				score *= v.Shape[axis].Nominal()
			}
		}
		source := v
		for source.Node != nil && IsAlias(source.Node.Op) {
			source = source.Node.Inputs[0]
		}
		if source.IsConstant() {
			score = 0
		} else if source.Node != nil && choseLayout(source.Node.Op) {
			score++
		}
		if main == nil || score > best {
			main, best = v, score
		}
	}
	return main
}

// ExpectedLayouts returns the layouts that values are likely to have after the layout pass, for those before it to ask.
// choseLayout is as in MainInput.
func ExpectedLayouts(choseLayout func(Op) bool) Layouts {
	var l Layouts
	isLeader := func(op Op) bool {
		_, isConv := op.(*Conv)
		return isConv || choseLayout(op)
	}
	order := func(v *Value) []int {
		switch v.Node.Op.(type) {
		case *Elementwise, *Reduce, *Softmax, *Concat, *Pad, *Map:
			alike := slices.DeleteFunc(slices.Clone(v.Node.Inputs), func(input *Value) bool { return input.Rank() != v.Rank() })
			if main := l.MainInput(alike, isLeader); main != nil && !main.IsConstant() {
				return OrderBy(l.Spacing(main))
			}
		case *Conv: // not given to a kernel yet, and most likely to get its channels last
			return append(slices.Delete(Iota(v.Rank()), 1, 2), 1)
		}
		return nil
	}
	known := map[*Value][]dim.Dim{}
	l.Placed = func(v *Value) []dim.Dim {
		if _, seen := known[v]; !seen && v.Node != nil {
			known[v] = nil
			if order := order(v); order != nil {
				known[v] = Pick(RowMajor(Pick(v.Shape, order)), Inverse(order))
			}
		}
		return known[v]
	}
	return l
}

// StridesOf is Strides of the zero Layouts.
func StridesOf(v *Value) []dim.Dim { return Layouts{}.Strides(v) }

// NeedsCopy is NeedsCopy of the zero Layouts.
func NeedsCopy(n *Node) bool { return Layouts{}.NeedsCopy(n) }

// Spacing is Spacing of the zero Layouts.
func Spacing(v *Value) []int { return Layouts{}.Spacing(v) }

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

// CopyInOrder returns a copy of v whose axes lie in this order.
func (b *Builder) CopyInOrder(v *Value, order []int) *Value {
	var e ExprBuilder
	v = b.Transpose(v, order...)
	return b.Transpose(e.EmitMap(b, e.Input(v), v.Shape, nil, v.Shape), Inverse(order)...)
}
