package pipeline_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var signalTolerance = testfolder.Tolerance{Atol: 3e-5}

// dftByDefinition transforms each [samples, parts] row.
func dftByDefinition(x *ir.Tensor, n int, inverse, onesided bool) *ir.Tensor {
	rows, samples, parts := x.Shape[0], x.Shape[1], x.Shape[2]
	bins, outParts, sign, scale := n, 2, -1.0, 1.0
	if inverse {
		sign, scale = 1, 1/float64(n)
	}
	if onesided && inverse {
		outParts = 1
	} else if onesided {
		bins = n/2 + 1
	}
	out := ir.NewTensor(ir.Float32, rows, bins, outParts)
	for row := range rows {
		signal := make([]complex128, n)
		for i := range min(n, samples) {
			at := (row*samples + i) * parts
			signal[i] = complex(x.Float(at), float64(parts-1)*x.Float(at+parts-1))
		}
		for i := n/2 + 1; outParts == 1 && i < n; i++ {
			signal[i] = cmplx.Conj(signal[n-i])
		}
		for k := range bins {
			var sum complex128
			for i, sample := range signal {
				sum += sample * cmplx.Rect(scale, sign*2*math.Pi*float64(i*k%n)/float64(n))
			}
			for part, value := range []float64{real(sum), imag(sum)}[:outParts] {
				out.SetFloat((row*bins+k)*outParts+part, value)
			}
		}
	}
	return out
}

func TestFourierTransforms(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {7, 7}, {64, 64}, {97, 50}, {120, 200}, {122, 62}, {675, 300}} {
		for _, form := range [][3]int{{0, 0, 1}, {0, 0, 2}, {0, 1, 1}, {1, 0, 2}, {1, 1, 2}} {
			n, samples, inverse, onesided, parts := size[0], size[1], form[0], form[1], form[2]
			text := fmt.Sprintf("opset 20\ninput x float32[rows, %d, %d]\nconst n int64[] %d\ny = DFT(x, n) inverse=%d onesided=%d\noutput y",
				samples, parts, n, inverse, onesided)
			x := launchtest.Random(n, ir.Float32, 1+n%3, samples, parts)
			want := dftByDefinition(x, n, inverse == 1, onesided == 1)
			for level, left := range map[int]int{0: 1, 2: 0} {
				p := optimised(t, text, level)
				requireOutputs(t, p, signalTolerance, []*ir.Tensor{x}, want)
				if got := countOps(p, "fourier"); got != left {
					t.Errorf("level %d leaves %d transforms\n%s", level, got, text)
				}
			}
		}
	}
}

// requireSameAfterSTFT runs that pass alone, and checks that it keeps the outputs.
func requireSameAfterSTFT(t *testing.T, p *ir.Program, inputs ...*ir.Tensor) {
	t.Helper()
	want := evaluate(t, p, inputs...)
	others := slices.DeleteFunc(pipeline.Names(), func(name string) bool { return name == "stft" })
	if err := pipeline.Run(p, pipeline.Options{Level: 2, Disable: others}); err != nil {
		t.Fatal(err)
	}
	requireOutputs(t, p, signalTolerance, inputs, want...)
}

func TestConvolutionWithAFourierBasis(t *testing.T) {
	const length, bins = 160, 81
	hann := func(tap int) float64 { return 0.5 - 0.5*math.Cos(2*math.Pi*float64(tap)/length) }
	cos, sin := math.Cos, math.Sin
	negated := func(x float64) float64 { return -sin(x) }
	type waves = []func(float64) float64
	for _, c := range []struct {
		parts waves
		flaw  float64
	}{{waves{cos, negated}, 0}, {waves{cos}, 0}, {waves{sin}, 0}, {waves{cos, sin}, 1e-5}} {
		filters := ir.NewTensor(ir.Float32, bins*len(c.parts), 1, length)
		for i := range filters.Len() {
			filter, tap := i/length, i%length
			filters.SetFloat(i, hann(tap)*c.parts[filter/bins](2*math.Pi*float64(filter%bins*tap)/length))
		}
		filters.SetFloat(500, filters.Float(500)+c.flaw)
		b := ir.NewProgram()
		x := b.Region.NewParam(ir.TypeOf(ir.Float32, dim.Of(2), dim.One, b.Program.NewSize()))
		b.Region.Results = []*ir.Value{b.Conv(x, b.Const(filters), ir.Conv{Strides: []int{50}, Dilations: []int{1}, Groups: 1})}
		requireSameAfterSTFT(t, b.Program, launchtest.Random(1, ir.Float32, 2, 1, 333))
		if kept := countOps(b.Program, "conv") == 1; kept != (c.flaw != 0) {
			t.Errorf("%d parts with a flaw of %v: convolution kept = %v", len(c.parts), c.flaw, kept)
		}
	}
}

// The filter for the imaginary part of the middle bin holds only rounding errors. Its sign gives the phase.
func TestFourierBasisKeepsThePhase(t *testing.T) {
	for _, length := range []int{128, 144, 150} {
		bins := length/2 + 1
		filters := ir.NewTensor(ir.Float32, 2*bins, 1, length)
		for i := range filters.Len() {
			filter, tap := i/length, i%length
			filters.SetFloat(i, []func(float64) float64{math.Cos, math.Sin}[filter/bins](2*math.Pi*float64(filter%bins*tap)/float64(length)))
		}
		b := ir.NewProgram()
		x := b.Region.NewParam(ir.TypeOf(ir.Float32, dim.One, dim.One, dim.Of(600)))
		spectrum := b.Conv(x, b.Const(filters), ir.Conv{Strides: []int{50}, Dilations: []int{1}, Groups: 1})
		middle := b.Slice(spectrum, 1, dim.Of(2*bins-1), dim.One)
		b.Region.Results = []*ir.Value{spectrum, b.Apply(ir.Atan, b.Div(b.Like(x, 1), middle))}
		requireSameAfterSTFT(t, b.Program, launchtest.Random(1, ir.Float32, 1, 1, 600))
		if countOps(b.Program, "conv") > 0 {
			t.Errorf("at length %d the convolution remains", length)
		}
	}
}
