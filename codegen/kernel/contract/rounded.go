package contract

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A rounded product has weights of int16, with a scale for each column. A machine that multiplies
// pairs first copies each row of the first factor as int16, with a scale of its own. The row of a
// convolution is a whole window, so a result depends on nothing that its plain sum would not read.
//
// A row whose norm is not finite has such a scale too, and is done again in float32, from the same
// weights. Other machines do all rows that way.
//
// A word pairs an element of the innermost depth axis with the one half that axis further on, so
// rounding a row moves nothing between lanes.

// rounding is what a rounded problem knows besides.
type rounding struct {
	secondHalf dim.Dim // bytes in the first factor, from the even element of a word to the odd one
	// The problem's last three operands are these, and then the copy of the first factor.
	columnScales, rowScales int
}

// canRound reports whether the problem multiplies rows by constant columns, of a depth that makes words.
func (p *problem) canRound() bool {
	if p.factors != floats || !p.packed || len(p.depth) == 0 || p.lane.moves(first) || !p.lane.moves(second) || p.panel < target.PanelColumns {
		return false
	}
	return p.depth[len(p.depth)-1].size.Offset()%2 == 0 && p.typicalDepth() <= weights.DeepestRounded
}

// round makes the problem a rounded one. It returns the memory for the scales of the rows, and for their copy.
func (p *problem) round() []kernel.Operand {
	inner := &p.depth[len(p.depth)-1]
	half := len(inner.source) / 2
	inner.size, inner.source = dim.Of(half), weights.PairHalves(inner.source)
	p.factors, p.types[second] = rounded, vec.I32
	p.rounding = rounding{secondHalf: inner.strides[first].Times(half), columnScales: len(p.types), rowScales: len(p.types) + 1}
	p.types = append(p.types, vec.F32, vec.F32, vec.I32)

	// Rows that are a multiple of this many words apart would compete for the ways of the cache.
	const aliasingWords = 256
	words := int(p.typicalDepth())
	if words%aliasingWords == 0 {
		words += target.CacheLine / 4
	}
	columnCount, rowCount := p.lane.size, dim.One
	p.lane.strides = append(p.lane.strides, dim.Of(4), dim.Zero, dim.Zero)
	for i := range slices.Backward(p.outer) {
		a := &p.outer[i]
		var column, row dim.Dim
		if a.moves(second) {
			column, columnCount = columnCount.Times(4), columnCount.Mul(a.size)
		}
		if a.moves(first) {
			row, rowCount = rowCount.Times(4), rowCount.Mul(a.size)
		}
		a.strides = append(a.strides, column, row, row.Times(words))
	}
	return []kernel.Operand{kernel.Temp(ir.Float32, rowCount), kernel.Temp(ir.Int32, rowCount, dim.Of(words))}
}

// onRoundedRows returns a copy of the problem that multiplies the rounded rows, and scales the sums.
func (p *problem) onRoundedRows() problem {
	other := p.withAxes(func(a axis) axis {
		a.strides = withCopyFirst(a.strides)
		return a
	})
	other.types = withCopyFirst(p.types)
	other.depth = []axis{{size: sizeOf(p.depth), strides: []dim.Dim{dim.Of(4), p.depth[len(p.depth)-1].strides[second]}}}
	var e terms
	scale := func(term, operand int) int { return e.apply(ir.Mul, term, e.read(operand-result, ir.Float32)) }
	sums := e.apply(ir.Convert, e.read(0, ir.Int32))
	other.epilogue = e.followedBy(scale(scale(sums, p.rounding.columnScales), p.rounding.rowScales), p.epilogue)
	return other
}

// inFloats returns a version with the same columns and shares as v, which reads p's rounded rows.
// It takes one row at a time, as it was.
func (v *version) inFloats(p *problem) *version {
	plain := *v
	plain.method, plain.height, plain.resident = p.factors.inFloats(v.machine), 1, true
	plain.types, plain.depth, plain.epilogue = p.types, p.depth, p.epilogue
	plain.row.strides = withCopyFirst(v.row.strides)
	return &plain
}

// redoUnroundedRows does again those rows of a share whose scale is not finite.
func (w *writer) redoUnroundedRows(at cursor, lines, rowTiles, panels span) {
	b := w.b
	plain := &writer{version: w.fallback, b: b, args: w.args}
	b.Over("lines").For(lines.from, lines.to, 1, func(line vec.Int) {
		at := w.move(at, w.line, line)
		b.Over("unroundedRows").For(w.firstRow(rowTiles.from), w.firstRow(rowTiles.to), 1, func(row vec.Int) {
			b.If(multiply.IsNotFinite(b, w.move(at, w.row, row)[w.rounding.rowScales]), func() {
				plain.eachPanel(withCopyFirst(w.move(at, w.row, row)), panels, func(at cursor, c columns) {
					plain.finish(at, plain.outerProducts(at, 1, c), c)
				})
			})
		})
	})
}

// floatWeights returns the floats that one half of some rounded pairs stands for.
func (a *accumulation) floatWeights(words vec.Vec, vector int, odd bool) vec.Vec {
	b, operand := a.b, a.rounding.columnScales
	scales := a.load(operand, a.corner[operand], place{vector: vector}, a.lanesIn(a.columns, vector))
	return b.Mul(multiply.HalfOf(b, words, odd), scales)
}

// cyclesPerScaling is what a rounded product's epilogue takes besides, for each sum.
const cyclesPerScaling = 1.0 / 8

// roundingPays reports whether the rows are long enough, and the columns so many, that halving the
// products saves well more than rounding the rows and scaling the sums costs. The number of rows has no
// part in it, so that all products by one matrix store it alike.
func (p *problem) roundingPays() bool {
	const cyclesPerProduct, leastGain = 1.0 / 16, 6
	depth, columns := p.typicalDepth(), float64(p.lane.size.Typical())
	return depth*columns*cyclesPerProduct >= leastGain*(float64(multiply.RoundingCycles(int(depth)))+times(columns, cyclesPerScaling))
}

// EstimateRounded is Estimate for a Product that is Rounded. It is infinite if rounding does not pay.
func EstimateRounded(x, w kernel.Operand, depth int) float64 {
	p := problemOf(x, w, depth)
	if !p.canRound() || !p.roundingPays() {
		return math.Inf(1)
	}
	scales := p.round()[0]
	rows, seen := TypicalCount(scales.Shape), p.onRoundedRows()
	_, cycles := seen.cheapestTile(target.Lead)
	results := TypicalCount([]dim.Dim{sizeOf(p.outer), p.lane.size})
	return cycles + times(rows, float64(multiply.RoundingCycles(2*int(p.typicalDepth())))) + times(results, cyclesPerScaling)
}
