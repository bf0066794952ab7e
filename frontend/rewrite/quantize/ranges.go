package quantize

import (
	"math"

	"github.com/onnxc/onnxc/ir"
)

// grid is the values that a static activation may take: (byte - zero) * scale.
type grid struct {
	elem  ir.DType
	scale float32
	zero  int
}

// gridOver returns the finest grid of a type that spans a range around zero. One of int8 is symmetric.
func gridOver(least, most float64, elem ir.DType) grid {
	if least == most {
		most = 1
	}
	_, top := elem.Limits()
	if elem == ir.Int8 {
		return grid{elem, float32(max(max(-least, most)/top, leastScale)), 0}
	}
	scale := max((most-least)/top, leastScale)
	return grid{elem, float32(scale), int(math.Round(-least / scale))}
}

// gridOf returns the finest grid for a constant.
func gridOf(t *ir.Tensor, elem ir.DType) grid {
	least, most := extremes(ir.Data[float32](t))
	return gridOver(float64(least), float64(most), elem)
}

// codes returns a constant on the grid.
func (g grid) codes(t *ir.Tensor) *ir.Tensor {
	codes := ir.NewTensor(g.elem, t.Shape...)
	least, most := g.elem.Limits()
	for i, x := range ir.Data[float32](t) {
		codes.SetFloat(i, min(max(math.RoundToEven(float64(x/g.scale))+float64(g.zero), least), most))
	}
	return codes
}

// clippingWeight is how much worse an error from clipping is taken to be than one from
// rounding. Those of rounding cancel in a sum, and those of clipping all have one sign.
const clippingWeight = 4

// cost estimates the squared error of putting the values on the grid.
func (g grid) cost(bulk, peaks []cluster) float64 {
	step := float64(g.scale)
	least, most := g.elem.Limits()
	least, most = (least-float64(g.zero))*step, (most-float64(g.zero))*step
	clipping := func(clusters []cluster) (sum float64) {
		for _, c := range clusters {
			if c.value > most {
				sum += c.count * (c.value - most) * (c.value - most)
			} else if c.value < least {
				sum += c.count * (c.value - least) * (c.value - least)
			}
		}
		return sum
	}
	rounding := 0.0
	for _, c := range bulk {
		if math.Abs(c.value) < step/2 {
			rounding += c.count * c.value * c.value
		} else {
			rounding += c.count * step * step / 12
		}
	}
	return rounding + clippingWeight*max(clipping(bulk), clipping(peaks))
}

// bestGrid draws in each end of the range in turn, as far as lowers the error most.
func (s *statistics) bestGrid(symmetric bool) grid {
	// A small gain is not taken, since data that came from bytes lies exactly on the full range's grid.
	const tries, shrink, leastGain = 64, 0.96, 0.03
	bulk, peaks := s.clusters()
	least, most := s.extremes()
	elem := ir.Uint8
	if symmetric {
		elem, least, most = ir.Int8, 0, max(-least, most)
	}
	full := gridOver(least, most, elem)
	fullCost := full.cost(bulk, peaks)
	ends, best, lowest := [2]float64{least, most}, full, fullCost
	for _, side := range []int{1, 0, 1} {
		trial := ends
		trial[side] = [2]float64{least, most}[side]
		for i := 0; i < tries && trial[side] != 0; i++ {
			g := gridOver(trial[0], trial[1], elem)
			if cost := g.cost(bulk, peaks); cost < lowest {
				ends, best, lowest = trial, g, cost
			}
			trial[side] *= shrink
		}
	}
	if lowest > (1-leastGain)*fullCost {
		return full
	}
	return best
}
