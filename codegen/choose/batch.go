package choose

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// sharedByBatch stands for a number from sharing, where the weights serve one item's rows and many items' alike.
const sharedByBatch = -1

// mayMeet reports whether the items of a batch may meet at a product of these weights, with so many
// results. They must then lie as they would for many rows, whatever suits the item's own.
func mayMeet(p *ir.Program, w *ir.Value, rows dim.Dim) bool {
	const fewestWeights = 1 << 16
	count, _ := w.StaticCount()
	return p.Batch && w.IsConstant() && count >= fewestWeights && rows.Eval(func(int) int64 { return 1 }) <= engine.MostOwnRows
}

func (f productForm) mayMeet(p *ir.Program) bool {
	columns := f.x.Rank() - f.depth - 1
	return f.x.Shape[columns] == dim.One && mayMeet(p, f.w, dim.Product(f.x.Shape[:columns]...))
}

// formsForBatch leaves only the forms in which items can meet, if there are any.
func formsForBatch(p *ir.Program, forms []productForm) []productForm {
	if meeting := slices.DeleteFunc(slices.Clone(forms), func(f productForm) bool { return !f.mayMeet(p) }); len(meeting) > 0 {
		return meeting
	}
	return forms
}

// streamsMeetAt reports whether streams may meet at a convolution, whose steps are likely to be short.
func streamsMeetAt(p *ir.Program, conv *ir.Node) bool {
	return len(p.States) > 0 && mayMeet(p, conv.Inputs[1], dim.Product(conv.Output().Shape[2:]...))
}

// minLoopedWeights is the fewest recurrent weights of a direction whose product dwarfs the steps of a loop.
const minLoopedWeights = 1 << 18

// loopOfSteps spells a large recurrence as a loop around single steps, or returns nil. The items of
// a batch can then meet at each step's product, which they cannot inside the kernel of package cells.
func loopOfSteps(b *ir.Builder, op *ir.Recurrence, n *ir.Node) []*ir.Value {
	steps, lengths := n.Output().Shape[0], n.Inputs[3]
	hidden, fixed := n.Output().Dim(-1).Const()
	hasLengths := lengths.Shape[0] != dim.Zero
	if !fixed || op.Cell.Gates()*hidden*hidden < minLoopedWeights || !n.Inputs[1].IsConstant() || n.Output().Elem != ir.Float32 ||
		hasLengths && op.QuantizeHidden { // rows that have ended would change the others' grid
		return nil
	}
	if hasLengths {
		requireLengths(b, lengths, steps)
	}
	var ys, hs, cs []*ir.Value
	for d, reverse := range op.Reverse {
		states := singleStep{b, op, n, d}.initial()
		always, batch := b.Scalar(ir.Bool, 1), states[0].Shape
		outputs := b.Loop(b.DimScalar(steps), always, states, func(b *ir.Builder, iteration *ir.Value, old []*ir.Value) (*ir.Value, []*ir.Value, []*ir.Value) {
			t := dim.Max(dim.Min(b.ReadSize(iteration), steps.Plus(-1)), dim.Zero)
			if reverse {
				t = steps.Plus(-1).Sub(t)
			}
			next := singleStep{b, op, n, d}.from(t, old)
			y := next[0]
			if hasLengths {
				within := b.Unsqueeze(b.Apply(ir.Less, b.DimAs(ir.Int32, t), lengths), 1)
				y = b.Apply(ir.Select, within, y, b.Like(y, 0))
				isEmpty := b.Unsqueeze(b.Apply(ir.Equal, lengths, b.Like(lengths, 0)), 1) // such a row ends as zeros
				for i := range next {
					next[i] = b.Apply(ir.Select, within, next[i], b.Apply(ir.Select, isEmpty, b.Like(y, 0), old[i]))
				}
			}
			return always, next, ir.One(y)
		})
		y := b.Conform(outputs[len(states)], append([]dim.Dim{steps}, batch...), "the output")
		if reverse {
			y = b.SliceStep(y, 0, steps.Plus(-1), steps, dim.Of(-1))
		}
		ys, hs, cs = append(ys, b.Unsqueeze(y, 2)), append(hs, b.Unsqueeze(outputs[0], 0)), append(cs, b.Unsqueeze(outputs[len(states)-1], 0))
	}
	c := n.Inputs[5]
	if op.Cell == ir.LSTM {
		c = b.Concat(0, cs...)
	}
	return []*ir.Value{b.Concat(2, ys...), b.Concat(0, hs...), c, scratchOf(b, n)}
}
