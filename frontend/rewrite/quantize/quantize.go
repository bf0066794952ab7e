// Package quantize stores a model's weights, and perhaps its activations, in fewer bits, and
// leaves it standard ONNX. It runs nothing: a caller that has data runs the models that
// Probe and Switchable return.
package quantize

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite"
	"github.com/onnxc/onnxc/ir"
)

// Format is what weights are stored as.
type Format string

// The formats.
const (
	Int8    Format = "int8"
	Int4    Format = "int4"
	Float16 Format = "float16"
)

// Accelerator is a runtime that wants a static model in a form of its own.
type Accelerator string

// The accelerators.
const (
	QNN      Accelerator = "qnn"
	TensorRT Accelerator = "tensorrt"
)

// Options says how to quantise.
type Options struct {
	To          Format
	Static      bool        // activations have fixed ranges, which need a Probe
	For         Accelerator // if not "", it goes with Static
	Symmetric   bool        // weights and static activations are int8 about zero, and biases stay float32
	ReduceRange bool        // weights are int8, and use 7 bits
	Exclude     []string    // the names of layers to leave as they are
	Optimize    rewrite.Options
}

// leastOpset returns the first opset that has the operators of the result.
func (o Options) leastOpset() int {
	switch {
	case o.To == Int4:
		return 21 // DequantizeLinear in blocks
	case o.For == QNN:
		return 21 // QuantizeLinear to 16 bits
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
	Bases   []*Layer // those that stay in float32, because their weights serve as a fixed basis
	Notes   []string

	layerOf   map[*onnx.Node]*Layer // has those that stay in float32 too
	flow      *flow
	seen      map[tap]*statistics
	grids     map[string]grid // of static activations, by name
	rounded   map[roundingKey]*rounded
	constants map[string]*ir.Tensor // for QNN
	units     map[*onnx.Node]*Layer // for QNN: the other nodes that compute on integers, each if this layer does
	narrow    ir.DType              // what the original stores its float32 weights as, if that is narrower
}

// New optimises a model, which it leaves as it is, and finds its layers.
func New(m *onnx.Model, options Options) (*Quantizer, error) {
	if err := checkNotQuantized(m, options.To); err != nil {
		return nil, err
	}
	m, err := m.InlineFunctions()
	if err != nil {
		return nil, err
	}
	options.Optimize.WidenWeights = true
	options.Symmetric = options.Symmetric || options.For == TensorRT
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
		Options: options, Float: optimized.Model, Notes: optimized.Notes, narrow: optimized.Widened,
		layerOf: map[*onnx.Node]*Layer{}, seen: map[tap]*statistics{}, rounded: map[roundingKey]*rounded{},
	}
	if options.To != Float16 {
		widenLayers(q.Float)
	}
	if options.For == QNN {
		if err := q.prepareForQNN(); err != nil {
			return nil, err
		}
	}
	if err := q.findLayers(); err != nil {
		return nil, err
	}
	if len(q.Layers) == 0 && len(q.Bases) == 0 {
		return nil, q.whyNoLayers()
	}
	return q, nil
}

// MayDrop reports whether the outputs can be free of a NaN that an input holds, as in its padding.
func (q *Quantizer) MayDrop(input string) bool { return q.flow.droppable[input] }

func (q *Quantizer) whyNoLayers() error {
	if len(q.Options.Exclude) > 0 {
		return errors.New("--exclude leaves no layer to quantise")
	}
	if name, elem := narrowWeights(q.Float.Graph); name != "" {
		return fmt.Errorf("the model is already quantised: its weights, such as %q, are %v; start from the float32 model", name, elem)
	}
	return fmt.Errorf("the model has nothing to store as %s: no MatMul, Gemm, Conv, ConvTranspose, recurrent layer or Gather reads constant weights that it can hold", q.Options.To)
}

// Choice is the set of layers to quantise.
type Choice map[*Layer]bool

// Choose returns the choice of these layers, and of those that share their weights.
func Choose(layers ...*Layer) Choice {
	choice := Choice{}
	for _, l := range layers {
		for _, sharer := range l.sharers {
			choice[sharer] = true
		}
	}
	return choice
}

// Quantize returns the model with the chosen layers quantised. It shares tensors with Float.
func (q *Quantizer) Quantize(choice Choice) *onnx.Model {
	m := q.newWriter(choice).model()
	m.Metadata = slices.DeleteFunc(slices.Clone(m.Metadata), func(p onnx.Property) bool { return p.Key == formatKey })
	m.Metadata = append(m.Metadata, onnx.Property{Key: formatKey, Value: string(q.Options.To)})
	return m
}
