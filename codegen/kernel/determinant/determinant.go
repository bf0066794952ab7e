// Package determinant generates the kernel that eliminates large matrices, in float64 and with
// partial pivoting. It keeps a matrix column by column, so that vectors run down the columns.
package determinant

import (
	"math"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Op is the plain Go kernel Determinant of [matrices, n, n], with results in float64.
type Op struct{}

// Name implements ir.Op.
func (*Op) Name() string { return "determinant" }

// Expand implements ir.Composite.
func (*Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	x := b.Cast(inputs[0], ir.Float64)
	return b.CallN(library.Determinant, []ir.Type{n.Output().Type, ir.TypeOf(ir.Float64, x.Shape[1:]...)}, ir.One(x))[:1]
}

const (
	// panel is how many columns are finished before the others take their multiples, all at once.
	panel        = 4
	elementBytes = 8
	// columnGranule makes every column start on a cache line, and hold whole vectors.
	columnGranule = 16
	// roundProducts bounds the multiplications of a round, unless one panel has more.
	roundProducts    = 1 << 20
	productsPerCycle = 8
)

// Launches implements kernel.Generator. A share is a matrix, and a round is some of its columns.
func (*Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	x, out := inputs[0], outputs[0]
	matrices, size := x.Shape[0], x.Shape[1]
	stride := size.CeilDiv(dim.Of(columnGranule)).Times(columnGranule)
	work := kernel.Temp(ir.Float64, matrices, size, stride)

	widen := ir.IdentityExpr(x.Elem)
	if x.Elem != ir.Float64 {
		widen.Terms = append(widen.Terms, ir.Term{Kind: ir.ApplyTerm, Fn: ir.Convert, Elem: ir.Float64, Args: []int{0}})
		widen.Results = []int{1}
	}
	x.Strides = ir.Pick(x.Strides, []int{0, 2, 1})
	launches := loops.Launches(&ir.Map{Expr: widen, Shape: x.Shape}, []kernel.Operand{x}, []kernel.Operand{work.Slice(2, dim.Zero, size)})

	area := dim.Max(size.Mul(size), dim.One)
	roundColumns := dim.Of(roundProducts / panel).Div(area).Plus(1).Times(panel)
	return append(launches, &kernel.Launch{
		Name: "determinant", Doc: "eliminates matrices of " + dim.FormatShape(x.Shape, nil) + ".",
		Operands: []kernel.Operand{work, out}, Shares: matrices, Rounds: dim.Max(size.CeilDiv(roundColumns), dim.One),
		ShareCycles: dim.Min(size, roundColumns).Mul(area).Div(dim.Of(productsPerCycle)).Plus(1),
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			from := args.Round().Mul(args.Dim(roundColumns))
			b.Over("matrices").For(first, end, 1, func(share vec.Int) {
				m := matrix{b: b, size: args.Dim(size), stride: args.Dim(stride), product: b.Var(b.SplatF64(1))}
				m.start = args.Operand(0).Index(share.Mul(m.size).Mul(m.stride), elementBytes)
				result := args.Operand(1).Index(share.Mul(args.Dim(out.Strides[0])), elementBytes)
				b.IfElse(from.Eq(vec.Const(0)), m.clearGaps, func() { b.Set(m.product, m.broadcast(result)) })
				b.Over("panels").For(from, from.Add(args.Dim(roundColumns)).Min(m.size), panel, m.eliminatePanel)
				b.StoreAs(vec.F64, result, m.product, vec.Const(1))
			})
		},
	})
}

// matrix emits the work on one matrix. Rows above a pivot are never read again, so loops start at
// a whole vector and may leave anything there.
type matrix struct {
	b            *vec.Builder
	start        vec.Ptr
	size, stride vec.Int
	product      vec.Vec // a variable: of the pivots so far, with the sign of the swaps
}

func (m matrix) column(j vec.Int) vec.Ptr { return m.start.Index(j.Mul(m.stride), elementBytes) }

func (m matrix) broadcast(p vec.Ptr) vec.Vec { return m.b.BroadcastAs(vec.F64, p) }

func (m matrix) load(column vec.Ptr, row vec.Int) vec.Vec {
	return m.b.LoadAs(vec.F64, column.Index(row, elementBytes), m.b.All())
}

// rewriteFrom replaces a column's elements from a row on, and perhaps some above it.
func (m matrix) rewriteFrom(column vec.Ptr, top vec.Int, value func(row vec.Int, old vec.Vec) vec.Vec) {
	b := m.b
	b.Over("rows").For(top.And(vec.Const(-b.Lanes)), m.size, b.Lanes, func(row vec.Int) {
		b.StoreAs(vec.F64, column.Index(row, elementBytes), value(row, m.load(column, row)), b.All())
	})
}

// clearGaps zeroes what follows each column's last row, where denormal garbage would be slow.
func (m matrix) clearGaps() {
	b := m.b
	b.Over("gaps").For(vec.Const(0), m.size, 1, func(j vec.Int) {
		b.For(m.size, m.stride, b.Lanes, func(row vec.Int) {
			b.StoreAs(vec.F64, m.column(j).Index(row, elementBytes), b.SplatF64(0), m.stride.Sub(row))
		})
	})
}

