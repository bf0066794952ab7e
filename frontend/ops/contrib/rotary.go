package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var rotaryOperators = []lowering.Operator{
	{Name: "MRotaryEmbedding", Since: 1, Lower: rotaryEmbedding(anglesBySection)},
	{Name: "RotaryEmbedding", Since: 1, Lower: rotaryEmbedding(anglesByPosition)},
}

// angleLookup takes [batch, tokens, pairs] from a table of cosines or sines.
type angleLookup func(n *lowering.Node, table *ir.Value, tokens dim.Dim) *ir.Value

func rotaryEmbedding(lookup angleLookup) func(*lowering.Node) {
	return func(n *lowering.Node) {
		refuseUnless(n, "is_packed_batching", 0)
		if scale := n.Float("scale", 1); scale != 1 {
			lowering.Refusef("attribute \"scale\" is %v, and only 1 is supported", scale)
		}
		x, cos, sin := n.In(0), n.InRank(2, 2), n.InRank(3, 2)
		heads, turned, packed := dim.Of(n.Int("num_heads", 0)), dim.Of(n.Int("rotary_embedding_dim", 0)), x.Rank() != 4
		if packed {
			if heads.Offset() <= 0 {
				heads = x.Dim(-1).Div(cos.Shape[1].Times(2))
			}
			x = ops.SplitHeads(n, x, heads)
		}
		if turned.Offset() > 0 {
			pairs := n.Facts().Min(turned.Div(dim.Of(2)), n.Unify(cos.Shape[1], sin.Shape[1], "the caches have %d and %d columns"))
			cos, sin = n.Slice(cos, 1, dim.Zero, pairs), n.Slice(sin, 1, dim.Zero, pairs)
		}
		y := ops.Rotate(n, x, lookup(n, cos, x.Shape[2]), lookup(n, sin, x.Shape[2]), n.Flag("interleaved"))
		if packed {
			y = ops.MergeHeads(n, y)
		}
		n.Out(y)
	}
}

func anglesByPosition(n *lowering.Node, table *ir.Value, tokens dim.Dim) *ir.Value {
	positions := n.In(1)
	if positions.Rank() < 2 { // that of the first token
		positions = n.Unsqueeze(n.Add(n.Arange(tokens), n.Reshape(positions)), 0)
	}
	return n.Gather(table, 0, positions)
}

// anglesBySection gives a token three positions, in time, height and width, each of which
// turns a section of the pairs.
func anglesBySection(n *lowering.Node, table *ir.Value, _ dim.Dim) *ir.Value {
	n.Need("mrope_section")
	sections, positions := ops.PerAxis(n, "mrope_section", 3, 0), n.InRank(1, 3)
	n.Unify(positions.Shape[0], dim.Of(3), "a token has %d positions, but must have %d")
	pairs := n.Unify(table.Shape[1], dim.Of(sections[0]+sections[1]+sections[2]), "the caches have %d columns, but the sections add up to %d")
	interleaved := n.Flag("mrope_layout")
	column, start := n.Arange(pairs), sections[0]
	angles := n.Gather(table, 0, n.Index(positions, 0, dim.Zero))
	for axis := 1; axis < 3; axis++ {
		taken := n.Apply(ir.LessEqual, n.Like(column, float64(start)), column)
		if interleaved {
			inTurn := n.Apply(ir.Equal, n.Apply(ir.Mod, column, n.Like(column, 3)), n.Like(column, float64(axis)))
			taken = n.Apply(ir.And, inTurn, n.Apply(ir.Less, column, n.Like(column, float64(3*sections[axis]))))
		}
		angles = n.Apply(ir.Select, taken, n.Gather(table, 0, n.Index(positions, 0, dim.Of(axis))), angles)
		start += sections[axis]
	}
	return angles
}
