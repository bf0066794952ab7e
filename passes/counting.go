package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// countsUp reports whether the elements of v are 0, 1, 2 and so on in row-major order, given a way to
// spell dims. Exporters index a tensor by such numbers, as in mask[arange(batch), arange(length)].
func countsUp(v *ir.Value, spell func(dim.Dim) dim.Dim) bool {
	if call, ok := ir.OpOf[*ir.Call](v); ok && call.Func == library.TupleRows {
		return tuplesCountUp(v.Node.Inputs[0], call, spell)
	}
	return isRowMajor(v.Shape, indexSteps(v, mostIndexDepth), spell)
}

const mostIndexDepth = 8

func isRowMajor(shape, steps []dim.Dim, spell func(dim.Dim) dim.Dim) bool {
	for axis, want := range ir.RowMajor(shape) {
		if steps == nil || shape[axis] != dim.One && spell(steps[axis]) != spell(want) {
			return false
		}
	}
	return steps != nil
}

// tuplesCountUp is countsUp for the numbers that a call of TupleRows gives some tuples.
func tuplesCountUp(tuples *ir.Value, call *ir.Call, spell func(dim.Dim) dim.Dim) bool {
	last, strides := tuples.Rank()-1, ir.RowMajor(call.Params[0].Ints)
	concat, ok := ir.OpOf[*ir.Concat](tuples)
	if !ok || concat.Axis != last || call.Params[1].Ints[0] != dim.Zero || len(tuples.Node.Inputs) != len(strides) {
		return false
	}
	steps := make([]dim.Dim, last)
	for i, coordinate := range tuples.Node.Inputs {
		own := indexSteps(coordinate, mostIndexDepth)
		if own == nil || coordinate.Dim(-1) != dim.One {
			return false
		}
		for axis := range steps {
			steps[axis] = steps[axis].Add(own[axis].Mul(strides[i]))
		}
	}
	return isRowMajor(tuples.Shape[:last], steps, spell)
}

// indexSteps returns by how much v's elements rise along each axis, if they do so evenly from 0; else nil.
func indexSteps(v *ir.Value, depth int) []dim.Dim {
	if v.Node == nil || v.Elem != ir.Int64 || depth == 0 {
		return nil
	}
	inputs := v.Node.Inputs
	switch op := v.Node.Op.(type) {
	case *ir.Call:
		if op.Func == library.Arange {
			return []dim.Dim{dim.One}
		}
	case *ir.View:
		if source := indexSteps(inputs[0], depth-1); source != nil {
			if start, steps := op.Apply(source); start == dim.Zero {
				return steps
			}
		}
	case *ir.Elementwise:
		if op.Fn == ir.Add || op.Fn == ir.Mul {
			return combinedSteps(op.Fn, inputs, depth-1)
		}
	}
	return nil
}

func combinedSteps(fn ir.Fn, operands []*ir.Value, depth int) []dim.Dim {
	x, y, other := indexSteps(operands[0], depth), indexSteps(operands[1], depth), operands[1]
	if x == nil {
		x, y, other = y, x, operands[0]
	}
	source, _ := ir.SplitView(other)
	factor, _ := source.Symbolic()
	if x == nil || fn == ir.Add && y == nil || fn == ir.Mul && len(factor) != 1 {
		return nil
	}
	steps := slices.Clone(x)
	for axis := range steps {
		if fn == ir.Add {
			steps[axis] = steps[axis].Add(y[axis])
		} else {
			steps[axis] = steps[axis].Mul(factor[0])
		}
	}
	return steps
}
