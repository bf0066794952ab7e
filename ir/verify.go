package ir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

// Verify checks the rules that every pass must keep: a value or symbol is defined once,
// before its uses and in their region or an enclosing one, and a node's types fit its operation.
func Verify(p *Program) error {
	if p.General != nil {
		if err := Verify(p.General.Program); err != nil {
			return fmt.Errorf("in the general program: %w", err)
		}
	}
	v := &verifier{symbols: p.Symbols, visible: map[*Value]bool{}, bound: map[dim.Dim]bool{}}
	return Catch(func() {
		inputs := p.Body.Params
		if p.Randomness != nil {
			expect(len(inputs) > 0 && inputs[len(inputs)-1] == p.Randomness, "the randomness is not the last parameter")
			inputs = inputs[:len(inputs)-1]
		}
		checkPorts("input", p.Inputs, inputs)
		checkPorts("output", p.Outputs, p.Body.Results)
		for _, param := range p.Body.Params {
			for _, d := range param.Shape {
				if _, isSymbol := d.Symbol(); isSymbol && !v.bound[d] {
					v.bind(d)
				}
			}
		}
		v.region(p.Body)
	})
}

// checkPorts allows no ports at all, as in a program that a test builds by hand.
func checkPorts(kind string, ports []Port, values []*Value) {
	width := 0
	for _, port := range ports {
		width += port.Width()
	}
	expect(len(ports) == 0 || width == len(values), "the %s ports take %d values, but the body has %d", kind, width, len(values))
}

// verifier holds, for values and symbols, true for those in scope and false for those that were.
type verifier struct {
	symbols int
	visible map[*Value]bool
	bound   map[dim.Dim]bool
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		Failf(format, args...)
	}
}

func (v *verifier) bind(symbol dim.Dim) {
	id, isSymbol := symbol.Symbol()
	expect(isSymbol && id < v.symbols, "%v is not one of the program's symbols", symbol)
	_, again := v.bound[symbol]
	expect(!again, "symbol %v is bound twice", symbol)
	v.bound[symbol] = true
}

func (v *verifier) useDims(ds []dim.Dim) {
	for _, d := range ds {
		if d.IsConst() || v.bound[d] {
			continue
		}
		for _, symbol := range d.Symbols() {
			expect(v.bound[symbol], "symbol %v is not bound here", symbol)
		}
	}
}

func (v *verifier) define(values []*Value, n *Node) {
	for i, value := range values {
		_, again := v.visible[value]
		expect(!again && value.Node == n, "value %d is also defined elsewhere", i)
		expect(value.Elem.Storage() != Invalid && value.Rank() <= MaxRank, "%v is not a valid type", value.Type)
		for _, d := range value.Shape {
			expect(!d.IsConst() || d.Offset() >= 0, "%v has a negative size", value.Type)
		}
		v.useDims(value.Shape)
		v.visible[value] = true
	}
}

func (v *verifier) use(kind string, values []*Value) {
	for i, value := range values {
		expect(v.visible[value], "%s %d is not defined here", kind, i)
	}
}

func (v *verifier) region(r *Region) {
	v.define(r.Params, nil)
	for _, n := range r.Nodes {
		if err := Catch(func() { v.node(n) }); err != nil {
			line, _, _ := strings.Cut(n.String(), "\n")
			Failf("%v\n\tin %s", err, line)
		}
	}
	v.use("result", r.Results)
	for _, param := range r.Params {
		v.visible[param] = false
	}
	for _, n := range r.Nodes {
		for _, output := range n.Outputs {
			v.visible[output] = false
		}
		for _, symbol := range n.Defines {
			v.bound[symbol] = false
		}
	}
}

func (v *verifier) node(n *Node) {
	v.use("input", n.Inputs)
	v.useDims(DimsOf(n.Op))
	// Inside its regions, a node's symbols have values only if they are dims of a parameter.
	var early []dim.Dim
	for _, r := range n.Regions {
		for _, param := range r.Params {
			early = append(early, param.Shape...)
		}
	}
	bindThose := func(inParams bool) {
		for _, symbol := range n.Defines {
			if slices.Contains(early, symbol) == inParams {
				v.bind(symbol)
			}
		}
	}
	bindThose(true)
	for _, r := range n.Regions {
		v.region(r)
	}
	bindThose(false)
	v.define(n.Outputs, n)
	if !checkControl(n) {
		expect(len(n.Regions) == 0 && len(n.Defines) == 0, "the operation has neither regions nor symbols")
		checkTypes(n)
	}
}

