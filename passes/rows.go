package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// AttendInBlocks loops over blocks of queries where attention may have very many scores, so that
// its memory grows with the tokens and not with their square. It serves the levels that have no
// attention kernel.
func AttendInBlocks(p *ir.Program) {
	const (
		mostScores = 1 << 22 // of a head that goes whole: 16 MiB
		blockRows  = 256
	)
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.MatMul); !ok {
			return nil
		}
		weights, y := n.Inputs[0], n.Output()
		rows, axis := weights.Dim(-2), y.Rank()-2
		if _, ok := ir.OpOf[*ir.Softmax](weights); !ok || weights.Uses != 1 ||
			dim.AtMost(rows, dim.Of(blockRows)) || dim.AtMost(rows.Mul(weights.Dim(-1)), dim.Of(mostScores)) {
			return nil
		}
		none := b.Full(y.Elem, 0, ir.WithDim(y.Shape, axis, dim.Zero)...)
		always := b.Scalar(ir.Bool, 1)
		all := b.Loop(b.DimScalar(rows.CeilDiv(dim.Of(blockRows))), always, []*ir.Value{none},
			func(b *ir.Builder, iteration *ir.Value, done []*ir.Value) (*ir.Value, []*ir.Value, []*ir.Value) {
				start := dim.Min(b.ReadSize(iteration).Times(blockRows), rows)
				count := dim.Max(dim.Min(rows.Sub(start), dim.Of(blockRows)), dim.Zero)
				block := rowBlock{b, start, count, map[*ir.Value]*ir.Value{}}
				return always, []*ir.Value{b.Concat(axis, done[0], b.MatMul(block.of(weights), n.Inputs[1]))}, nil
			})[0]
		return ir.One(b.View(all, ir.IdentityView(y.Rank()), y.Shape))
	})
}

// rowBlock computes some rows of matrices, going as far back as rows stay apart.
type rowBlock struct {
	b            *ir.Builder
	start, count dim.Dim
	known        map[*ir.Value]*ir.Value
}

func (r rowBlock) of(v *ir.Value) *ir.Value {
	if r.known[v] == nil {
		r.known[v] = r.compute(v)
	}
	return r.known[v]
}

func (r rowBlock) compute(v *ir.Value) *ir.Value {
	b, axis := r.b, v.Rank()-2
	if v.Node == nil {
		return b.Slice(v, axis, r.start, r.count)
	}
	block, inputs := ir.TypeOf(v.Elem, ir.WithDim(v.Shape, axis, r.count)...), slices.Clone(v.Node.Inputs)
	switch op := v.Node.Op.(type) {
	case *ir.Elementwise:
		for i, input := range inputs {
			inputs[i] = r.of(input)
		}
		return b.Emit1(op, block, inputs...)
	case *ir.Softmax:
		if op.Axis != axis {
			return b.Emit1(op, block, r.of(inputs[0]))
		}
	case *ir.MatMul:
		return b.Emit1(op, block, b.Slice(inputs[0], axis, r.start, r.count), inputs[1])
	case *ir.View:
		if keepsRows(op, inputs[0], v) {
			return b.View(r.of(inputs[0]), op, block.Shape)
		}
	}
	return b.Slice(v, axis, r.start, r.count)
}

// keepsRows reports whether the rows of a view are those of its source, and only they move along them.
func keepsRows(view *ir.View, source, v *ir.Value) bool {
	from := source.Rank() - 2
	if from < 0 || source.Shape[from] != v.Dim(-2) || view.Start[from] != dim.Zero {
		return false
	}
	for axis, a := range view.Axes {
		isRows, alongRows := axis == v.Rank()-2, a != ir.Stay && a.From == from
		if isRows != alongRows || isRows && a.Step != dim.One {
			return false
		}
	}
	return true
}
