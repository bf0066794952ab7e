package plan

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// findStarts works out the shape with which each state starts, as far as the program shows it.
func (p *planner) findStarts() {
	var given, bound []dim.Dim // the dynamic sizes of the inputs that are not state, and the same axes of the boundary
	for i, input := range p.Inputs {
		for axis, size := range input.Shape {
			if !size.IsConst() && !slices.ContainsFunc(p.States, func(s State) bool { return s.Input == input }) {
				given, bound = append(given, size), append(bound, p.Boundary()[i].Shape[axis])
			}
		}
	}
	links := linksOf(p.Program)
	for k := range p.States {
		state := &p.States[k]
		for axis, size := range state.Input.Shape {
			start, known := links.start(size, state.Output.Shape[axis], given)
			switch {
			case axis == state.Axis || state.Once && !known:
				start = dim.Zero
			case !known:
				start = p.Boundary()[state.Input.Place].Shape[axis]
				state.Unsettled = append(state.Unsettled, axis)
			case !start.IsConst():
				start = bound[slices.Index(given, start)]
			}
			state.Start = append(state.Start, start)
		}
	}
}

// sizeLinks is what a program shows of how its sizes relate.
type sizeLinks struct {
	names    map[int]string
	equal    map[dim.Dim][]dim.Dim // by a guard, which may lie in a branch
	partners map[dim.Dim][]dim.Dim // what a size is broadcast with
	branches map[dim.Dim][]dim.Dim // the values that an If or a Loop may give a symbol
}

func linksOf(program *ir.Program) sizeLinks {
	links := sizeLinks{program.SymbolNames, map[dim.Dim][]dim.Dim{}, map[dim.Dim][]dim.Dim{}, map[dim.Dim][]dim.Dim{}}
	program.Body.Walk(func(n *ir.Node) {
		switch op := n.Op.(type) {
		case *ir.Guard:
			if s := op.Cond.Symbols(); len(s) == 2 && op.Cond == dim.Equal(s[0], s[1]) {
				links.equal[s[0]] = append(links.equal[s[0]], s[1])
				links.equal[s[1]] = append(links.equal[s[1]], s[0])
			}
		case *ir.View:
			for j, a := range op.Axes {
				if a == ir.Stay || a.Step.IsConst() {
					continue
				}
				if size := n.Inputs[0].Shape[a.From]; a.Step == dim.Not(dim.Equal(size, dim.One)) {
					links.partners[size] = append(links.partners[size], n.Output().Shape[j])
				}
			}
		case *ir.Loop:
			for i, v := range n.Outputs[:op.Carried] {
				for axis, size := range v.Shape {
					if slices.Contains(n.Defines, size) {
						links.branches[size] = append(links.branches[size], n.Inputs[2+i].Shape[axis], n.Regions[0].Results[1+i].Shape[axis])
					}
				}
			}
		case *ir.ReadDim:
			if value, known := n.Inputs[0].Symbolic(); known {
				links.branches[n.Defines[0]] = value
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

// start returns the first size of an axis of a state, which a step turns from size into next,
// and whether the program shows one.
func (l sizeLinks) start(size, next dim.Dim, given []dim.Dim) (dim.Dim, bool) {
	if size.IsConst() || slices.Contains(given, size) {
		return size, true
	}
	values := l.values(next)
	if slices.ContainsFunc(values, func(value dim.Dim) bool { return l.grows(size, value) }) {
		return dim.Zero, true
	}
	for _, value := range slices.Concat(l.equal[size], values, l.partners[size]) {
		if a := value.Atom(); a != nil && a.Kind == dim.KindBroadcast {
			value = a.Args[max(slices.IndexFunc(a.Args, func(arg dim.Dim) bool { return slices.Contains(given, arg) }), 0)]
		}
		if slices.Contains(given, value) || value.IsConst() {
			return value, true
		}
	}
	for _, other := range given {
		if name := l.names[size.LastSymbol()]; name != "" && other.Atom() != nil && name == l.names[other.LastSymbol()] {
			return other, true
		}
	}
	return size, false
}

// grows reports whether a step makes the size of an axis from its old one, other than by broadcasting.
func (l sizeLinks) grows(size, next dim.Dim) bool {
	if a := next.Atom(); a != nil && (a.IsSymbol() || a.Kind == dim.KindBroadcast) {
		return false
	}
	sources := next.Symbols()
	for i := 0; i < len(sources); i++ {
		for _, value := range l.branches[sources[i]] {
			sources = append(sources, slices.DeleteFunc(value.Symbols(), func(s dim.Dim) bool { return slices.Contains(sources, s) })...)
		}
	}
	return next != size && (dim.AtMost(size, next) || slices.Contains(sources, size))
}
