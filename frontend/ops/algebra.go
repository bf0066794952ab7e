package ops

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var algebraOperators = []lowering.Operator{
	{Name: "CumProd", Since: 26, Lower: accumulation(true)},
	{Name: "CumSum", Since: 11, Lower: accumulation(false)},
	{Name: "Det", Since: 11, Lower: lowerDet},
	{Name: "Einsum", Since: 12, Lower: lowerEinsum},
}

func accumulation(product bool) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x := n.In(0)
		axis := n.ChooseAxes([]dim.Dim{n.OneDim(1)}, x.Rank()).Of(0, dim.List(ir.Iota(x.Rank())...))
		n.Out(n.Call(library.Accumulate, x.Type, []*ir.Value{x},
			ir.DimParam(axis), ir.BoolParam(product), ir.BoolParam(n.Flag("exclusive")), ir.BoolParam(n.Flag("reverse"))))
	}
}

// SquareSize returns the size of the square matrices in the last two axes of x.
func SquareSize(n *lowering.Node, x *ir.Value) dim.Dim {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, but must have at least two axes", x.Shape)
	}
	return n.Unify(x.Dim(-2), x.Dim(-1), "a matrix of %d rows and %d columns is not square")
}

func lowerDet(n *lowering.Node) {
	x := n.In(0)
	size := SquareSize(n, x)
	n.Out(n.CallN(library.Determinant, []ir.Type{ir.TypeOf(x.Elem, x.Shape[:x.Rank()-2]...), ir.TypeOf(ir.Float64, size, size)}, []*ir.Value{x})[0])
}

// labelled is an operand of Einsum with a label for each axis: a letter, or for the axes
// of an ellipsis -1, -2, ... from the right.
type labelled struct {
	*ir.Value
	labels []rune
}

