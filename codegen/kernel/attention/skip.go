package attention

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A block of keys that a mask hides from all of a group's queries adds nothing, and is skipped.
// That would lose a NaN or an infinity which the plain formula lets through its weight of zero,
// so only blocks of moderate numbers are skipped.

// moderateSquares bounds the sum of the squares of a block and a query, so that no product of a query and a key overflows.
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
	if sum.Fn != ir.Add || readers != 1 || !slices.ContainsFunc(sum.Args, isProduct) {
		return false
	}
	if dim.AtMost(p.keyCount, dim.Of(blockKeys)) || dim.AtMost(p.queryCount, dim.Of(maxSingleRows)) {
		return false
	}
	return p.masksAreVectors() && slices.ContainsFunc(p.operands[firstMask:], func(mask kernel.Operand) bool { return mask.Strides[p.RowAxis] != dim.Zero })
}

// isNeeded holds unless a block of keys can be skipped.
func (g *group) isNeeded(first, count vec.Int) vec.Cond {
	b, zero := g.b, vec.Const(0)
	needed := b.IntVar(zero)
	note := func(lanes vec.Vec) { b.If(b.Any(lanes), func() { b.SetInt(needed, vec.Const(1)) }) }
	score := g.vectorScore()
	// The first key mostly settles a visible block, and the others are then tried without a branch.
	from, to := b.IntVar(zero), b.IntVar(vec.Const(1))
	b.Over("keyBlocks").DoWhile(func() vec.Cond {
		visible := b.Var(b.Zero())
		b.Over("keys").For(from, to, 1, func(key vec.Int) {
			for v := range g.vectors {
				b.Set(visible, b.Or(visible, b.NotEqual(score(b.Zero(), first.Add(key), v), b.Splat(float32(math.Inf(-1))))))
			}
		})
		note(visible)
		b.SetInt(from, to)
		b.SetInt(to, count)
		return needed.Eq(zero).Select(from, count).Lt(count)
	})
	b.If(needed.Eq(zero), func() {
		b.IfElse(g.isSurveyed, func() {
			squares := b.Broadcast(g.surveyed.Index(first.Div(vec.Const(blockKeys)), floatSize))
			note(b.Not(b.Less(b.Add(g.querySquares, squares), b.Splat(moderateSquares))))
		}, func() { b.SetInt(needed, vec.Const(1)) })
	})
	return needed.Ne(zero)
}

// surveyResult is the operand of the survey that follows the keys and the values.
const surveyResult = 2

// survey returns the launch that sums the squares of each block of keys and values, once for all
// the queries. It does nothing for so few queries that they gain nothing from skipping.
func (p *problem) survey(k, v kernel.Operand) *kernel.Launch {
	heads := dim.Product(ir.WithDim(k.Shape[:k.Rank()-1], p.RowAxis, dim.One)...)
	blocks := heads.Mul(p.keyCount.CeilDiv(dim.Of(blockKeys)))
	operands := []kernel.Operand{{Type: k.Type, Strides: k.Strides}, {Type: v.Type, Strides: v.Strides}}
	return &kernel.Launch{
		Name:        "attentionSurvey",
		Doc:         "sums the squares of each block of keys and values, to tell which may be skipped when hidden.",
		Operands:    []kernel.Operand{k, v, kernel.Temp(ir.Float32, blocks)},
		Shares:      blocks.Mul(dim.Less(dim.Of(maxSingleRows), p.queryCount)),
		ShareCycles: dim.Of(blockKeys * (p.keySize + p.valueSize + target.AVX2.Lanes) / target.AVX2.Lanes),
		Traits:      vec.Traits{Narrow: true}, // it waits for memory
		Body: func(b *vec.Builder, args kernel.Args) {
			from, to := args.Shares()
			keyCount := args.Dim(p.keyCount)
			perHead := keyCount.CeilDiv(vec.Const(blockKeys))
			b.Over("blocks").For(from, to, 1, func(block vec.Int) {
				matrices, first := p.matricesAt(args, operands, block.Div(perHead)), block.Mod(perHead).Times(blockKeys)
				squares := b.Var(b.Zero())
				b.Over("keys").For(first, first.Plus(blockKeys).Min(keyCount), 1, func(key vec.Int) {
					ofRow := b.Var(b.Zero()) // apart, so that the rows overlap in the processor
					for i, size := range []int{p.keySize, p.valueSize} {
						b.Over("features").ForLanes(vec.Const(size), func(column, width vec.Int) {
							x := matrices[i].load(b, key, column, width)
							b.Accumulate(ofRow, x, x)
						})
					}
					b.Set(squares, b.Add(squares, ofRow))
				})
				b.StoreN(args.Operand(surveyResult).Index(block, floatSize), b.ReduceSum(squares), vec.Const(1))
			})
		},
	}
}
