package kernels

import (
	"math"
	"math/bits"
	"unsafe"
)

// Fourier computes the first bins of the discrete Fourier transform of length n of each
// [samples, parts] row of x, in double precision. scratch has 3n elements if n is a power
// of two, and 22n otherwise.
func Fourier[T Float](out Tensor[T], scratch Tensor[float64], x Tensor[T], n int, inverse, hermitian bool, s *Schedule) {
	if len(out.Data) == 0 {
		return
	}
	rank := len(x.Shape)
	samples, parts, bins, outParts := x.Shape[rank-2], x.Shape[rank-1], out.Shape[rank-2], out.Shape[rank-1]
	plan := newFourierPlan(scratch.Data, n, s)
	// The inverse is the conjugate of the transform of the conjugate.
	sign, divisor := 1.0, 1.0
	if inverse {
		sign, divisor = -1, float64(n)
	}
	for row := range s.Items(ElementCount(x.Shape[:rank-2]), 40*min(len(plan.signal), pollCycles)) {
		clearLong(plan.signal, s)
		for first, end := range s.Stretches(0, n, 4) {
			for i := first; i < end; i++ {
				from, factor := i, sign
				if hermitian && 2*i > n {
					from, factor = n-i, -sign
				}
				if from >= samples {
					continue
				}
				sample := x.Data[(row*samples+from)*parts:]
				plan.signal[i].re = float64(sample[0])
				if parts == 2 {
					plan.signal[i].im = factor * float64(sample[1])
				}
			}
		}
		plan.transform(s)
		for first, end := range s.Stretches(0, bins, 10) {
			for k := first; k < end; k++ {
				bin, z := out.Data[(row*bins+k)*outParts:], plan.bin(k)
				bin[0] = T(z.re / divisor)
				if outParts == 2 {
					bin[1] = T(sign * z.im / divisor)
				}
			}
		}
	}
}

// complexPair stands in for complex128, whose product Go may fuse.
type complexPair struct{ re, im float64 }

func (a complexPair) plus(b complexPair) complexPair  { return complexPair{a.re + b.re, a.im + b.im} }
func (a complexPair) minus(b complexPair) complexPair { return complexPair{a.re - b.re, a.im - b.im} }
func (a complexPair) conjugate() complexPair          { return complexPair{a.re, -a.im} }

func (a complexPair) times(b complexPair) complexPair {
	return complexPair{float64(a.re*b.re) - float64(a.im*b.im), float64(a.re*b.im) + float64(a.im*b.re)}
}

func pairsIn(numbers []float64) []complexPair {
	return unsafe.Slice((*complexPair)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)/2)
}

// fourierPlan transforms signal. A length that is not a power of two becomes
// a circular convolution with a chirp (Bluestein's algorithm) of a length that is.
type fourierPlan struct {
	signal, roots []complexPair // roots has the first half of the roots of unity
	chirp, filter []complexPair
}

func newFourierPlan(scratch []float64, n int, s *Schedule) fourierPlan {
	size := n
	if n&(n-1) != 0 {
		size = 1 << bits.Len(uint(2*n-2))
	}
	p := fourierPlan{signal: pairsIn(ownScratch(s, scratch[:2*size])), roots: pairsIn(scratch[2*size : 3*size])}
	if size != n {
		p.filter, p.chirp = pairsIn(scratch[3*size:5*size]), pairsIn(scratch[5*size:5*size+2*n])
	}
	if s.Leads() {
		p.fillTables(s)
	}
	return p
}

func (p *fourierPlan) fillTables(s *Schedule) {
	const sineCycles = 60
	size, n := len(p.signal), len(p.chirp)
	for k := range p.roots {
		p.roots[k].im, p.roots[k].re = math.Sincos(-2 * math.Pi * float64(k) / float64(size))
		s.Spend(sineCycles)
	}
	clearLong(p.filter, s)
	for k := range p.chirp {
		sin, cos := math.Sincos(-math.Pi * float64(int64(k)*int64(k)%(2*int64(n))) / float64(n))
		tap := complexPair{cos / float64(size), -sin / float64(size)}
		p.chirp[k], p.filter[k], p.filter[(size-k)%size] = complexPair{cos, sin}, tap, tap
		s.Spend(sineCycles)
	}
	transformToReversed(p.filter, p.roots, 1, s)
}

func (p *fourierPlan) transform(s *Schedule) {
	for first, end := range s.Stretches(0, len(p.chirp), 4) {
		for i := first; i < end; i++ {
			p.signal[i] = p.signal[i].times(p.chirp[i])
		}
	}
	transformToReversed(p.signal, p.roots, 1, s)
	for first, end := range s.Stretches(0, len(p.filter), 4) {
		for i := first; i < end; i++ {
			p.signal[i] = p.signal[i].times(p.filter[i]).conjugate()
		}
	}
	if p.chirp != nil {
		transformFromReversed(p.signal, p.roots, 1, s)
	}
}

// bin returns an element of the result.
func (p *fourierPlan) bin(k int) complexPair {
	if p.chirp != nil {
		return p.signal[k].conjugate().times(p.chirp[k])
	}
	return p.signal[bits.Reverse(uint(k))>>(bits.LeadingZeros(uint(len(p.signal)))+1)]
}

// transformToReversed transforms z in place, and leaves each bin at its index with the bits reversed.
// Its roots of unity are step apart. Taking one half at a time keeps the work in cache.
func transformToReversed(z, roots []complexPair, step int, s *Schedule) {
	switch len(z) {
	case 0, 1:
	case 2:
		z[0], z[1] = z[0].plus(z[1]), z[0].minus(z[1])
	case 4:
		z[0], z[2], z[1], z[3] = transformFour(z[0], z[1], z[2], z[3])
	default:
		low, high := z[:len(z)/2], z[len(z)/2:]
		for first, end := range s.Stretches(0, len(low), 6) {
			for k := first; k < end; k++ {
				low[k], high[k] = low[k].plus(high[k]), low[k].minus(high[k]).times(roots[k*step])
			}
		}
		transformToReversed(low, roots, 2*step, s)
		transformToReversed(high, roots, 2*step, s)
	}
}

// transformFromReversed is transformToReversed with the samples out of order instead.
func transformFromReversed(z, roots []complexPair, step int, s *Schedule) {
	if len(z) == 4 { // a convolution is never shorter
		z[0], z[1], z[2], z[3] = transformFour(z[0], z[2], z[1], z[3])
		return
	}
	low, high := z[:len(z)/2], z[len(z)/2:]
	transformFromReversed(low, roots, 2*step, s)
	transformFromReversed(high, roots, 2*step, s)
	for first, end := range s.Stretches(0, len(low), 6) {
		for k := first; k < end; k++ {
			turned := high[k].times(roots[k*step])
			low[k], high[k] = low[k].plus(turned), low[k].minus(turned)
		}
	}
}

func transformFour(a, b, c, d complexPair) (bin0, bin1, bin2, bin3 complexPair) {
	even, odd, difference, turned := a.plus(c), b.plus(d), a.minus(c), complexPair{b.im - d.im, d.re - b.re}
	return even.plus(odd), difference.plus(turned), even.minus(odd), difference.minus(turned)
}
