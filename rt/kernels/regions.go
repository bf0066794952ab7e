package kernels

import (
	"errors"
	"math"
)

// SumPatches adds the elements of x to the planes of out, [batch, channels, spatial...]. Each plane
// takes a run of this length for each of starts in turn, at positions that are step apart.
func SumPatches[T Number](out, x Tensor[T], starts Tensor[int64], length, step int, s *Schedule) {
	size, count := ElementCount(out.Shape[2:]), len(starts.Data)*length
	for plane := range s.Items(out.Shape[0]*out.Shape[1], size+2*count) {
		sums, terms := out.Data[plane*size:][:size], x.Data[plane*count:][:count]
		clearLong(sums, s)
		for i, start := range starts.Data {
			addRun(sums[start:], terms[i*length:][:length], step)
			s.Spend(length + 10)
		}
	}
}

func addRun[T Number](sums, terms []T, step int) {
	if step != 1 {
		for i, term := range terms {
			sums[i*step] += term
		}
		return
	}
	for ; len(terms) >= 4 && len(sums) >= 4; sums, terms = sums[4:], terms[4:] {
		sums[0], sums[1], sums[2], sums[3] = sums[0]+terms[0], sums[1]+terms[1], sums[2]+terms[2], sums[3]+terms[3]
	}
	for i, term := range terms {
		sums[i] += term
	}
}

// Unpool puts each element of x at its row-major index in out, which is zero elsewhere.
func Unpool[T Float](out, x Tensor[T], indices Tensor[int64], s *Schedule) error {
	clearLong(out.Data, s)
	for first, end := range s.Stretches(0, len(x.Data), 4) {
		if err := putAt(out.Data, x.Data[first:end], indices.Data[first:end]); err != nil {
			return err
		}
	}
	return nil
}

func putAt[T Float](out, values []T, indices []int64) error {
	values = values[:len(indices)]
	plain := 0 // a loop without calls keeps its variables in registers
	for ; plain < len(indices) && uint64(indices[plain]) < uint64(len(out)); plain++ {
		out[indices[plain]] = values[plain]
	}
	for i := plain; i < len(indices); i++ {
		at, err := wrapIndex(indices[i], len(out))
		if err != nil {
			return err
		}
		out[at] = values[i]
	}
	return nil
}

// maxRegionExtent bounds a region's scaled coordinates, and the samples that it takes along an axis.
const maxRegionExtent = 1 << 24

func regionOutOfRange() error {
	return errors.New("a region's coordinates are not finite, or too large")
}

// MaxRoiPool pools regions of x, [batch, height, width, channels], into [regions, rows, columns, channels].
// Each row of rois is an image's index and two corners, x before y. A cell that covers no pixel gives 0.
func MaxRoiPool[T Float](out, x, rois Tensor[T], scale float64, s *Schedule) error {
	height, width, channels := x.Shape[1], x.Shape[2], x.Shape[3]
	rows, columns := out.Shape[1], out.Shape[2]
	for region := range s.Items(out.Shape[0], 8*min(rows*columns*channels, pollCycles)) {
		roi := rois.Data[5*region:]
		if inRange := roi[0] >= 0 && roi[0] < T(x.Shape[0]); !inRange {
			return errors.New("a region's batch index is out of range")
		}
		var corners [4]int
		for i := range corners {
			corner := math.Round(float64(roi[1+i] * T(scale)))
			if !(math.Abs(corner) < maxRegionExtent) {
				return regionOutOfRange()
			}
			corners[i] = int(corner)
		}
		image := x.Data[int(roi[0])*height*width*channels:]
		for i := range rows * columns {
			cell := out.Data[(region*rows*columns+i)*channels:][:channels]
			top, bottom := pooledCell(corners[1], corners[3], i/columns, rows, height)
			left, right := pooledCell(corners[0], corners[2], i%columns, columns, width)
			if top >= bottom || left >= right {
				clear(cell)
				continue
			}
			copy(cell, image[(top*width+left)*channels:])
			for row := top; row < bottom; row++ {
				for column := left + int(oneIf(row == top)); column < right; column++ {
					keepGreater(cell, image[(row*width+column)*channels:])
				}
				s.Spend((right - left) * (2*channels + 4))
			}
		}
	}
	return nil
}

func keepGreater[T Float](greatest, others []T) {
	for c, v := range others[:len(greatest)] {
		greatest[c] = max(greatest[c], v)
	}
}

// pooledCell returns the pixels of one of the cells that divide those from first to last.
func pooledCell(first, last, cell, cells, size int) (start, end int) {
	length := float32(max(last-first+1, 1)) / float32(cells)
	start = first + int(math.Floor(float64(float32(cell)*length)))
	end = first + int(math.Ceil(float64(float32(cell+1)*length)))
	return min(max(start, 0), size), min(max(end, 0), size)
}

