package winograd

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
)

// matrix is a small linear map, by rows.
type matrix [][]float64

// filtering computes some outputs of a short filter with one product for each input:
// outputs = back * ((filter * taps) .* (data * inputs)).
type filtering struct{ data, filter, back matrix }

// samplePoints gives, by number of inputs, where polynomials are evaluated besides at
// infinity. They are exact in binary, come in pairs that share work, and lie near 1, which
// keeps rounding errors small.
var samplePoints = map[int][]float64{
	1: {},
	4: {0, 1, -1},
	6: {0, 0.625, -0.625, 1.5, -1.5},
	8: {0, 1, -1, 2, -2, 0.5, -0.5},
}

func newFiltering(outputs, taps int) filtering {
	inputs := outputs + taps - 1
	points := samplePoints[inputs]
	f := filtering{back: make(matrix, outputs)}
	for j := range inputs {
		// The polynomial that is zero at every other point, and its value at this one.
		polynomial, value := make([]float64, inputs), 1.0
		polynomial[0] = 1
		for l, root := range points {
			if l == j {
				continue
			}
			for i := inputs - 1; i > 0; i-- {
				polynomial[i] = polynomial[i-1] - times(root, polynomial[i])
			}
			polynomial[0] *= -root
			if j < len(points) {
				value *= points[j] - root
			}
		}
		powers := func(count int) []float64 {
			row := make([]float64, count)
			if j == len(points) {
				row[count-1] = 1
				return row
			}
			for i, power := 0, 1.0; i < count; i, power = i+1, power*points[j] {
				row[i] = power
			}
			return row
		}
		filter := powers(taps)
		for i := range filter {
			filter[i] /= value
		}
		f.data, f.filter = append(f.data, polynomial), append(f.filter, filter)
		for i, power := range powers(outputs) {
			f.back[i] = append(f.back[i], power)
		}
	}
	return f
}

// errorGain is the error of the worst output over that of a plain sum, if every product has an
// independent error in proportion to the norms of its factors.
func (f filtering) errorGain() float64 {
	squares := func(row []float64) (sum float64) {
		for _, c := range row {
			sum += times(c, c)
		}
		return sum
	}
	worst := 0.0
	for _, row := range f.back {
		variance := 0.0
		for point, c := range row {
			variance += times(c*c*squares(f.data[point]), squares(f.filter[point]))
		}
		worst = max(worst, variance)
	}
	return math.Sqrt(worst) / float64(len(f.filter[0]))
}

// integerFiltering is a filtering of at most 4 inputs whose coefficients are all integers. Its
// outputs must be shifted right by so many bits.
func integerFiltering(outputs, taps int) (f filtering, shift int) {
	f = newFiltering(outputs, taps)
	if taps == 1 {
		return f, 0
	}
	for _, row := range f.filter {
		for i := range row {
			row[i] *= 2
		}
	}
	return f, 1
}

// arithmetic says what the lanes of a transform hold.
type arithmetic struct {
	*vec.Builder
	add, sub func(x, y vec.Vec) vec.Vec
	integer  bool
}

func onFloats(b *vec.Builder) arithmetic { return arithmetic{b, b.Add, b.Sub, false} }
func onPairs(b *vec.Builder) arithmetic  { return arithmetic{b, b.AddPairs, b.SubPairs, true} }
func onInt32s(b *vec.Builder) arithmetic { return arithmetic{b, b.AddI32, b.SubI32, true} }

// mirrors reports whether two lists differ in signs alone.
func mirrors(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x) == math.Abs(y) })
}

func (m matrix) column(j int) []float64 {
	column := make([]float64, len(m))
	for i, row := range m {
		column[i] = row[j]
	}
	return column
}

// apply multiplies the matrix by a column of vectors. Neighbouring columns or rows that
// mirror each other share their work, as sums and differences.
func (m matrix) apply(b arithmetic, xs []vec.Vec) []vec.Vec {
	m, xs = slices.Clone(m), slices.Clone(xs)
	for j := 0; j+1 < len(xs) && len(m) < len(xs); j++ {
		if mirrors(m.column(j), m.column(j+1)) {
			xs[j], xs[j+1] = b.add(xs[j], xs[j+1]), b.sub(xs[j], xs[j+1])
			for i, row := range m {
				m[i] = slices.Clone(row)
				m[i][j], m[i][j+1] = (row[j]+row[j+1])/2, (row[j]-row[j+1])/2
			}
			j++
		}
	}
	var ys []vec.Vec
	for i := 0; i < len(m); i++ {
		if i+1 == len(m) || len(m) < len(xs) || !mirrors(m[i], m[i+1]) {
			ys = append(ys, combine(b, m[i], xs))
			continue
		}
		even, odd, scale := make([]float64, len(xs)), make([]float64, len(xs)), 0.0
		for j, c := range slices.Backward(m[i]) {
			if c == m[i+1][j] {
				even[j] = c
				continue
			}
			if scale == 0 {
				scale = c
			}
			odd[j] = c / scale
		}
		parts := []vec.Vec{combine(b, even, xs), combine(b, odd, xs)}
		ys = append(ys, combine(b, []float64{1, scale}, parts), combine(b, []float64{1, -scale}, parts))
		i++
	}
	return ys
}

// combine is the sum of xs times coefficients, of which at least one is not zero.
func combine(b arithmetic, coefficients []float64, xs []vec.Vec) vec.Vec {
	var sum vec.Vec
	start := slices.Index(coefficients, 1)
	if start >= 0 {
		sum = xs[start]
	}
	for i, c := range coefficients {
		switch {
		case c == 0 || i == start:
		case b.integer:
			if !sum.IsSet() {
				sum = b.Zero()
			}
			for range int(max(c, 0)) {
				sum = b.add(sum, xs[i])
			}
			for range int(max(-c, 0)) {
				sum = b.sub(sum, xs[i])
			}
		case !sum.IsSet():
			sum = b.Mul(xs[i], b.Splat(float32(c)))
		case c == 1:
			sum = b.Add(sum, xs[i])
		case c == -1:
			sum = b.Sub(sum, xs[i])
		case c < 0:
			sum = b.FNMA(xs[i], b.Splat(float32(-c)), sum)
		default:
			sum = b.FMA(xs[i], b.Splat(float32(c)), sum)
		}
	}
	return sum
}

// transformFilters maps [tapsDown][tapsAcross][count] to [len(across)][len(down)][count].
func transformFilters(taps []float32, down, across matrix) []float32 {
	height, width := len(down[0]), len(across[0])
	count := len(taps) / (height * width)
	transformed, sums := make([]float32, 0, len(down)*len(across)*count), make([]float64, count)
	for _, horizontal := range across {
		for _, vertical := range down {
			clear(sums)
			for tap := range height * width {
				if c := vertical[tap/width] * horizontal[tap%width]; c != 0 {
					for i, w := range taps[tap*count:][:count] {
						sums[i] += times(c, float64(w))
					}
				}
			}
			for _, sum := range sums {
				transformed = append(transformed, float32(sum))
			}
		}
	}
	return transformed
}
