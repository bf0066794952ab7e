package kernels

import "math"

// CropAndResize samples boxes of x, [batch, height, width, channels], into [boxes, rows, columns, channels].
// A box is two corners, y before x, where 0 and 1 are the centres of the outermost pixels. A sample
// is bilinear unless nearest is set, and has the value outside if it misses the image.
func CropAndResize[T Float](out, x, boxes Tensor[T], images Tensor[int64], nearest bool, outside float64, s *Schedule) error {
	height, width, channels := x.Shape[1], x.Shape[2], x.Shape[3]
	rows, columns := out.Shape[1], out.Shape[2]
	for line := range s.Items(len(images.Data)*rows, min(columns*(4*channels+30), pollCycles)) {
		image, err := wrapIndex(images.Data[line/rows], x.Shape[0])
		if err != nil {
			return err
		}
		box, pixels := boxes.Data[line/rows*4:], x.Data[image*height*width*channels:]
		down := newCropSample(box[0], box[2], line%rows, rows, height, nearest)
		for column := range columns {
			across := newCropSample(box[1], box[3], column, columns, width, nearest)
			cell := out.Data[(line*columns+column)*channels:][:channels]
			switch {
			case !down.inside || !across.inside:
				for c := range cell {
					cell[c] = T(outside)
				}
			case nearest:
				copy(cell, pixels[(down.low*width+across.low)*channels:])
			default:
				upper, lower := pixels[down.low*width*channels:], pixels[down.high*width*channels:]
				for c := range cell {
					left, right := across.low*channels+c, across.high*channels+c
					cell[c] = down.between(across.between(upper[left], upper[right]), across.between(lower[left], lower[right]))
				}
			}
			s.Spend(4*channels + 30)
		}
	}
	return nil
}

// cropSample is a position along one axis of an image, a fraction of the way from one pixel to another.
type cropSample[T Float] struct {
	inside    bool
	low, high int
	fraction  T
}

// newCropSample places one of count samples, spread from one side of a box to the other, on an axis of this size.
func newCropSample[T Float](from, to T, sample, count, size int, nearest bool) cropSample[T] {
	last := T(size - 1)
	var at T
	switch {
	case count == 1:
		at = T((from + to) / 2 * last)
	case sample == count-1: // rounding must not push the end of a box off the image
		at = T(to * last)
	default:
		at = T(from*last) + T(T(sample)*((to-from)*last/T(count-1)))
	}
	if inside := at >= 0 && at <= last; !inside {
		return cropSample[T]{}
	}
	if nearest {
		at = T(math.Round(float64(at)))
	}
	low, high := min(int(at), size-1), min(int(math.Ceil(float64(at))), size-1)
	return cropSample[T]{true, low, high, at - T(low)}
}

func (c cropSample[T]) between(low, high T) T { return low + T((high-low)*c.fraction) }
