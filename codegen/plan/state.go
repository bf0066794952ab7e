package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// State is an output that a stream feeds back to an input.
type State struct {
	Input, Output *kernel.Buffer
	// Start is the shape of the zeros that a stream starts with. A size that is not
	// constant is that of an axis of some input.
	Start []dim.Dim
	// Axis is the axis along which a stream appends in place, or -1.
	Axis int
	// Where there is such an axis, the input and the output each lie as if it had the size
	// of a symbol, their capacity. That and Plan.Appends are set before the first step.
	InputCapacity, OutputCapacity dim.Dim
}

// Extent returns the operand that covers all of a buffer's memory, the gaps in a state included.
func (p *Plan) Extent(b *kernel.Buffer) kernel.Operand {
	shape := b.Shape
	for _, state := range p.States {
		if state.Axis >= 0 && b == state.Input {
			shape = ir.WithDim(shape, state.Axis, state.InputCapacity)
		} else if state.Axis >= 0 && b == state.Output {
			shape = ir.WithDim(shape, state.Axis, state.OutputCapacity)
		}
	}
	return kernel.Operand{Type: ir.TypeOf(b.Elem, shape...), Buffer: b, Strides: ir.RowMajor(shape)}
}

// port returns where an input or output lies.
func (p *planner) port(b *kernel.Buffer) kernel.Operand {
	o := p.Extent(b)
	o.Shape = b.Shape
	return o
}

// allowAppending gives capacities to a state whose output is its input with more joined on,
// if the inputs' shapes tell how much.
func (p *planner) allowAppending(state *State) {
	param, result := p.Program.Body.Params[state.Input.Place], p.Program.Body.Results[state.Output.Place]
	concat, ok := ir.OpOf[*ir.Concat](result)
	if !ok || result.Node.Inputs[0] != param || param.Shape[concat.Axis].IsConst() ||
		!slices.Equal(ir.WithDim(param.Shape, concat.Axis, result.Shape[concat.Axis]), result.Shape) ||
		bindings(p.Program.Body)(result.Shape...) > 0 {
		return
	}
	if p.Appends == dim.Zero {
		p.Appends = p.Program.NewSize()
	}
	state.Axis, state.InputCapacity, state.OutputCapacity = concat.Axis, p.Program.NewSize(), p.Program.NewSize()
}

// copyPart copies an input of a Concat to its place, where a stream may have it already.
func (p *planner) copyPart(dst, src kernel.Operand) {
	for _, state := range p.States {
		if state.Axis >= 0 && samePlace(src, p.port(state.Input)) && samePlace(dst, p.port(state.Output)) {
			p.add(&If{Cond: dim.Equal(p.Appends, dim.Zero), Then: p.block(func() { p.copy(dst, src) })})
			return
		}
	}
	p.copy(dst, src)
}

// findStates describes the program's states, before any step is planned.
func (p *planner) findStates() {
	program := p.Program
	if len(program.States) == 0 {
		return
	}
	first := func(ports []ir.Port, index int) (at int) {
		for _, port := range ports[:index] {
			at += port.Width()
		}
		return at
	}
	for _, pair := range program.States {
		p.States = append(p.States, State{Input: p.Inputs[first(program.Inputs, pair.Input)], Output: p.Outputs[first(program.Outputs, pair.Output)], Axis: -1})
	}
	var given []dim.Dim // the dynamic sizes of the inputs that are not state
	for _, input := range p.Inputs {
		if !slices.ContainsFunc(p.States, func(s State) bool { return s.Input == input }) {
			given = append(given, slices.DeleteFunc(slices.Clone(input.Shape), dim.Dim.IsConst)...)
		}
	}
	links := linksOf(program)
	for k, state := range p.States {
		p.allowAppending(&p.States[k])
		for axis, size := range state.Input.Shape {
			p.States[k].Start = append(p.States[k].Start, links.start(size, state.Output.Shape[axis], given))
		}
	}
}

// sizeLinks is what a program shows of how its sizes relate.
type sizeLinks struct {
	names    map[int]string
	equal    map[dim.Dim][]dim.Dim // by a guard, which may lie in a branch
	branches map[dim.Dim][]dim.Dim // the values that an If may give a symbol
}

func linksOf(program *ir.Program) sizeLinks {
	links := sizeLinks{program.SymbolNames, map[dim.Dim][]dim.Dim{}, map[dim.Dim][]dim.Dim{}}
	program.Body.Walk(func(n *ir.Node) {
		switch op := n.Op.(type) {
		case *ir.Guard:
			if s := op.Cond.Symbols(); len(s) == 2 && op.Cond == dim.Equal(s[0], s[1]) {
				links.equal[s[0]], links.equal[s[1]] = append(links.equal[s[0]], s[1]), append(links.equal[s[1]], s[0])
			}
		case *ir.If:
			for i, v := range n.Outputs {
				for axis, size := range v.Shape {
					if slices.Contains(n.Defines, size) {
						links.branches[size] = append(links.branches[size], n.Regions[0].Results[i].Shape[axis], n.Regions[1].Results[i].Shape[axis])
					}
				}
			}
		}
	})
	return links
}

// values returns what a size may be, looking through branches.
func (l sizeLinks) values(size dim.Dim) []dim.Dim {
	values := []dim.Dim{size}
	for i := 0; i < len(values); i++ {
		for _, value := range l.branches[values[i]] {
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return values
}

// start returns the first size of an axis of a state, which a step turns from size into next.
func (l sizeLinks) start(size, next dim.Dim, given []dim.Dim) dim.Dim {
	if size.IsConst() || slices.Contains(given, size) {
		return size
	}
	values := l.values(next)
	if slices.ContainsFunc(values, func(value dim.Dim) bool { return grows(size, value) }) {
		return dim.Zero
	}
	for _, value := range slices.Concat(l.equal[size], values) {
		if a := value.Atom(); a != nil && a.Kind == dim.KindBroadcast {
			value = a.Args[max(slices.IndexFunc(a.Args, func(arg dim.Dim) bool { return slices.Contains(given, arg) }), 0)]
		}
		if slices.Contains(given, value) || value.IsConst() {
			return value
		}
	}
	for _, other := range given {
		if name := l.names[size.LastSymbol()]; name != "" && other.Atom() != nil && name == l.names[other.LastSymbol()] {
			return other
		}
	}
	if len(given) > 0 {
		return given[0] // most likely the batch
	}
	return size
}

// grows reports whether a step makes the size of an axis from its old one, other than by broadcasting.
func grows(size, next dim.Dim) bool {
	if a := next.Atom(); next == size || a != nil && a.Kind == dim.KindBroadcast {
		return false
	}
	return dim.AtMost(size, next) || slices.Contains(next.Symbols(), size)
}
