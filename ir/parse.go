package ir

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/ir/library"
)

// The limits of Parse.
const (
	maxParsedElements = 1 << 22 // of all constants together
	maxParsedDepth    = 64
)

// ownOps holds an example of each operation of this package whose attributes are written as fields.
var ownOps = []Op{
	&Dims{}, &ReadDim{}, &Guard{}, &Reshape{}, &Concat{}, &Pad{}, &If{}, &Loop{},
	&Reduce{}, &Softmax{}, &MatMul{}, &Conv{}, &Gather{}, &Map{}, &Dense{},
	&Recurrence{}, &Fourier{}, &BlockMatMul{},
}

// Parse reads the text form that Program.String writes, without verifying it. Values may have
// any names, and comments are skipped. A constant that ends in "..." goes on with a fixed
// pattern. extra holds an example of each operation that another package defines.
func Parse(text string, extra ...Op) (*Program, error) {
	p := &parser{
		scanner: scanner{rest: text, program: &Program{SymbolNames: map[int]string{}}},
		ops:     slices.Concat(ownOps, extra),
		values:  map[string]*Value{},
	}
	if err := Catch(p.parseProgram); err != nil {
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(p.rest)], "\n"), err)
	}
	return p.program, nil
}

type parser struct {
	scanner
	ops    []Op
	values map[string]*Value
	depth  int
}

func (p *parser) parseProgram() {
	program, random := p.program, false
	for p.skipLines(); !p.sees("(") && !p.sees("{"); p.skipLines() {
		switch word := p.word(); word {
		case "name":
			id, isSymbol := p.dim().Symbol()
			expect(isSymbol, "expected a symbol")
			program.SymbolNames[id] = p.quoted()
		case "input":
			program.Inputs = append(program.Inputs, p.port())
		case "output":
			program.Outputs = append(program.Outputs, p.port())
		case "random":
			random = true
		case "state", "once":
			program.States = append(program.States, State{p.int(), p.int(), word == "once"})
		default:
			Failf("unexpected %q", word)
		}
	}
	program.Body = p.region()
	if params := program.Body.Params; random {
		expect(len(params) > 0, "there is no parameter for the randomness")
		program.Randomness = params[len(params)-1]
	}
	p.skipLines()
	if p.accept("unless") {
		program.General = &General{Unless: p.dim(), Program: &Program{SymbolNames: map[int]string{}}}
		p.program, p.values = program.General.Program, map[string]*Value{}
		p.parseProgram()
		p.program = program
	}
	expect(p.rest == "", "there is text after the program")
}

func (p *parser) port() Port {
	port := Port{Name: p.quoted(), Optional: p.accept("optional"), VariesInRank: p.accept("anyrank")}
	kind := slices.Index(portKindNames[:], p.word())
	expect(kind >= 0, "expected one of %v", portKindNames)
	port.Kind, port.Elem = PortKind(kind), p.elem()
	if p.accept("keys") {
		port.Keys = p.tensor(p.valueType())
	}
	return port
}

func (p *parser) region() *Region {
	p.depth++
	expect(p.depth <= maxParsedDepth, "regions are nested too deeply")
	b := &Builder{Program: p.program, Region: &Region{}}
	if p.accept("(") {
		p.list(")", func() { b.Region.Params = append(b.Region.Params, p.declaration(nil)) })
	}
	p.need("{")
	for p.skipLines(); !p.accept("return"); p.skipLines() {
		b.Append(p.node())
	}
	b.Region.Results = p.operands()
	p.skipLines()
	p.need("}")
	p.depth--
	return b.Region
}

func (p *parser) declaration(n *Node) *Value {
	p.need("%")
	name := p.word()
	expect(p.values[name] == nil, "%%%s is defined twice", name)
	p.values[name] = &Value{Type: p.valueType(), Node: n}
	return p.values[name]
}

func (p *parser) operands() []*Value {
	var values []*Value
	for more := p.sees("%"); more; more = p.accept(",") {
		p.need("%")
		name := p.word()
		expect(p.values[name] != nil, "%%%s is not defined", name)
		values = append(values, p.values[name])
	}
	return values
}

func (p *parser) node() *Node {
	n := &Node{}
	if p.sees("%") {
		p.list("=", func() { n.Outputs = append(n.Outputs, p.declaration(n)) })
	}
	switch name := p.word(); {
	case name == "const":
		checkCounts(n, 0, 1)
		n.Op = &Const{p.tensor(n.Output().Type)}
	case name == "view":
		n.Inputs = p.operands()
		checkCounts(n, 1, 1)
		n.Op = p.view(n.Output().Rank())
	case name == "call":
		call := &Call{Func: library.Func(p.word())}
		p.need("(")
		p.list(")", func() { call.Params = append(call.Params, p.param()) })
		n.Op, n.Inputs = call, p.operands()
	case 'A' <= name[0] && name[0] <= 'Z':
		n.Op, n.Inputs = &Elementwise{Fn(name)}, p.operands()
	default:
		i := slices.IndexFunc(p.ops, func(op Op) bool { return op.Name() == name })
		expect(i >= 0, "there is no operation %q", name)
		op := reflect.New(reflect.TypeOf(p.ops[i]).Elem())
		n.Op, n.Inputs = op.Interface().(Op), p.operands()
		p.fields(op.Elem())
	}
	if p.accept("defines") {
		n.Defines = p.dims()
	}
	for p.sees("(") || p.sees("{") {
		n.Regions = append(n.Regions, p.region())
	}
	expect(!slices.ContainsFunc(n.Inputs, func(v *Value) bool { return v.Node == n }), "a node reads its own output")
	p.need("\n")
	return n
}
