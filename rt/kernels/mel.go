package kernels

import (
	"errors"
	"math"
)

// MelWeights fills [bins, bands] with triangles whose corners are evenly spaced on the
// mel scale between two frequencies, and rounded down to bins of a DFT of this length.
func MelWeights[T Float](out Tensor[T], sampleRate, lowest, highest Tensor[float64], length int, s *Schedule) error {
	bins, bands := out.Shape[0], out.Shape[1]
	mel := func(hertz float64) float64 { return float64(2595 * math.Log10(1+hertz/700)) }
	low := mel(lowest.Data[0])
	step := (mel(highest.Data[0]) - low) / float64(bands+2)
	corner := func(i int) float64 {
		binOf := func(power float64) float64 { return float64(length+1) * (700 * (power - 1)) / sampleRate.Data[0] }
		exponent := (low + float64(float64(i)*step)) / 2595
		// Pow is several times as slow, and its last bits count only next to a whole number.
		if bin := binOf(math.Exp(exponent * math.Ln10)); math.Abs(bin-math.Round(bin)) > 1e-3 {
			return math.Floor(bin)
		}
		return math.Floor(binOf(math.Pow(10, exponent)))
	}
	clearLong(out.Data, s)
	left, centre, right := 0.0, corner(0), corner(1)
	for band := range bands {
		left, centre, right = centre, right, corner(band+2)
		s.Spend(200)
		if ordered := 0 <= left && left <= centre && centre <= right && centre < float64(bins) && right <= float64(bins); !ordered {
			return errors.New("the edge frequencies must be in order, between 0 and half the sample rate")
		}
		for bin := left + 1; bin < centre; bin++ {
			out.Data[int(bin)*bands+band] = T((bin - left) / (centre - left))
		}
		out.Data[int(centre)*bands+band] = 1
		for bin := centre + 1; bin < right; bin++ {
			out.Data[int(bin)*bands+band] = T((right - bin) / (right - centre))
		}
	}
	return nil
}
