package calibrate

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// answer is the elements of one output of one run, whatever container they came in.
type answer struct {
	Shapes  []int
	Numbers []float32
	Texts   []string
}

func answersOf(outputs map[string]onnx.Value, ports []*onnx.ValueInfo) []answer {
	answers := make([]answer, len(ports))
	for i, port := range ports {
		answers[i].add(outputs[port.Name])
	}
	return answers
}

func (a *answer) add(v onnx.Value) {
	for _, item := range v.Items {
		a.add(item)
	}
	t := v.Tensor
	if t == nil {
		return
	}
	a.Shapes = append(a.Shapes, t.Shape...)
	switch t.Elem.Storage() {
	case ir.String:
		a.Texts = append(a.Texts, ir.Data[string](t)...)
	case ir.Float32:
		a.Numbers = append(a.Numbers, ir.Data[float32](t)...)
	default:
		for i := range t.Len() {
			a.Numbers = append(a.Numbers, float32(t.Float(i)))
		}
	}
}

func (a *answer) hasNaN() bool {
	return slices.ContainsFunc(a.Numbers, func(x float32) bool { return math.IsNaN(float64(x)) })
}

// OutputError is how far one output of a quantised model is from the original's.
type OutputError struct {
	Name string
	// Worst is the largest relative L2 error of one sample.
	Worst float64
	// Mismatched counts the samples whose shape differs, or which of their elements are finite.
	// Such a sample is taken to be wholly wrong.
	Mismatched int

	size, squares, fourths float64 // the sum of squares of the original, and sums of powers of the differences
}

// Relative returns the relative L2 error over all samples.
func (e OutputError) Relative() float64 { return relative(e.squares, e.size) }

// relative is 1 where the original is all zeros and the result is not.
func relative(squares, size float64) float64 {
	switch {
	case squares == 0:
		return 0
	case size == 0:
		return 1
	}
	return math.Sqrt(squares / size)
}

func (e *OutputError) add(got, want answer) {
	var size, squares, fourths float64
	matches := slices.Equal(got.Shapes, want.Shapes) && len(got.Numbers) == len(want.Numbers) && len(got.Texts) == len(want.Texts)
	for i, text := range want.Texts {
		size++
		if matches && got.Texts[i] != text {
			squares, fourths = squares+1, fourths+1
		}
	}
	for i, x := range want.Numbers {
		if !math.IsInf(float64(x), 0) {
			size += float64(x) * float64(x)
		}
		if matches && got.Numbers[i] != x {
			d := float64(got.Numbers[i]) - float64(x)
			squares, fourths = squares+d*d, fourths+d*d*d*d
		}
	}
	if !matches || math.IsNaN(squares) || math.IsInf(squares, 0) {
		e.Mismatched++
		squares = max(size, 1)
		fourths = squares * squares
	}
	e.size, e.squares, e.fourths = e.size+size, e.squares+squares, e.fourths+fourths
	e.Worst = max(e.Worst, relative(squares, size))
}

// elsewhere returns what the error may come to in another runtime. Where activations are
// rounded, a last bit flips some of them, and each flip causes more. The errors are then drawn
// afresh, and their total moves the more, the fewer elements it comes from.
func (e OutputError) elsewhere(roundsActivations bool) float64 {
	const (
		lastBits          = 0.01
		redrawn           = 0.03
		perElement, limit = 1.5, 0.25
	)
	if !roundsActivations || e.squares == 0 {
		return e.Relative() * (1 + lastBits)
	}
	return e.Relative() * (1 + min(redrawn+perElement*math.Sqrt(e.fourths)/e.squares, limit))
}
