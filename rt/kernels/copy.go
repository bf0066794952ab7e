package kernels

// Strided addresses an array within Data: an element is at Offset plus the sum of its
// indices times Strides.
type Strided[T any] struct {
	Data    []T
	Offset  int
	Strides []int
}

// CopyStrided copies an array of the given shape.
func CopyStrided[T any](dst, src Strided[T], shape []int) {
	if ElementCount(shape) > 0 {
		copyAxes(dst.Data, src.Data, dst.Offset, src.Offset, dst.Strides, src.Strides, shape)
	}
}

func copyAxes[T any](dst, src []T, to, from int, dstStrides, srcStrides, shape []int) {
	if len(shape) == 0 {
		dst[to] = src[from]
		return
	}
	count, dstStep, srcStep := shape[0], dstStrides[0], srcStrides[0]
	switch {
	case len(shape) > 1:
		for range count {
			copyAxes(dst, src, to, from, dstStrides[1:], srcStrides[1:], shape[1:])
			to, from = to+dstStep, from+srcStep
		}
	case dstStep == 1 && srcStep == 1:
		copy(dst[to:to+count], src[from:])
	default:
		for range count {
			dst[to] = src[from]
			to, from = to+dstStep, from+srcStep
		}
	}
}
