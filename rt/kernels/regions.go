package kernels

import (
	"errors"
	"math"
)

// SumPatches adds the elements of x to the planes of out, [batch, channels, spatial...].
// Each plane takes len(targets) elements in turn, at the positions that targets gives.
func SumPatches[T Number](out, x Tensor[T], targets Tensor[int64]) {
	clear(out.Data)
	size, count := ElementCount(out.Shape[2:]), len(targets.Data)
	for plane := range out.Shape[0] * out.Shape[1] {
		sums, terms := out.Data[plane*size:][:size], x.Data[plane*count:][:count]
		for i, target := range targets.Data {
			sums[target] += terms[i]
		}
	}
}

// Unpool puts each element of x at its row-major index in out, which is zero elsewhere.
func Unpool[T Float](out, x Tensor[T], indices Tensor[int64]) error {
	clear(out.Data)
	for i, index := range indices.Data {
		at, err := wrapIndex(index, len(out.Data))
		if err != nil {
			return err
		}
		out.Data[at] = x.Data[i]
	}
	return nil
}

// maxRegionExtent bounds a region's scaled coordinates, and the samples that it takes along an axis.
const maxRegionExtent = 1 << 24

func regionOutOfRange() error {
	return errors.New("a region's coordinates are not finite, or too large")
}

// MaxRoiPool pools regions of x, [batch, channels, height, width]. Each row of rois is an
// image's index and two corners, x before y. A cell that covers no pixel gives 0.
func MaxRoiPool[T Float](out, x, rois Tensor[T], scale float64) error {
	channels, height, width := x.Shape[1], x.Shape[2], x.Shape[3]
	rows, columns := out.Shape[2], out.Shape[3]
	dst := out.Data
	for roi := rois.Data; len(roi) > 0; roi = roi[5:] {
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
		for cell := range channels * rows * columns {
			plane := x.Data[(int(roi[0])*channels+cell/(rows*columns))*height*width:]
			top, bottom := pooledCell(corners[1], corners[3], cell/columns%rows, rows, height)
			left, right := pooledCell(corners[0], corners[2], cell%columns, columns, width)
			dst[0] = 0
			if top < bottom && left < right {
				dst[0] = plane[top*width+left]
				for row := top; row < bottom; row++ {
					for _, v := range plane[row*width:][left:right] {
						dst[0] = max(dst[0], v)
					}
				}
			}
			dst = dst[1:]
		}
	}
	return nil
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
func RoiAlign[T Float](out, x, rois Tensor[T], images Tensor[int64], scale float64, ratio int, halfPixel, takeMax bool) error {
	height, width, channels := x.Shape[1], x.Shape[2], x.Shape[3]
	rows, columns := out.Shape[1], out.Shape[2]
	for region, index := range images.Data {
		image, err := wrapIndex(index, x.Shape[0])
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
			alignCell(out.Data[(region*rows*columns+cell)*channels:][:channels], pixels, down, across, cell/columns, cell%columns, takeMax)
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

func alignCell[T Float](cell, pixels []T, down, across regionAxis[T], row, column int, takeMax bool) {
	clear(cell)
	samples, inside := down.samples*across.samples, 0
	for i := range down.samples {
		ys, yWeights, ok := down.neighbours(row, i)
		for j := 0; ok && j < across.samples; j++ {
			xs, xWeights, ok := across.neighbours(column, j)
			if !ok {
				continue
			}
			for corner := range 4 {
				weight := T(yWeights[corner/2] * xWeights[corner%2])
				for c, v := range pixels[(ys[corner/2]*across.size+xs[corner%2])*len(cell):][:len(cell)] {
					switch {
					case !takeMax:
						cell[c] += T(weight * v)
					case inside == 0 && corner == 0:
						cell[c] = weight * v
					default:
						cell[c] = max(cell[c], weight*v)
					}
				}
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
