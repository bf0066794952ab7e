package kernels

// Strided addresses an array within Data: an element is at Offset plus the sum of its
// indices times Strides.
type Strided[T any] struct {
	Data    []T
	Offset  int
	Strides []int
}

// CopyStrided copies an array of the given shape.
func CopyStrided[T any](dst, src Strided[T], shape []int, s *Schedule) {
	switch {
	case ElementCount(shape) == 0:
	case len(shape) == 0:
		dst.Data[dst.Offset] = src.Data[src.Offset]
	default:
		for first, end := range s.Parts(shape[0], 2*ElementCount(shape[1:])) {
			to, from := dst.Offset+first*dst.Strides[0], src.Offset+first*src.Strides[0]
			copyAxes(dst.Data, src.Data, to, from, dst.Strides, src.Strides, end-first, shape[1:], s)
		}
	}
}

// copyAxes copies count arrays of a shape.
func copyAxes[T any](dst, src []T, to, from int, dstStrides, srcStrides []int, count int, shape []int, s *Schedule) {
	dstStep, srcStep := dstStrides[0], srcStrides[0]
	switch {
	case len(shape) > 0:
		for range count {
			copyAxes(dst, src, to, from, dstStrides[1:], srcStrides[1:], shape[0], shape[1:], s)
			to, from = to+dstStep, from+srcStep
		}
	case dstStep == 1 && srcStep == 1:
		copyLong(dst[to:], src[from:from+count], s)
	default:
		for first, end := range s.Stretches(0, count, 2) {
			for i := first; i < end; i++ {
				dst[to+i*dstStep] = src[from+i*srcStep]
			}
		}
	}
}

// Overwrite copies whole, with part in place of as many positions along an axis, from start on.
func Overwrite[T Number](out, whole, part Tensor[T], axis, start int, s *Schedule) {
	outer, size, inner := AroundAxis(out.Shape, axis)
	length := part.Shape[axis] * inner
	for block := range s.Items(outer, size*inner) {
		copyLong(out.Data[block*size*inner:], whole.Data[block*size*inner:][:size*inner], s)
		copyLong(out.Data[(block*size+start)*inner:], part.Data[block*length:][:length], s)
	}
}
