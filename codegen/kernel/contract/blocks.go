package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// A machine with matrix multiplies takes bytes in blocks of two rows by two columns, eight deep.
// Zipping the panels' lines takes the multipliers' ports, so a share does it once for all its rows,
// into scratch memory that is laid out as the panels are. A low tile uses dot products instead.

// leastBlockRows is the lowest tile that repays the zipping.
const leastBlockRows = 3

// suitsBlocks reports whether the problem has many rows, whose words come in adjacent twos, times panels of bytes.
func (p *problem) suitsBlocks() bool {
	const leastWords = 8
	if p.factors != quads || !p.inPanels(second) || p.lane.moves(first) || p.typicalDepth() < leastWords {
		return false
	}
	inner := p.depth[len(p.depth)-1]
	manyRows := slices.ContainsFunc(p.outer, func(a axis) bool { return a.size.Typical() >= leastBlockRows })
	return inner.strides[first].Is(4) && inner.size.Offset()%2 == 0 && manyRows &&
		!slices.ContainsFunc(p.outer, func(a axis) bool { return a.moves(second) && !a.moves(first) })
}

// zippedBytes is the scratch memory that a version needs.
func (v *version) zippedBytes() dim.Dim {
	if v.Rows == 1 {
		return dim.Zero
	}
	return v.lane.strides[second].Times(max(v.width, v.panel) + v.panel)
}

// zipColumns prepares the columns of a tile for all tiles below it.
func (w *writer) zipColumns(at cursor, c columns) {
	b, line := w.b, w.depth[len(w.depth)-1].strides[second].Typical()
	b.If(w.args.Dim(w.row.size).Ge(vec.Const(leastBlockRows)), func() {
		b.Over("zip").For(vec.Const(0), w.args.Dim(sizeOf(w.depth).Times(line)), 2*line, func(k vec.Int) {
			for v := range c.vectors {
				from, to := at[second].Add(k).At(w.vectorOffset(v)), w.args.Scratch().Add(k).At(w.vectorOffset(v))
				left, right := multiply.TwoColumns(b, b.Load(from), b.Load(from.At(line)))
				b.Store(to, left)
				b.Store(to.At(line), right)
			}
		})
	})
}

// vectorOffset returns the bytes from a tile's first vector of weights to another.
func (w *writer) vectorOffset(vector int) int {
	column := vector * w.b.Lanes
	inside := column % w.panel
	return w.lane.strides[second].Typical()*(column-inside) + 4*inside
}

// blockProducts is tileSums for a multiplier of blocks.
func (w *writer) blockProducts(at cursor, height int, c columns) [][]vec.Vec {
	b, loops := w.b, slices.Clone(w.depth)
	inner := &loops[len(loops)-1]
	line := inner.strides[second].Typical()
	inner.size, inner.strides = inner.size.Div(dim.Of(2)), []dim.Dim{dim.Of(8), dim.Of(2 * line)}

	pointers, blocks := [result]vec.Ptr{b.PtrVar(at[first]), b.PtrVar(w.args.Scratch())}, multiply.NewBlocks(b, height, c.vectors)
	row := func(r int) vec.Ptr {
		return w.args.Offset(pointers[first], w.row.strides[first].Times(min(r, height-1)))
	}
	w.depthLoops(pointers, loops, []step{{}}, 1, func([]step) {
		blocks.Add(b, multiply.By(w.Multiplier),
			func(pair int) vec.Vec { return multiply.TwoRows(b, row(2*pair), row(2*pair+1)) },
			func(pair int) vec.Vec { return b.Load(pointers[second].At(w.vectorOffset(pair/2) + pair%2*line)) })
	})
	sums := make([][]vec.Vec, height)
	for r := range sums {
		for v := range c.vectors {
			sums[r] = append(sums[r], multiply.FromBlocks(b, blocks, r, v))
		}
	}
	return sums
}

// byDotProducts returns a writer like w that takes a row at a time.
func (w *writer) byDotProducts() *writer {
	version, other := *w.version, *w
	version.method, other.version = w.factors.on(target.NEONDot), &version
	return &other
}
