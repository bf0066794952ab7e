package quantize

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/ir"
)

func normalWeight(channels, depth int) *weight {
	t, random := ir.NewTensor(ir.Float32, channels, depth), rand.New(rand.NewPCG(5, 6))
	for i := range t.Len() {
		t.SetFloat(i, random.NormFloat64())
	}
	return &weight{tensor: t}
}

func evenInputs(depth int, mean float32) func(int) moments {
	m := moments{slices.Repeat([]float32{mean}, depth), slices.Repeat([]float32{1}, depth)}
	return func(int) moments { return m }
}

// errorsOf returns the sum of the weights' squared errors, and that of the channels' summed errors.
func errorsOf(w *weight, r *rounded) (squares, drifts float64) {
	for c := range r.channels {
		drift := 0.0
		for k := range r.depth {
			block, code := c*r.blocks()+k/r.block, float64(r.codes[c*r.depth+k])
			if r.zeros != nil {
				code -= float64(r.zeros[block])
			}
			e := code*float64(r.scales[block]) - w.tensor.Float(c*r.depth+k)
			squares, drift = squares+e*e, drift+e
		}
		drifts += drift * drift
	}
	return squares, drifts
}

func TestBlocksBeatTheirMinimumAndMaximum(t *testing.T) {
	w, plain := normalWeight(64, 256), 0.0
	for block := range slices.Chunk(ir.Data[float32](w.tensor), blockSize) {
		least, most := extremes(block)
		step := float64(most-least) / 15
		plain += blockSize * step * step / 12
	}
	r := rounding{weight: w, inputs: evenInputs(256, 0), blocked: true}.run()
	if squares, _ := errorsOf(w, r); squares > 0.92*plain || slices.Min(r.codes) != 0 || slices.Max(r.codes) != 15 {
		t.Errorf("the squared error is %g, against %g; the codes are from %d to %d", squares, plain, slices.Min(r.codes), slices.Max(r.codes))
	}
}

func TestBalancingCancelsErrorsAtLittleCost(t *testing.T) {
	w := normalWeight(64, 1024)
	for _, blocked := range []bool{false, true} {
		squares, drifts := errorsOf(w, rounding{weight: w, inputs: evenInputs(1024, 0), blocked: blocked, limit: 127}.run())
		more, fewer := errorsOf(w, rounding{weight: w, inputs: evenInputs(1024, 1), blocked: blocked, limit: 127}.run())
		if more > 1.01*squares || fewer > drifts/100 {
			t.Errorf("blocked %v: squared errors went from %g to %g, and drifts from %g to %g", blocked, squares, more, drifts, fewer)
		}
	}
}

func TestWeightsOnAGridStayExact(t *testing.T) {
	w := &weight{tensor: ir.TensorOf([]float32{127, -3, 0, 64, 0, 0, 0, 0}, 2, 4)}
	if squares, _ := errorsOf(w, rounding{weight: w, inputs: evenInputs(4, 0.5), limit: 127}.run()); squares != 0 {
		t.Errorf("the squared error is %g", squares)
	}
}

func bestGridOf(values []float32) grid {
	s := newStatistics(1)
	s.add(float64(len(values)), []float32{slices.Min(values), slices.Max(values), 0, 0}, sample{values, 1})
	return s.bestGrid(false)
}

func TestARangeClipsALongTail(t *testing.T) {
	values, random := make([]float32, 1<<20), rand.New(rand.NewPCG(7, 8))
	for i := range values {
		values[i] = float32(random.ExpFloat64())
	}
	values[0] = 24
	errorOn := func(g grid) (squares float64) {
		for _, x := range values {
			e := float64(steps{g.scale, 0, 255}.nearest(x/g.scale)*g.scale - x)
			squares += e * e
		}
		return squares
	}
	if best, full := errorOn(bestGridOf(values)), errorOn(gridOver(0, 24, ir.Uint8)); best > 0.8*full {
		t.Errorf("the squared error is %g, against %g on the full range", best, full)
	}
}

func TestPixelsKeepTheirOwnGrid(t *testing.T) {
	pixels := make([]float32, 256)
	for i := range pixels {
		pixels[i] = float32(i - 128)
	}
	if got, want := bestGridOf(pixels), (grid{ir.Uint8, 1, 128}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUntiedRatiosPutNoSumHalfWay(t *testing.T) {
	for _, ratio := range []float64{1.0 / 2000, 1.0 / 256, 0.01, 0.25, 0.5, 3.5} {
		untied := untie(ratio)
		if untied < ratio || untied > 1.02*ratio {
			t.Errorf("%g became %g", ratio, untied)
		}
		for sum := 0.0; sum*untied < 256; sum++ {
			if _, fraction := math.Modf(sum * untied); math.Abs(fraction-0.5) < min(ratio, 1.0/256)/2.1 {
				t.Fatalf("ratio %g: the sum %g comes to %g steps", ratio, sum, sum*untied)
			}
		}
	}
}
