// Package attention generates the kernel of scaled dot-product attention, which never holds
// more than a small block of the score matrix.
package attention

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Op computes softmax(Score(Scale q kᵀ)) v in float32.
//
// The last axis of q, k, v and the output runs over a head's features, and its size is
// constant. Of their other axes, RowAxis runs over queries, or in k and v over keys; the rest
// are batch axes. Any further input is shaped like q, but with keys along its last axis.
type Op struct {
	RowAxis int
	Scale   float64 // applied to the queries, which one above 1 could make overflow
	// Score is elementwise. Its input 0 is the scaled product, and its others are the further inputs.
	Score ir.Expr
	// ZeroUndefined gives no weight to any key where the softmax is NaN, as when all are masked.
	ZeroUndefined bool
	// Rounded allows the factors of both products to be rounded to 16 bits.
	Rounded bool
}

// The places of the operands in a launch.
const (
	queries = iota
	keys
	values
	output
	firstMask
)

const (
	shareRows = 32 // queries in a share; a machine takes them in groups, as many as its registers hold
	blockKeys = 96 // keys whose scores are held at a time; a multiple of every vector and register tile
	floatSize = 4
)

// Name implements ir.Op.
func (*Op) Name() string { return "attention" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	matrices := make([]*ir.Value, len(inputs))
	for i, v := range inputs {
		matrices[i] = b.MoveAxis(v, op.RowAxis, -2)
	}
	q := matrices[queries]
	products := b.MatMul(b.Mul(q, b.Like(q, op.Scale)), b.MoveAxis(matrices[keys], -1, -2))
	weights := b.Softmax(ir.ApplyEpilogue(b, op.Score, products, matrices)[0], -1)
	if op.ZeroUndefined {
		weights = b.Apply(ir.Select, b.Apply(ir.Equal, weights, weights), weights, b.Like(weights, 0))
	}
	return []*ir.Value{b.MoveAxis(b.MatMul(weights, matrices[values]), -2, op.RowAxis)}
}

// problem is an attention with the places of its operands.
type problem struct {
	*Op
	operands              []kernel.Operand // without their buffers
	keySize, valueSize    int
	queryCount            dim.Dim
	keyCount              dim.Dim
	dependence            dependence // of the Score
	rounds, isChunked     bool
	hasSummary, hasSurvey bool
	tables                []kernel.Operand // those two, which follow the operands, without their buffers
}

// Launches implements kernel.Generator. The keys and the values may be packed.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	operands := slices.Insert(slices.Clone(inputs), output, outputs[0])
	p := &problem{Op: op, queryCount: inputs[queries].Shape[op.RowAxis], keyCount: inputs[keys].Shape[op.RowAxis]}
	p.operands, p.dependence = withoutBuffers(operands), dependenceOf(op.Score)
	p.keySize, _ = inputs[keys].Dim(-1).Const()
	p.valueSize, _ = inputs[values].Dim(-1).Const()
	var launches []*kernel.Launch
	if p.hasSummary = p.suitsSummary(); p.hasSummary {
		summary, l := p.summarise(inputs[output:])
		operands, launches = append(operands, summary.Operand), append(launches, l)
	}
	chunked := p.takesChunks()
	if chunked != dim.Zero {
		launches = append(launches, p.inChunks(operands)...)
	}
	if chunked != dim.One {
		launches = append(launches, p.inShares(operands, dim.One.Sub(chunked))...)
	}
	return launches
}

// cyclesPerKey estimates those of one query.
func (p *problem) cyclesPerKey() int {
	const softmaxCost = 16 // instructions for each score
	return kernel.CeilDiv(p.keySize+p.valueSize+softmaxCost+lanes.ExprCost(p.Score), target.AVX2.Lanes*target.AVX2.MultipliesPerCycle)
}

// inShares returns the launches in which a share takes all the keys, and which run if the condition is 1
// and not 0. The operands end with any summary.
func (p problem) inShares(operands []kernel.Operand, condition dim.Dim) (launches []*kernel.Launch) {
	operands = slices.Clone(operands)
	for i := keys; i <= values; i++ {
		if isPacked(operands[i]) || p.gatheringPays(operands[i]) {
			floats, l := p.gathered(operands[i], condition)
			operands[i], launches = floats, append(launches, l)
		}
	}
	p.operands, p.rounds = withoutBuffers(operands[:len(p.operands)]), p.Rounded && p.roundingPays()
	if p.hasSurvey = (p.rounds || p.hasSummary) && p.needsSurvey() != dim.Zero; p.hasSurvey {
		survey, l := p.survey(operands[keys:output])
		operands, launches = append(operands, survey.Operand), append(launches, l)
	}
	p.tables = withoutBuffers(operands[len(p.operands):])
	scratch := dim.Of(p.blockedScratch())
	if p.hasSingleRows() {
		scratch = scratch.Add(p.keyCount.Times(floatSize))
	}
	name, traits := "attention", vec.Traits{PrefersAVX2: dim.AtMost(p.queryCount, dim.Of(maxSingleRows)) && max(p.keySize, p.valueSize) <= target.AVX2.Lanes}
	if p.rounds {
		name, traits = "attention16", vec.Traits{Uses: target.Dots | target.Pairs}
	}
	lead := operands[output].Shape[:operands[output].Rank()-1]
	return append(launches, &kernel.Launch{
		Name:        name,
		Doc:         fmt.Sprintf("attends over keys of size %d and values of size %d, for up to %d queries at a time.", p.keySize, p.valueSize, shareRows),
		Operands:    operands,
		Shares:      dim.Product(ir.WithDim(lead, p.RowAxis, p.queryCount.CeilDiv(dim.Of(shareRows)).Mul(condition))...),
		ShareCycles: p.keyCount.Plus(8).Times(p.cyclesPerKey()).Mul(dim.Min(p.queryCount, dim.Of(shareRows))),
		Scratch:     scratch,
		Traits:      traits,
		Body:        p.body,
	})
}

