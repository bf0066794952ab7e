package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Gathering is a map without reductions that gathers some of its inputs as it reads them. After
// the map's inputs come the int32 indices of each lookup in turn, in range and not negative.
type Gathering struct {
	Expr    ir.Expr
	Shape   []dim.Dim
	Lookups []Lookup
}

// Lookup gathers an input along each of Axes in turn, and then views it in the map's shape.
// If there are several axes, they differ and their indices are vectors. Unless the elements
// have 32 bits, the indices must not change along the map's last axis.
type Lookup struct {
	Input int
	Axes  []int
	View  ir.View
}

// Name implements ir.Op.
func (*Gathering) Name() string { return "gathering" }

// own returns the number of the map's inputs among all.
func (g *Gathering) own(all int) int {
	for _, l := range g.Lookups {
		all -= len(l.Axes)
	}
	return all
}

// Expand implements ir.Composite.
func (g *Gathering) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	inputs, indices := slices.Clone(inputs), inputs[g.own(len(inputs)):]
	for _, l := range g.Lookups {
		x := inputs[l.Input]
		for _, axis := range l.Axes {
			x, indices = b.Gather(x, axis, indices[0]), indices[1:]
		}
		inputs[l.Input] = b.View(x, &l.View, g.Shape)
	}
	return []*ir.Value{b.Broadcast(g.Expr.Build(b, inputs, g.Shape, nil)[0], g.Shape)}
}

// indirection moves an input by an index operand's element times a stride.
type indirection struct {
	input, index int
	stride       dim.Dim
}

// Launches implements kernel.Generator.
func (g *Gathering) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	// Each table and its indices are seen in the map's shape: along any axis, one of them moves.
	seen, next := slices.Clone(inputs), g.own(len(inputs))
	var indirections []indirection
	for _, l := range g.Lookups {
		table, first := &seen[l.Input], next
		for _, axis := range l.Axes {
			index := &seen[next]
			indirections = append(indirections, indirection{l.Input, next, table.Strides[axis]})
			before, after := make([]dim.Dim, axis), make([]dim.Dim, len(table.Strides)-axis-1)
			table.Strides = slices.Concat(table.Strides[:axis], make([]dim.Dim, index.Rank()), table.Strides[axis+1:])
			index.Strides = slices.Concat(before, index.Strides, after)
			next++
		}
		*table = table.View(&l.View, g.Shape)
		for k := first; k < next; k++ {
			seen[k] = seen[k].View(&l.View, g.Shape)
		}
	}
	j := newJob(&ir.Map{Expr: g.Expr, Shape: g.Shape}, seen, outputs)
	if extent(j.kept) == dim.Zero {
		return nil
	}
	j.indirections = indirections
	return []*kernel.Launch{j.launch(j.schedule(), dim.One)}
}

// gathersLanes reports whether an input's index changes along the lane axis.
func (s *schedule) gathersLanes(input int) bool {
	return slices.ContainsFunc(s.indirections, func(in indirection) bool {
		return in.input == input && s.laneAxis().strides[in.index] != dim.Zero
	})
}

// follow applies the indirections whose indices do not change along the inner axes.
func (e *emitter) follow(c cursor, inner []axis) cursor {
	c.at = slices.Clone(c.at)
	var pending []indirection
	for _, in := range c.pending {
		if moves(in.index, inner) {
			pending = append(pending, in)
			continue
		}
		index := e.b.LoadInt(vec.I32, c.at[in.index])
		c.at[in.input] = c.at[in.input].Index(index.Mul(e.args.Dim(in.stride)), e.elems[in.input].Size())
	}
	c.pending = pending
	return c
}

func (c cursor) awaits(input int) bool {
	return slices.ContainsFunc(c.pending, func(in indirection) bool { return in.input == input })
}

// gather reads an input whose index changes along the lane axis. Lanes past count read position 0.
func (e *emitter) gather(c cursor, input int, count vec.Int) vec.Vec {
	b, strides := e.b, e.laneAxis().strides
	in := c.pending[slices.IndexFunc(c.pending, func(in indirection) bool { return in.input == input })]
	offsets := lanes.LoadStrided(b, ir.Int32, c.at[in.index], e.args.Dim(strides[in.index]), count)
	if in.stride != dim.One {
		offsets = b.MulI32(offsets, b.SplatInt(e.args.Dim(in.stride)))
	}
	return b.Gather(c.at[input], offsets)
}
