package kernels

import "math"

// Fourier computes the first bins of the discrete Fourier transform of length n of each
// [samples, parts] row of x, in double precision. scratch has 3n elements if n is a power
// of two, and 22n otherwise.
func Fourier[T Float](out Tensor[T], scratch Tensor[float64], x Tensor[T], n int, inverse, hermitian bool) {
	if len(out.Data) == 0 {
		return
	}
	rank := len(x.Shape)
	samples, parts, bins, outParts := x.Shape[rank-2], x.Shape[rank-1], out.Shape[rank-2], out.Shape[rank-1]
	plan := newFourierPlan(scratch.Data, n)
	// The inverse is the conjugate of the transform of the conjugate.
	sign, divisor := 1.0, 1.0
	if inverse {
		sign, divisor = -1, float64(n)
	}
	for row := range ElementCount(x.Shape[:rank-2]) {
		clear(plan.signal)
		for i := range n {
			from, factor := i, sign
			if hermitian && 2*i > n {
				from, factor = n-i, -sign
			}
			if from < samples {
				sample := x.Data[(row*samples+from)*parts:]
				if plan.signal[2*i] = float64(sample[0]); parts == 2 {
					plan.signal[2*i+1] = factor * float64(sample[1])
				}
			}
		}
		plan.transform()
		for k := range bins {
			bin := out.Data[(row*bins+k)*outParts:]
			if bin[0] = T(plan.signal[2*k] / divisor); outParts == 2 {
				bin[1] = T(sign * plan.signal[2*k+1] / divisor)
			}
		}
	}
}

// fourierPlan holds complex numbers as pairs. A length that is not a power of two becomes
// a circular convolution with a chirp (Bluestein's algorithm) of a length that is.
type fourierPlan struct {
	signal, roots []float64
	chirp, filter []float64
}

func newFourierPlan(scratch []float64, n int) fourierPlan {
	size := n
	if n&(n-1) != 0 {
		for size = 1; size < 2*n-1; {
			size *= 2
		}
	}
	p := fourierPlan{signal: scratch[:2*size], roots: scratch[2*size : 3*size]}
	for k := range size / 2 {
		p.roots[2*k+1], p.roots[2*k] = math.Sincos(-2 * math.Pi * float64(k) / float64(size))
	}
	if size == n {
		return p
	}
	p.filter, p.chirp = scratch[3*size:5*size], scratch[5*size:5*size+2*n]
	clear(p.filter)
	for k := range n {
		sin, cos := math.Sincos(-math.Pi * float64(int64(k)*int64(k)%(2*int64(n))) / float64(n))
		p.chirp[2*k], p.chirp[2*k+1] = cos, sin
		for _, at := range [2]int{k, (size - k) % size} {
			p.filter[2*at], p.filter[2*at+1] = cos/float64(size), -sin/float64(size)
		}
	}
	fourierRadix2(p.filter, p.roots)
	return p
}

func (p *fourierPlan) transform() {
	multiplyComplex(p.signal, p.chirp)
	fourierRadix2(p.signal, p.roots)
	if p.chirp == nil {
		return
	}
	multiplyComplex(p.signal, p.filter)
	conjugateComplex(p.signal)
	fourierRadix2(p.signal, p.roots)
	conjugateComplex(p.signal)
	multiplyComplex(p.signal, p.chirp)
}

func complexProduct(a, b []float64) (re, im float64) {
	return float64(a[0]*b[0]) - float64(a[1]*b[1]), float64(a[0]*b[1]) + float64(a[1]*b[0])
}

func multiplyComplex(z, factors []float64) {
	for i := 0; i < len(factors); i += 2 {
		z[i], z[i+1] = complexProduct(z[i:], factors[i:])
	}
}

func conjugateComplex(z []float64) {
	for i := 1; i < len(z); i += 2 {
		z[i] = -z[i]
	}
}

// fourierRadix2 transforms z in place, given the first half of the roots of unity.
func fourierRadix2(z, roots []float64) {
	n := len(z) / 2
	for i, reversed := 1, 0; i < n; i++ {
		bit := n / 2
		for ; reversed&bit != 0; bit /= 2 {
			reversed ^= bit
		}
		if reversed |= bit; i < reversed {
			z[2*i], z[2*reversed] = z[2*reversed], z[2*i]
			z[2*i+1], z[2*reversed+1] = z[2*reversed+1], z[2*i+1]
		}
	}
	for half := 1; half < n; half *= 2 {
		step := n / half
		for start := 0; start < n; start += 2 * half {
			for k := range half {
				even, odd := z[2*(start+k):], z[2*(start+k+half):]
				re, im := complexProduct(odd, roots[k*step:])
				even[0], even[1], odd[0], odd[1] = even[0]+re, even[1]+im, even[0]-re, even[1]-im
			}
		}
	}
}