// matrix is the part of an operand that a share works on.
type matrix struct {
	elem        ir.DType
	first       vec.Ptr
	row, column vec.Int // strides, in elements
}

func (m matrix) at(row, column vec.Int) vec.Ptr {
	size := m.elem.Size()
	return m.first.Add(row.Mul(m.row.Times(size))).Add(column.Mul(m.column.Times(size)))
}

// from returns the matrix that starts at a later row.
func (m matrix) from(row vec.Int) matrix {
	m.first = m.at(row, vec.Const(0))
	return m
}

// load reads count elements of a row.
func (m matrix) load(b *vec.Builder, row, column, count vec.Int) vec.Vec {
	return lanes.LoadStrided(b, m.elem, m.at(row, column), m.column, count)
}

// loadFeatures is load for keys or values, which are not scaled if they are packed.
func (m matrix) loadFeatures(b *vec.Builder, row, column, count vec.Int) vec.Vec {
	return m.asFloats(b, m.load(b, row, column, count))
}

// share is some consecutive queries of one head.
type share struct {
	*problem
	b        *vec.Builder
	matrices []matrix // by operand
	rows     vec.Int
	keys     vec.Int
	scratch  vec.Ptr

	summary                  vec.Ptr // the share's row of it
	survey                   matrix
	isSummarised, isSurveyed vec.Cond // they have been filled
}

// from returns the share of count queries, starting at a later one.
func (t share) from(row, count vec.Int) share {
	t.matrices, t.rows = slices.Clone(t.matrices), count
	for i, m := range t.matrices {
		if i != keys && i != values {
			t.matrices[i] = m.from(row)
		}
	}
	return t
}

func (p *problem) body(b *vec.Builder, args kernel.Args) {
	first, end := args.Shares()
	queryCount := args.Dim(p.queryCount)
	rowShares := queryCount.CeilDiv(vec.Const(shareRows))
	vectors := p.groupVectors(b)
	width := vectors * b.Lanes
	b.Over("shares").For(first, end, 1, func(index vec.Int) {
		start, stop := index.Mod(rowShares).Times(shareRows), vec.Const(shareRows)
		if count, ok := p.queryCount.Const(); ok && count <= shareRows {
			start, stop = vec.Const(0), queryCount
		} else if !ok || count%shareRows != 0 {
			stop = stop.Min(queryCount.Sub(start))
		}
		head := p.shareOf(b, args, p.matricesAt(args, slices.Concat(p.operands, p.tables), index.Div(rowShares)), index.Mod(rowShares))
		groups := stop
		if width == shareRows {
			groups = vec.Const(width)
		}
		b.Over("queryGroups").For(vec.Const(0), groups, width, func(row vec.Int) {
			rows := stop.Sub(row).Min(vec.Const(width))
			if count, ok := p.queryCount.Const(); ok && count%width == 0 {
				rows = vec.Const(width)
			}
			head.from(start.Add(row), rows).attend(vectors)
		})
	})
}

// attend does a group of queries in the form that suits their number.
func (t share) attend(vectors int) {
	b := t.b
	if !t.hasSingleRows() {
		t.blocked(vectors)
		return
	}
	b.IfElse(t.rows.Le(vec.Const(min(maxSingleRows, vectors*b.Lanes/2))), func() {
		b.Over("queries").For(vec.Const(0), t.rows, 1, func(i vec.Int) { t.from(i, vec.Const(1)).singleRow() })
	}, func() { t.blocked(vectors) })
}

// shareOf returns all the queries of one head's operands and tables, with the summary of one share.
func (p *problem) shareOf(b *vec.Builder, args kernel.Args, matrices []matrix, rowShare vec.Int) share {
	t := share{problem: p, b: b, keys: args.Dim(p.keyCount), scratch: args.Scratch(), matrices: matrices[:len(p.operands)]}
	if p.hasSummary {
		t.summary, t.isSummarised = matrices[len(p.operands)].from(rowShare).first, t.keys.Gt(vec.Const(blockKeys))
	}
	if p.hasSurvey {
		t.survey, t.isSurveyed = matrices[len(matrices)-1], args.Dim(p.needsSurvey()).Ne(vec.Const(0))
	}
	return t
}

// matricesAt returns the parts of a launch's first operands at an index into the batch axes.
func (p *problem) matricesAt(args kernel.Args, operands []kernel.Operand, index vec.Int) []matrix {
	var matrices []matrix
	shape := operands[0].Shape
	last := len(shape) - 1
	for i, o := range operands {
		matrices = append(matrices, matrix{o.Elem, args.Operand(i), args.Dim(o.Strides[p.RowAxis]), args.Dim(o.Strides[last])})
	}
	for axis := last - 1; axis >= 0; axis-- {
		if axis == p.RowAxis || shape[axis] == dim.One {
			continue
		}
		size := args.Dim(shape[axis])
		for i, o := range operands {
			matrices[i].first = matrices[i].first.Add(index.Mod(size).Mul(args.Dim(o.Strides[axis].Times(o.Elem.Size()))))
		}
		index = index.Div(size)
	}
	return matrices
}
