package pipeline_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel/launchtest"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// signalProgram lowers and optimises a model.
func signalProgram(t *testing.T, text string, level int) *ir.Program {
	t.Helper()
	p, err := frontend.Lower(onnxtext.Parse(text), frontend.Options{})
	if err == nil {
		err = evalcheck.Optimize(p, pipeline.Options{Level: level})
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return p
}

func requireSignals(t *testing.T, text string, p *ir.Program, inputs []*ir.Tensor, want ...*ir.Tensor) {
	t.Helper()
	got, err := p.Eval(inputs)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	for k, w := range want {
		if fmt.Sprint(got[k].Shape) != fmt.Sprint(w.Shape) {
			t.Fatalf("output %d has shape %v, want %v\n%s", k, got[k].Shape, w.Shape, text)
		}
		for i := range w.Len() {
			if !(math.Abs(got[k].Float(i)-w.Float(i)) <= 3e-5) {
				t.Fatalf("element %d of output %d is %v, want %v\n%s", i, k, got[k].Float(i), w.Float(i), text)
			}
		}
	}
}

func countOps(p *ir.Program, name string) (count int) {
	p.Body.Walk(func(n *ir.Node) {
		if n.Op.Name() == name {
			count++
		}
	})
	return count
}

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
				p := signalProgram(t, text, level)
				requireSignals(t, text, p, []*ir.Tensor{x}, want)
				if got := countOps(p, "fourier"); got != left {
					t.Errorf("level %d leaves %d transforms\n%s", level, got, text)
				}
			}
		}
	}
}

// requireSameCells checks that optimising a model with static inputs keeps its outputs.
func requireSameCells(t *testing.T, text string) *ir.Program {
	t.Helper()
	var inputs []*ir.Tensor
	for i, v := range signalProgram(t, text, 0).Body.Params {
		inputs = append(inputs, launchtest.Random(i, v.Elem, v.Shape[0].Nominal(), v.Shape[1].Nominal(), v.Shape[2].Nominal()))
	}
	return requireSameAtLevel2(t, text, inputs...)
}

func TestSingleStepsUnroll(t *testing.T) {
	for node, gates := range map[string]int{
		"y, last = RNN(x, w, r, b, _, h)":                       1,
		"y, last = GRU(x, w, r, b, _, h) clip=0.5":              3,
		"y, last = GRU(x, w, r, b, _, h) linear_before_reset=1": 3,
		"y, _, last = LSTM(x, w, r, b, _, h, h, p) clip=0.5":    4,
		"y, last = LSTM(x, w, r, _, _, h, h) input_forget=1":    4,
	} {
		p := requireSameCells(t, fmt.Sprintf(`opset 14
			input x float32[1, 3, 2]
			input h float32[2, 3, 5]
			const w float32[2, %[1]d, 2]
			const r float32[2, %[1]d, 5]
			const b float32[2, %d]
			const p float32[2, 15]
			%s direction="bidirectional"
			output y
			output last`, 5*gates, 10*gates, node))
		if countOps(p, "recurrence")+countOps(p, "cells") > 0 {
			t.Errorf("%s is not unrolled", node)
		}
	}
}

func TestOnlyIndependentCellsShareAKernel(t *testing.T) {
	for second, kernels := range map[string]int{"z": 1, "flat": 2} {
		p := requireSameCells(t, `opset 14
			input x float32[6, 1, 4]
			input z float32[6, 1, 4]
			const w float32[1, 12, 4]
			const r float32[1, 12, 4]
			const one int64[1] 1
			a = GRU(x, w, r)
			flat = Squeeze(a, one)
			b = GRU(`+second+`, w, r) direction="reverse"
			output flat
			output b`)
		if got := countOps(p, "cells"); got != kernels {
			t.Errorf("with input %s there are %d kernels, want %d", second, got, kernels)
		}
	}
}

func TestSequenceLengthsAreChecked(t *testing.T) {
	const text = `opset 14
		input x float32[2, 2, 1]
		input lengths int32[2]
		const w float32[1, 1, 1]
		y = RNN(x, w, w, _, lengths)
		output y`
	for _, level := range []int{0, 2} {
		for _, bad := range []int32{-1, 3} {
			_, err := signalProgram(t, text, level).Eval([]*ir.Tensor{ir.NewTensor(ir.Float32, 2, 2, 1), ir.VectorOf(1, bad)})
			if want := fmt.Sprintf("length of %d is outside the 2 steps", bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("level %d: got %v, want %q", level, err, want)
			}
		}
	}
}

// requireSameAfterSTFT runs that pass alone, and checks that it keeps the outputs.
func requireSameAfterSTFT(t *testing.T, p *ir.Program, inputs ...*ir.Tensor) {
	t.Helper()
	want, err := p.Eval(inputs)
	if err != nil {
		t.Fatal(err)
	}
	others := slices.DeleteFunc(pipeline.Names(), func(name string) bool { return name == "stft" })
	if err := pipeline.Run(p, pipeline.Options{Level: 2, Disable: others}); err != nil {
		t.Fatal(err)
	}
	requireSignals(t, "", p, inputs, want...)
}

func TestConvolutionWithAFourierBasis(t *testing.T) {
	const length, bins = 160, 81
	hann := func(tap int) float64 { return 0.5 - 0.5*math.Cos(2*math.Pi*float64(tap)/length) }
	cos, sin := math.Cos, math.Sin
	negated := func(x float64) float64 { return -sin(x) }
	for _, c := range []struct {
		parts []func(float64) float64
		flaw  float64
	}{{[]func(float64) float64{cos, negated}, 0}, {[]func(float64) float64{cos}, 0}, {[]func(float64) float64{sin}, 0}, {[]func(float64) float64{cos, sin}, 1e-5}} {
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
