package attention

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A few queries wait for memory, so heads that have the same keys and values read them together. That
// may leave fewer heads than threads, so a share takes only a chunk of the keys. It leaves each query's
// result for that chunk, its greatest score and its total weight. A second launch merges the chunks.

// mostSharingHeads is how many heads a share may take.
const mostSharingHeads = 8

// chunkKeys returns the keys in a chunk: so few that all of a share's queries find them in the second cache.
func (p *problem) chunkKeys() int {
	if p.keySize+p.valueSize > 256 {
		return 2 * blockKeys
	}
	return 4 * blockKeys
}

// A chunk's record has the result, and then these floats.
const (
	greatestAt = iota
	totalAt
	recordTail = target.MaxLanes
)

func (p *problem) recordFloats() int { return roundUp(p.valueSize, target.MaxLanes) + recordTail }

// groupAxis returns a batch axis of constant size along which the keys and values stay the same, or -1.
func (p *problem) groupAxis() int {
	shape := p.operands[queries].Shape
	for axis := len(shape) - 2; axis >= 0; axis-- {
		if size, _ := shape[axis].Const(); axis != p.RowAxis && size > 1 && isShared(p.operands[keys:output], axis) {
			return axis
		}
	}
	return -1
}

// takesChunks is 1 where the queries go through chunks, and otherwise 0.
func (p *problem) takesChunks() dim.Dim {
	if !p.hasAdjacentFeatures() || p.groupAxis() < 0 && !isPacked(p.operands[keys]) && !isPacked(p.operands[values]) {
		return dim.Zero
	}
	return dim.Less(p.queryCount, dim.Of(maxSingleRows+1))
}

func greatestDivisor(n, most int) int {
	for n%most != 0 {
		most--
	}
	return most
}

// chunking is how a problem is cut into shares.
type chunking struct {
	*problem
	axis         int // as groupAxis
	group, heads int // along that axis: in all, and in a share
	chunks       dim.Dim
}

// inChunks returns the launches for the operands, which end with any summary.
func (p *problem) inChunks(operands []kernel.Operand) []*kernel.Launch {
	out, condition := operands[output], p.takesChunks()
	c := chunking{axis: p.groupAxis(), group: 1, chunks: p.keyCount.CeilDiv(dim.Of(p.chunkKeys()))}
	if c.axis >= 0 {
		c.group, _ = out.Shape[c.axis].Const()
	}
	c.heads = greatestDivisor(c.group, mostSharingHeads)
	lead := ir.WithDim(out.Shape[:out.Rank()-1], p.RowAxis, p.queryCount.Mul(condition))
	records := kernel.Temp(ir.Float32, append(slices.Clone(lead), c.chunks.Times(p.recordFloats()))...)
	operands = slices.Clone(operands)
	operands[output] = records

	// A chunk in which a query sees nothing gives it zeros.
	op, partial := *p.Op, *p
	op.ZeroUndefined = true
	partial.Op, partial.operands, partial.tables = &op, withoutBuffers(operands[:len(p.operands)]), withoutBuffers(operands[len(p.operands):])
	partial.isChunked, partial.hasSurvey = true, false
	c.problem = &partial

	batches := ir.WithDim(lead, p.RowAxis, dim.Min(p.queryCount, condition))
	if c.axis >= 0 {
		batches[c.axis] = dim.Of(c.group / c.heads)
	}
	return []*kernel.Launch{{
		Name:        "attentionChunks",
		Doc:         fmt.Sprintf("attends over up to %d keys of size %d and values of size %d, for a few queries of %d heads.", p.chunkKeys(), p.keySize, p.valueSize, c.heads),
		Operands:    operands,
		Shares:      dim.Product(batches...).Mul(c.chunks),
		ShareCycles: dim.Min(p.keyCount, dim.Of(p.chunkKeys())).Plus(8).Times(p.cyclesPerKey() * (c.heads + 1)).Mul(p.queryCount),
		Scratch:     dim.Of(p.teamScratch(c.heads)),
		Traits:      vec.Traits{PrefersAVX2: max(p.keySize, p.valueSize) <= target.AVX2.Lanes},
		Body:        c.body,
	}, p.merge(records, out, c.chunks)}
}

