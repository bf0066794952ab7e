package kernels

import "math"

// ResizeTaps fills [taps, outputs] tables that interpolate an axis of this size at the source
// positions. The filter is a triangle, or a cubic with coefficient a, stretched by width.
// Taps beyond the axis repeat its edge, or get no weight if excludeOutside is set.
func ResizeTaps(indices Tensor[int64], weights, source, width Tensor[float64], size int, cubic bool, a float64, excludeOutside bool, s *Schedule) {
	taps, outputs := indices.Shape[0], indices.Shape[1]
	for i := range s.Items(len(source.Data), 30*taps) {
		position := source.Data[i]
		if !(math.Abs(position) < 1<<40) {
			position = 0
		}
		first, total := int(math.Floor(position))+1-taps/2, 0.0
		for tap := range taps {
			at := first + tap
			distance := math.Abs(float64(at)-position) / width.Data[0]
			weight := max(1-distance, 0)
			if cubic {
				weight = cubicWeight(distance, a)
			}
			if excludeOutside && (at < 0 || at >= size) {
				weight = 0
			}
			indices.Data[tap*outputs+i], weights.Data[tap*outputs+i] = int64(max(min(at, size-1), 0)), weight
			total += weight
		}
		for tap := 0; tap < taps && total != 0; tap++ {
			weights.Data[tap*outputs+i] /= total
		}
	}
}

// cubicWeight is Keys's cubic convolution kernel.
func cubicWeight(distance, a float64) float64 {
	switch {
	case distance <= 1:
		return float64((float64((a+2)*distance)-(a+3))*distance*distance) + 1
	case distance < 2:
		return float64(a * (distance - 1) * (distance - 2) * (distance - 2))
	}
	return 0
}
