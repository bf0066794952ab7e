package cells

import (
	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
)

// A step multiplies each row's state by the weights. Where those are pairs of int16, a row is first
// written as such pairs, with a scale: rounded as a contract.Product's, or exactly if it is quantised.

// groupRows rows share each load of the weights, and up to maxGroups groups each panel.
const groupRows, maxGroups = 3, 4

// multipliesPairs reports whether this machine multiplies integers.
func (t share) multipliesPairs() bool { return t.paired && (!t.rounded || t.b.Has(target.Pairs)) }

// rowScale points to what a row's pairs must be multiplied by. They leave the end of their slot free.
func (t share) rowScale(scratch vec.Ptr) vec.Ptr {
	return scratch.At((slotPairs+1)*t.paddedBytes() - 4)
}

// writePairs writes a row's source, times a factor, as pairs.
func (t share) writePairs(scratch vec.Ptr, source int, factor, scale vec.Vec) {
	b, half := t.b, t.hidden/2
	b.Over("units").ForLanes(vec.Const(half), func(j, count vec.Int) {
		even, odd := b.LoadN(t.slot(scratch, source, j), count), b.LoadN(t.slot(scratch, source, j).At(4*half), count)
		b.StoreN(t.slot(scratch, slotPairs, j), multiply.RoundPair(b, even, odd, factor), count)
	})
	b.StoreLane(vec.F32, t.rowScale(scratch), scale, 0)
}

func (t share) roundRow(scratch vec.Ptr, source int) {
	b := t.b
	squares := b.Var(b.Splat(multiply.LeastSquares))
	b.Over("units").ForLanes(vec.Const(t.hidden), func(j, count vec.Int) {
		x := b.LoadN(t.slot(scratch, source, j), count)
		b.Accumulate(squares, x, x)
	})
	scale, inverse := multiply.Scales(b, b.ReduceSum(squares))
	t.writePairs(scratch, source, inverse, scale)
}

// product is one matrix times a slot of each row.
type product struct {
	share
	storedPart
	sums, source int // a row's offset, and a slot
	inPairs      bool
}

// multiply stores each row's products with a matrix. Every other step takes the panels
// backwards, starting with those that are still in the cache.
func (t share) multiply(index, source int, step vec.Int) {
	b, rounds := t.b, t.rounded && t.multipliesPairs()
	if rounds {
		t.eachRow(func(_ vec.Int, scratch vec.Ptr) { t.roundRow(scratch, source) })
	}
	matrices, _ := t.matrices()
	backwards := step.And(vec.Const(1)).Ne(vec.Const(0))
	eachPanel := func(inPairs bool, body func(p product, panel vec.Int)) {
		for _, part := range t.stored.matrices[index] {
			b.Over("panels").For(vec.Const(0), vec.Const(part.panels), 1, func(panel vec.Int) {
				if part.panels > 1 {
					panel = backwards.Select(vec.Const(part.panels-1).Sub(panel), panel)
				}
				body(product{t, part, matrices[index].sums, source, inPairs}, panel)
			})
		}
	}
	eachPanel(t.multipliesPairs(), product.allRows)
	if !rounds {
		return
	}
	b.Over("unroundedRows").For(vec.Const(0), t.rows, 1, func(row vec.Int) {
		b.If(multiply.IsNotFinite(b, t.rowScale(t.args.Scratch().Index(row, t.rowBytes()))), func() {
			eachPanel(false, func(p product, panel vec.Int) { p.someRows(panel, row, row.Plus(1), 1, 1) })
		})
	})
}

