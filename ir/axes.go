package ir

import "github.com/onnxc/onnxc/ir/dim"

// StridedAxis is a loop over one or more arrays: its size, and each array's stride along it.
type StridedAxis struct {
	Size    dim.Dim
	Strides []dim.Dim
}

// AxesOf returns the axes of arrays of one shape, given each one's strides.
func AxesOf(shape []dim.Dim, strides ...[]dim.Dim) []StridedAxis {
	axes := make([]StridedAxis, len(shape))
	for i, size := range shape {
		axes[i].Size = size
		for _, own := range strides {
			axes[i].Strides = append(axes[i].Strides, own[i])
		}
	}
	return axes
}

// ShapeAndStrides undoes AxesOf for one of the arrays.
func ShapeAndStrides(axes []StridedAxis, array int) (shape, strides []dim.Dim) {
	for _, a := range axes {
		shape, strides = append(shape, a.Size), append(strides, a.Strides[array])
	}
	return shape, strides
}

// Merge returns one axis for a and the axis inside it, if in every array a step of a is all the steps of that.
func (a StridedAxis) Merge(inner StridedAxis) (merged StridedAxis, ok bool) {
	for i, stride := range inner.Strides {
		if a.Strides[i] != stride.Mul(inner.Size) {
			return StridedAxis{}, false
		}
	}
	return StridedAxis{a.Size.Mul(inner.Size), inner.Strides}, true
}

// MergeAxes returns the fewest axes that visit the same elements in the same order. None has size 1.
func MergeAxes(axes []StridedAxis) []StridedAxis {
	var fewest []StridedAxis
	for _, a := range axes {
		if a.Size == dim.One {
			continue
		}
		if last := len(fewest) - 1; last >= 0 {
			if merged, ok := fewest[last].Merge(a); ok {
				fewest[last] = merged
				continue
			}
		}
		fewest = append(fewest, a)
	}
	return fewest
}
