package attention

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A block of keys that a mask hides from all of a group's queries adds nothing, and is skipped.
// That would lose a NaN or an infinity which the plain formula lets through its weight of zero,
// so only blocks of moderate numbers are skipped.

// moderateSquares bounds a lane's sum of squares, so that no product of a query and a key overflows.
const moderateSquares = 1e30

// canSkip reports whether the score is the product plus a penalty that follows, cheaply, from
// a number for each query and one for each key.
func (p *problem) canSkip() bool {
	terms := p.Score.Terms
	sum := terms[p.Score.Results[0]]
	isProduct := func(term int) bool { return terms[term].Kind == ir.InputTerm && terms[term].Input == 0 }
	readers := 0
	for _, t := range terms {
		for _, arg := range t.Args {
			if isProduct(arg) {
				readers++
			}
		}
	}
	if sum.Fn != ir.Add || readers != 1 || !slices.ContainsFunc(sum.Args, isProduct) || dim.AtMost(p.keyCount, dim.Of(blockKeys)) {
		return false
	}
	byQuery := false
	for _, mask := range p.operands[firstMask:] {
		perQuery, perKey := mask.Strides[mask.Rank()-1] == dim.Zero, mask.Strides[p.RowAxis] == dim.Zero
		if !perQuery && !perKey {
			return false
		}
		byQuery = byQuery || !perKey
	}
	return byQuery
}

// isNeeded holds unless a block of keys can be skipped.
func (g *group) isNeeded(first, count vec.Int) vec.Cond {
	b, zero := g.b, vec.Const(0)
	needed := b.IntVar(zero)
	note := func(lanes vec.Vec) { b.If(b.Any(lanes), func() { b.SetInt(needed, vec.Const(1)) }) }
	ofQueries := make([][]vec.Vec, len(g.matrices))
	for i := firstMask; i < len(g.matrices); i++ {
		for v := 0; v < g.vectors && !g.matrices[i].row.Is(0); v++ {
			ofQueries[i] = append(ofQueries[i], g.perQuery(g.matrices[i], vec.Const(v*b.Lanes)))
		}
	}
	key := b.IntVar(zero)
	b.DoWhile(func() vec.Cond {
		visible := b.Zero()
		for v := range g.vectors {
			score := lanes.Eval(b, g.Score, func(input int) vec.Vec {
				i := firstMask + input - 1
				switch {
				case input == 0:
					return b.Zero()
				case ofQueries[i] != nil:
					return ofQueries[i][v]
				}
				return lanes.Broadcast(b, g.matrices[i].elem, g.matrices[i].at(zero, first.Add(key)))
			})[0]
			visible = b.Or(visible, b.NotEqual(score, b.Splat(float32(math.Inf(-1)))))
		}
		note(visible)
		b.SetInt(key, key.Plus(1))
		return needed.Eq(zero).Select(key, count).Lt(count)
	})
	b.If(needed.Eq(zero), func() {
		squares := []vec.Vec{b.Var(g.querySquares), b.Var(b.Zero())}
		b.For(first, first.Add(count), 1, func(key vec.Int) {
			for i, size := range []int{g.keySize, g.valueSize} {
				ofRow := b.Var(b.Zero()) // apart, so that the rows overlap in the processor
				b.ForLanes(vec.Const(size), func(column, width vec.Int) {
					x := g.matrices[keys+i].load(b, key, column, width)
					b.Accumulate(ofRow, x, x)
				})
				b.Set(squares[i], b.Add(squares[i], ofRow))
			}
		})
		note(b.Not(b.Less(b.Add(squares[0], squares[1]), b.Splat(moderateSquares))))
	})
	return needed.Ne(zero)
}
