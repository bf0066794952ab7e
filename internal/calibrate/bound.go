package calibrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/ir"
)

// search finds the fewest layers to leave in float32, on one build in which each can be switched.
type search struct {
	*session
	switchable *quantize.Switchable
	program    program
	// alone has each output's worst squared error, for each owner quantised by itself. Errors of
	// different layers are nearly independent, so these add up.
	alone map[*quantize.Layer][]float64
}

// meetBound returns a result within the bound, given that quantising every layer is not.
func (s *session) meetBound(ctx context.Context) (_ *Result, err error) {
	f := &search{session: s, switchable: s.quantizer.Switchable(), alone: map[*quantize.Layer][]float64{}}
	f.program, err = s.build(ctx, f.switchable.Model, "each layer both ways")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.program.workspace.Close()) }()
	if err := f.rank(ctx); err != nil {
		return nil, err
	}
	order := f.order()
	// The model that is written fuses otherwise, so it may round otherwise. It has the last word.
	const mostAttempts = 8
	for attempt, allowed := 1, 1.0; ; attempt++ {
		chosen, err := f.mostWithin(ctx, order, allowed)
		if err != nil {
			return nil, err
		}
		if len(chosen) == 0 {
			return nil, f.unmet(order[0])
		}
		result, err := s.try(ctx, quantize.Choose(chosen...))
		if err != nil {
			return nil, err
		}
		excess := s.excess(result.Errors)
		if excess <= 1 {
			result.Sensitivity = map[*quantize.Layer]float64{}
			for _, l := range s.quantizer.Layers {
				result.Sensitivity[l] = f.sensitivity(l.Owner())
			}
			return result, nil
		}
		allowed /= excess * (1 + 0.02*float64(attempt))
		if attempt == mostAttempts {
			return nil, fmt.Errorf("--max-error %g: none of %d choices of layers stayed within it once built; allow more", f.MaxError, attempt)
		}
	}
}

func (f *search) unmet(best *quantize.Layer) error {
	return fmt.Errorf("--max-error %g cannot be met with anything quantised to %s: the least sensitive layer, %q, gives an error of %.3g by itself, and other runtimes need a margin; allow more, or choose a wider format",
		f.MaxError, f.quantizer.Options.To, best.Name, f.sensitivity(best))
}

func (f *search) sensitivity(l *quantize.Layer) float64 { return math.Sqrt(slices.Max(f.alone[l])) }

func (f *search) errorsOf(ctx context.Context, layers []*quantize.Layer, samples []int, starting func(done int)) ([]OutputError, error) {
	switches := onnx.Value{Tensor: f.switchable.Switches(quantize.Choose(layers...))}
	return f.measure(ctx, f.program, samples, map[string]onnx.Value{f.switchable.Input: switches}, starting)
}

// rank sets alone, from a few samples: the more, the smaller the model.
func (f *search) rank(ctx context.Context) error {
	const leastSamples, mostSamples, effort = 2, 32, 1 << 23
	layers, weights := f.quantizer.Owners(), 0
	for _, l := range layers {
		weights += l.Weights()
	}
	samples := make([]int, min(max(effort/weights, leastSamples), mostSamples, f.Data.Len()))
	for i := range samples {
		samples[i] = i * f.Data.Len() / len(samples)
	}
	for i, l := range layers {
		errs, err := f.errorsOf(ctx, layers[i:i+1], samples, func(int) { f.Progress("ranking layers", i, len(layers)) })
		if err != nil {
			return err
		}
		for _, e := range errs {
			f.alone[l] = append(f.alone[l], e.WorstPart*e.WorstPart)
		}
	}
	return nil
}

// order returns the layers in the order in which to quantise them. Each adds the least to the
// worst output so far, and of two that are alike the larger comes first.
func (f *search) order() (order []*quantize.Layer) {
	rest, totals := f.quantizer.Owners(), make([]float64, len(f.outputs))
	worstWith := func(l *quantize.Layer) (worst float64) {
		for j, squared := range f.alone[l] {
			worst = max(worst, totals[j]+squared)
		}
		return worst
	}
	for len(rest) > 0 {
		next := slices.MinFunc(rest, func(a, b *quantize.Layer) int {
			return cmp.Or(cmp.Compare(worstWith(a), worstWith(b)), cmp.Compare(b.Weights(), a.Weights()))
		})
		for j, squared := range f.alone[next] {
			totals[j] += squared
		}
		order, rest = append(order, next), slices.DeleteFunc(rest, func(l *quantize.Layer) bool { return l == next })
	}
	return order
}

// mostWithin returns as many layers as it can find whose excess, on all the data, is at most allowed.
func (f *search) mostWithin(ctx context.Context, order []*quantize.Layer, allowed float64) ([]*quantize.Layer, error) {
	fits := func(layers []*quantize.Layer) (bool, error) {
		stage := fmt.Sprintf("trying %d layers of %d", len(layers), len(order))
		errs, err := f.errorsOf(ctx, layers, ir.Iota(f.Data.Len()), func(done int) { f.Progress(stage, done, f.Data.Len()) })
		return f.excess(errs) <= allowed, err
	}
	fitting, tooMany := 0, len(order)
	for tooMany-fitting > 1 {
		middle := (fitting + tooMany) / 2
		ok, err := fits(order[:middle])
		if err != nil {
			return nil, err
		}
		if ok {
			fitting = middle
		} else {
			tooMany = middle
		}
	}
	// The order is only an estimate, so some later layers may fit too.
	const mostMisses = 3
	chosen, misses := slices.Clone(order[:fitting]), 0
	for _, l := range order[tooMany:] {
		ok, err := fits(append(slices.Clip(chosen), l))
		if err != nil {
			return nil, err
		}
		if ok {
			chosen = append(chosen, l)
			continue
		}
		misses++
		if misses == mostMisses {
			break
		}
	}
	return chosen, nil
}