// einsumLabels reads one term of an equation, whose ellipsis stands for this many axes.
func einsumLabels(term string, ellipsis int) []rune {
	before, after, found := strings.Cut(term, "...")
	if strings.ContainsFunc(before+after, func(c rune) bool { return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') }) {
		ir.Failf("term %q of the equation may hold only letters and one ellipsis", term)
	}
	labels := []rune(before)
	for i := ellipsis; found && i > 0; i-- {
		labels = append(labels, rune(-i))
	}
	return append(labels, []rune(after)...)
}

func lowerEinsum(n *lowering.Node) {
	n.Need("equation")
	left, right, explicit := strings.Cut(strings.ReplaceAll(n.Text("equation", ""), " ", ""), "->")
	terms, xs := strings.Split(left, ","), n.All()
	if len(terms) != len(xs) {
		ir.Failf("the equation has %d terms for %d inputs", len(terms), len(xs))
	}
	var operands []labelled
	var all []rune
	ellipsis := 0
	for i, x := range xs {
		unnamed := x.Rank() - len(einsumLabels(terms[i], 0))
		labels := einsumLabels(terms[i], unnamed)
		if len(labels) != x.Rank() {
			ir.Failf("term %q does not fit an input of shape %v", terms[i], x.Shape)
		}
		if x.Elem.IsInteger() && x.Elem.Bits() < 32 {
			x = n.Cast(x, ir.Int32)
		}
		operands, all, ellipsis = append(operands, diagonal(n, x, labels)), append(all, labels...), max(ellipsis, unnamed)
	}
	if !explicit {
		right = "..."
		for _, c := range slices.Sorted(slices.Values(all)) {
			if strings.Count(left, string(c)) == 1 {
				right += string(c)
			}
		}
	}
	wanted := einsumLabels(right, ellipsis)
	for i, c := range wanted {
		if !slices.Contains(all, c) || slices.Index(wanted, c) != i {
			ir.Failf("label %q of the result must appear once in it, and in some input", c)
		}
	}
	result := operands[0]
	for i := 1; i < len(operands); i++ {
		needed := slices.Clone(wanted)
		for _, later := range operands[i+1:] {
			needed = append(needed, later.labels...)
		}
		result = contractPair(n, result, operands[i], needed)
	}
	n.Out(n.Cast(arranged(n, sumExcept(n, result, wanted), wanted), xs[0].Elem))
}

// diagonal merges the axes that share a label.
func diagonal(n *lowering.Node, x *ir.Value, labels []rune) labelled {
	for i := len(labels) - 1; i > 0; i-- {
		if first := slices.Index(labels, labels[i]); first < i {
			size := n.Unify(x.Shape[first], x.Shape[i], "axes with one label have sizes %d and %d")
			pairs := n.Flatten(n.MoveAxis(n.MoveAxis(x, i, -1), first, -1), x.Rank()-2, x.Rank())
			x = n.MoveAxis(n.SliceStep(pairs, -1, dim.Zero, size, size.Plus(1)), -1, first)
			labels = slices.Delete(slices.Clone(labels), i, i+1)
		}
	}
	return labelled{x, labels}
}

// sumExcept sums over the axes whose labels are not needed.
func sumExcept(n *lowering.Node, x labelled, needed []rune) labelled {
	var axes []int
	var kept []rune
	for i, c := range x.labels {
		if slices.Contains(needed, c) {
			kept = append(kept, c)
		} else {
			axes = append(axes, i)
		}
	}
	return labelled{n.Squeeze(n.Reduce(ir.Add, x.Value, axes...), axes...), kept}
}

// arranged puts the axes in the order of labels, with size 1 for those that x lacks.
func arranged(n *lowering.Node, x labelled, labels []rune) *ir.Value {
	view, shape := &ir.View{Start: make([]dim.Dim, x.Rank()), Axes: slices.Repeat([]ir.ViewAxis{ir.Stay}, len(labels))}, lowering.UnitShape(len(labels))
	for j, c := range labels {
		if i := slices.Index(x.labels, c); i >= 0 {
			view.Axes[j], shape[j] = ir.ViewAxis{From: i, Step: dim.One}, x.Shape[i]
		}
	}
	return n.View(x.Value, view, shape)
}

// contractPair multiplies two operands and sums over the labels that are not needed.
func contractPair(n *lowering.Node, x, y labelled, needed []rune) labelled {
	x, y = sumExcept(n, x, slices.Concat(needed, y.labels)), sumExcept(n, y, slices.Concat(needed, x.labels))
	var batch, rows, inner, columns []rune
	for _, c := range x.labels {
		switch {
		case !slices.Contains(y.labels, c):
			rows = append(rows, c)
		case slices.Contains(needed, c):
			batch = append(batch, c)
		default:
			inner = append(inner, c)
		}
	}
	for _, c := range y.labels {
		if !slices.Contains(x.labels, c) {
			columns = append(columns, c)
		}
	}
	labels := slices.Concat(batch, rows, columns)
	if len(inner) == 0 {
		return labelled{n.Mul(arranged(n, x, labels), arranged(n, y, labels)), labels}
	}
	a, b := arranged(n, x, slices.Concat(batch, rows, inner)), arranged(n, y, slices.Concat(batch, inner, columns))
	lead, aSplit, bSplit := len(batch), len(batch)+len(rows), len(batch)+len(inner)
	summed := n.BroadcastShape(a.Shape[aSplit:], b.Shape[lead:bSplit])
	a, b = n.Broadcast(a, slices.Concat(a.Shape[:aSplit], summed)), n.Broadcast(b, slices.Concat(b.Shape[:lead], summed, b.Shape[bSplit:]))
	matrix := func(v *ir.Value, split int) *ir.Value { return n.Flatten(n.Flatten(v, split, v.Rank()), lead, split) }
	product := n.MatMul(matrix(a, aSplit), matrix(b, bSplit))
	return labelled{n.Reshape(product, slices.Concat(product.Shape[:lead], a.Shape[lead:aSplit], b.Shape[bSplit:])...), labels}
}