func (c chunking) body(b *vec.Builder, args kernel.Args) {
	layouts := slices.Concat(c.operands, c.tables)
	size := 1
	if c.axis >= 0 {
		layouts[0].Shape = ir.WithDim(layouts[0].Shape, c.axis, dim.One)
		if isShared(c.operands[firstMask:], c.axis) {
			size = greatestDivisor(c.heads, max(b.Registers/4, 4))
		}
	}
	// Shares that read the same chunk are neighbours.
	parts, chunks := vec.Const(c.group/c.heads), args.Dim(c.chunks)
	first, end := args.Shares()
	b.Over("shares").For(first, end, 1, func(index vec.Int) {
		chunk, batch := index.Div(parts).Mod(chunks), c.matricesAt(args, layouts, index.Div(parts).Div(chunks))
		b.Over("teams").For(vec.Const(0), vec.Const(c.heads), size, func(head vec.Int) {
			matrices, apart := slices.Clone(batch), make([]vec.Int, len(batch))
			for i := 0; i < len(matrices) && c.axis >= 0; i++ {
				apart[i] = args.Dim(layouts[i].Strides[c.axis])
				matrices[i].first = matrices[i].first.Add(index.Mod(parts).Times(c.heads).Add(head).Mul(apart[i].Times(matrices[i].elem.Size())))
			}
			t := c.shareOf(b, args, matrices, vec.Const(0))
			t.matrices[output].first = t.matrices[output].first.Add(chunk.Times(c.recordFloats() * floatSize))
			start := chunk.Times(c.chunkKeys())
			t = t.withKeys(t.neededKeys(start, start.Plus(c.chunkKeys()).Min(t.keys), vec.Vec{}))
			b.Over("queries").For(vec.Const(0), args.Dim(c.queryCount), 1, func(query vec.Int) {
				members := t.from(query, vec.Const(size))
				members.matrices[queries].row, members.matrices[output].row = apart[queries], apart[output]
				members.teamOf(size).attendChunk()
			})
		})
	})
}

// attendChunk fills each member's record.
func (t team) attendChunk() {
	b := t.b
	t.loadQueries()
	greatest := t.scoreKeys()
	totals := t.exponentiate(greatest)
	for i := range t.size {
		tail := t.matrices[output].at(vec.Const(i), vec.Const(t.recordFloats()-recordTail))
		b.StoreLane(vec.F32, tail.At(greatestAt*floatSize), greatest[i], 0)
		b.StoreLane(vec.F32, tail.At(totalAt*floatSize), b.Mul(totals[i], b.Splat(1.0/vmath.Raise)), 0)
	}
	t.average(totals)
}

// merge returns the launch that averages the results of each query's chunks, by their weights.
func (p *problem) merge(records, out kernel.Operand, chunks dim.Dim) *kernel.Launch {
	operands := []kernel.Operand{out, records}
	layouts := withoutBuffers(operands)
	return &kernel.Launch{
		Name:        "attentionMerge",
		Doc:         "joins the results of each query's chunks of keys.",
		Operands:    operands,
		Shares:      dim.Product(records.Shape[:records.Rank()-1]...),
		ShareCycles: chunks.Times(p.recordFloats() / target.AVX2.Lanes).Plus(100),
		Scratch:     chunks.Plus(target.MaxLanes).Times(floatSize),
		Traits:      vec.Traits{PrefersAVX2: true},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			b.Over("shares").For(first, end, 1, func(index vec.Int) {
				rows := args.Dim(p.queryCount)
				matrices, row := p.matricesAt(args, layouts, index.Div(rows)), index.Mod(rows)
				results := matrices[1].from(row)
				results.row = vec.Const(p.recordFloats())
				t := share{problem: p, b: b, keys: args.Dim(chunks), matrices: []matrix{values: results, output: matrices[0].from(row)}}
				team{share: t, size: 1, weights: lines{first: args.Scratch()}}.mergeChunks()
			})
		},
	}
}

// mergeChunks is attention whose values are the records.
func (t team) mergeChunks() {
	b, lowest := t.b, t.b.Splat(-math.MaxFloat32)
	forChunks := func(visit func(chunk vec.Int, load func(at int, rest vec.Vec) vec.Vec)) {
		b.Over("chunks").For(vec.Const(0), t.keys, b.Lanes, func(chunk vec.Int) {
			tails, count := t.matrices[values].at(chunk, vec.Const(t.recordFloats()-recordTail)), t.keys.Sub(chunk).Min(b.All())
			visit(chunk, func(at int, rest vec.Vec) vec.Vec {
				return b.KeepN(b.LoadStrided(vec.F32, tails.At(at*floatSize), vec.Const(t.recordFloats()*floatSize), count), count, rest)
			})
		})
	}
	running, total := b.Var(lowest), b.Var(b.Zero())
	forChunks(func(_ vec.Int, load func(int, vec.Vec) vec.Vec) {
		b.Set(running, b.MaxFast(running, load(greatestAt, lowest)))
	})
	greatest := b.ReduceMax(running)
	forChunks(func(chunk vec.Int, load func(int, vec.Vec) vec.Vec) {
		weight := b.Mul(vmath.RaisedExp(b, b.Sub(load(greatestAt, lowest), greatest)), load(totalAt, b.Zero()))
		b.Store(t.weights.at(0, chunk), weight)
		b.Set(total, b.Add(total, weight))
	})
	t.average([]vec.Vec{b.ReduceSum(total)})
}