// allRows covers a panel with the tallest register tiles that the rows fill.
func (p product) allRows(panel vec.Int) {
	b, done, vectors := p.b, vec.Const(0), 4
	if p.paired && b.Registers <= 16 {
		vectors = 2 // products and halves take registers too
	}
	if b.Lanes > 1 {
		heights := []int{groupRows, 2}
		if b.Registers > 16 || vectors == 2 {
			heights = []int{2 * groupRows, groupRows, 2}
		}
		for _, height := range heights {
			end := done.Add(p.rows.Sub(done).Div(vec.Const(height)).Times(height))
			p.someRows(panel, done, end, height, vectors)
			done = end
		}
	}
	p.someRows(panel, done, p.rows, 1, 8)
}

func (p product) someRows(panel, from, to vec.Int, height, vectors int) {
	b := p.b
	for vectors = min(vectors, p.Width/b.Lanes); p.Width/b.Lanes%vectors != 0; {
		vectors--
	}
	b.Over("rows").For(from, to, height, func(row vec.Int) {
		b.Over("columns").For(vec.Const(0), vec.Const(p.Width), vectors*b.Lanes, func(column vec.Int) {
			p.tile(p.args.Scratch().Index(row, p.rowBytes()), panel, column, height, vectors)
		})
	})
}

// tile computes some vectors of sums for some rows.
func (p product) tile(scratch vec.Ptr, panel, column vec.Int, rows, vectors int) {
	b, own := p.b, p.direction.Times(p.panels).Add(panel)
	scaleOf := func(vector int) vec.Vec {
		return b.Load(p.constants.At(p.scales+4*vector*b.Lanes).Index(own.Times(p.Width).Add(column), 4))
	}
	arithmetic, source, add := multiply.Floats, p.source, b.Add
	if p.inPairs {
		arithmetic, source, add = multiply.Pairs, slotPairs, b.AddI32
	}
	inHalves := p.paired && !p.inPairs
	// Too few sums would wait for each other, so then the even and the odd lines have their own.
	chains := []multiply.Tile{multiply.NewTile(b, rows, vectors)}
	if 2*rows*vectors <= b.SumsInFlight() && p.Lines%2 == 0 && b.Lanes > 1 {
		chains = append(chains, multiply.NewTile(b, rows, vectors))
	}
	state := b.PtrVar(p.slot(scratch, source, vec.Const(0)))
	lines := b.PtrVar(p.constants.At(p.data).Index(own, p.PanelBytes()).Index(column, p.Elem.Size()))
	b.Over("depth").Repeat(vec.Const(p.Lines/len(chains)), func() {
		for k, chain := range chains {
			ofRow := func(element int) func(int) vec.Vec {
				return func(row int) vec.Vec { return b.Broadcast(state.At(row*p.rowBytes() + 4*element)) }
			}
			words := func(vector int) vec.Vec {
				return p.Load(b, lines.At(k*p.LineBytes()+vector*b.Lanes*p.Elem.Size()), b.All())
			}
			if !inHalves {
				chain.Add(b, arithmetic, ofRow(k), words)
				continue
			}
			for half := range 2 {
				chain.Add(b, arithmetic, ofRow(k+half*p.Lines), func(v int) vec.Vec { return b.Mul(multiply.HalfOf(b, words(v), half == 1), scaleOf(v)) })
			}
		}
		b.Advance(state, vec.Const(4*len(chains)))
		b.Advance(lines, vec.Const(p.LineBytes()*len(chains)))
	})
	sums := scratch.At(p.sums+4*p.firstColumn).Index(panel.Times(p.Width).Add(column), 4)
	for row := range rows {
		for vector, sum := range chains[0][row] {
			for _, chain := range chains[1:] {
				sum = add(sum, chain[row][vector])
			}
			if p.inPairs {
				sum = b.Mul(b.Mul(b.ToFloat(sum), scaleOf(vector)), b.Broadcast(p.rowScale(scratch.At(row*p.rowBytes()))))
			} else if p.scales >= 0 && !inHalves {
				sum = b.Mul(sum, scaleOf(vector))
			}
			b.Store(sums.At(row*p.rowBytes()+4*vector*b.Lanes), sum)
		}
	}
}