// checkControl checks the operations that bind symbols, and reports whether n is one.
func checkControl(n *Node) bool {
	isScalar := func(v *Value, elem DType) bool { return v.Elem == elem && v.Rank() == 0 }
	switch op := n.Op.(type) {
	case *ReadDim:
		checkCounts(n, 1, 0)
		expect(isScalar(n.Inputs[0], Int64) && len(n.Defines) == 1 && len(n.Regions) == 0, "it must bind one symbol to an int64 scalar")
		return true
	case *Custom:
		expect(len(n.Inputs) == len(op.Positions) && len(n.Regions) == 0, "it must have a position for each input, and no region")
	case *If:
		expect(len(n.Inputs) == 1 && isScalar(n.Inputs[0], Bool) && len(n.Regions) == 2, "it must have a bool scalar and two regions")
		for _, r := range n.Regions {
			expect(len(r.Params) == 0, "a branch has parameters")
			checkBinding(n, r.Results, n.Outputs, 0)
		}
	case *Loop:
		expect(len(n.Regions) == 1 && op.Carried >= 0 && len(n.Inputs) == 2+op.Carried && len(n.Outputs) >= op.Carried, "its counts are wrong")
		body, carried := n.Regions[0], n.Outputs[:op.Carried]
		expect(len(body.Params) == 1+op.Carried && len(body.Results) == 1+len(n.Outputs), "its body's counts are wrong")
		expect(isScalar(n.Inputs[0], Int64) && isScalar(n.Inputs[1], Bool) && isScalar(body.Params[0], Int64) && isScalar(body.Results[0], Bool),
			"its limit, iteration and conditions must be int64 and bool scalars")
		for i, v := range carried {
			checkSame(body.Params[1+i].Type, v.Type)
		}
		checkBinding(n, n.Inputs[2:], carried, 0)
		checkBinding(n, body.Results[1:1+op.Carried], carried, 0)
		checkBinding(n, body.Results[1+op.Carried:], n.Outputs[op.Carried:], 1)
		for _, v := range n.Outputs[op.Carried:] {
			expect(slices.Contains(n.Defines, v.Shape[0]), "a scanned output's first dim is not one of the node's symbols")
		}
	default:
		return false
	}
	for _, symbol := range n.Defines {
		expect(slices.ContainsFunc(n.Outputs, func(v *Value) bool { return slices.Contains(v.Shape, symbol) }), "no output binds %v", symbol)
	}
	return true
}

// checkBinding checks that values can become outputs, which have so many extra leading axes.
func checkBinding(n *Node, values, outputs []*Value, extra int) {
	expect(len(values) == len(outputs), "%d values for %d outputs", len(values), len(outputs))
	for i, v := range values {
		ok := v.Elem.Storage() == outputs[i].Elem.Storage() && v.Rank()+extra == outputs[i].Rank()
		for axis := 0; ok && axis < v.Rank(); axis++ {
			d := outputs[i].Shape[axis+extra]
			ok = d == v.Shape[axis] || slices.Contains(n.Defines, d)
		}
		expect(ok, "a value of type %v becomes one of type %v", v.Type, outputs[i].Type)
	}
}

func checkCounts(n *Node, inputs, outputs int) {
	expect(len(n.Inputs) == inputs && len(n.Outputs) == outputs, "it must have %d inputs and %d outputs", inputs, outputs)
}

func checkSame(have, want Type) {
	expect(have.Elem.Storage() == want.Elem.Storage() && slices.Equal(have.Shape, want.Shape), "%v should be %v", have, want)
}

func checkAxis(axis int, v *Value) {
	expect(0 <= axis && axis < v.Rank(), "%v has no axis %d", v.Type, axis)
}

func checkTypes(n *Node) {
	switch op := n.Op.(type) {
	case *Const:
		checkCounts(n, 0, 1)
		checkSame(n.Output().Type, Type{op.Tensor.Elem, dim.List(op.Tensor.Shape...)})
	case *Dims:
		checkCounts(n, 0, 1)
		count, static := n.Output().StaticCount()
		expect(static && count == len(op.Elems) && isSymbolicType(n.Output().Elem), "it cannot hold %d dims", len(op.Elems))
	case *Guard:
		checkCounts(n, 0, 0)
	case *View:
		checkView(n, op)
	case *Reshape:
		checkCounts(n, 1, 1)
		have, want := n.Inputs[0], n.Output()
		expect(have.Elem.Storage() == want.Elem.Storage() && dim.Equal(have.Count(), want.Count()) != dim.Zero, "the elements do not fit")
	case *Concat:
		checkCounts(n, max(len(n.Inputs), 1), 1)
		out, total := n.Output(), dim.Zero
		for _, x := range append([]*Value{out}, n.Inputs...) {
			checkAxis(op.Axis, x)
		}
		for _, x := range n.Inputs {
			checkSame(x.Type, Type{out.Elem, WithDim(out.Shape, op.Axis, x.Shape[op.Axis])})
			total = total.Add(x.Shape[op.Axis])
		}
		expect(dim.MayEqual(total, out.Shape[op.Axis]), "the parts add up to %v", total)
	case *Pad:
		checkCounts(n, 2, 1)
		x, shape := n.Inputs[0], slices.Clone(n.Inputs[0].Shape)
		expect(len(op.Before) == x.Rank() && len(op.After) == x.Rank(), "it needs amounts for each axis")
		for i := range shape {
			expect(!dim.AtMost(dim.Min(op.Before[i], op.After[i]), dim.Of(-1)), "an amount is negative")
			shape[i] = shape[i].Add(op.Before[i]).Add(op.After[i])
		}
		checkSame(n.Inputs[1].Type, Type{Elem: x.Elem})
		checkSame(n.Output().Type, Type{x.Elem, shape})
	case Library:
		checkShapes(n)
		checkKernel(n, op.Call(n))
	case Composite:
		checkExpansion(n, op)
	default:
		Failf("the operation is neither a Library nor a Composite")
	}
}

