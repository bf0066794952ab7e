package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Inline moves the nodes of a nested builder, and what it knows, to b's position.
func (b *Builder) Inline(inner *Builder) {
	b.Region.Nodes = append(b.Region.Nodes, inner.Region.Nodes...)
	for cond := range inner.holds {
		b.Learn(cond)
	}
	for v, ds := range inner.reads {
		b.rememberRead(v, ds)
	}
}

// Branches is an If under construction. Build both Arms, set their regions' Results, and call Join.
type Branches struct {
	Arms [2]*Builder // then, else

	outer       *Builder
	cond        *Value
	firstSymbol int
}

// Branch starts an If on a bool scalar. Each arm knows what the condition says about sizes.
func (b *Builder) Branch(cond *Value) *Branches {
	branches := &Branches{[2]*Builder{b.Nested(), b.Nested()}, b, cond, b.Program.Symbols}
	if known, ok := cond.Symbolic(); ok {
		branches.Arms[0].Learn(known[0])
		branches.Arms[1].Learn(dim.Not(known[0]))
	}
	return branches
}

// IsOuter reports whether d has a meaning outside the arms.
func (c *Branches) IsOuter(d dim.Dim) bool { return d.LastSymbol() < c.firstSymbol }

// Join adds the If and returns the results of whichever arm runs, which must agree in element
// type and rank. A size that is not the same in both becomes a symbol.
func (c *Branches) Join() []*Value {
	b, yes, no := c.outer, c.Arms[0].Region, c.Arms[1].Region
	joined := make([]*Value, len(yes.Results))
	symbols := map[[2]dim.Dim]dim.Dim{}
	var defines []dim.Dim
	var types []Type
	var yesResults, noResults []*Value
	for i, x := range yes.Results {
		y := no.Results[i]
		if x.Elem.Storage() != y.Elem.Storage() || x.Rank() != y.Rank() {
			Failf("one branch gives %v and the other %v", x.Type, y.Type)
		}
		joined[i] = c.joinOutside(x, y)
		if joined[i] != nil {
			continue
		}
		shape := slices.Clone(x.Shape)
		for axis, d := range shape {
			pair := [2]dim.Dim{d, y.Shape[axis]}
			if pair[0] == pair[1] && c.IsOuter(d) {
				continue
			}
			if _, seen := symbols[pair]; !seen {
				symbols[pair] = b.Program.NewSize()
				defines = append(defines, symbols[pair])
			}
			shape[axis] = symbols[pair]
		}
		types = append(types, Type{x.Elem, shape})
		yesResults, noResults = append(yesResults, x), append(noResults, y)
	}
	yes.Results, no.Results = yesResults, noResults
	n := b.NewNode(&If{}, []*Value{c.cond}, types...)
	n.Regions, n.Defines = []*Region{yes, no}, defines
	b.Append(n)
	next := 0
	for i := range joined {
		if joined[i] == nil {
			joined[i] = n.Outputs[next]
			next++
		}
	}
	return joined
}

// joinOutside returns the choice between x and y if it needs no If, so that shape
// arithmetic stays symbolic across a branch.
func (c *Branches) joinOutside(x, y *Value) *Value {
	if x == y {
		return x
	}
	xs, xKnown := x.Symbolic()
	ys, yKnown := y.Symbolic()
	cond, condKnown := c.cond.Symbolic()
	if !xKnown || !yKnown || !slices.Equal(x.Shape, y.Shape) {
		return nil
	}
	elems := slices.Clone(xs)
	for i := range elems {
		if !c.IsOuter(xs[i]) || !c.IsOuter(ys[i]) || xs[i] != ys[i] && !condKnown {
			return nil
		}
		if xs[i] != ys[i] {
			elems[i] = dim.Select(cond[0], xs[i], ys[i])
		}
	}
	shape, _ := dim.Consts(x.Shape)
	return c.outer.DimTensor(x.Elem, elems, shape...)
}

// LoopBody builds one iteration, and returns the results that Loop describes.
type LoopBody func(b *Builder, iteration *Value, carried []*Value) (proceed *Value, next, scanned []*Value)

// Loop adds a loop and returns the last carried values and the stacked scanned ones.
// It builds the body again for as long as it finds carried sizes that change.
func (b *Builder) Loop(limit, proceed *Value, carried []*Value, body LoopBody) []*Value {
	firstSymbol := b.Program.Symbols
	var defines []dim.Dim
	define := func() dim.Dim {
		defines = append(defines, b.Program.NewSize())
		return defines[len(defines)-1]
	}
	types := make([]Type, len(carried))
	for i, v := range carried {
		types[i] = v.Type
	}
	for {
		inner := b.Nested()
		iteration := inner.Region.NewParam(Type{Elem: Int64})
		for _, t := range types {
			inner.Region.NewParam(t)
		}
		again, next, scanned := body(inner, iteration, slices.Clone(inner.Region.Params[1:]))
		known := len(defines)
		for i, v := range next {
			if v.Elem.Storage() != types[i].Elem.Storage() || v.Rank() != types[i].Rank() {
				Failf("a loop-carried value changes from %v to %v", types[i], v.Type)
			}
			shape := slices.Clone(v.Shape)
			for axis, d := range types[i].Shape {
				switch {
				case slices.Contains(defines, d): // known to change
				case inner.Facts().Equal(d, shape[axis]) == dim.One:
					shape[axis] = d
				default:
					types[i].Shape = WithDim(types[i].Shape, axis, define())
				}
			}
			next[i] = inner.View(v, IdentityView(v.Rank()), shape)
		}
		if len(defines) > known {
			continue
		}
		inner.Region.Results = slices.Concat([]*Value{again}, next, scanned)
		var count dim.Dim
		for i, v := range scanned {
			if i == 0 {
				count = define()
			}
			shape := []dim.Dim{count}
			for _, d := range v.Shape {
				// The body's guards do not run if there is no iteration.
				if d.LastSymbol() >= firstSymbol || !b.Facts().AtMost(dim.Zero, d) {
					d = define()
				}
				shape = append(shape, d)
			}
			types = append(types, Type{v.Elem, shape})
		}
		n := b.NewNode(&Loop{len(carried)}, slices.Concat([]*Value{limit, proceed}, carried), types...)
		n.Regions, n.Defines = []*Region{inner.Region}, defines
		b.Append(n)
		return b.countIterations(n, len(carried))
	}
}

// countIterations returns a loop's outputs, with its limit as their count if it cannot end early.
func (b *Builder) countIterations(n *Node, carried int) []*Value {
	outputs := slices.Clone(n.Outputs)
	first, _ := n.Inputs[1].Splat()
	later, _ := n.Regions[0].Results[0].Splat()
	if limit, ok := n.Inputs[0].Symbolic(); ok && first == 1 && later == 1 {
		for i, v := range outputs[carried:] {
			outputs[carried+i] = b.Conform(v, WithDim(v.Shape, 0, b.Facts().Max(limit[0], dim.Zero)), "a scan output")
		}
	}
	return outputs
}
