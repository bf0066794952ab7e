package attention

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A penalty is the score of a product of 0: what the masks alone make of a query and a key. The
// summary evaluates the penalties once for all heads, so the masks may be spelled in any way.
//
// It has a row for each share of queries. First comes the floor: every query has a key whose penalty
// is at least that. Then each block of keys has its greatest penalty, the ceiling, and a word that
// is 0 if the masks leave all its products as they are.
const (
	floorAt   = 0
	ceilingAt = floatSize
	alteredAt = 2 * floatSize
	entrySize = 2 * floatSize
)

// dependence is how a term of the score follows the product.
type dependence struct {
	// slope bounds how far the term moves when the product moves by 1. It is infinite if nothing does.
	slope float64
	// bent is set unless the term is, at each place, either the product plus a number or just a number.
	bent bool
}

func dependenceOf(score ir.Expr) dependence {
	all := make([]dependence, len(score.Terms))
	for i, t := range score.Terms {
		d := &all[i]
		for _, arg := range t.Args {
			d.slope, d.bent = d.slope+all[arg].slope, d.bent || all[arg].bent
		}
		constant := func(arg int) (float64, bool) {
			return math.Abs(score.Terms[t.Args[arg]].Value), score.Terms[t.Args[arg]].Kind == ir.ConstTerm
		}
		switch {
		case t.Kind == ir.InputTerm && t.Input == 0:
			d.slope = 1
		case d.slope == 0:
		case t.Fn == ir.Add, t.Fn == ir.Sub, t.Fn == ir.Select:
			d.bent = d.bent || d.slope > 1
		case t.Fn == ir.Tanh, t.Fn == ir.Max, t.Fn == ir.Min:
			d.bent = true
		case t.Fn == ir.Mul, t.Fn == ir.Div:
			factor := math.Inf(1)
			if value, ok := constant(1); ok && t.Fn == ir.Div {
				factor = 1 / value
			} else if ok {
				factor = value
			} else if value, ok := constant(0); ok && t.Fn == ir.Mul {
				factor = value
			}
			d.slope, d.bent = d.slope*factor, true
		default:
			d.slope = math.Inf(1)
		}
	}
	return all[score.Results[0]]
}

// suitsSummary reports whether the masks may hide whole blocks, and cost little to go through once more.
func (p *problem) suitsSummary() bool {
	const steepest = 16
	masks := p.operands[firstMask:]
	if len(masks) == 0 || !(p.dependence.slope <= steepest) || dim.AtMost(p.keyCount, dim.Of(blockKeys)) {
		return false
	}
	for axis, size := range masks[0].Shape[:masks[0].Rank()-1] {
		if size != dim.One && isShared(masks, axis) {
			return true
		}
	}
	return p.masksAreVectors() || slices.ContainsFunc(masks[0].Shape[p.RowAxis+1:masks[0].Rank()-1], func(heads dim.Dim) bool { return heads == dim.One })
}

// hasSeveralBlocks is 1 where a summary is worth making, and otherwise 0.
func (p *problem) hasSeveralBlocks() dim.Dim { return dim.Less(dim.Of(blockKeys), p.keyCount) }

// summarise returns the summary, and the launch that makes it.
func (p *problem) summarise(masks []kernel.Operand) (table, *kernel.Launch) {
	queries := p.queryCount
	if isShared(masks, p.RowAxis) {
		queries = dim.One
	}
	summary := p.newTable(masks, queries.CeilDiv(dim.Of(shareRows)), p.blocks().Times(entrySize/floatSize).Plus(1))
	l := summary.launch(p, masks, p.hasSeveralBlocks(), func(b *vec.Builder, args kernel.Args, to vec.Ptr, row vec.Int, masks []matrix) {
		first := row.Times(shareRows)
		for i, mask := range masks {
			masks[i] = mask.from(first)
		}
		p.summariseShare(b, to, masks, args.Dim(queries).Sub(first).Min(vec.Const(shareRows)), args.Dim(p.keyCount))
	})
	l.Name, l.Doc = "attentionMasks", "finds what the masks do to each block of scores."
	l.ShareCycles = p.keyCount.Mul(dim.Min(queries, dim.Of(shareRows))).Times(lanes.ExprCost(p.Score) + 4).Div(dim.Of(2 * target.AVX2.Lanes))
	l.PrefersAVX2 = queries == dim.One
	return summary, l
}

func (p *problem) summariseShare(b *vec.Builder, to vec.Ptr, masks []matrix, rows, keyCount vec.Int) {
	zero, lowest, vectorSize := vec.Const(0), b.Splat(float32(math.Inf(-1))), b.Lanes*floatSize
	greatest := b.Local(shareRows * vectorSize) // penalty of each query so far
	b.Over("queries").For(zero, rows, 1, func(row vec.Int) { b.Store(greatest.Index(row, vectorSize), lowest) })
	b.Over("keyBlocks").For(zero, keyCount, blockKeys, func(first vec.Int) {
		ceiling, altered := b.Var(lowest), b.Var(b.Zero())
		b.Over("queries").For(zero, rows, 1, func(row vec.Int) {
			ofRow := b.Var(lowest)
			b.Over("keys").ForLanes(keyCount.Sub(first).Min(vec.Const(blockKeys)), func(key, count vec.Int) {
				loaded := make([]vec.Vec, len(masks))
				for i, mask := range masks {
					loaded[i] = mask.load(b, row, first.Add(key), count)
				}
				penalty := p.score(b, b.Zero(), loaded)
				b.Set(ofRow, b.Max(ofRow, b.KeepN(penalty, count, lowest)))
				if !p.dependence.bent {
					differs := b.Or(b.NotEqual(penalty, b.Zero()), b.NotEqual(p.score(b, b.Splat(1), loaded), b.Splat(1)))
					b.Set(altered, b.Or(altered, b.KeepN(differs, count, b.Zero())))
				}
			})
			b.Set(ceiling, b.Max(ceiling, ofRow))
			b.Store(greatest.Index(row, vectorSize), b.Max(b.Load(greatest.Index(row, vectorSize)), ofRow))
		})
		entry := entryOf(to, first)
		b.StoreLane(vec.F32, entry.At(ceilingAt), b.ReduceMax(ceiling), 0)
		if !p.dependence.bent {
			b.StoreLane(vec.F32, entry.At(alteredAt), b.Reduce(altered, b.Or), 0)
		}
	})
	floor := b.Var(b.Neg(lowest))
	b.Over("queries").For(zero, rows, 1, func(row vec.Int) { b.Set(floor, b.Min(floor, b.ReduceMax(b.Load(greatest.Index(row, vectorSize))))) })
	b.StoreLane(vec.F32, to.At(floorAt), floor, 0)
}

// entryOf returns the place in a row of the summary for the block that starts at a key.
func entryOf(row vec.Ptr, first vec.Int) vec.Ptr {
	return row.Index(first.Div(vec.Const(blockKeys)), entrySize)
}
