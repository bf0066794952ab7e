package attention

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// score evaluates the Score.
func (p *problem) score(b *vec.Builder, product vec.Vec, masks []vec.Vec) vec.Vec {
	return lanes.Eval(b, p.Score, func(input int) vec.Vec {
		if input == 0 {
			return product
		}
		return masks[input-1]
	})[0]
}

// masksAreVectors reports whether each mask has a number for each query, or one for each key.
func (p *problem) masksAreVectors() bool {
	return !slices.ContainsFunc(p.operands[firstMask:], func(mask kernel.Operand) bool {
		return mask.Strides[mask.Rank()-1] != dim.Zero && mask.Strides[p.RowAxis] != dim.Zero
	})
}

// applyScore turns a block's products into scores.
func (g *group) applyScore(first, count vec.Int) {
	if len(g.Score.Terms) == 1 {
		return
	}
	b := g.b
	if g.masksAreVectors() {
		g.applyVectorMasks(first, count)
		return
	}
	g.forSquares(g.filledLanes(), count, func(row, column, count vec.Int) {
		var squares [][]vec.Vec
		for _, m := range g.matrices[firstMask:] {
			squares = append(squares, g.transposed(m, row, first.Add(column), count))
		}
		for i := range b.Lanes {
			var masks []vec.Vec
			for _, square := range squares {
				masks = append(masks, square[i])
			}
			at := g.scores.from(column).first.Index(row, floatSize).At(i * g.scores.lineSize())
			b.Store(at, g.score(b, b.Load(at), masks))
		}
	})
}

func (g *group) applyVectorMasks(first, count vec.Int) {
	b, masks := g.b, g.matrices[firstMask:]
	loaded := make([][]vec.Vec, g.vectors)
	for v := range loaded {
		loaded[v] = make([]vec.Vec, len(masks))
		for i, m := range masks {
			if !m.row.Is(0) {
				loaded[v][i] = g.perQuery(m, vec.Const(v*b.Lanes))
			}
		}
	}
	b.Over("keys").For(vec.Const(0), count, 1, func(key vec.Int) {
		for i, m := range masks {
			if m.row.Is(0) {
				ofKey := lanes.Broadcast(b, m.elem, m.at(vec.Const(0), first.Add(key)))
				for v := range loaded {
					loaded[v][i] = ofKey
				}
			}
		}
		for v := range loaded {
			at := g.scores.from(key).at(0, v)
			b.Store(at, g.score(b, b.Load(at), loaded[v]))
		}
	})
}