func (m matrix) swap(column vec.Ptr, row, other vec.Int) {
	p, q := column.Index(row, elementBytes), column.Index(other, elementBytes)
	x, y := m.broadcast(p), m.broadcast(q)
	m.b.StoreLane(vec.F64, p, y, 0)
	m.b.StoreLane(vec.F64, q, x, 0)
}

// eliminatePanel leaves below each of the panel's pivots the multiple of its row that the others take.
func (m matrix) eliminatePanel(left vec.Int) {
	b, right := m.b, left.Plus(panel).Min(m.size)
	pivotRows := b.Local(4 * panel)
	b.Over("pivots").For(left, right, 1, func(k vec.Int) {
		own, noted := m.column(k), pivotRows.Index(k.Sub(left), 4)
		greatest := m.greatestFrom(own, k)
		b.StoreLane(vec.I32, noted, m.firstRowWith(greatest, own, k), 0)
		row := b.LoadInt(vec.I32, noted)
		pivot := b.Select(b.IsNaN(greatest), greatest, m.broadcast(own.Index(row, elementBytes)))
		// After a pivot of 0 the rest is NaN, and the product stays as it is.
		b.Set(m.product, b.Select(b.Equal(m.product, b.SplatF64(0)), m.product, b.Mul(m.product, pivot)))
		b.If(row.Ne(k), func() {
			b.Set(m.product, b.Neg(m.product))
			b.Over("swap").For(left, right, 1, func(j vec.Int) { m.swap(m.column(j), k, row) })
		})
		m.rewriteFrom(own, k.Plus(1), func(_ vec.Int, old vec.Vec) vec.Vec { return b.Div(old, pivot) })
		b.Over("panel").For(k.Plus(1), right, 1, func(j vec.Int) {
			factor := m.broadcast(m.column(j).Index(k, elementBytes))
			m.rewriteFrom(m.column(j), k.Plus(1), func(row vec.Int, old vec.Vec) vec.Vec { return b.FNMA(m.load(own, row), factor, old) })
		})
	})
	// All swaps come first: a vector load would wait for a narrower store just before it.
	for i := range panel {
		k := left.Plus(i)
		b.If(right.Lt(m.size), func() {
			row := b.LoadInt(vec.I32, pivotRows.At(4*i))
			b.Over("swap").For(right, m.size, 1, func(j vec.Int) { m.swap(m.column(j), k, row) })
		})
	}
	b.Over("columns").For(right, m.size, 1, func(j vec.Int) { m.update(m.column(j), left) })
}

// update subtracts from a column its multiples of a whole panel.
func (m matrix) update(column vec.Ptr, left vec.Int) {
	b := m.b
	var factors [panel]vec.Vec
	for i := range factors {
		factors[i] = m.broadcast(column.Index(left.Plus(i), elementBytes))
		for above := range i {
			factors[i] = b.FNMA(m.broadcast(m.column(left.Plus(above)).Index(left.Plus(i), elementBytes)), factors[above], factors[i])
		}
	}
	m.rewriteFrom(column, left.Plus(panel), func(row vec.Int, rest vec.Vec) vec.Vec {
		for i, factor := range factors {
			rest = b.FNMA(m.load(m.column(left.Plus(i)), row), factor, rest)
		}
		return rest
	})
}

// magnitudesFrom visits a column's magnitudes, with 0 above a row and after the last.
func (m matrix) magnitudesFrom(column vec.Ptr, top vec.Int, visit func(rows, magnitudes vec.Vec)) {
	b := m.b
	b.Over("search").For(top.And(vec.Const(-b.Lanes)), m.size, b.Lanes, func(row vec.Int) {
		rows := b.AddI32(b.SplatInt(row), b.Iota())
		within := b.AndNot(b.LessI32(rows, b.SplatInt(m.size)), b.LessI32(rows, b.SplatInt(top)))
		visit(b.Select(within, rows, b.SplatI32(math.MaxInt32)), b.Select(within, b.Abs(m.load(column, row)), b.SplatF64(0)))
	})
}

func (m matrix) greatestFrom(column vec.Ptr, top vec.Int) vec.Vec {
	b := m.b
	greatest := b.Var(b.SplatF64(0))
	m.magnitudesFrom(column, top, func(_, magnitudes vec.Vec) { b.Set(greatest, b.Max(greatest, magnitudes)) })
	return b.ReduceMax(greatest)
}

// firstRowWith returns top if greatest is NaN.
func (m matrix) firstRowWith(greatest vec.Vec, column vec.Ptr, top vec.Int) vec.Vec {
	b := m.b
	first := b.Var(b.SplatI32(math.MaxInt32))
	m.magnitudesFrom(column, top, func(rows, magnitudes vec.Vec) {
		b.Set(first, b.Select(b.Less(magnitudes, greatest), first, b.MinI32(first, rows)))
	})
	return b.Reduce(first, b.MinI32)
}
