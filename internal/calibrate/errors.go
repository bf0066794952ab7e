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
	Parts   []int32 // for each number, which part of the output has it; nil if there is one
}

func answersOf(outputs map[string]onnx.Value, ports []*onnx.ValueInfo) []answer {
	answers := make([]answer, len(ports))
	for i, port := range ports {
		answers[i].add(outputs[port.Name])
	}
	return answers
}

func (a *answer) add(v onnx.Value) {
	for i, item := range v.Items {
		a.add(item)
		a.Parts = append(a.Parts, slices.Repeat([]int32{int32(i)}, len(a.Numbers)-len(a.Parts))...)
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

// deviation is the sum of squares of some original values, and sums of powers of the differences from them.
type deviation struct{ size, squares, fourths float64 }

func (d *deviation) add(other deviation) {
	d.size, d.squares, d.fourths = d.size+other.size, d.squares+other.squares, d.fourths+other.fourths
}

// relative returns the relative L2 error. It is 1 where the original is all zeros and the result is not.
func (d deviation) relative() float64 {
	switch {
	case d.squares == 0:
		return 0
	case d.size == 0:
		return 1
	}
	return math.Sqrt(d.squares / d.size)
}

// redrawn returns what the error may come to in another runtime, if it is from rounded activations.
// A last bit flips some of those, and each flip causes more. The errors are then drawn afresh,
// and their total moves the more, the fewer elements it comes from.
func (d deviation) redrawn() float64 {
	const least, perElement, most = 0.03, 1.5, 0.25
	if d.squares == 0 {
		return 0
	}
	return d.relative() * (1 + min(least+perElement*math.Sqrt(d.fourths)/d.squares, most))
}

// OutputError is how far one output of a quantised model is from the original's.
type OutputError struct {
	Name string
	// Worst is the largest relative L2 error of one sample.
	Worst float64
	// WorstPart is that of one part in one sample, if the output was joined from parts, and otherwise Worst.
	WorstPart float64
	// Mismatched counts the samples whose shape differs, or which of their elements are finite.
	// Such a sample is taken to be wholly wrong.
	Mismatched int

	total           deviation
	redrawn         float64 // the largest of one part in one sample
	fromActivations float64 // the share of the squared error that rounding them causes
}

// Relative returns the relative L2 error over all samples.
func (e OutputError) Relative() float64 { return e.total.relative() }

func (e *OutputError) add(got, want answer) {
	parts, matches := deviations(got, want)
	var whole deviation
	for _, part := range parts {
		whole.add(part)
	}
	if !matches || math.IsNaN(whole.squares) || math.IsInf(whole.squares, 0) {
		e.Mismatched++
		whole.squares = max(whole.size, 1)
		whole.fourths = whole.squares * whole.squares
		parts = []deviation{whole}
	}
	e.total.add(whole)
	e.Worst = max(e.Worst, whole.relative())
	for _, part := range parts {
		e.WorstPart, e.redrawn = max(e.WorstPart, part.relative()), max(e.redrawn, part.redrawn())
	}
}

// deviations compares each part of one sample's output. If the shapes do not match, it finds only their sizes.
func deviations(got, want answer) (parts []deviation, matches bool) {
	matches = slices.Equal(got.Shapes, want.Shapes) && len(got.Numbers) == len(want.Numbers) && len(got.Texts) == len(want.Texts)
	parts = make([]deviation, 1)
	if len(want.Parts) > 0 {
		parts = make([]deviation, slices.Max(want.Parts)+1)
	}
	for i, text := range want.Texts {
		parts[0].size++
		if matches && got.Texts[i] != text {
			parts[0].add(deviation{squares: 1, fourths: 1})
		}
	}
	for i, x := range want.Numbers {
		part := &parts[0]
		if len(want.Parts) > 0 {
			part = &parts[want.Parts[i]]
		}
		if !math.IsInf(float64(x), 0) {
			part.size += float64(x) * float64(x)
		}
		if matches && got.Numbers[i] != x {
			d := float64(got.Numbers[i]) - float64(x)
			part.add(deviation{squares: d * d, fourths: d * d * d * d})
		}
	}
	return parts, matches
}

// orRounded returns the worse of e and of the same output's error when activations are rounded too.
func (e OutputError) orRounded(rounded OutputError) OutputError {
	worse := e
	if rounded.total.squares > e.total.squares {
		worse = rounded
	}
	worse.Worst, worse.WorstPart, worse.redrawn = max(e.Worst, rounded.Worst), max(e.WorstPart, rounded.WorstPart), max(e.redrawn, rounded.redrawn)
	if rounded.WorstPart > e.WorstPart {
		worse.fromActivations = 1 - e.WorstPart*e.WorstPart/(rounded.WorstPart*rounded.WorstPart)
	}
	return worse
}

// elsewhere returns what WorstPart may come to in another runtime.
func (e OutputError) elsewhere() float64 {
	const lastBits = 0.01
	return (1-e.fromActivations)*e.WorstPart*(1+lastBits) + e.fromActivations*e.redrawn
}
