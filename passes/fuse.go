package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// A larger Map would spill registers, and take long to compile.
	maxFusedTerms, maxFusedInputs = 96, 12
	// maxFusedRow is the most elements that a Map reduces and then reads again: more would
	// leave the cache in between, and could not be shared among threads.
	maxFusedRow = 1 << 14
)

// FuseMaps merges each Map with the Maps that only it reads. Softmax and the
// normalisations so become one kernel each, however they were spelled.
func FuseMaps(p *ir.Program) { fuse(p, false) }

// FuseCopies is FuseMaps for after the layout pass: no output changes its order.
func FuseCopies(p *ir.Program) { fuse(p, true) }

func fuse(p *ir.Program, keepLayout bool) {
	p.RewriteRepeatedly(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.Map); !ok || len(n.Outputs) != 1 {
			return nil
		}
		for i, v := range n.Inputs {
			fused := fuseProducer(b, n, v)
			if fused == nil {
				fused = fuseIntoProducer(b, n, i, keepLayout)
			}
			if fused != nil {
				return ir.One(fused)
			}
		}
		return nil
	})
}

// fuseProducer computes, within the Map n, the Map that its input is a view of.
func fuseProducer(b *ir.Builder, n *ir.Node, input *ir.Value) *ir.Value {
	m := n.Op.(*ir.Map)
	source, _ := ir.SplitView(input)
	producer, ok := ir.MapOf(source)
	if !ok {
		return nil
	}
	reads, exclusive := readsOf(n, source)
	if len(m.Expr.Terms)+len(reads)*len(producer.Expr.Terms) > maxFusedTerms ||
		countTensors(n.Inputs)+len(reads)*(countTensors(source.Node.Inputs)-1) > maxFusedInputs {
		return nil
	}
	axes := m.Axes
	// see shows an input of the producer as a read shows its output.
	see := func(read, v *ir.Value) *ir.Value {
		_, view := ir.SplitView(read)
		return b.View(v, view, read.Shape)
	}
	if len(producer.Axes) == 0 {
		elements := 0
		for _, read := range reads {
			elements += read.Count().Nominal()
		}
		repeatsWork := !exclusive && !onlyWidens(source.Node) || elements > source.Count().Nominal()
		if repeatsWork || len(axes) > 0 && awaitsEpilogue(source.Node) {
			return nil
		}
	} else {
		if !exclusive || !sameRows(m, producer) || slices.ContainsFunc(reads, func(read *ir.Value) bool { return !isAligned(read) }) {
			return nil
		}
		axes = producer.Axes
		see = func(_, v *ir.Value) *ir.Value { return v }
	}
	var e ir.ExprBuilder
	result := e.Splice(m.Expr, func(i int) int {
		if read := n.Inputs[i]; slices.Contains(reads, read) {
			return e.Splice(producer.Expr, func(j int) int { return e.Input(see(read, source.Node.Inputs[j])) })
		}
		return e.Input(n.Inputs[i])
	})
	if len(producer.Axes) > 0 && readsRowTwice(e.Terms, e.Inputs, m.Shape, n.Output().Shape) &&
		dim.Product(ir.Pick(m.Shape, axes)...).Nominal() > maxFusedRow {
		return nil
	}
	return ir.Inherit(e.EmitMap(b, result, m.Shape, axes, n.Output().Shape), source.Node, n)
}

// countTensors counts the inputs of a Map but for single sealed numbers, which cost little more
// than the constant terms that they would otherwise be.
func countTensors(inputs []*ir.Value) (count int) {
	for _, v := range inputs {
		if v.Uniform() == nil {
			count++
		}
	}
	return count
}

// readsOf returns n's inputs that are source or views of it, and whether they are all that reads it.
func readsOf(n *ir.Node, source *ir.Value) (reads []*ir.Value, exclusive bool) {
	exclusive = true
	for _, v := range n.Inputs {
		if viewed, _ := ir.SplitView(v); viewed == source {
			reads = append(reads, v)
			exclusive = exclusive && (v == source || v.Uses == 1)
		}
	}
	return reads, exclusive && source.Uses == len(reads)
}

// onlyWidens reports whether a Map is a cheap widening of one tensor, which each reader
// had better repeat than load.
func onlyWidens(n *ir.Node) bool {
	applied := 0
	for _, t := range n.Op.(*ir.Map).Expr.Terms {
		if t.Kind == ir.ApplyTerm {
			applied++
		}
	}
	return applied == 1 && countTensors(n.Inputs) == 1 && n.Inputs[0].Elem.Size() < n.Output().Elem.Size()
}

