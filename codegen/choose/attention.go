package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxScoreSteps bounds the search from a softmax back to its matrix product.
const maxScoreSteps = 12

// Attention finds a matrix product, any elementwise work on it, a softmax and a
// second product, and gives them to one kernel. Scales, masks and caps are all just such work,
// so no exporter's spelling needs a case of its own.
func Attention(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.MatMul); !ok || n.Output().Elem != ir.Float32 {
			return nil
		}
		m, ok := matchAttention(b.Facts(), n.Inputs[0])
		if !ok || !hasFixedSize(m.steps[len(m.steps)-1].Inputs[0]) || !hasFixedSize(n.Output()) {
			return nil
		}
		return ir.One(m.build(b, n))
	})
}

func hasFixedSize(v *ir.Value) bool {
	size, ok := v.Dim(-1).Const()
	return ok && size > 0
}

// attentionMatch is how attention's weights come about.
type attentionMatch struct {
	// steps leads back from the weights, through the softmax, to the product of queries and keys.
	steps         []*ir.Node
	zeroUndefined bool
}

func matchAttention(facts ir.Facts, weights *ir.Value) (m attentionMatch, ok bool) {
	uses := 1
	for weights.Node != nil && weights.Uses == uses {
		if op, isSoftmax := weights.Node.Op.(*ir.Softmax); isSoftmax {
			scores := scoreSteps(weights.Node.Inputs[0], maxScoreSteps)
			m.steps = slices.Concat(m.steps, []*ir.Node{weights.Node}, scores)
			return m, scores != nil && op.Axis == weights.Rank()-1
		}
		if guarded := withoutNaN(weights); guarded != nil {
			weights, uses, m.zeroUndefined = guarded, 3, true
			continue
		}
		if !keepsMatrices(weights.Node) || !keepsKeys(facts, weights) {
			break
		}
		m.steps, weights, uses = append(m.steps, weights.Node), weights.Node.Inputs[0], 1
	}
	return m, false
}

// keepsKeys reports whether a rearrangement of weights has each key once, as the softmax had.
func keepsKeys(facts ir.Facts, weights *ir.Value) bool {
	source, view := ir.SplitView(weights)
	last := view.Axes[weights.Rank()-1]
	return facts.Equal(source.Dim(-1), weights.Dim(-1)) == dim.One && (last.Step == dim.One || weights.Dim(-1) == dim.One)
}

// withoutNaN returns x if v is x with 0 in place of NaN, and else nil.
func withoutNaN(v *ir.Value) *ir.Value {
	choice, ok := ir.Operands(v, ir.Select)
	if !ok {
		return nil
	}
	isNumber, x, zero := choice[0], choice[1], choice[2]
	if negated, ok := ir.Operands(isNumber, ir.Not); ok && isNumber.Uses == 1 {
		isNumber, x, zero = negated[0], zero, x
	}
	if same, ok := ir.Operands(isNumber, ir.Equal); !ok || same[0] != x || same[1] != x || isNumber.Uses != 1 || !zero.IsSplat(0) {
		return nil
	}
	return x
}

// scoreSteps returns the nodes from v back to a matrix product that serves nothing else, or nil.
func scoreSteps(v *ir.Value, limit int) []*ir.Node {
	if v.Node == nil || v.Uses != 1 || v.Elem != ir.Float32 || limit == 0 {
		return nil
	}
	switch op := v.Node.Op.(type) {
	case *ir.MatMul:
		return []*ir.Node{v.Node}
	case *ir.Elementwise:
		var elems []ir.DType
		for _, input := range v.Node.Inputs {
			elems = append(elems, input.Elem)
		}
		if !lanes.Supports(op.Fn, v.Elem, elems...) {
			return nil
		}
	default:
		if !keepsMatrices(v.Node) {
			return nil
		}
	}
	for _, input := range v.Node.Inputs {
		if rest := scoreSteps(input, limit-1); rest != nil {
			return append([]*ir.Node{v.Node}, rest...)
		}
	}
	return nil
}

