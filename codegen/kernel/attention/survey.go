package attention

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// The survey goes through the keys and values once, for all the queries. It has a record for each
// block, which starts with the sum of the squares. A rounded attention has more there; see rounded.go.
const squaresAt = 0

// isModerate returns a mask of the sums of squares that are finite, and so small that no product overflows.
func isModerate(b *vec.Builder, squares vec.Vec) vec.Vec { return b.Less(squares, b.Splat(1e30)) }

func (p *problem) blocks() dim.Dim { return p.keyCount.CeilDiv(dim.Of(blockKeys)) }

// needsSurvey is 1 where there are enough queries to repay one, and otherwise 0.
func (p *problem) needsSurvey() dim.Dim {
	needed := dim.Less(dim.Of(maxSingleRows), p.queryCount)
	if p.rounds {
		return needed
	}
	return needed.Mul(p.hasSeveralBlocks())
}

// recordOf returns the record of the block that starts at a key.
func (t share) recordOf(first vec.Int) vec.Ptr {
	return t.survey.from(first.Div(vec.Const(blockKeys))).first
}

// survey returns the survey, and the launch that makes it.
func (p *problem) survey(keysAndValues []kernel.Operand) (table, *kernel.Launch) {
	blocks, words, passes, traits := p.blocks(), 1, 1, vec.Traits{PrefersAVX2: true} // it waits for memory
	if p.rounds {
		words, passes, traits = p.recordBytes()/floatSize, 3, vec.Traits{Uses: target.Pairs}
		blocks = blocks.Mul(p.needsSurvey()) // it is as large as a packed cache
	}
	survey := p.newTable(keysAndValues, blocks, dim.Of(words))
	l := survey.launch(p, keysAndValues, p.needsSurvey(), func(b *vec.Builder, args kernel.Args, record vec.Ptr, block vec.Int, from []matrix) {
		first := block.Times(blockKeys)
		k, v, count := from[0].from(first), from[1].from(first), args.Dim(p.keyCount).Sub(first).Min(vec.Const(blockKeys))
		squares := b.Var(b.Zero())
		if p.roundsOn(b) {
			p.roundBlock(b, record, k, v, count, squares)
		} else {
			b.Over("keys").For(vec.Const(0), count, 1, func(key vec.Int) {
				b.Set(squares, b.Add(squares, b.Add(k.sumOfSquares(b, key, p.keySize), v.sumOfSquares(b, key, p.valueSize))))
			})
		}
		b.StoreLane(vec.F32, record.At(squaresAt), b.ReduceSum(squares), 0)
	})
	l.Name, l.Doc, l.Traits = "attentionSurvey", "goes through each block of keys and values, once for all queries.", traits
	l.ShareCycles = dim.Of(passes * blockKeys * (p.keySize + p.valueSize + target.AVX2.Lanes) / target.AVX2.Lanes)
	return survey, l
}

// sumOfSquares returns lanes that add up to that of a row.
func (m matrix) sumOfSquares(b *vec.Builder, row vec.Int, size int) vec.Vec {
	sum := b.Var(b.Zero())
	b.Over("features").ForLanes(vec.Const(size), func(column, width vec.Int) {
		x := m.load(b, row, column, width)
		b.Accumulate(sum, x, x)
	})
	return sum
}
