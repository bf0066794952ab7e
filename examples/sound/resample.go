package sound

import "math"

// The low-pass filter is a sinc under a Blackman window. It is flat to 84% of the highest frequency that the
// lower rate holds, and 70 dB down from that frequency on, so that nothing folds back.
const (
	cutoff = 0.91 // of that frequency
	reach  = 32   // samples at the lower rate, to either side
)

// Resample changes the number of samples a second, without delay. Beyond its ends, the sound is silent.
func Resample(samples []float64, from, to int) []float64 {
	if from == to {
		return samples
	}
	common := gcd(from, to)
	step, phases := from/common, to/common // the outputs' places among the inputs repeat after so many of each
	scale := min(float64(to)/float64(from), 1)
	half := int(math.Ceil(reach / scale))
	taps := make([]float64, 2*half)
	out := make([]float64, (int64(len(samples))*int64(phases)+int64(step)-1)/int64(step))
	for phase := range min(phases, len(out)) {
		whole, fraction := math.Modf(float64(phase) * float64(step) / float64(phases))
		for k := range taps {
			taps[k] = scale * lowPass(scale*(float64(k-half+1)-fraction))
		}
		for i, first := phase, int(whole)-half+1; i < len(out); i, first = i+phases, first+step {
			skipped, sum := max(-first, 0), 0.0
			for k, v := range samples[first+skipped : min(first+len(taps), len(samples))] {
				sum += v * taps[skipped+k]
			}
			out[i] = sum
		}
	}
	return out
}

// lowPass returns the filter's response at a distance in samples of the lower rate.
func lowPass(x float64) float64 {
	switch {
	case x == 0:
		return cutoff
	case math.Abs(x) >= reach:
		return 0
	}
	window := 0.42 + 0.5*math.Cos(math.Pi*x/reach) + 0.08*math.Cos(2*math.Pi*x/reach)
	return window * math.Sin(math.Pi*cutoff*x) / (math.Pi * x)
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
