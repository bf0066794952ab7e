// Package quantize stores a model's weights, and perhaps its activations, in fewer bits, and
// leaves it standard ONNX. It runs nothing: a caller that has data runs the models that
// Probe and Switchable return.
//
// It is part of the compiler's insides, not an API.
package quantize

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite"
)

// Format is what weights are stored as.
type Format string

// The formats.
const (
	Int8    Format = "int8"
	Int4    Format = "int4"
	Float16 Format = "float16"
)

// Options says how to quantise.
type Options struct {
	To          Format
	Static      bool     // activations have fixed ranges, which need a Probe
	Symmetric   bool     // weights and static activations are int8 about zero, and biases stay float32
	ReduceRange bool     // weights are int8, and use 7 bits
	Exclude     []string // the names of layers to leave as they are
	Optimize    rewrite.Options
}

// leastOpset returns the first opset that has the operators of the result.
func (o Options) leastOpset() int {
	switch {
	case o.To == Int4:
		return 21 // DequantizeLinear in blocks
	case o.To == Float16:
		return 7
	case o.Static:
		return 13 // DequantizeLinear by channel
	}
	return 11 // Round
}

// Quantizer is an optimised model on its way to being quantised.
type Quantizer struct {
	Options Options
	Float   *onnx.Model
	Layers  []*Layer // those that can be quantised
	Notes   []string

	layerOf map[*onnx.Node]*Layer // has the excluded layers too
	flow    *flow
	seen    map[tap]*statistics
	grids   map[string]grid // of static activations, by name
	rounded map[roundingKey]*rounded
}

// New optimises a model, which it leaves as it is, and finds its layers.
func New(m *onnx.Model, options Options) (*Quantizer, error) {
	if err := checkNotQuantized(m); err != nil {
		return nil, err
	}
	m, err := m.InlineFunctions()
	if err != nil {
		return nil, err
	}
	least, asked := options.leastOpset(), options.Optimize.Opset
	if asked != 0 && asked < least {
		return nil, fmt.Errorf("--opset %d: this form of %s needs opset %d", asked, options.To, least)
	}
	raises := asked == 0 && m.Opsets[""] < least
	if raises {
		options.Optimize.Opset = least
	}
	optimized, err := rewrite.Optimize(m, options.Optimize)
	if err != nil && raises {
		return nil, fmt.Errorf("optimising at opset %d, which %s needs: %w", least, options.To, err)
	}
	if err != nil {
		return nil, err
	}
	q := &Quantizer{
		Options: options, Float: optimized.Model, Notes: optimized.Notes,
		layerOf: map[*onnx.Node]*Layer{}, seen: map[tap]*statistics{}, rounded: map[roundingKey]*rounded{},
	}
	if err := q.findLayers(); err != nil {
		return nil, err
	}
	if len(q.Layers) == 0 {
		return nil, q.whyNoLayers()
	}
	q.flow = newFlow(q.Float.Graph, q.layerOf)
	return q, nil
}

func (q *Quantizer) whyNoLayers() error {
	if len(q.layerOf) > 0 {
		return errors.New("--exclude leaves no layer to quantise")
	}
	if name, elem := narrowWeights(q.Float.Graph); name != "" {
		return fmt.Errorf("the model is already quantised: its weights, such as %q, are %v; start from the float32 model", name, elem)
	}
	return fmt.Errorf("the model has nothing to store as %s: no MatMul, Gemm, Conv, ConvTranspose, recurrent layer or Gather reads constant weights that it can hold", q.Options.To)
}

// Choice is the set of layers to quantise.
type Choice map[*Layer]bool

// Choose returns the choice of these layers.
func Choose(layers ...*Layer) Choice {
	choice := Choice{}
	for _, l := range layers {
		choice[l] = true
	}
	return choice
}

// Quantize returns the model with the chosen layers quantised. It shares tensors with Float.
func (q *Quantizer) Quantize(choice Choice) *onnx.Model {
	w := q.newWriter()
	w.chosen, w.onGrid = choice, q.valuesOnGrid(choice)
	m := w.model()
	m.Metadata = append(slices.Clip(m.Metadata), onnx.Property{Key: formatKey, Value: string(q.Options.To)})
	return m
}