// keepsMatrices reports whether n is a Reshape or View in which the last two axes stay
// the last two, and mix with no other.
func keepsMatrices(n *ir.Node) bool {
	if len(n.Inputs) != 1 || len(n.Outputs) != 1 || min(n.Inputs[0].Rank(), n.Output().Rank()) < 2 {
		return false
	}
	x, y := n.Inputs[0], n.Output()
	switch op := n.Op.(type) {
	case *ir.Reshape:
		axes := ir.AxisMap{}
		return axes.Reshapes(x, x.Rank()-1, y, y.Rank()-1) && axes.Reshapes(x, x.Rank()-2, y, y.Rank()-2)
	case *ir.View:
		for j, a := range op.Axes {
			if a != ir.Stay && min(x.Rank()-a.From, 3) != min(y.Rank()-j, 3) {
				return false
			}
		}
		return true
	}
	return false
}

func batchOf(v *ir.Value) []dim.Dim { return v.Shape[:v.Rank()-2] }

// rearrangeRows applies a step that keepsMatrices to queries (axis -2 of the scores) or keys (-1).
func rearrangeRows(b *ir.Builder, step *ir.Node, rows *ir.Value, axis int) *ir.Value {
	out, last := step.Output(), rows.Rank()-1
	shape := slices.Concat(batchOf(out), []dim.Dim{out.Dim(axis), rows.Dim(-1)})
	view, ok := step.Op.(*ir.View)
	if !ok {
		return b.Reshape(rows, shape...)
	}
	along := view.Axes[out.Rank()+axis]
	if along != ir.Stay {
		along.From = last - 1
	}
	return b.View(rows, &ir.View{
		Start: slices.Concat(view.Start[:last-1], []dim.Dim{view.Start[last+1+axis], dim.Zero}),
		Axes:  slices.Concat(view.Axes[:out.Rank()-2], []ir.ViewAxis{along, {From: last, Step: dim.One}}),
	}, shape)
}

// build returns the replacement of n, the product of the weights and the values.
func (m attentionMatch) build(b *ir.Builder, n *ir.Node) *ir.Value {
	product := m.steps[len(m.steps)-1]
	q, k := withSealedScaleOnQueries(b, product.Inputs[0], b.MoveAxis(product.Inputs[1], -1, -2))
	op := &attention.Op{Scale: 1, ZeroUndefined: m.zeroUndefined, Rounded: b.Program.Precision != 0}
	e := ir.ExprBuilder{Inputs: []*ir.Value{product.Output()}}
	score, previous, batch := e.Input(product.Output()), product.Output(), batchOf(q)
	for _, step := range slices.Backward(m.steps[:len(m.steps)-1]) {
		switch stepOp := step.Op.(type) {
		case *ir.Elementwise:
			if _, factor, ok := constantMultiple(step.Output()); ok && len(e.Terms) == 1 {
				op.Scale *= factor
				break
			}
			term := ir.Term{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: stepOp.Fn}
			for _, v := range step.Inputs {
				if v == previous {
					term.Args = append(term.Args, score)
				} else {
					term.Args = append(term.Args, e.Input(v))
				}
			}
			score = e.Term(term)
		case *ir.View, *ir.Reshape:
			q, k = rearrangeRows(b, step, q, -2), rearrangeRows(b, step, k, -1)
			for i, mask := range e.Inputs[1:] {
				e.Inputs[1+i] = rearrangeLike(b, step, mask)
			}
			if q.Rank()-2 >= len(batch) || dim.Product(batchOf(q)...) != dim.Product(batch...) {
				batch = batchOf(q)
			}
		}
		previous = step.Output()
	}
	op.Score = e.Expr(score)

	// Finer batch axes let masks and shared heads be read where they are.
	heads := batch
	if group := sharedHeads(k); group > 1 && len(batch) > 0 {
		if shared, ok := batch[len(batch)-1].DivExact(dim.Of(group)); ok {
			batch = slices.Concat(batch[:len(batch)-1], []dim.Dim{shared, dim.Of(group)})
		}
	}
	// The output has its heads side by side, as the projection that follows wants them.
	op.RowAxis = max(len(heads)-1, 0)
	inputs := slices.Concat([]*ir.Value{q, k, n.Inputs[1]}, e.Inputs[1:])
	for i, v := range inputs {
		var scale *float64
		if i < 2 {
			scale = &op.Scale
		}
		v = withoutCopies(b, b.Reshape(v, slices.Concat(batch, v.Shape[v.Rank()-2:])...), scale)
		inputs[i] = b.MoveAxis(v, -2, op.RowAxis)
	}
	shape := ir.WithDim(inputs[0].Shape, len(batch)+1, n.Output().Dim(-1))
	y := b.Emit1(op, ir.TypeOf(ir.Float32, shape...), inputs...)
	if y.Node.Op == op {
		ir.Inherit(y, append(m.steps, n)...)
	}
	y = b.Reshape(y, append(slices.Insert(slices.Clone(heads), op.RowAxis, q.Dim(-2)), y.Dim(-1))...)
	return b.Reshape(b.MoveAxis(y, op.RowAxis, -2), n.Output().Shape...)
}