// sameRows reports whether a Map can take on a producer's reductions.
func sameRows(m, producer *ir.Map) bool {
	return slices.Equal(m.Shape, producer.Shape) && (len(m.Axes) == 0 || slices.Equal(m.Axes, producer.Axes))
}

// isAligned reports whether v is a value, or that value broadcast along its axes of size 1.
func isAligned(v *ir.Value) bool {
	source, view := ir.SplitView(v)
	if source.Rank() != v.Rank() {
		return false
	}
	for j, size := range source.Shape {
		whole := size == v.Shape[j] && view.Start[j] == dim.Zero && view.Axes[j] == ir.ViewAxis{From: j, Step: dim.One}
		if size != dim.One && !whole {
			return false
		}
	}
	return true
}

// readsRowTwice reports whether an expression uses a reduction's result along the row.
func readsRowTwice(terms []ir.Term, inputs []*ir.Value, shape, out []dim.Dim) bool {
	reduced, varies := make([]bool, len(terms)), make([]bool, len(terms))
	for i, t := range terms {
		varies[i] = t.Kind == ir.InputTerm && slices.Equal(inputs[t.Input].Shape, shape)
		for _, arg := range t.Args {
			reduced[i], varies[i] = reduced[i] || reduced[arg], varies[i] || varies[arg]
		}
		if reduced[i] && varies[i] {
			return true
		}
		if t.Kind == ir.ReduceTerm {
			reduced[i], varies[i] = true, false
		}
	}
	return slices.Equal(shape, out)
}

// fuseIntoProducer computes the elementwise Map n within the Map behind its input i, which
// it sees through reshapes and transposes.
func fuseIntoProducer(b *ir.Builder, n *ir.Node, i int, keepLayout bool) *ir.Value {
	source, ok := soleSource(n, i, keepLayout)
	producer, isMap := ir.MapOf(source)
	if !ok || !isMap {
		return nil
	}
	var e ir.ExprBuilder
	produced := e.Splice(producer.Expr, func(j int) int { return e.Input(source.Node.Inputs[j]) })
	result, ok := spliceAbove(b, &e, n, i, produced)
	if !ok {
		return nil
	}
	fused := e.EmitMap(b, result, producer.Shape, producer.Axes, source.Shape)
	return replay(b, n.Inputs[i], ir.Inherit(fused, source.Node, n))
}

// soleSource returns the computed value that input i of an elementwise Map rearranges,
// element for element, and whether nothing else reads it.
func soleSource(n *ir.Node, i int, keepLayout bool) (*ir.Value, bool) {
	v := n.Inputs[i]
	ok := len(n.Op.(*ir.Map).Axes) == 0 && (!keepLayout || ir.IsDense(v.Shape, ir.StridesOf(v)))
	for ; ok && v.Node != nil && v.Uses == 1; v = v.Node.Inputs[0] {
		switch op := v.Node.Op.(type) {
		case *ir.View:
			_, ok = op.Permutation(v.Node.Inputs[0].Shape, v.Shape)
		case *ir.Reshape:
			ok = v.Count() == v.Node.Inputs[0].Count() && (!keepLayout || !ir.NeedsCopy(v.Node))
		default:
			return v, true
		}
	}
	return v, false
}

// spliceAbove adds the expression of the elementwise Map n, rearranged like the source of
// its input i, which is the term source. It fails if that would take a copy or be too large.
func spliceAbove(b *ir.Builder, e *ir.ExprBuilder, n *ir.Node, i, source int) (result int, ok bool) {
	ok = true
	result = e.Splice(n.Op.(*ir.Map).Expr, func(j int) int {
		if j == i {
			return source
		}
		v := n.Inputs[j]
		for link := n.Inputs[i]; link.Node != nil && ir.IsAlias(link.Node.Op); link = link.Node.Inputs[0] {
			above := link.Node.Inputs[0]
			if view, isView := link.Node.Op.(*ir.View); isView {
				order, _ := view.Permutation(above.Shape, link.Shape)
				v = b.Transpose(v, order...)
			}
			v = b.Reshape(v, above.Shape...)
			ok = ok && (v.Node == nil || !ir.NeedsCopy(v.Node))
		}
		return e.Input(v)
	})
	return result, ok && len(e.Terms) <= maxFusedTerms && countTensors(e.Inputs) <= maxFusedInputs
}

// replay rearranges v as link rearranges its source.
func replay(b *ir.Builder, link, v *ir.Value) *ir.Value {
	if link.Node == nil || !ir.IsAlias(link.Node.Op) {
		return v
	}
	v = replay(b, link.Node.Inputs[0], v)
	if view, ok := link.Node.Op.(*ir.View); ok {
		return b.View(v, view, link.Shape)
	}
	return b.Reshape(v, link.Shape...)
}
