// Package matmul generates the matrix products that package contract does not: those of float64,
// and of integers of 32 and 64 bits. The same loops give squared distances.
//
// It is part of the compiler's insides, not an API.
package matmul

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// A share is two panels of columns, by rows that every register tile's rows divide.
	shareColumns, rowGranule = 2 * panelColumns, 12
	// shareElements bounds a share's part of the first factor, which stays in the second cache.
	shareElements = 32 << 10
)

// Op multiplies [batch..., m, k] by [batch..., k, n]. A batch axis of the second factor may have size 1.
type Op struct {
	// Distances sums the squares of differences in place of products. The elements are floats.
	Distances bool
}

// Name implements ir.Op.
func (*Op) Name() string { return "tiledmatmul" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, _ *ir.Node, inputs []*ir.Value) []*ir.Value {
	if op.Distances {
		differences := b.Sub(b.Unsqueeze(inputs[0], -1), b.Unsqueeze(inputs[1], -3))
		return ir.One(b.Squeeze(b.Reduce(ir.Add, b.Mul(differences, differences), -2), -2))
	}
	return ir.One(b.MatMul(inputs[0], inputs[1]))
}

// product is a launch's sizes. It has none of the operands' memory.
type product struct {
	elem                 ir.DType
	distances            bool
	batch                []dim.Dim
	rows, depth, columns dim.Dim
	strides              [3][]dim.Dim // of the first factor, the panels and the result
	shareRows            dim.Dim
	down, across         dim.Dim // shares in one matrix
}

// Launches implements kernel.Generator.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	x, out := inputs[0], outputs[0]
	panels, launches := inPanels(inputs[1])
	p := product{elem: out.Elem, distances: op.Distances, batch: out.Shape[:out.Rank()-2], rows: out.Dim(-2), depth: x.Dim(-1), columns: out.Dim(-1)}
	operands := []kernel.Operand{x, panels, out}
	for i, o := range operands {
		p.strides[i] = slices.Clone(o.Strides)
		for axis := range p.batch {
			if o.Shape[axis] == dim.One {
				p.strides[i][axis] = dim.Zero
			}
		}
	}
	p.shareRows = dim.Of(shareElements / rowGranule).Div(dim.Max(p.depth, dim.Of(128))).Plus(1).Times(rowGranule)
	p.down, p.across = p.rows.CeilDiv(p.shareRows), p.columns.CeilDiv(dim.Of(shareColumns))
	cyclesPerProduct := 4 // of one element of the first factor with a share's columns
	if p.elem.IsInteger() {
		cyclesPerProduct = 2 * p.elem.Size()
	}
	name, sentence := "matmul", "multiplies %s by %s in %v."
	if op.Distances {
		name, sentence = "distances", "sums the squared differences of the rows of %s and the columns of %s in %v."
	}
	return append(launches, &kernel.Launch{
		Name: name, Operands: operands,
		Doc:         fmt.Sprintf(sentence, dim.FormatShape(x.Shape, nil), dim.FormatShape(inputs[1].Shape, nil), p.elem),
		Shares:      dim.Product(p.batch...).Mul(p.down).Mul(p.across),
		ShareCycles: dim.Min(p.rows, p.shareRows).Mul(p.depth.Plus(4)).Times(cyclesPerProduct),
		Body:        func(b *vec.Builder, args kernel.Args) { emitter{b, args, p}.shares() },
	})
}

type emitter struct {
	b    *vec.Builder
	args kernel.Args
	product
}

// tileShape returns the rows and vectors of the register tile.
func (e emitter) tileShape() (rows, vectors int) {
	rows, vectors = 6, 2
	switch long := lanes.IsLong(e.elem); {
	case e.b.Lanes == 1:
		rows, vectors = 2, 4
	case long && e.b.Registers < 32:
		vectors = 1
	}
	if (e.elem.IsInteger() || e.distances) && !e.b.Masks { // a product or a difference needs registers of its own
		rows = min(rows, 4)
	}
	if n, static := e.rows.Const(); static {
		rows = min(rows, n)
	}
	if dim.AtMost(e.columns, dim.Of(e.b.Lanes)) {
		vectors = 1
	}
	return rows, vectors
}

// step returns p moved along an axis of an operand. A negative axis counts from the end.
func (e emitter) step(p vec.Ptr, operand, axis int, count vec.Int) vec.Ptr {
	stride := e.strides[operand][ir.Axis(axis, len(e.strides[operand]))]
	if n, fixed := stride.Const(); fixed {
		return p.Index(count, n*e.elem.Size())
	}
	return p.Index(count.Mul(e.args.Dim(stride)), e.elem.Size())
}