// RoiAlign pools regions of x, [batch, height, width, channels], from bilinear samples, into
// [regions, rows, columns, channels]. Each row of rois is two corners, x before y. If ratio is
// not positive, a cell takes a sample for each pixel. With takeMax, a cell is the greatest
// weighted pixel of any sample.
func RoiAlign[T Float](out, x, rois Tensor[T], images Tensor[int64], scale float64, ratio int, halfPixel, takeMax bool, s *Schedule) error {
	height, width, channels := x.Shape[1], x.Shape[2], x.Shape[3]
	rows, columns := out.Shape[1], out.Shape[2]
	for region := range s.Items(len(images.Data), 16*min(rows*columns*(channels+8), pollCycles)) {
		image, err := wrapIndex(images.Data[region], x.Shape[0])
		if err != nil {
			return err
		}
		roi := rois.Data[4*region:]
		across, okAcross := newRegionAxis(roi[0], roi[2], T(scale), columns, ratio, width, halfPixel)
		down, okDown := newRegionAxis(roi[1], roi[3], T(scale), rows, ratio, height, halfPixel)
		if len(out.Data) > 0 && (!okAcross || !okDown) {
			return regionOutOfRange()
		}
		pixels := x.Data[image*height*width*channels:]
		for cell := range rows * columns {
			alignCell(out.Data[(region*rows*columns+cell)*channels:][:channels], pixels, down, across, cell/columns, cell%columns, takeMax, s)
		}
	}
	return nil
}

// regionAxis places the samples of a region along an axis of some size.
type regionAxis[T Float] struct {
	start, cell   T
	samples, size int
}

func newRegionAxis[T Float](from, to, scale T, cells, ratio, size int, halfPixel bool) (regionAxis[T], bool) {
	start, length := T(from*scale), T(to*scale)-T(from*scale)
	if halfPixel {
		start -= 0.5
	} else {
		length = max(length, 1)
	}
	a := regionAxis[T]{start, length / T(cells), ratio, size}
	if ratio <= 0 {
		a.samples = max(int(math.Ceil(float64(a.cell))), 0)
	}
	return a, math.Abs(float64(start))+math.Abs(float64(length)) < maxRegionExtent && ratio < maxRegionExtent
}

// neighbours returns the two pixels around a sample and their weights, or false if it is outside.
func (a regionAxis[T]) neighbours(cell, sample int) (pixels [2]int, weights [2]T, inside bool) {
	at := a.start + T(T(cell)*a.cell) + T((T(sample)+0.5)*a.cell)/T(a.samples)
	if at < -1 || at > T(a.size) || a.size == 0 {
		return pixels, weights, false
	}
	at = min(max(at, 0), T(a.size-1))
	low := min(int(at), a.size-1)
	return [2]int{low, min(low+1, a.size-1)}, [2]T{1 - (at - T(low)), at - T(low)}, true
}

func alignCell[T Float](cell, pixels []T, down, across regionAxis[T], row, column int, takeMax bool, s *Schedule) {
	clear(cell)
	samples, inside := down.samples*across.samples, 0
	for i := range down.samples {
		ys, yWeights, ok := down.neighbours(row, i)
		s.Spend(20)
		for j := 0; ok && j < across.samples; j++ {
			s.Spend(4*len(cell) + 40)
			xs, xWeights, ok := across.neighbours(column, j)
			if !ok {
				continue
			}
			var sample bilinearSample[T]
			for corner := range 4 {
				sample.pixels[corner] = pixels[(ys[corner/2]*across.size+xs[corner%2])*len(cell):]
				sample.weights[corner] = T(yWeights[corner/2] * xWeights[corner%2])
			}
			if takeMax {
				sample.keepGreatest(cell, inside == 0)
			} else {
				sample.addTo(cell)
			}
			inside++
		}
	}
	for c := range cell {
		if !takeMax {
			cell[c] /= T(max(samples, 1))
		} else if inside < samples {
			cell[c] = max(cell[c], 0)
		}
	}
}

// bilinearSample is the four pixels around a position, and their weights.
type bilinearSample[T Float] struct {
	pixels  [4][]T
	weights [4]T
}

func (b *bilinearSample[T]) addTo(cell []T) {
	p, q, r, s := b.pixels[0][:len(cell)], b.pixels[1][:len(cell)], b.pixels[2][:len(cell)], b.pixels[3][:len(cell)]
	wp, wq, wr, ws := b.weights[0], b.weights[1], b.weights[2], b.weights[3]
	for c := range cell {
		cell[c] += (T(wp*p[c]) + T(wq*q[c])) + (T(wr*r[c]) + T(ws*s[c]))
	}
}

func (b *bilinearSample[T]) keepGreatest(cell []T, isFirst bool) {
	for c := range cell {
		greatest := max(b.weights[0]*b.pixels[0][c], b.weights[1]*b.pixels[1][c], b.weights[2]*b.pixels[2][c], b.weights[3]*b.pixels[3][c])
		if !isFirst {
			greatest = max(greatest, cell[c])
		}
		cell[c] = greatest
	}
}
