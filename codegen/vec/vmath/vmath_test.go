package vmath_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/internal/testing/native"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

var stride = flag.Int64("stride", 65521, "sweep every nth float32 through this machine's real code; 1 takes about an hour")

// A function's error may be relative*|want| + absolute(x), as docs/numerics.md says.
type function struct {
	name     string
	apply    func(b *vec.Builder, x vec.Vec) vec.Vec
	want     func(x float64) float64
	relative float64
	absolute func(x float64) float64
}

func logistic(x float64) float64 { return math.Exp(min(x, 0)) / (1 + math.Exp(-math.Abs(x))) }

func denormal(float64) float64 { return 3e-45 }
func timesX(x float64) float64 { return 3e-7*math.Abs(x) + 3e-45 }

func largeAngle(x float64) float64 {
	if math.Abs(x) > 6000 {
		return 5e-9
	}
	return 0
}

var functions = []function{
	{"Exp", vmath.Exp, math.Exp, 5e-7, denormal},
	{"RaisedExp", func(b *vec.Builder, x vec.Vec) vec.Vec { return vmath.Lower(b, vmath.RaisedExp(b, b.Neg(b.Abs(x)))) },
		func(x float64) float64 { return math.Exp(-math.Abs(x)) }, 5e-7, denormal},
	{"Log", vmath.Log, math.Log, 2e-7, denormal},
	{"Sigmoid", vmath.Sigmoid, logistic, 6e-7, denormal},
	{"Root", vmath.Root, func(x float64) float64 { return math.Pow(x, 0.5) }, 1e-7, denormal},
	{"Tanh", vmath.Tanh, math.Tanh, 5e-7, denormal},
	{"Erf", vmath.Erf, math.Erf, 6e-7, denormal},
	{"Gelu", vmath.Gelu, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }, 1e-7, timesX},
	{"GeluTanh", vmath.GeluTanh, func(x float64) float64 { return x * logistic(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)) }, 1e-7, timesX},
	{"Softplus", vmath.Softplus, func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }, 7e-7, denormal},
	{"Sin", vmath.Sin, math.Sin, 3e-7, largeAngle},
	{"Cos", vmath.Cos, math.Cos, 3e-7, largeAngle},
	{"Atan", vmath.Atan, math.Atan, 3e-7, denormal},
	{"Tan", vmath.Tan, math.Tan, 5e-7, func(x float64) float64 { return largeAngle(x)*(1+math.Pow(math.Tan(x), 2)) + denormal(x) }},
	{"Asin", vmath.Asin, math.Asin, 5e-7, denormal},
	{"Acos", vmath.Acos, math.Acos, 5e-7, denormal},
	{"Sinh", vmath.Sinh, math.Sinh, 7e-7, denormal},
	{"Cosh", vmath.Cosh, math.Cosh, 7e-7, denormal},
	{"Asinh", vmath.Asinh, math.Asinh, 5e-7, denormal},
	{"Acosh", vmath.Acosh, math.Acosh, 5e-7, denormal},
	{"Atanh", vmath.Atanh, math.Atanh, 5e-7, denormal},
}

func (f function) kernel() vec.Kernel {
	return vec.Kernel{Name: "apply" + f.name, Pointers: 1, Ints: 1, Body: func(b *vec.Builder) {
		b.For(vec.Const(0), b.Int(0), b.Lanes, func(i vec.Int) {
			p := b.Pointer(0).Index(i, 4)
			b.Store(p, f.apply(b, b.Load(p)))
		})
	}}
}

// excess is the error as a share of what is allowed.
func excess(got float32, want, relative, absolute float64) float64 {
	if got == float32(want) || got != got && math.IsNaN(want) {
		return 0
	}
	const overflow = 0x1p128
	size := min(math.Abs(want), overflow)
	share := math.Abs(min(max(float64(got), -overflow), overflow)-math.Copysign(size, want)) / (relative*size + absolute)
	if math.IsNaN(share) || math.IsInf(want, 0) {
		return math.Inf(1)
	}
	return share
}

func (f function) check(t *testing.T, xs, ys []float32) {
	t.Helper()
	worst, at := 0.0, 0
	for i, x := range xs {
		if share := excess(ys[i], f.want(float64(x)), f.relative, f.absolute(float64(x))); share > worst {
			worst, at = share, i
		}
	}
	if worst > 1 {
		t.Errorf("%s(%g) = %g, want %g: %.2f times the bound", f.name, xs[at], ys[at], f.want(float64(xs[at])), worst)
	}
}

var edges = []float32{0, 1e-45, 1e-39, 0.5, 1, 2, 3, 2.5, 0.99999994, 1.0000001, 88.72283, 88.72284, 16777215, 1e10,
	math.MaxFloat32, float32(math.Inf(1)), float32(math.NaN()), math.Pi, math.Pi / 2, 100}

func signedEdges() (xs []float32) {
	for _, x := range edges {
		xs = append(xs, x, -x)
	}
	return xs
}

