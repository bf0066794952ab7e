package kernels

import (
	"errors"
	"strconv"
)

// ElementRows gives, for each index, the row-major number in shape of the index's own
// position, with the index in place of its coordinate along an axis.
func ElementRows(out, indices Tensor[int64], shape []int, axis int, s *Schedule) error {
	var position [MaxRank]int
	last := len(shape) - 1
	length, size, stride, step := indices.Shape[last], shape[axis], ElementCount(shape[axis+1:]), min(last-axis, 1)
	for start := 0; start < len(indices.Data); start += length {
		first := 0
		for k, size := range shape {
			first *= size
			if k != axis {
				first += position[k]
			}
		}
		line := out.Data[start:][:length]
		for i, index := range indices.Data[start:][:length] {
			at := int(index)
			if uint64(index) >= uint64(size) {
				var err error
				at, err = wrapIndex(index, size)
				if err != nil {
					return err
				}
			}
			line[i] = int64(first + at*stride + i*step)
		}
		nextIndex(position[:], indices.Shape[:last])
		s.Spend(2*length + 10)
	}
	return nil
}

// TupleRows gives the row-major number in shape of each tuple along the last axis of
// indices. The first coordinates are those of the tuple's own position along the batch axes.
func TupleRows(out, indices Tensor[int64], shape []int, batchAxes int, s *Schedule) error {
	sizes := shape[batchAxes:]
	perBatch := ElementCount(indices.Shape[batchAxes : len(indices.Shape)-1])
	for first, end := range s.Parts(len(out.Data), 2+2*len(sizes)) {
		for batch := first / perBatch; batch*perBatch < end; batch++ {
			from, to := max(first, batch*perBatch), min(end, (batch+1)*perBatch)
			tuples := indices.Data[from*len(sizes) : to*len(sizes)]
			if bad := numberTuples(out.Data[from:to], tuples, sizes, batch); bad < len(tuples) {
				_, err := wrapIndex(tuples[bad], sizes[bad%len(sizes)])
				return err
			}
		}
	}
	return nil
}

// numberTuples returns how many indices come before one that is out of range.
func numberTuples(rows, indices []int64, sizes []int, batch int) (good int) {
	for i := range rows {
		row := int64(batch)
		for _, size := range sizes {
			at := indices[good]
			at += at >> 63 & int64(size)
			if uint64(at) >= uint64(size) {
				return good
			}
			row, good = row*int64(size)+at, good+1
		}
		rows[i] = row
	}
	return good
}

// ReversedRows numbers the elements of a matrix, with the first lengths[b] of sequence b
// in reverse along the time axis.
func ReversedRows(out, lengths Tensor[int64], timeAxis int, s *Schedule) error {
	steps, timeStride, batchStride := out.Shape[timeAxis], out.Shape[1], 1
	if timeAxis == 1 {
		timeStride, batchStride = 1, steps
	}
	for b := range s.Items(len(lengths.Data), 3*steps) {
		length := lengths.Data[b]
		if length < 0 || length > int64(steps) {
			return errors.New("a sequence's length is " + strconv.FormatInt(length, 10) + ", but must be from 0 to " + strconv.Itoa(steps))
		}
		for t := range steps {
			from := t
			if t < int(length) {
				from = int(length) - 1 - t
			}
			out.Data[b*batchStride+t*timeStride] = int64(b*batchStride + from*timeStride)
		}
	}
	return nil
}

// ScatterRows copies x, and replaces rows of this width, which must exist, by those of updates.
func ScatterRows[T any](out, x, updates Tensor[T], rows Tensor[int64], width int, s *Schedule) {
	copyLong(out.Data, x.Data, s)
	for first, end := range s.Stretches(0, len(rows.Data), 4+width) {
		for i := first; i < end; i++ {
			if row := int(rows.Data[i]); width == 1 {
				out.Data[row] = updates.Data[i]
			} else {
				copy(out.Data[row*width:], updates.Data[i*width:][:width])
			}
		}
	}
}

// CombineRows is ScatterRows, but combines old and new by "Add", "Mul", "Min" or "Max".
func CombineRows[T Number](out, x, updates Tensor[T], rows Tensor[int64], width int, fn string, s *Schedule) {
	copyLong(out.Data, x.Data, s)
	for first, end := range s.Stretches(0, len(rows.Data), 4+2*width) {
		if width == 1 {
			combineElements(out.Data, updates.Data[first:end], rows.Data[first:end], fn)
			continue
		}
		for i := first; i < end; i++ {
			combineRow(out.Data[int(rows.Data[i])*width:][:width], updates.Data[i*width:], fn)
		}
	}
}

func combineRow[T Number](old, updates []T, fn string) {
	updates = updates[:len(old)]
	switch fn {
	case "Add":
		for j, v := range updates {
			old[j] += v
		}
	case "Mul":
		for j, v := range updates {
			old[j] *= v
		}
	case "Min":
		for j, v := range updates {
			old[j] = min(old[j], v)
		}
	default:
		for j, v := range updates {
			old[j] = max(old[j], v)
		}
	}
}

func combineElements[T Number](old, updates []T, targets []int64, fn string) {
	updates = updates[:len(targets)]
	switch fn {
	case "Add":
		for i, at := range targets {
			old[at] += updates[i]
		}
	case "Mul":
		for i, at := range targets {
			old[at] *= updates[i]
		}
	case "Min":
		for i, at := range targets {
			old[at] = min(old[at], updates[i])
		}
	default:
		for i, at := range targets {
			old[at] = max(old[at], updates[i])
		}
	}
}
