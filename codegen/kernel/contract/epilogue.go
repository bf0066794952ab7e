package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxInlineCost is the dearest epilogue that is repeated for each sum of a register tile.
const maxInlineCost = 11

// needsEpilogueLoop reports whether the epilogue is too long to repeat for every row, or
// needs more registers than the sums leave.
func (w *writer) needsEpilogueLoop() bool {
	if w.height == 1 || w.b.Lanes == 1 {
		return false
	}
	for operand := result; operand < result+w.epilogue.InputCount(); operand++ {
		if stride := w.lane.strides[operand]; stride != dim.Zero && !stride.Is(w.types[operand].Size()) {
			return true
		}
	}
	return lanes.ExprCost(w.epilogue) > maxInlineCost || !w.lane.size.IsConst()
}

// finish applies the epilogue to rows of sums and stores them.
func (w *writer) finish(at cursor, sums [][]vec.Vec, c columns) { w.finishWith(at, sums, c, nil) }

// finishWith is finish where some of the epilogue's operands are loaded already.
func (w *writer) finishWith(at cursor, sums [][]vec.Vec, c columns, loaded map[int]vec.Vec) {
	b := w.b
	for r, row := range sums {
		for v, sum := range row {
			count := w.lanesIn(c, v)
			value := lanes.Eval(b, w.epilogue, func(i int) vec.Vec {
				if i == 0 {
					return sum
				}
				if value, ok := loaded[result+i]; ok {
					return value
				}
				return w.load(result+i, at[result+i], place{w.row.strides[result+i].Times(r), v}, count)
			})[0]
			stride := w.lane.strides[result]
			to := w.args.Offset(at[result], w.row.strides[result].Times(r).Add(stride.Times(v*b.Lanes)))
			b.StoreStrided(w.types[result], to, w.args.Dim(stride), value, count)
		}
	}
}

// keep moves the sums to memory for finishKept.
func (w *writer) keep(sums [][]vec.Vec) {
	for r, row := range sums {
		for v, sum := range row {
			w.b.StoreAs(w.sumType(), w.sums.At((r*len(row)+v)*w.b.Lanes*w.sumType().Size()), sum, w.b.All())
		}
	}
}

func (w *writer) finishKept(at cursor, height vec.Int, c columns) {
	b, vectorSize := w.b, w.b.Lanes*w.sumType().Size()
	// With the sums out of the way, there are registers for what is the same throughout the tile.
	uniform := map[int]vec.Vec{}
	for _, t := range w.epilogue.Terms {
		if operand := result + t.Input; t.Kind == ir.InputTerm && t.Input > 0 && !w.lane.moves(operand) && !w.row.moves(operand) {
			uniform[operand] = w.b.BroadcastAs(w.types[operand], at[operand])
		}
	}
	b.Over("epilogueRows").For(vec.Const(0), height, 1, func(r vec.Int) {
		kept := w.sums.Add(r.Times(c.vectors * vectorSize))
		row := make([]vec.Vec, c.vectors)
		for v := range row {
			row[v] = b.LoadAs(w.sumType(), kept.At(v*vectorSize), b.All())
		}
		w.finishWith(w.move(at, w.row, r), [][]vec.Vec{row}, c, uniform)
	})
}

// prefetchResults asks for the memory that the epilogue will touch, so that it arrives while
// the sums are made. A loop down a panel jumps too far for the processor to foresee.
func (w *writer) prefetchResults(at cursor, height int, c columns) {
	if w.panelsInside || !w.lane.moves(second) {
		return
	}
	for operand := result; operand < result+w.epilogue.InputCount(); operand++ {
		size := w.types[operand].Size()
		if !w.row.moves(operand) || !w.lane.strides[operand].Is(size) {
			continue
		}
		for r := range height {
			for bytes := (c.vectors*w.b.Lanes - 1) * size; bytes >= 0; bytes -= target.CacheLine {
				w.b.Prefetch(w.args.Offset(at[operand], w.row.strides[operand].Times(r).Plus(bytes)))
			}
		}
	}
}

// terms builds the float32 steps that a kernel puts before an epilogue.
type terms struct{ ir.ExprBuilder }

func (e *terms) read(input int, elem ir.DType) int {
	return e.Term(ir.Term{Kind: ir.InputTerm, Elem: elem, Input: input})
}

func (e *terms) apply(fn ir.Fn, args ...int) int {
	return e.Term(ir.Term{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: fn, Args: args})
}

// followedBy returns the expression that applies an epilogue to a term, in place of its input 0.
func (e *terms) followedBy(term int, epilogue ir.Expr) ir.Expr {
	return e.Expr(e.Splice(epilogue, func(input int) int {
		if input == 0 {
			return term
		}
		own := slices.IndexFunc(epilogue.Terms, func(t ir.Term) bool { return t.Kind == ir.InputTerm && t.Input == input })
		return e.read(input, epilogue.Terms[own].Elem)
	}))
}