// rearrangeLike applies the View or Reshape of step to v.
func rearrangeLike(b *ir.Builder, step *ir.Node, v *ir.Value) *ir.Value {
	if view, ok := step.Op.(*ir.View); ok {
		return b.View(v, view, step.Output().Shape)
	}
	return b.Reshape(v, step.Output().Shape...)
}

// constantMultiple reports whether v is x times, or over, a constant that makes it smaller, though
// not by much. The queries can take such a factor in its place, and neither overflow nor lose anything that counts.
func constantMultiple(v *ir.Value) (x *ir.Value, factor float64, ok bool) {
	if operands, isProduct := ir.Operands(v, ir.Mul); isProduct {
		var constant *ir.Value
		x, constant = ir.ConstantLast(operands)
		factor, ok = constant.Splat()
	} else if operands, isQuotient := ir.Operands(v, ir.Div); isQuotient {
		factor, ok = operands[1].Splat()
		x, factor = operands[0], 1/factor
	}
	return x, factor, ok && math.Abs(factor) > 0x1p-16 && math.Abs(factor) <= 1
}

// withSealedScaleOnQueries moves a sealed factor of the keys to the queries. It cannot become
// the kernel's Scale, and the keys may be a whole cache.
func withSealedScaleOnQueries(b *ir.Builder, q, k *ir.Value) (_, _ *ir.Value) {
	source, view := ir.SplitView(k)
	operands, isProduct := ir.Operands(source, ir.Mul)
	if !isProduct {
		return q, k
	}
	unscaled, constant := ir.ConstantLast(operands)
	factor := constant.Uniform()
	if factor == nil || !factor.IsSealed() {
		return q, k
	}
	return b.Mul(q, b.Const(factor)), b.View(unscaled, view, k.Shape)
}

// sharedHeads returns how many times keys repeat each head, by a broadcast and a reshape, or 1.
func sharedHeads(k *ir.Value) int {
	for k.Node != nil {
		if x, _, ok := constantMultiple(k); ok {
			k = x
			continue
		}
		if !ir.IsAlias(k.Node.Op) {
			break
		}
		source := k.Node.Inputs[0]
		if view, ok := ir.OpOf[*ir.View](source); ok {
			for axis, a := range view.Axes {
				if group, fixed := source.Shape[axis].Const(); a == ir.Stay && fixed && group > 1 {
					return group
				}
			}
		}
		k = source
	}
	return 1
}

// withoutCopies returns v as a view from before the reshapes whose merged axes v splits again.
// If scale is not nil, it also takes constant factors out of v, and multiplies scale by them.
func withoutCopies(b *ir.Builder, v *ir.Value, scale *float64) *ir.Value {
	source, view := ir.SplitView(v)
	if x, factor, ok := constantMultiple(source); ok && scale != nil {
		*scale *= factor
		return withoutCopies(b, b.View(x, view, v.Shape), scale)
	}
	order, whole := view.Permutation(source.Shape, v.Shape)
	if _, merged := ir.OpOf[*ir.Reshape](source); !merged || !whole {
		return v
	}
	unmerged, shape := source.Node.Inputs[0], ir.Pick(v.Shape, order)
	splits := ir.SplitsOf(unmerged.Shape, shape)
	if splits == nil {
		return v
	}
	return withoutCopies(b, b.Transpose(b.View(unmerged, splits, shape), ir.Inverse(order)...), scale)
}
