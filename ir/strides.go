package ir

import "github.com/onnxc/onnxc/ir/dim"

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
	var sizes, steps []dim.Dim
	for i, size := range shape {
		switch last := len(sizes) - 1; {
		case size == dim.One:
		case last >= 0 && steps[last] == strides[i].Mul(size):
			sizes[last], steps[last] = sizes[last].Mul(size), strides[i]
		default:
			sizes, steps = append(sizes, size), append(steps, strides[i])
		}
	}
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
	out := NewTensor(t.Elem, shape...)
	copyStrided(whole(out), window{t, offset, strides}, shape)
	return out
}
