package vmath_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

// doubleBound is the relative error that docs/numerics.md allows a float64.
const doubleBound = 1e-15

// The machines differ only in whether they round a multiply-add once.
var fusedAndNot = []target.Machine{target.AVX2, target.Portable}

func doubles(count int) []float64 {
	xs := []float64{0, 5e-324, 1e-310, 1e-20, 0.5, 1, 2, 3, 1 - 0x1p-53, 1 + 0x1p-52, 6, 20, 40, 709.78, 709.79, 710.47, 710.48,
		745.1, 745.2, 1 << 20, 1<<20 + 1, 1 << 53, 1e22, math.MaxFloat64, math.Inf(1), math.NaN(), math.Pi, math.Pi / 2}
	random := rand.New(rand.NewPCG(1, 2))
	for len(xs) < count/2 {
		reach := []int{1, 3, 10, 1, 3, 10, 60}[len(xs)%7]
		if len(xs)%64 == 0 {
			reach = 1022
		}
		xs = append(xs, math.Ldexp(1+random.Float64(), random.IntN(2*reach+1)-reach))
	}
	for _, x := range xs {
		xs = append(xs, -x)
	}
	return xs
}

func applyToDoubles(t *testing.T, m target.Machine, xs, ys []float64, apply func(b *vec.Builder, x, y vec.Vec) vec.Vec) []float64 {
	t.Helper()
	k := vec.Kernel{Name: "apply", Pointers: 2, Body: func(b *vec.Builder) {
		b.ForLanes(vec.Const(len(xs)), func(i, n vec.Int) {
			x, y := b.Pointer(0).Index(i, 8), b.Pointer(1).Index(i, 8)
			b.StoreAs(vec.F64, x, apply(b, b.LoadAs(vec.F64, x, n), b.LoadAs(vec.F64, y, n)), n)
		})
	}}
	got := slices.Clone(xs)
	if err := vectest.Run(k, m, []vectest.Buffer{vectest.Slice(got), vectest.Slice(ys)}); err != nil {
		t.Fatal(err)
	}
	return got
}

func isNear(got, want, relative, absolute float64) bool {
	if got == want || math.IsNaN(want) || math.IsInf(want, 0) {
		return got == want && math.Signbit(got) == math.Signbit(want) || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= relative*math.Abs(want)+absolute+1e-323
}

// preciseReferences replaces the functions of package math that overflow early, lose digits near
// their ends, or mistake denormals.
func preciseReferences() map[string]func(float64) float64 {
	exp := func(x, scale float64) float64 { return math.Exp(x/2) * scale * math.Exp(x/2) }
	side := func(x float64) float64 { return math.Sqrt((1 - x) * (1 + x)) }
	large := func(f func(float64) float64, sign func(float64) float64) func(float64) float64 {
		return func(x float64) float64 {
			if math.Abs(x) > 700 {
				return math.Copysign(exp(math.Abs(x), 0.5), sign(x))
			}
			return f(x)
		}
	}
	return map[string]func(float64) float64{
		"Exp":  func(x float64) float64 { return exp(x, 1) },
		"Tan":  func(x float64) float64 { return math.Sin(x) / math.Cos(x) },
		"Sinh": large(math.Sinh, func(x float64) float64 { return x }),
		"Cosh": large(math.Cosh, math.Abs),
		"Asin": func(x float64) float64 { return math.Atan2(x, side(x)) },
		"Acos": func(x float64) float64 { return math.Atan2(side(x), x) },
		"Log": func(x float64) float64 {
			if x < 1e-300 {
				return math.Log(x*0x1p100) - 100*math.Ln2
			}
			return math.Log(x)
		},
	}
}

func TestDoubles(t *testing.T) {
	xs := doubles(2000)
	for _, f := range functions {
		if slices.Contains([]string{"RaisedExp", "Gelu", "GeluTanh"}, f.name) {
			continue
		}
		if precise := preciseReferences()[f.name]; precise != nil {
			f.want = precise
		}
		for _, m := range fusedAndNot {
			for i, got := range applyToDoubles(t, m, xs, xs, func(b *vec.Builder, x, _ vec.Vec) vec.Vec { return f.apply(b, x) }) {
				want, absolute := f.want(xs[i]), 0.0
				if slices.Contains([]string{"Sin", "Cos", "Tan"}, f.name) { // Package math reduces an angle less precisely.
					absolute = min(math.Abs(xs[i]), 1) * 4e-16 * (1 + want*want)
				}
				if !isNear(got, want, doubleBound, absolute) {
					t.Errorf("%s(%g) on %s = %g, want %g", f.name, xs[i], m.Name, got, want)
					break
				}
			}
		}
	}
}

func TestAnglesNearQuarterTurns(t *testing.T) {
	// The last is the float64 nearest to any multiple of π/2.
	xs, wants := []float64{math.Pi / 2, 1e22, 0x1.6ac5b262ca1ffp849}, []float64{6.123233995736766e-17, 0.5232147853951389, -4.687165924254628e-19}
	for _, m := range fusedAndNot {
		for i, got := range applyToDoubles(t, m, xs, xs, func(b *vec.Builder, x, _ vec.Vec) vec.Vec { return vmath.Cos(b, x) }) {
			if !isNear(got, wants[i], doubleBound, 1e-30) {
				t.Errorf("Cos(%g) on %s = %g, want %g", xs[i], m.Name, got, wants[i])
			}
		}
	}
}

func TestDoublePow(t *testing.T) {
	var xs, ys []float64
	for _, x := range doubles(80) {
		for _, y := range doubles(80) {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	inexact := len(xs)
	for base := 2.0; base < 100; base++ {
		for y := 1.0; math.Pow(base, y) < 1<<53; y++ {
			xs, ys = append(xs, base, base*base), append(ys, y, 0.5)
		}
	}
	for _, m := range fusedAndNot {
		for i, got := range applyToDoubles(t, m, xs, ys, vmath.Pow) {
			// Package math squares repeatedly, and rounds each time.
			x, y, bound := xs[i], ys[i], 0.0
			if i < inexact {
				bound = min(doubleBound*(1+math.Abs(y)+math.Abs(math.Log(math.Abs(x)))), 1e-6)
			}
			if isDenormal := x != 0 && math.Abs(x) < 1e-300; !isDenormal && !isNear(got, math.Pow(x, y), bound, 0) {
				t.Errorf("Pow(%g, %g) on %s = %g, want %g", x, y, m.Name, got, math.Pow(x, y))
			}
		}
	}
}

func TestRemainderIsExact(t *testing.T) {
	var xs, ys []float64
	for _, y := range append(doubles(100), 1e-45, 3e38, 0.1) {
		for _, x := range append(doubles(120), math.Nextafter(3*y, 0), math.Nextafter(y*0x1.8p60, 0), float64(float32(7*y))) {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	single := func(x float64) float64 { return float64(float32(x)) }
	for _, m := range fusedAndNot {
		longs := applyToDoubles(t, m, xs, ys, vmath.Remainder)
		shorts := applyToDoubles(t, m, xs, ys, func(b *vec.Builder, x, y vec.Vec) vec.Vec {
			return b.ToF64(vmath.Remainder(b, b.ToF32(x), b.ToF32(y)))
		})
		for i, x := range xs {
			for _, c := range [][2]float64{{longs[i], math.Mod(x, ys[i])}, {shorts[i], math.Mod(single(x), single(ys[i]))}} {
				if got, want := c[0], c[1]; math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
					t.Fatalf("Remainder(%g, %g) on %s = %g, want %g", x, ys[i], m.Name, got, want)
				}
			}
		}
	}
}
