package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// A fixed basis is weights that were designed, not trained. A spectrum's quiet bands lie 60 dB and
// more below its loud ones, and models look at them; rounding the basis or its input buries them.

// isFixedBasis reports whether the weights are waves (Fourier, cosine, constant-Q), filters of
// linear phase (windowed sinc) or a filter bank (mel, ERB).
func (w *weight) isFixedBasis() bool {
	for axis := range w.tensor.Shape {
		if lines := sampleLines(w.tensor, axis); areWaves(lines) || mostly(lines, isMirrored) || w.isNonNegative() && areBands(lines) {
			return true
		}
	}
	return false
}

func (w *weight) isNonNegative() bool {
	const roundoff = -1e-6
	return !slices.ContainsFunc(ir.Data[float32](w.tensor), func(x float32) bool { return x < roundoff })
}

// sampleLines returns some runs of elements along an axis, but none that is all zeros.
func sampleLines(t *ir.Tensor, axis int) (lines [][]float64) {
	const mostLines = 31
	values, length, inner := ir.Data[float32](t), t.Shape[axis], kernels.ElementCount(t.Shape[axis+1:])
	count := t.Len() / length
	for i := range min(count, mostLines) {
		at := i * count / min(count, mostLines)
		line, start := make([]float64, length), at/inner*length*inner+at%inner
		for k := range line {
			line[k] = float64(values[start+k*inner])
		}
		if dot(line, line) > 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

// mostly reports whether three quarters of the lines have a property.
func mostly(lines [][]float64, has func(line []float64) bool) bool {
	count := 0
	for _, line := range lines {
		if has(line) {
			count++
		}
	}
	return count > 0 && 4*count >= 3*len(lines)
}

// areBands reports whether the lines are near zero for at least half of their length.
func areBands(lines [][]float64) bool {
	const leastLength, nearZero = 8, 0.05
	return mostly(lines, func(line []float64) bool {
		limit := nearZero * slices.Max(line)
		large := slices.DeleteFunc(slices.Clone(line), func(x float64) bool { return x < limit })
		return len(line) >= leastLength && 2*len(large) <= len(line)
	})
}

// isMirrored reports whether a line that is not constant reads the same, or its negative, backwards.
func isMirrored(line []float64) bool {
	const leastLength, mostMisfit = 16, 1e-9
	line = trimZeros(line)
	backwards := slices.Clone(line)
	slices.Reverse(backwards)
	return len(line) >= leastLength && slices.Min(line) < slices.Max(line) && math.Abs(dot(line, backwards)) > (1-mostMisfit)*dot(line, line)
}

// areWaves reports whether the lines are sinusoids, perhaps under a window. Each element of one
// follows from its neighbours, as none of a trained filter's does. A single tone, a constant or a
// ramp in all lines is no basis.
func areWaves(lines [][]float64) bool {
	// A raised cosine makes three tones of one, and other windows nearly so.
	const leastTone, toneMisfit, leastWindowed, windowedMisfit = 8, 1e-6, 16, 1e-3
	isWave := func(line []float64) bool {
		line = trimZeros(line)
		return len(line) >= leastTone && misfit(1, line) < toneMisfit || len(line) >= leastWindowed && misfit(3, line) < windowedMisfit
	}
	return mostly(lines, isWave) && misfit(1, lines...) >= toneMisfit
}

func trimZeros(line []float64) []float64 {
	start, end := 0, len(line)
	for line[start] == 0 {
		start++
	}
	for line[end-1] == 0 {
		end--
	}
	return line[start:end]
}

// misfit returns the share of the lines' energy that the best recurrence for so many tones leaves
// unexplained. It fits x[k-tones] + x[k+tones] to the like sums nearer k, by least squares.
func misfit(tones int, lines ...[]float64) float64 {
	sums := make([][]float64, tones+1) // for each distance from k
	energy := 0.0
	for _, line := range lines {
		energy += dot(line, line)
		for k := tones; k < len(line)-tones; k++ {
			for d := range sums {
				sums[d] = append(sums[d], line[k-d]+line[k+d])
			}
		}
	}
	for d, base := range sums[:tones] {
		const negligible = 1e-12
		size := dot(base, base)
		if size <= negligible*energy {
			continue
		}
		for _, rest := range sums[d+1:] {
			share := dot(rest, base) / size
			for k := range rest {
				rest[k] -= share * base[k]
			}
		}
	}
	return dot(sums[tones], sums[tones]) / energy
}

func dot(a, b []float64) (sum float64) {
	for k, x := range a {
		sum += x * b[k]
	}
	return sum
}

// logSpectra returns the values from which the model takes a logarithm of magnitudes, and those on
// the way. Whatever the weights that give them look like, they serve as a fixed basis.
func (f *flow) logSpectra(layerOf map[*onnx.Node]*Layer) map[string]bool {
	var logged, squared []string
	for _, n := range f.nodes {
		if is(n, "Log") {
			logged = append(logged, n.Inputs[0])
		}
	}
	isBank := func(n *onnx.Node) bool { return layerOf[n] != nil && layerOf[n].weights[0].isNonNegative() }
	powers := f.upstream(logged, func(n *onnx.Node) bool { return keepsMagnitudes(n) || isBank(n) })
	for _, n := range f.nodes {
		if squares(n) && powers[n.Outputs[0]] {
			squared = append(squared, n.Inputs[0])
		}
	}
	spectra := f.upstream(squared, func(n *onnx.Node) bool { return moves(n) || is(n, "Concat", "Neg", "Cast") })
	for _, n := range f.nodes {
		if anyOf(n.Outputs, powers) && isBank(n) {
			spectra[n.Outputs[0]] = true
		}
	}
	return spectra
}
