package loops

import (
	"cmp"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// axis is a loop, with each operand's stride along it in elements.
type axis struct {
	size    dim.Dim
	strides []dim.Dim
}

// nest is a map in terms of loops. A row is all that has the same position along the kept axes.
type nest struct {
	expr          ir.Expr
	inputs        int        // the operands after these are the expression's results
	elems         []ir.DType // for each operand
	offsets       []dim.Dim  // from each operand's pointer to its first element
	perRow        []bool     // for each output: it has one element for a whole row
	kept, reduced []axis     // outermost first
	indirections  []indirection
}

// job is a nest with the memory that it works on, which its kernel must not keep alive.
type job struct {
	nest
	operands []kernel.Operand
}

func newJob(m *ir.Map, inputs, outputs []kernel.Operand) job {
	j := job{nest{expr: m.Expr, inputs: len(inputs)}, slices.Concat(inputs, outputs)}
	j.offsets = make([]dim.Dim, len(j.operands))
	for _, o := range j.operands {
		j.elems = append(j.elems, o.Elem.Storage())
	}
	for _, o := range outputs {
		j.perRow = append(j.perRow, !slices.ContainsFunc(m.Axes, func(i int) bool { return o.Shape[i] != dim.One }))
	}
	for i, size := range m.Shape {
		a := axis{size, make([]dim.Dim, len(j.operands))}
		for k, o := range j.operands {
			if o.Shape[i] != dim.One {
				a.strides[k] = o.Strides[i]
			}
		}
		if slices.Contains(m.Axes, i) {
			j.reduced = append(j.reduced, a)
		} else {
			j.kept = append(j.kept, a)
		}
	}
	if extent(j.reduced) == dim.Zero {
		j = j.overNothing()
	}
	j = j.normalised().logicOnBytes()
	// Only here: the pieces of a long row must round what they share alike.
	j.expr = lanes.Simplify(j.withReciprocals())
	return j
}

// logicOnBytes has a job that only copies and combines booleans take them as the bytes that
// they are, which spares making masks of them.
func (j job) logicOnBytes() job {
	bitwise := map[ir.Fn]ir.Fn{ir.And: ir.BitwiseAnd, ir.Or: ir.BitwiseOr, ir.Xor: ir.BitwiseXor, ir.Not: ir.BitwiseXor}
	if slices.ContainsFunc(j.expr.Terms, func(t ir.Term) bool { return t.Elem != ir.Bool || t.Fn != "" && bitwise[t.Fn] == "" }) {
		return j
	}
	one := len(j.expr.Terms)
	j.expr.Terms = append(slices.Clone(j.expr.Terms), ir.Term{Kind: ir.ConstTerm, Value: 1})
	for i, t := range j.expr.Terms {
		if t.Fn == ir.Not {
			t.Args = []int{t.Args[0], one}
		}
		t.Elem, t.Fn = ir.Uint8, bitwise[t.Fn]
		j.expr.Terms[i] = t
	}
	j.expr, j.elems = lanes.Compact(j.expr), slices.Clone(j.elems)
	for i, elem := range j.elems {
		if elem == ir.Bool {
			j.elems[i] = ir.Uint8
		}
	}
	return j
}

// overNothing is the job with empty rows: reductions are constants, and only outputs for
// whole rows remain.
func (j job) overNothing() job {
	j.expr.Terms = slices.Clone(j.expr.Terms)
	for i, t := range j.expr.Terms {
		if t.Kind != ir.ReduceTerm {
			continue
		}
		least, most := math.Inf(-1), math.Inf(1)
		if t.Elem.IsInteger() {
			least, most = t.Elem.Storage().Limits()
		}
		identity := map[ir.Fn]float64{ir.Mul: 1, ir.Min: most, ir.Max: least}[t.Fn]
		j.expr.Terms[i] = ir.Term{Kind: ir.ConstTerm, Elem: t.Elem, Value: identity}
	}
	return j.elementwise(true)
}

// elementwise is the part of a job without reductions that makes the outputs for whole rows,
// or else the others.
func (j job) elementwise(perRow bool) job {
	operands, results := ir.Iota(j.inputs), []int(nil)
	for i, term := range j.expr.Results {
		if j.perRow[i] == perRow {
			operands, results = append(operands, j.inputs+i), append(results, term)
		}
	}
	j = j.pick(operands)
	j.expr.Results, j.perRow = results, slices.Repeat([]bool{true}, len(results))
	if !perRow {
		j.kept = slices.Concat(j.kept, j.reduced)
	}
	j.reduced = nil
	return j
}

// pick keeps some operands, in a new order. The caller sees to the expression.
func (j job) pick(operands []int) job {
	j.operands, j.elems, j.offsets = ir.Pick(j.operands, operands), ir.Pick(j.elems, operands), ir.Pick(j.offsets, operands)
	j.kept, j.reduced = slices.Clone(j.kept), slices.Clone(j.reduced)
	for _, axes := range [][]axis{j.kept, j.reduced} {
		for i := range axes {
			axes[i].strides = ir.Pick(axes[i].strides, operands)
		}
	}
	return j
}

// normalised returns the job with as few axes as possible, but at least one that is kept.
func (j job) normalised() job {
	j.kept, j.reduced = collapse(j.kept), collapse(j.reduced)
	if len(j.kept) == 0 {
		j.kept = []axis{{dim.One, make([]dim.Dim, len(j.operands))}}
	}
	return j
}

// collapse orders axes by how far they move, outputs first, and merges those that continue each other.
func collapse(axes []axis) []axis {
	axes = slices.DeleteFunc(slices.Clone(axes), func(a axis) bool { return a.size == dim.One })
	if len(axes) == 0 {
		return nil
	}
	for k := len(axes[0].strides) - 1; k >= 0; k-- {
		if !slices.ContainsFunc(axes, func(a axis) bool { return a.strides[k] == dim.Zero }) {
			slices.SortStableFunc(axes, func(a, b axis) int { return cmp.Compare(distance(b.strides[k]), distance(a.strides[k])) })
			break
		}
	}
	loops := make([]ir.StridedAxis, len(axes))
	for i, a := range axes {
		loops[i] = ir.StridedAxis{Size: a.size, Strides: a.strides}
	}
	var merged []axis
	for _, a := range ir.MergeAxes(loops) {
		merged = append(merged, axis{a.Size, a.Strides})
	}
	return merged
}

func distance(stride dim.Dim) int { return max(stride.Nominal(), -stride.Nominal()) }

// extent returns the number of positions along some axes.
func extent(axes []axis) dim.Dim {
	count := dim.One
	for _, a := range axes {
		count = count.Mul(a.size)
	}
	return count
}

// moves reports whether an operand's position depends on any of the axes.
func moves(operand int, axes []axis) bool {
	return slices.ContainsFunc(axes, func(a axis) bool { return a.strides[operand] != dim.Zero })
}

// toBack returns axes with one of them moved to the end.
func toBack(axes []axis, i int) []axis { return slices.Concat(axes[:i], axes[i+1:], axes[i:i+1]) }
