// Package kernels has the operators in plain Go. Generated packages carry copies of them,
// and the compiler's evaluator calls them.
//
// A kernel is an exported function that takes its outputs, then its inputs, then plain
// parameters, and may return an error. Tensors are dense and row-major, may be empty,
// and do not overlap an output. An output has its Shape set and its Data at the right
// length, holding garbage. A kernel allocates nothing (strings aside), keeps no
// argument, changes no Shape, and answers bad data with an error, never a panic. It
// gives the same bits on every processor, so it wraps a product that feeds a sum in a
// conversion, which stops Go from fusing the two.
//
// A kernel that can take long has a last parameter of type *Schedule, unless it goes element by
// element: the caller then cuts its tensors into parts.
package kernels

// Tensor is a dense array.
type Tensor[T any] struct {
	Shape []int
	Data  []T // row-major
}

// Float is the set of floating-point element types.
type Float interface{ float32 | float64 }

// Signed is the set of signed integer element types.
type Signed interface{ int8 | int16 | int32 | int64 }

// Unsigned is the set of unsigned integer element types.
type Unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Integer is the set of integer element types.
type Integer interface{ Signed | Unsigned }

// Number is the set of numeric element types.
type Number interface{ Float | Integer }

// Element is the set of all element types.
type Element interface{ Number | bool | string }

// MaxRank bounds the rank of every tensor, so that indices fit in arrays on the stack.
const MaxRank = 32

// ElementCount returns the number of elements of a shape.
func ElementCount(shape []int) int {
	n := 1
	for _, d := range shape {
		n *= d
	}
	return n
}

// AroundAxis returns the number of elements before an axis, along it and after it.
func AroundAxis(shape []int, axis int) (outer, size, inner int) {
	return ElementCount(shape[:axis]), shape[axis], ElementCount(shape[axis+1:])
}

// nextIndex steps index through shape in row-major order, and from the last back to the first.
func nextIndex(index, shape []int) {
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis]++
		if index[axis] < shape[axis] {
			return
		}
		index[axis] = 0
	}
}

// isFloat reports whether T is a floating-point type.
func isFloat[T Number]() bool { return T(1)/2 != 0 }