func checkView(n *Node, view *View) {
	checkCounts(n, 1, 1)
	x, out := n.Inputs[0], n.Output()
	expect(len(view.Start) == x.Rank() && len(view.Axes) == out.Rank() && x.Elem.Storage() == out.Elem.Storage(), "it does not fit its types")
	least, most := slices.Clone(view.Start), slices.Clone(view.Start)
	for j, a := range view.Axes {
		if a != Stay {
			checkAxis(a.From, x)
			reach := a.Step.Mul(out.Shape[j].Plus(-1))
			least[a.From], most[a.From] = least[a.From].Add(dim.Min(reach, dim.Zero)), most[a.From].Add(dim.Max(reach, dim.Zero))
		}
	}
	if count, static := out.StaticCount(); static && count > 0 {
		for i, size := range x.Shape {
			expect(!dim.AtMost(least[i], dim.Of(-1)) && !dim.AtMost(size, most[i]), "it leaves its input along axis %d", i)
		}
	}
}

// checkShapes checks the shapes of the primitives that kernels compute.
func checkShapes(n *Node) {
	switch op := n.Op.(type) {
	case *Elementwise:
		checkCounts(n, max(len(n.Inputs), 1), 1)
		for _, x := range n.Inputs {
			checkSame(x.Type, Type{x.Elem, n.Output().Shape})
		}
	case *Reduce:
		checkCounts(n, 1, 1)
		shape := n.Inputs[0].Shape
		expect(slices.IsSorted(op.Axes), "the axes are not sorted")
		for _, axis := range op.Axes {
			checkAxis(axis, n.Inputs[0])
			shape = WithDim(shape, axis, dim.One)
		}
		checkSame(n.Output().Type, Type{n.Inputs[0].Elem, shape})
	case *MatMul:
		checkCounts(n, 2, 1)
		x, out := n.Inputs[0], n.Output()
		expect(out.Rank() >= 2 && x.Rank() == out.Rank(), "the ranks do not fit")
		checkSame(x.Type, Type{out.Elem, WithDim(out.Shape, out.Rank()-1, x.Dim(-1))})
		checkSame(n.Inputs[1].Type, Type{out.Elem, WithDim(out.Shape, out.Rank()-2, x.Dim(-1))})
	case *Conv:
		checkCounts(n, 2, 1)
		b := scratchBuilder(n)
		checkSame(n.Output().Type, b.Conv(b.Region.Params[0], b.Region.Params[1], *op).Type)
	case *Gather:
		checkCounts(n, 2, 1)
		x := n.Inputs[0]
		checkAxis(op.Axis, x)
		checkSame(n.Output().Type, Type{x.Elem, slices.Concat(x.Shape[:op.Axis], n.Inputs[1].Shape, x.Shape[op.Axis+1:])})
	}
}

func checkExpansion(n *Node, op Composite) {
	defer func() {
		// An expansion indexes its operands without checking how many there are.
		if p := recover(); p != nil {
			Failf("its expansion fails: %s", fmt.Sprint(p))
		}
	}()
	outputs := expansionOf(n, op).Results
	expect(len(outputs) == len(n.Outputs), "it gives %d outputs", len(outputs))
	for i, v := range outputs {
		checkSame(v.Type, n.Outputs[i].Type)
	}
}

// expansionOf returns a composite's expansion as a region of its own, whose parameters stand for n's inputs.
func expansionOf(n *Node, op Composite) *Region {
	b := scratchBuilder(n)
	b.Region.Results = op.Expand(b, n, b.Region.Params)
	return b.Region
}

// scratchBuilder returns a builder for a program whose parameters have the types of n's inputs.
func scratchBuilder(n *Node) *Builder {
	b := NewProgram()
	b.Program.Symbols = 1 << 29 // above any program's symbols, and below those of dim.Parameter
	for _, v := range n.Inputs {
		b.Region.NewParam(v.Type)
	}
	return b
}
