package ir

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// IsDense reports whether strides lay out a shape in row-major order without gaps.
func IsDense(shape, strides []dim.Dim) bool {
	for i, want := range RowMajor(shape) {
		if shape[i] != dim.One && strides[i] != want {
			return false
		}
	}
	return true
}

// Restride returns the strides that show an array under another shape without moving
// its elements, if there are any.
func Restride(shape, strides, to []dim.Dim) ([]dim.Dim, bool) {
	if IsDense(shape, strides) {
		return RowMajor(to), true
	}
	sizes, steps := ShapeAndStrides(MergeAxes(AxesOf(shape, strides)), 0)
	if len(sizes) == 1 {
		sizes[0] = dim.Product(to...) // the counts are equal, though perhaps not provably
	}
	view := SplitsOf(sizes, to)
	if view == nil {
		return nil, false
	}
	_, restrided := view.Apply(steps)
	return restrided, true
}

// Strided copies out the array of this shape that lies at offset in t, with these strides.
func (t *Tensor) Strided(offset int, strides, shape []int) *Tensor {
	return t.Rearrange(fmt.Sprint("strided ", offset, strides), func(t *Tensor) *Tensor {
		out := NewTensor(t.Elem, shape...)
		copyStrided(whole(out), window{t, offset, strides}, shape)
		return out
	})
}

// IsAlias reports whether an operation shows its input's memory in another way, where the
// strides allow: it is a View, a Reshape or a Dense.
func IsAlias(op Op) bool {
	_, isDense := op.(*Dense)
	return isDense || isRearrangement(op)
}

// AliasStrides returns the strides of an alias node's output within an input that has
// these strides. It reports false if the input must first be copied to row-major order.
func AliasStrides(n *Node, strides []dim.Dim) ([]dim.Dim, bool) {
	shape := n.Inputs[0].Shape
	switch op := n.Op.(type) {
	case *View:
		_, viewed := op.Apply(strides)
		return viewed, true
	case *Dense:
		first := len(shape) - op.Axes
		return strides, IsDense(shape[first:], strides[first:])
	default:
		return Restride(shape, strides, n.Output().Shape)
	}
}

// Permutation returns the order of a view's axes that gives its input's elements in
// row-major order, if the view shows each of them exactly once.
func (v *View) Permutation(from, to []dim.Dim) ([]int, bool) {
	var order []int
	for i := len(from) - 1; i >= 0; i-- {
		if v.Start[i] != dim.Zero {
			return nil, false
		}
		for step := dim.One; step != from[i]; {
			j := slices.Index(v.Axes, ViewAxis{i, step})
			if j < 0 || slices.Contains(order, j) {
				return nil, false
			}
			order, step = append(order, j), step.Mul(to[j])
		}
	}
	for j, size := range to {
		if !slices.Contains(order, j) {
			if size != dim.One {
				return nil, false
			}
			order = append(order, j)
		}
	}
	slices.Reverse(order)
	return order, true
}

// Pick returns the elements of list at these positions.
func Pick[T any](list []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, at := range positions {
		picked[i] = list[at]
	}
	return picked
}

// Inverse returns the permutation that undoes order.
func Inverse(order []int) []int {
	positions := make([]int, len(order))
	for position, axis := range order {
		positions[axis] = position
	}
	return positions
}
