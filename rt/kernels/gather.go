package kernels

import (
	"errors"
	"strconv"
)

// wrapIndex resolves an index into an axis of this size; a negative one counts from the end.
func wrapIndex(index int64, size int) (int, error) {
	switch {
	case index < -int64(size) || index >= int64(size):
		return 0, errors.New("index " + strconv.FormatInt(index, 10) + " is out of range for an axis of size " + strconv.Itoa(size))
	case index < 0:
		return int(index) + size, nil
	}
	return int(index), nil
}

// Gather picks positions along an axis of x.
func Gather[T any](out, x Tensor[T], indices Tensor[int64], axis int, s *Schedule) error {
	outer, size, inner := AroundAxis(x.Shape, axis)
	count := len(indices.Data)
	for first, end := range s.Parts(outer*count, 4+inner/2) {
		for block := first / count; block*count < end; block++ {
			if inner == 1 && block*count >= first && (block+4)*count <= end && pickFromFour(out.Data[block*count:], x.Data[block*size:], indices.Data, size) {
				block += 3
				continue
			}
			from, to := max(first-block*count, 0), min(end-block*count, count)
			if err := gatherRows(out.Data[(block*count+from)*inner:], x.Data[block*size*inner:], indices.Data[from:to], size, inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// pickFromFour gathers from four rows of this size, and reports whether all indices were from 0 up to that.
func pickFromFour[T any](dst, src []T, indices []int64, size int) bool {
	count := len(indices)
	a, b, c, d := src[:size], src[size:][:size], src[2*size:][:size], src[3*size:][:size]
	p, q, r, s := dst[:count], dst[count:][:count], dst[2*count:][:count], dst[3*count:][:count]
	for i, index := range indices {
		at := int(index)
		if uint64(index) >= uint64(size) || uint(at) >= uint(size) { // the second spares Go its own checks
			return false
		}
		p[i], q[i], r[i], s[i] = a[at], b[at], c[at], d[at]
	}
	return true
}

func gatherRows[T any](dst, src []T, indices []int64, size, width int) error {
	plain := 0
	if width == 1 {
		plain = pickPlain(dst[:len(indices)], src, indices, size, 1, 0)
	}
	for i := plain; i < len(indices); i++ {
		index := indices[i]
		at := int(index)
		if uint64(index) >= uint64(size) {
			wrapped, err := wrapIndex(index, size)
			if err != nil {
				return err
			}
			at = wrapped
		}
		if width == 1 {
			dst[i] = src[at]
		} else {
			copy(dst[i*width:][:width], src[at*width:])
		}
	}
	return nil
}

// GatherElements picks, for each index, the element of x at the index's own position, with the
// index in place of its coordinate along an axis.
func GatherElements[T any](out, x Tensor[T], indices Tensor[int64], axis int, s *Schedule) error {
	last := len(x.Shape) - 1
	length, size := indices.Shape[last], x.Shape[axis]
	stride, step := ElementCount(x.Shape[axis+1:]), min(last-axis, 1)
	for first, end := range s.Parts(len(out.Data), 3) {
		for at := first; at < end; {
			count := min(length-at%length, end-at)
			origin := lineOrigin(at/length, indices.Shape, x.Shape, axis) + at%length*step
			for done := 0; done < count; done++ {
				done += pickPlain(out.Data[at+done:at+count], x.Data[min(origin+done*step, len(x.Data)):], indices.Data[at+done:], size, stride, step)
				if done == count {
					break
				}
				index, err := wrapIndex(indices.Data[at+done], size)
				if err != nil {
					return err
				}
				out.Data[at+done] = x.Data[origin+done*step+index*stride]
			}
			at += count
		}
	}
	return nil
}

// lineOrigin takes a line along the last axis of one shape, and returns where it starts in a tensor
// of another, at position 0 along an axis.
func lineOrigin(line int, own, other []int, axis int) int {
	origin, stride := 0, other[len(other)-1]
	for k := len(own) - 2; k >= 0; k-- {
		if k != axis {
			origin += line % own[k] * stride
		}
		line, stride = line/own[k], stride*other[k]
	}
	return origin
}

// pickPlain fills out until it meets an index that is not from 0 up to size, and returns how far it came.
func pickPlain[T any](out, x []T, indices []int64, size, stride, step int) int {
	indices = indices[:len(out)]
	if stride == 1 && step == 0 {
		line := x[:size]
		for i, index := range indices {
			if uint64(index) >= uint64(len(line)) {
				return i
			}
			out[i] = line[index]
		}
		return len(out)
	}
	for i, index := range indices {
		if uint64(index) >= uint64(size) {
			return i
		}
		out[i] = x[int(index)*stride+i*step]
	}
	return len(out)
}

// CheckIndices resolves indices into an axis of this size, for a kernel that trusts them.
func CheckIndices[T int32 | int64](out Tensor[int32], indices Tensor[T], size int) error {
	for i, index := range indices.Data {
		at := int(index)
		if uint64(index) >= uint64(size) {
			var err error
			at, err = wrapIndex(int64(index), size)
			if err != nil {
				return err
			}
		}
		out.Data[i] = int32(at)
	}
	return nil
}
