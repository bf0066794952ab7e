package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A filter bank or a resampling matrix is zero outside a band, so each panel of it needs
// only a part of the depth. The zeros stay in the weights: rows that hold a NaN or an
// infinity take the whole depth, since those times zero are NaN.

const (
	minBandedDepth      = 32
	leastSkippedPercent = 60 // what repays the narrow panels
	bandColumns         = 8  // a narrow panel has a narrow band; this is also the bytes of its entry
	bandStep            = 4  // bands begin and end at multiples of this, which suits unrolling
)

// findBands looks for a constant matrix of which most can be skipped. It then returns a
// further operand: for each panel, two int32s, the start and the length of its band.
func (p *problem) findBands(w kernel.Operand) (table kernel.Operand, found bool) {
	if !p.packed || p.factors != floats || w.Buffer.Data.IsSealed() || len(p.depth) != 1 ||
		len(p.depth[0].source) < minBandedDepth || p.lane.moves(first) || !p.lane.moves(second) ||
		slices.ContainsFunc(p.outer, func(a axis) bool { return a.moves(second) }) {
		return table, false
	}
	values, depth := ir.Data[float32](w.Buffer.Data), p.depth[0].source
	var entries []int32
	skipped, panels := 0, 0
	for panel := range slices.Chunk(multiples(p.lane.size, p.lane.strides[second], 4), bandColumns) {
		used := func(k int) bool {
			return slices.ContainsFunc(panel, func(column int) bool { return values[int(w.Offset.Offset())+column+k] != 0 })
		}
		end := len(depth)
		for end > 0 && !used(depth[end-1]) {
			end--
		}
		start := max(slices.IndexFunc(depth[:end], used), 0) / bandStep * bandStep
		length := min(kernel.CeilDiv(end, bandStep)*bandStep, len(depth)) - start
		entries = append(entries, int32(start), int32(length))
		skipped, panels = skipped+len(depth)-length, panels+1
	}
	if panels < 2 || 100*skipped < leastSkippedPercent*panels*len(depth) {
		return table, false
	}
	// An entry has as many bytes as a panel has columns, so it moves with the lane axis.
	p.banded, p.panel, p.types = true, bandColumns, append(p.types, vec.U8)
	for i := range p.outer {
		p.outer[i].strides = append(p.outer[i].strides, dim.Zero)
	}
	p.lane.strides = append(p.lane.strides, dim.One)
	return kernel.Weights(ir.VectorOf(entries...)), true
}

// checkFinite notes whether some rows of the first factor allow zeros to be skipped.
func (w *writer) checkFinite(at cursor, rows vec.Int) {
	b := w.b
	w.skipping = w.banded && b.Lanes > 1
	if !w.skipping {
		return
	}
	poison, stride := b.Var(b.Zero()), w.args.Dim(w.depth[0].strides[first])
	b.Over("rows").For(vec.Const(0), rows, 1, func(r vec.Int) {
		row := w.move(at, w.row, r)[first]
		b.Over("depth").ForLanes(w.args.Dim(w.depth[0].size), func(k, count vec.Int) {
			x := b.LoadStrided(vec.F32, row.Add(k.Mul(stride)), stride, count)
			b.Set(poison, b.Or(poison, b.Sub(x, x)))
		})
	})
	w.finite = b.IntVar(vec.Const(-1))
	b.If(b.Any(b.IsNaN(poison)), func() { b.SetInt(w.finite, vec.Const(0)) })
}

// enterBand moves the factors to the start of a panel's band, and returns its length.
func (w *writer) enterBand(at cursor, factors [result]vec.Ptr) vec.Int {
	b, entry, depth := w.b, at[len(at)-1], w.depth[0]
	start := b.LoadInt(vec.I32, entry).And(w.finite)
	for i, p := range factors {
		b.Advance(p, start.Mul(w.args.Dim(depth.strides[i])))
	}
	return w.finite.Ne(vec.Const(0)).Select(b.LoadInt(vec.I32, entry.At(4)), w.args.Dim(depth.size))
}