func (e emitter) shares() {
	b, size := e.b, e.args.Dim
	rows, vectors := e.tileShape()
	first, end := e.args.Shares()
	b.Over("shares").For(first, end, 1, func(share vec.Int) {
		next := func(count dim.Dim) (index vec.Int) {
			index, share = share.Mod(size(count)), share.Div(size(count))
			return index
		}
		left := next(e.across).Times(shareColumns)
		top := next(e.down).Mul(size(e.shareRows))
		at := [3]vec.Ptr{e.args.Operand(0), e.args.Operand(1), e.args.Operand(2)}
		for axis, count := range slices.Backward(e.batch) {
			index := next(count)
			for operand := range at {
				at[operand] = e.step(at[operand], operand, axis, index)
			}
		}
		b.Over("columns").For(left, left.Plus(shareColumns).Min(size(e.columns)), vectors*b.Lanes, func(column vec.Int) {
			tiles := func(vectors int, columns vec.Int) func() {
				return func() {
					b.Over("rowTiles").For(top, top.Add(size(e.shareRows)).Min(size(e.rows)), rows, func(row vec.Int) { e.tile(at, row, column, vectors, columns) })
				}
			}
			width := vectors * b.Lanes
			total, static := e.columns.Const()
			whole, last := tiles(vectors, vec.Const(width)), tiles((total%width+b.Lanes-1)/b.Lanes, vec.Const(total%width))
			switch {
			case !static:
				tiles(vectors, size(e.columns).Sub(column))()
			case total%width == 0:
				whole()
			case total < width:
				last()
			default:
				b.IfElse(column.Le(vec.Const(total-width)), whole, last)
			}
		})
	})
}

// tile computes a register tile, and stores up to so many columns. Rows past the last repeat it.
func (e emitter) tile(at [3]vec.Ptr, top, left vec.Int, vectors int, columns vec.Int) {
	b := e.b
	rows, _ := e.tileShape()
	row := func(operand, i int) vec.Ptr {
		index := top.Plus(i)
		if i > 0 && e.rows.Mod(dim.Of(rows)) != dim.Zero {
			index = index.Min(e.args.Dim(e.rows).Plus(-1))
		}
		return e.step(at[operand], operand, -2, index)
	}
	// A tile lies within one panel, or starts at the first column of several.
	inPanel := func(column vec.Int, p vec.Ptr) vec.Ptr {
		return e.step(e.step(p, 1, -3, column.Div(vec.Const(panelColumns))), 1, -1, column.Mod(vec.Const(panelColumns)))
	}
	factors, panel := make([]vec.Ptr, rows), b.PtrVar(inPanel(left, at[1]))
	for i := range factors {
		factors[i] = row(0, i)
	}
	sums := multiply.TileOf(b, rows, vectors, func(int, int) vec.Vec { return lanes.Constant(b, e.elem, 0) })
	b.Over("depth").For(vec.Const(0), e.args.Dim(e.depth), 1, func(k vec.Int) {
		e.addProducts(sums,
			func(i int) vec.Vec { return lanes.Broadcast(b, e.elem, e.step(factors[i], 0, -1, k)) },
			func(v int) vec.Vec { return lanes.Load(b, e.elem, inPanel(vec.Const(v*b.Lanes), panel), b.All()) })
		b.Advance(panel, vec.Const(panelColumns*e.elem.Size()))
	})
	stride := e.args.Dim(e.strides[2][len(e.batch)+1])
	for i := range sums {
		for v, sum := range sums[i] {
			lanes.StoreStrided(b, e.elem, e.step(row(2, i), 2, -1, left.Plus(v*b.Lanes)), stride, sum, columns.Plus(-v*b.Lanes))
		}
	}
}

func (e emitter) addProducts(sums multiply.Tile, ofRow, ofVector func(int) vec.Vec) {
	var vectors []vec.Vec
	for v := range sums[0] {
		vectors = append(vectors, ofVector(v))
	}
	for i, row := range sums {
		factor := ofRow(i)
		for v, sum := range row {
			switch {
			case e.distances:
				difference := e.b.Sub(factor, vectors[v])
				e.b.Accumulate(sum, difference, difference)
			case e.elem.IsFloat():
				e.b.Accumulate(sum, factor, vectors[v])
			default:
				e.b.Set(sum, lanes.Combine(e.b, ir.Add, e.elem, sum, lanes.Combine(e.b, ir.Mul, e.elem, factor, vectors[v])))
			}
		}
	}
}
