package engine

import (
	"math"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

// SaturateInt converts a size to an int, saturating where that has 32 bits.
func SaturateInt(n int64) int { return int(max(min(n, math.MaxInt), math.MinInt)) }

// SizeDiv divides, rounding down. It gives 0 for a divisor of 0.
func SizeDiv(a, b int64) int64 {
	switch {
	case b == 0:
		return 0
	case a%b != 0 && (a < 0) != (b < 0):
		return a/b - 1
	}
	return a / b
}

// OneIf returns 1 for true and 0 for false.
func OneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// SizeBroadcast returns the first size that is not 1, or 1.
func SizeBroadcast(sizes ...int64) int64 {
	for _, size := range sizes {
		if size != 1 {
			return size
		}
	}
	return 1
}

// Product multiplies sizes. If that overflows, the next reservation fails.
func (f *Frame) Product(factors ...int64) int64 {
	product, magnitude := int64(1), 1.0
	for _, factor := range factors {
		product, magnitude = product*factor, magnitude*float64(factor)
	}
	f.overflow = f.overflow || magnitude > 1<<60 || magnitude < -1<<60
	return product
}

// CheckSize returns n if it can be the size of an axis, and otherwise ends the run.
func (f *Frame) CheckSize(who string, n int64) int64 {
	switch {
	case n < 0:
		f.Reject(who, "%d is not a valid size", n)
	case n > math.MaxInt32:
		f.exceed(who, "an axis of size "+shapeText([]int64{n}))
	}
	return n
}

// Ints returns a copy of ns that lasts for the present step, without allocating.
func (f *Frame) Ints(ns ...int) []int {
	if f.nextInts+len(ns) > len(f.ints) {
		f.nextInts = 0
	}
	start := f.nextInts
	f.nextInts += copy(f.ints[start:], ns)
	return f.ints[start:f.nextInts:f.nextInts]
}

// Within points some bytes into a buffer, to a tensor that has these sizes. An empty one may start
// outside the buffer, where the garbage collector must never see a pointer, and so gets its start.
func Within(buffer unsafe.Pointer, bytes int64, sizes ...int64) unsafe.Pointer {
	for _, size := range sizes {
		if size <= 0 {
			return buffer
		}
	}
	return unsafe.Add(buffer, bytes)
}

// Elements returns the count elements at data.
func Elements[T any](data unsafe.Pointer, count int) []T {
	if count <= 0 {
		return nil
	}
	return unsafe.Slice((*T)(data), count)
}

// TensorAt returns the tensor at data, for the present step.
func TensorAt[T any](f *Frame, data unsafe.Pointer, shape ...int) kernels.Tensor[T] {
	return kernels.Tensor[T]{Shape: f.Ints(shape...), Data: Elements[T](data, kernels.ElementCount(shape))}
}
