package frontend

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// scope holds the values that have been built in one region.
type scope struct {
	outer  *scope
	values map[string]lowering.Value
	effort *effort // shared by all scopes; nil until one needs it
	custom customOperators
}

func (s *scope) nested() *scope {
	if s.effort == nil {
		s.effort = &effort{}
	}
	return &scope{outer: s, values: map[string]lowering.Value{}, effort: s.effort, custom: s.custom}
}

func (s *scope) lookup(name string) lowering.Value {
	for ; s != nil; s = s.outer {
		if v, ok := s.values[name]; ok {
			return v
		}
	}
	return nil
}

// lowerGraph builds a graph on the given inputs and returns its outputs. firstSymbol is as in a path.
func (s *scope) lowerGraph(b *ir.Builder, g *onnx.Graph, inputs []lowering.Value, firstSymbol int) []lowering.Value {
	declared := g.RunInputs()
	if len(declared) != len(inputs) {
		ir.Failf("the subgraph has %d inputs, but is given %d", len(declared), len(inputs))
	}
	p := &path{b: b, scope: s.nested(), firstSymbol: firstSymbol}
	for i, input := range declared {
		p.scope.values[input.Name] = inputs[i]
	}
	for _, output := range g.Outputs {
		p.results = append(p.results, output.Name)
	}
	origins := b.Origins
	p.enter(g)
	p.runUntil(0)
	b.Origins = origins
	return p.values(p.results)
}

// lowerNode builds one node and records its outputs.
func (s *scope) lowerNode(b *ir.Builder, source *onnx.Node) {
	op, ok := findOperator(s, source.Domain, source.OpType)
	if outputs := s.custom[OperatorName(source)]; outputs != nil {
		op.Lower = func(n *lowering.Node) { lowerCustom(n, outputs) }
	} else if !ok {
		ir.Failf("the operator is not supported")
	}
	n := s.newNode(b, source)
	op.Lower(n)
	n.CheckAttrs()
	n.CheckInputs()
	for i, name := range source.Outputs {
		if name == "" {
			continue
		}
		if n.Outputs[i] == nil {
			ir.Failf("output %q is not one that the operator gives", name)
		}
		s.values[name] = n.Outputs[i]
	}
}

func (s *scope) newNode(b *ir.Builder, source *onnx.Node) *lowering.Node {
	var inputs []lowering.Value
	for _, name := range source.Inputs {
		inputs = append(inputs, s.lookup(name))
	}
	b.Origins = originsOf(source)
	return lowering.NewNode(b, source, inputs)
}

func originsOf(source *onnx.Node) []ir.Origin {
	if source.Name == "" && len(source.Outputs) > 0 {
		return []ir.Origin{{Name: source.Outputs[0], OpType: source.OpType}}
	}
	return []ir.Origin{{Name: source.Name, OpType: source.OpType}}
}

// blame runs lower, and has whatever ends it name the node.
func blame(program *ir.Program, source *onnx.Node, lower func()) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case *ir.TypeError:
			panic(&ir.TypeError{Message: locate(source, p.InTermsOf(program)), Unmet: p.Unmet})
		case lowering.Refusal:
			panic(lowering.Refusal{Message: locate(source, p.Message)})
		case lowering.Undecided:
			panic(p)
		default:
			panic(lowering.Refusal{Message: locate(source, fmt.Sprintf("cannot be compiled (%v); unless the node is malformed, this is a fault in onnxc", p))})
		}
	}()
	lower()
}

// locate puts the node before a message, unless that already starts with a node inside or after it.
func locate(source *onnx.Node, message string) string {
	op := escaped(source.OpType)
	switch {
	case strings.HasPrefix(message, `node "`) || strings.HasPrefix(message, `the node that computes "`):
		return message
	case source.Name == "" && len(source.Outputs) > 0:
		return fmt.Sprintf("the node that computes %q (%s, opset %d): %s", source.Outputs[0], op, source.Opset, message)
	}
	return fmt.Sprintf("node %q (%s, opset %d): %s", source.Name, op, source.Opset, message)
}

// escaped makes a model's text safe for a terminal.
func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
