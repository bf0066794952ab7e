package kernels

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"
)

func TestFourierAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for n := 1; n <= 70; n++ {
		x, out := Tensor[float64]{[]int{n, 2}, make([]float64, 2*n)}, Tensor[float64]{[]int{n, 2}, make([]float64, 2*n)}
		for i := range x.Data {
			x.Data[i] = random.NormFloat64()
		}
		Fourier(out, vectorOf(make([]float64, 22*n)...), x, n, false, false, &Schedule{})
		for k := range n {
			var want complex128
			for j := range n {
				want += complex(x.Data[2*j], x.Data[2*j+1]) * cmplx.Rect(1, -2*math.Pi*float64(j*k%n)/float64(n))
			}
			if got := complex(out.Data[2*k], out.Data[2*k+1]); !(cmplx.Abs(got-want) < 1e-12) {
				t.Fatalf("bin %d of %d is %v, want %v", k, n, got, want)
			}
		}
	}
}

// The matrices are products of two triangles, with the rows in reverse.
func TestDeterminantOfAProduct(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for n := 1; n <= 19; n++ {
		lower, upper, m, want := make([]float64, n*n), make([]float64, n*n), make([]float64, n*n), 1.0
		for i := range n {
			for j := range i {
				lower[i*n+j], upper[j*n+i] = random.Float64()-0.5, random.Float64()-0.5
			}
			lower[i*n+i], upper[i*n+i] = 1, 1+random.Float64()
			want *= upper[i*n+i]
		}
		for i := range n * n * n {
			row, column, k := i/n/n, i/n%n, i%n
			m[(n-1-row)*n+column] += lower[row*n+k] * upper[k*n+column]
		}
		if n/2%2 == 1 {
			want = -want
		}
		got := vectorOf(0.0)
		Determinant(got, Tensor[float64]{[]int{n, n}, make([]float64, n*n)}, Tensor[float64]{[]int{n, n}, m}, &Schedule{})
		if !(math.Abs(got.Data[0]/want-1) < 1e-10) {
			t.Errorf("size %d: got %v, want %v", n, got.Data[0], want)
		}
	}
}

func TestNarrowFloatsAgreesWithRoundFloat(t *testing.T) {
	x, got := make([]float32, 1<<16), make([]float32, 1<<16)
	for i := range x {
		x[i] = math.Float32frombits(uint32(i)<<16 | []uint32{0, 1, 0x1000, 0x8000, 0xffff}[i%5])
	}
	for _, format := range []FloatFormat{Float16, BFloat16, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float4E2M1, Float8E8M0, Float6E2M3, Float6E3M2} {
		NarrowFloats(vectorOf(got...), vectorOf(x...), format, true)
		for i, v := range x {
			if want := RoundFloat(float64(v), format, true); math.Float32bits(got[i]) != math.Float32bits(want) {
				t.Fatalf("format %d rounds %v to %v, want %v", format, v, got[i], want)
			}
		}
	}
}
