package passes

import (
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
				block := b.Slicing(start, count, scoresOnly()).Of(weights, axis)
				return always, []*ir.Value{b.Concat(axis, done[0], b.MatMul(block, n.Inputs[1]))}, nil
			})[0]
		return ir.One(b.View(all, ir.IdentityView(y.Rank()), y.Shape))
	})
}

// scoresOnly returns the test that follows attention's weights back to the queries, and to what masks are made of.
func scoresOnly() func(*ir.Value, int) bool {
	queries := map[*ir.Value]bool{}
	return func(v *ir.Value, _ int) bool {
		switch v.Node.Op.(type) {
		case *ir.MatMul:
			queries[v.Node.Inputs[0]] = !queries[v]
			return !queries[v]
		case *ir.Elementwise, *ir.Softmax, *ir.View:
			return !queries[v]
		}
		return false
	}
}
