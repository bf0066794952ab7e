package quantize

import "math"

// strengths are how far gains go towards equal ranges. None goes all the way, since other data
// may fill a channel further.
var strengths = []float64{0.25, 0.5, 0.75}

func (s *statistics) gains(strength float64) []float32 {
	const leastShare = 1.0 / 256
	least, most := s.extremes()
	gains := make([]float32, len(s.sums))
	for c := range gains {
		share := float64(max(-s.least[c], s.most[c])) / max(-least, most)
		gains[c] = float32(math.Pow(max(share, leastShare), -strength))
	}
	return gains
}

// bestGains returns gains, and the factor by which they should lower the readers' squared error.
func bestGains(seen *statistics, readers []*Layer) (best []float32, benefit float64) {
	plain := expectedError(seen, readers, seen.gains(0))
	for _, strength := range strengths {
		gains := seen.gains(strength)
		ratio := plain / expectedError(seen, readers, gains)
		if !(ratio > max(benefit, 1)) {
			break
		}
		best, benefit = gains, ratio
	}
	return best, benefit
}

// expectedError is proportional to the squared error that rounding the readers' input and
// weights adds to their outputs. It looks at a sample of a wide layer's channels.
func expectedError(seen *statistics, readers []*Layer, gains []float32) (total float64) {
	const sampledWeights = 1 << 16
	var least, most float32
	for c, gain := range gains {
		least, most = min(least, seen.least[c]*gain), max(most, seen.most[c]*gain)
	}
	inputStep := float64(most-least) / math.MaxUint8
	for _, l := range readers {
		w := l.weights[0]
		row, stride := make([]float32, w.depth()), w.tensor.Len()/sampledWeights+1
		for channel := 0; channel < w.channels(); channel += stride {
			first, taps := l.inputChannels(channel)
			var weightSquares, inputSquares, peak float64
			for k, x := range w.channel(channel, row) {
				c := first + k/taps
				gain := float64(gains[c])
				scaled := math.Abs(float64(x)) / gain
				weightSquares, peak = weightSquares+scaled*scaled, max(peak, scaled)
				inputSquares += seen.squares[c] / seen.rows * gain * gain
			}
			weightStep := peak / math.MaxInt8
			total += float64(stride) * (weightSquares*inputStep*inputStep + inputSquares*weightStep*weightStep)
		}
	}
	return total
}
