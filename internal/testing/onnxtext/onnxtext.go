// Package onnxtext gives tests a short notation for ONNX models.
//
// A model is a list of statements, each ended by a new line:
//
//	opset 17
//	opset com.example 1
//	input x float32[batch, 3]
//	const w float32[3] 1 2 3          // without values: a fixed pattern in (-1, 1)
//	y, z = Split(x, _) axis=1         // _ is an omitted name; attributes as below
//	r = If(c) then_branch={ ... } else_branch={ ... }
//	u = com.example.Warp(y) rate=0.5 mode="fast" axes=[0, 1] gain=@gain
//	function com.example.Warp gain=2.0 { ... }
//	value y float32[batch, 1]
//	output y                          // with or without a type
package onnxtext

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"text/scanner"
	"unicode"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// Parse builds the model that text describes, unchecked, and panics on a syntax error.
func Parse(text string) *onnx.Model {
	p := parser{model: &onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}}}
	p.Init(strings.NewReader(text))
	p.Whitespace = 1<<' ' | 1<<'\t'
	p.IsIdentRune = func(r rune, _ int) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_./-+", r)
	}
	p.next()
	p.model.Graph = p.graph()
	return p.model
}

type parser struct {
	scanner.Scanner
	token string // "" at the end
	model *onnx.Model
}

func (p *parser) next() string {
	token := p.token
	p.Scan()
	p.token = p.TokenText()
	return token
}

func (p *parser) accept(token string) bool {
	if p.token != token {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		panic(fmt.Sprintf("%v: got %q, want %q", p.Position, p.token, token))
	}
}

func (p *parser) atEnd() bool { return p.token == "" || p.token == "\n" || p.token == "}" }

// list reads names or numbers up to and including end.
func (p *parser) list(end string) (items []string) {
	for p.token != "" && p.token != end {
		if item := p.next(); item == "_" {
			items = append(items, "")
		} else if item != "," {
			items = append(items, item)
		}
	}
	p.expect(end)
	return items
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *parser) graph() *onnx.Graph {
	g := &onnx.Graph{Name: "graph"}
	for !p.accept("") && !p.accept("}") {
		switch {
		case p.accept("\n"):
		case p.accept("opset"):
			domain, version := "", p.next()
			if !p.atEnd() {
				domain, version = version, p.next()
			}
			p.model.Opsets[domain] = must(strconv.Atoi(version))
		case p.accept("input"):
			g.Inputs = append(g.Inputs, p.valueInfo())
		case p.accept("output"):
			g.Outputs = append(g.Outputs, p.valueInfo())
		case p.accept("value"):
			g.ValueInfo = append(g.ValueInfo, p.valueInfo())
		case p.accept("const"):
			g.Initializers = append(g.Initializers, &onnx.Initializer{Name: p.next(), Tensor: p.tensor()})
		case p.accept("function"):
			p.function()
		default:
			n := &onnx.Node{Outputs: p.list("=")}
			n.Domain, n.OpType = splitOperator(p.next())
			p.expect("(")
			n.Opset, n.Inputs, n.Attrs = p.model.Opsets[n.Domain], p.list(")"), p.attrs()
			g.Nodes = append(g.Nodes, n)
		}
	}
	return g
}

func splitOperator(name string) (domain, op string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(dot, 0)], name[dot+1:]
}

func (p *parser) function() {
	f := &onnx.Function{Opsets: maps.Clone(p.model.Opsets)}
	f.Domain, f.Name = splitOperator(p.next())
	f.Defaults = p.attrs()
	p.expect("{")
	body := p.graph()
	f.Nodes = body.Nodes
	for _, in := range body.Inputs {
		f.Inputs = append(f.Inputs, in.Name)
	}
	for _, out := range body.Outputs {
		f.Outputs = append(f.Outputs, out.Name)
	}
	p.model.Functions = append(p.model.Functions, f)
}

func (p *parser) valueInfo() *onnx.ValueInfo {
	v := &onnx.ValueInfo{Name: p.next()}
	if !p.atEnd() {
		v.Type = p.valueType()
	}
	return v
}

func (p *parser) valueType() *onnx.Type {
	if p.accept("sequence") {
		return &onnx.Type{Kind: onnx.KindSequence, Inner: p.valueType()}
	}
	elem, ok := ir.ParseDType(p.next())
	if !ok {
		panic(fmt.Sprintf("%v: unknown element type", p.Position))
	}
	t := &onnx.Type{Elem: elem, HasShape: p.accept("[")}
	if !t.HasShape {
		return t
	}
	for _, item := range p.list("]") {
		dim := onnx.Dim{Size: -1, Name: strings.TrimPrefix(item, "?")}
		if size, err := strconv.ParseInt(item, 10, 64); err == nil {
			dim = onnx.Dim{Size: size}
		}
		t.Shape = append(t.Shape, dim)
	}
	return t
}

func (p *parser) tensor() *ir.Tensor {
	declared := p.valueType()
	var shape []int
	for _, d := range declared.Shape {
		shape = append(shape, int(d.Size))
	}
	t, patterned := ir.NewTensor(declared.Elem, shape...), p.atEnd()
	for i := range t.Len() {
		switch {
		case patterned:
			t.SetFloat(i, float64((i*37+p.Line*11)%127-63)/64)
		case t.Elem == ir.String:
			ir.Data[string](t)[i] = must(strconv.Unquote(p.next()))
		case t.Elem.IsFloat():
			t.SetFloat(i, must(strconv.ParseFloat(p.next(), 64)))
		default:
			t.SetInt(i, must(strconv.ParseInt(p.next(), 10, 64)))
		}
	}
	return t
}

func (p *parser) attrs() (attrs []*onnx.Attr) {
	for !p.atEnd() && p.token != "{" {
		a := &onnx.Attr{Name: p.next()}
		p.expect("=")
		_, isTensor := ir.ParseDType(p.token)
		switch {
		case isTensor:
			a.Kind, a.Tensor = onnx.AttrTensor, p.tensor()
		case p.accept("{"):
			a.Kind, a.Graph = onnx.AttrGraph, p.graph()
		case p.accept("@"):
			a.Kind, a.Ref = onnx.AttrFloat, p.next()
			if p.accept("[") { // @axes[] is a list of integers
				p.expect("]")
				a.Kind = onnx.AttrInts
			}
		case p.accept("["):
			a.Kind = onnx.AttrInts
			for _, item := range p.list("]") {
				if item[0] == '"' {
					a.Kind, a.Strings = onnx.AttrStrings, append(a.Strings, must(strconv.Unquote(item)))
				} else if strings.Contains(item, ".") {
					a.Kind, a.Floats = onnx.AttrFloats, append(a.Floats, float32(must(strconv.ParseFloat(item, 32))))
				} else {
					a.Ints = append(a.Ints, must(strconv.ParseInt(item, 10, 64)))
				}
			}
		case p.token[0] == '"':
			a.Kind, a.String = onnx.AttrString, must(strconv.Unquote(p.next()))
		case strings.Contains(p.token, "."):
			a.Kind, a.Float = onnx.AttrFloat, float32(must(strconv.ParseFloat(p.next(), 32)))
		default:
			a.Kind, a.Int = onnx.AttrInt, must(strconv.ParseInt(p.next(), 10, 64))
		}
		attrs = append(attrs, a)
	}
	return attrs
}
