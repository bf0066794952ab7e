package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// A transform of up to directLength is one matrix product; a longer one is split into
	// factors, if it has none above largestRadix.
	directLength, largestRadix = 40, 512
	// With fewer than leastSamples in all, the double precision of package rt costs little.
	leastSamples = 128
)

// FFT turns a float32 transform of constant length into a mixed-radix FFT whose
// butterflies are small matrix products, which run near the processor's peak.
func FFT(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		op, ok := n.Op.(*ir.Fourier)
		if !ok {
			return nil
		}
		x, out := n.Inputs[0], n.Output()
		sizes, static := dim.Consts([]dim.Dim{op.Length, x.Dim(-2), x.Dim(-1)})
		rows := dim.Product(x.Shape[:x.Rank()-2]...)
		if !static || x.Elem != ir.Float32 || slices.Min(sizes) < 1 || !isSmooth(sizes[0]) || dim.AtMost(rows.Mul(op.Length), dim.Of(leastSamples)) {
			return nil
		}
		length, samples := sizes[0], min(sizes[0], sizes[1])
		f := fourierBuilder{b, -1}
		scale := 1.0
		if op.Inverse {
			f.sign, scale = 1, 1/float64(length)
		}
		if op.Hermitian {
			samples = min(samples, length/2+1)
		}
		x = b.MoveAxis(b.Slice(x, -2, dim.Zero, dim.Of(samples)), -1, -2)
		if op.Hermitian {
			// Each sample also stands for its mirror image, which adds the same real part.
			counts := slices.Repeat([]float32{2}, samples)
			for i := 0; i < samples; i++ {
				if 2*i%length == 0 {
					counts[i] = 1
				}
			}
			x = b.Mul(x, b.Const(ir.VectorOf(counts...)))
		}
		y := f.transform(x, length, out.Dim(-2).Nominal(), out.Dim(-1).Nominal(), scale)
		return []*ir.Value{b.MoveAxis(y, -2, -1), scratchOf(b, n)}
	})
}

func isSmooth(length int) bool {
	for factor := 2; factor <= largestRadix; factor++ {
		for length%factor == 0 {
			length /= factor
		}
	}
	return length == 1
}

// firstRadix returns the factor to take out of a length, or the length itself.
func firstRadix(length int) int {
	if length <= directLength {
		return length
	}
	const bestRadix = 16 // its butterflies fill a register tile
	for radix := min(int(math.Sqrt(float64(length))), bestRadix); radix > 1; radix-- {
		if length%radix == 0 {
			return radix
		}
	}
	radix := 2
	for length%radix != 0 {
		radix++
	}
	return radix
}

type fourierBuilder struct {
	*ir.Builder
	sign float64 // of the exponent
}

// root returns the kth power of the nth root of unity. On the axes it is exact.
func (f fourierBuilder) root(k, n int) (re, im float64) {
	k %= n
	if 4*k%n == 0 {
		return []float64{1, 0, -1, 0}[4*k/n], f.sign * []float64{0, 1, 0, -1}[4*k/n]
	}
	im, re = math.Sincos(f.sign * 2 * math.Pi * float64(k) / float64(n))
	return re, im
}

// transform takes [rows..., parts, samples], where missing samples are zero, to [rows..., outParts, bins].
func (f fourierBuilder) transform(x *ir.Value, length, bins, outParts int, scale float64) *ir.Value {
	radix := firstRadix(length)
	if radix == length {
		return f.direct(x, length, bins, outParts, scale)
	}
	// Sample i*rest + j contributes to bin k + radix*l through a transform over i, a turn by
	// j*k, and a transform over j.
	rest, last := length/radix, x.Rank()-1
	groups := x.Dim(-1).CeilDiv(dim.Of(rest))
	zeros := make([]dim.Dim, x.Rank())
	x = f.Pad(x, f.Like(x, 0), zeros, ir.WithDim(zeros, last, groups.Times(rest).Sub(x.Dim(-1))))
	x = f.MoveAxis(f.SplitAxis(x, last, groups, dim.Of(rest)), -1, -3)
	x = f.turn(f.direct(x, radix, radix, 2, scale), rest, radix)
	x = f.transform(f.MoveAxis(f.MoveAxis(x, -1, -3), -1, -2), rest, (bins+radix-1)/radix, outParts, 1)
	return f.Slice(f.Flatten(f.MoveAxis(x, -3, -1), last, last+2), last, dim.Zero, dim.Of(bins))
}

// direct is transform by one matrix product.
func (f fourierBuilder) direct(x *ir.Value, length, bins, outParts int, scale float64) *ir.Value {
	parts, samples := x.Dim(-2).Nominal(), x.Dim(-1).Nominal()
	basis := make([]float32, 0, parts*samples*outParts*bins)
	for row := range parts * samples {
		for column := range outParts * bins {
			re, im := f.root(row%samples*(column%bins), length)
			basis = append(basis, float32(scale*[2][2]float64{{re, im}, {-im, re}}[row/samples][column/bins]))
		}
	}
	last := x.Rank() - 2
	y := f.MatMul(f.Flatten(x, last, last+2), f.Const(ir.TensorOf(basis, parts*samples, outParts*bins)))
	return f.SplitAxis(y, last, dim.Of(outParts), dim.Of(bins))
}

// turn multiplies [rows..., rest, 2, radix] by the twiddle factors.
func (f fourierBuilder) turn(x *ir.Value, rest, radix int) *ir.Value {
	var same, crossed []float32
	for j := range rest {
		for i := range 2 * radix {
			re, im := f.root(j*(i%radix), rest*radix)
			same, crossed = append(same, float32(re)), append(crossed, float32(im)*float32(i/radix*2-1))
		}
	}
	swapped := f.SliceStep(x, -2, dim.One, dim.Of(2), dim.Of(-1))
	return f.Add(f.Mul(x, f.Const(ir.TensorOf(same, rest, 2, radix))), f.Mul(swapped, f.Const(ir.TensorOf(crossed, rest, 2, radix))))
}
