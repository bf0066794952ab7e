// Package outline separates a model's graph from its weights, so that another model with the
// same graph can supply them.
package outline

import (
	"errors"
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// An outline is an ONNX file in which each weight is a tensor without elements: its shape has
// a further first axis, of size 0. These mark what ONNX has no place for.
const (
	weightMark = "swappable" // the Doc of a weight's initialiser or attribute
	opsetKey   = "opset"     // in the Metadata of a node whose Opset is not the model's
)

// Of returns the outline of a model that is to be lowered with these options.
func Of(model *onnx.Model, options frontend.Options) ([]byte, error) {
	g, err := flatten(model, options)
	if err != nil {
		return nil, err
	}
	g.dropUnusedConstants(options)
	g.separateVectors(options)
	isWeight := newClassifier(g, options).isWeight
	var weights []*onnx.Initializer
	for _, init := range g.Initializers {
		if isWeight(init) {
			weights = append(weights, init)
		}
	}
	for _, init := range weights {
		init.Tensor, init.Doc = placeholder(init.Tensor), weightMark
	}
	for n := range g.AllNodes() {
		n.Doc, n.Metadata = "", nil
		if n.Opset != g.opsets[n.Domain] {
			n.Metadata = []onnx.Property{{Key: opsetKey, Value: strconv.Itoa(n.Opset)}}
		}
		for _, a := range n.Attrs {
			a.Doc = ""
			if t := attributeWeights(n, a); t != nil {
				*a = onnx.Attr{Name: a.Name, Kind: onnx.AttrTensor, Tensor: placeholder(t), Doc: weightMark}
			}
		}
	}
	g.ValueInfo = slices.DeleteFunc(g.ValueInfo, func(v *onnx.ValueInfo) bool { return !slices.Contains(options.Outputs, v.Name) })
	return onnx.Marshal(&onnx.Model{IRVersion: model.IRVersion, Opsets: g.opsets, Graph: g.Graph})
}

func placeholder(t *ir.Tensor) *ir.Tensor {
	return ir.NewTensor(t.Elem, slices.Concat([]int{0}, t.Shape)...)
}

// Filled is an outline with the weights of some model.
type Filled struct {
	Model *onnx.Model // its weights are sealed
	// Digest identifies the graph, whatever its names and its weights.
	Digest ir.Digest
}

// Fill gives an outline the weights of a model, or says where that model's graph first differs.
// The options are those given to Of. Weights of different owners are never taken for equal.
func Fill(outline []byte, model *onnx.Model, options frontend.Options, owner string) (*Filled, error) {
	filled, err := onnx.Parse(outline)
	if err != nil {
		return nil, errors.New("the record of the package's graph is damaged; run onnxc compile again")
	}
	for n := range filled.Graph.AllNodes() {
		for _, property := range n.Metadata {
			if opset, err := strconv.Atoi(property.Value); err == nil && property.Key == opsetKey {
				n.Opset = opset
			}
		}
	}
	given, err := flatten(model, options)
	if err != nil {
		return nil, err
	}
	m := newMatcher(filled.Graph, given.Graph, owner)
	if err := m.match(keptValues(options)); err != nil {
		return nil, err
	}
	return &Filled{filled, ir.Digest(m.digest.Sum(nil))}, nil
}
