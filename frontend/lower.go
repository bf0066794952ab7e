// Package frontend lowers ONNX models to the IR, with a function for each operator.
//
// It is part of the compiler's insides, not an API.
package frontend

import (
	"fmt"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Options adapts a model as it is lowered. Each field is one of the command's flags.
type Options struct {
	Dims         map[string]int      // --dim
	Shapes       map[string][]string // --shape: each entry a size or a name
	Consts       map[string]string   // --const
	Outputs      []string            // --output
	ChannelsLast []string            // --channels-last
	States       [][2]string         // --state: input, output
}

// value is what an ONNX name stands for.
type value interface{ isValue() }

type tensor struct{ *ir.Value }

func (tensor) isValue() {}

// scope holds the values of one graph.
type scope struct {
	outer  *scope
	values map[string]value
}

func (s *scope) lookup(name string) value {
	for ; s != nil; s = s.outer {
		if v, ok := s.values[name]; ok {
			return v
		}
	}
	return nil
}

// Lower turns a model into a program whose values all have storage types.
func Lower(model *onnx.Model, _ Options) (*ir.Program, error) {
	model, err := model.InlineFunctions()
	if err != nil {
		return nil, err
	}
	b := ir.NewProgram()
	s := &scope{values: map[string]value{}}
	for _, init := range model.Graph.Initializers {
		s.values[init.Name] = tensor{b.Const(init.Tensor)}
	}
	for _, input := range model.Graph.RunInputs() {
		if input.Type == nil || input.Type.Kind != onnx.KindTensor || !input.Type.HasShape {
			return nil, fmt.Errorf("input %q has no rank", input.Name)
		}
		t := ir.Type{Elem: input.Type.Elem}
		for _, d := range input.Type.Shape {
			if d.Size < 0 {
				t.Shape = append(t.Shape, b.Program.NewSize())
			} else {
				t.Shape = append(t.Shape, dim.Of(d.Size))
			}
		}
		s.values[input.Name] = tensor{b.Region.NewParam(t)}
		b.Program.Inputs = append(b.Program.Inputs, ir.Port{Name: input.Name, Doc: input.Doc, Elem: t.Elem})
	}
	for _, source := range model.Graph.Nodes {
		if err := ir.Catch(func() { s.lowerNode(b, source) }); err != nil {
			return nil, fmt.Errorf("%v, opset %d: %w", source, source.Opset, err)
		}
	}
	for _, output := range model.Graph.Outputs {
		v := s.lookup(output.Name).(tensor).Value
		b.Region.Results = append(b.Region.Results, v)
		b.Program.Outputs = append(b.Program.Outputs, ir.Port{Name: output.Name, Doc: output.Doc, Elem: v.Elem})
	}
	b.Program.Widen()
	return b.Program, nil
}

func (s *scope) lowerNode(b *ir.Builder, source *onnx.Node) {
	op, ok := findOperator(source.Domain, source.OpType)
	if !ok {
		ir.Failf("the operator is not supported")
	}
	n := &node{Builder: b, source: source, opset: source.Opset, scope: s, read: map[string]bool{}, outputs: make([]value, len(source.Outputs))}
	for _, name := range source.Inputs {
		n.inputs = append(n.inputs, s.lookup(name))
	}
	b.Origins = []ir.Origin{{Name: source.Name, OpType: source.OpType}}
	op.lower(n)
	n.ignore("consumed_inputs") // a memory hint of opsets 1 to 5
	for _, a := range source.Attrs {
		if !n.read[a.Name] {
			ir.Failf("attribute %q is not supported", a.Name)
		}
	}
	for i, name := range source.Outputs {
		if name != "" && n.outputs[i] == nil {
			ir.Failf("output %q is not one that the operator gives", name)
		} else if name != "" {
			s.values[name] = n.outputs[i]
		}
	}
}