func interpret(t *testing.T, f function, m target.Machine, xs []float32) []float32 {
	t.Helper()
	ys := append(append([]float32{}, xs...), make([]float32, target.MaxLanes)...)
	if err := vectest.Run(f.kernel(), m, []vectest.Buffer{vectest.Slice(ys)}, len(xs)); err != nil {
		t.Fatal(err)
	}
	return ys
}

func TestErrorBounds(t *testing.T) {
	xs := signedEdges()
	for i := range uint32(4000) {
		xs = append(xs, math.Float32frombits(i*1073741), float32(i)/200-10, float32(i)/18-110)
	}
	for _, f := range functions {
		for _, m := range []target.Machine{target.AVX2, target.Portable} {
			f.check(t, xs, interpret(t, f, m, xs))
		}
	}
}

func TestExactValues(t *testing.T) {
	inf := float32(math.Inf(1))
	exact := map[string][][2]float32{
		"Exp": {{0, 1}, {-inf, 0}, {-104, 0}, {-103.9, 1e-45}, {88.72284, inf}}, "RaisedExp": {{0, 1}, {-104, 0}, {-103.9, 1e-45}},
		"Log": {{1, 0}}, "Sin": {{0, 0}}, "Cos": {{0, 1}},
		"Sigmoid": {{0, 0.5}, {20, 1}, {-inf, 0}, {-104, 0}, {-103.9, 1e-45}}, "Tanh": {{0, 0}, {10, 1}, {-inf, -1}}, "Erf": {{0, 0}, {4, 1}, {-inf, -1}},
		"Gelu": {{6, 6}, {-6, 0}, {-1e30, 0}}, "GeluTanh": {{6, 6}, {-1e30, 0}}, "Softplus": {{100, 100}, {-inf, 0}, {-103.9, 1e-45}},
	}
	for _, f := range functions {
		for _, pair := range exact[f.name] {
			for _, m := range append(slices.Clip(vectest.Machines), target.Wasm) {
				if got := interpret(t, f, m, pair[:1])[0]; got != pair[1] {
					t.Errorf("%s(%g) on %s = %g, want %g", f.name, pair[0], m.Name, got, pair[1])
				}
			}
		}
	}
}

func TestPow(t *testing.T) {
	var xs, ys []float32
	for _, x := range signedEdges() {
		for _, y := range signedEdges() {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 16000 {
		x := math.Exp2(random.NormFloat64() * [...]float64{0.001, 0.4, 3, 30}[i%4])
		xs, ys = append(xs, float32(x)), append(ys, float32((random.Float64()*285-155)/math.Log2(x)))
	}
	k := vec.Kernel{Name: "pow", Pointers: 3, Body: func(b *vec.Builder) {
		b.For(vec.Const(0), vec.Const(4*len(xs)), 4*b.Lanes, func(i vec.Int) {
			b.Store(b.Pointer(0).Add(i), vmath.Pow(b, b.Load(b.Pointer(1).Add(i)), b.Load(b.Pointer(2).Add(i))))
		})
	}}
	for _, m := range []target.Machine{target.AVX2, target.Portable} {
		got := make([]float32, len(xs))
		if err := vectest.Run(k, m, []vectest.Buffer{vectest.Slice(got), vectest.Slice(xs), vectest.Slice(ys)}); err != nil {
			t.Fatal(err)
		}
		for i, x := range xs {
			if want := math.Pow(float64(x), float64(ys[i])); excess(got[i], want, 5e-7, denormal(0)) > 1 {
				t.Fatalf("Pow(%g, %g) on %s = %g, want %g", x, ys[i], m.Name, got[i], want)
			}
		}
	}
}

func writeKernels(tb testing.TB) string {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		tb.Skip("the runner needs guard pages")
	}
	dir := tb.TempDir()
	var kernels []vec.Kernel
	for _, f := range functions {
		kernels = append(kernels, f.kernel())
	}
	if err := native.Write(dir, kernels); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// TestSweep measures the bounds in the manual, on real code.
func TestSweep(t *testing.T) {
	dir := writeKernels(t)
	batch := min(1<<32 / *stride, 1<<21) &^ (target.MaxLanes - 1)
	for next := int64(0); next+batch**stride <= 1<<32; next += batch * *stride {
		xs := make([]float32, batch)
		for i := range xs {
			xs[i] = math.Float32frombits(uint32(next + int64(i)**stride))
		}
		var results [][]float32
		var calls []native.Call
		for i, f := range functions {
			results = append(results, slices.Clone(xs))
			calls = append(calls, native.Call{Kernel: f.kernel().Name, Pointers: []vectest.Buffer{vectest.Slice(results[i])}, Ints: []int{len(xs)}})
		}
		if _, err := (native.Platform{}).Run(dir, calls); err != nil {
			t.Fatal(err)
		}
		for i, f := range functions {
			f.check(t, xs, results[i])
		}
	}
}
