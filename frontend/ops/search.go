package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var searchOperators = []lowering.Operator{
	{Name: "ArgMax", Since: 1, Lower: argExtreme(true)},
	{Name: "ArgMin", Since: 1, Lower: argExtreme(false)},
	{Name: "Compress", Since: 9, Lower: lowerCompress},
	{Name: "NonMaxSuppression", Since: 10, Lower: lowerNonMaxSuppression},
	{Name: "NonZero", Since: 9, Lower: func(n *lowering.Node) { n.Out(truePositions(n, n.Cast(n.In(0), ir.Bool))) }},
	{Name: "TopK", Since: 1, Lower: lowerTopK},
	{Name: "Unique", Since: 11, Lower: lowerUnique},
}

func argExtreme(largest bool) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x := n.In(0)
		axis := n.Axis("axis", 0, x.Rank())
		found := FindExtreme(n, x, axis, largest, n.Flag("select_last_index"))
		if n.Int("keepdims", 1) == 0 {
			found = n.Squeeze(found, axis)
		}
		n.Out(found)
	}
}

// FindExtreme returns the positions of the largest or least elements along an axis, which keeps size 1.
func FindExtreme(n *lowering.Node, x *ir.Value, axis int, largest, last bool) *ir.Value {
	return n.Call(library.FindExtreme, ir.TypeOf(ir.Int64, ir.WithDim(x.Shape, axis, dim.One)...), []*ir.Value{x},
		ir.IntParam(axis), ir.BoolParam(largest), ir.BoolParam(last))
}

func lowerTopK(n *lowering.Node) {
	x := n.In(0)
	axis := n.Axis("axis", -1, x.Rank())
	n.Ignore("sorted") // sorted results also serve where any order will do
	var k dim.Dim
	if n.Opset < 10 {
		n.Need("k")
		k = dim.Of(n.Int("k", 0))
	} else {
		k = n.OneDim(1)
	}
	k = n.AsSize(k, "k")
	n.Require(n.Facts().LessEqual(k, x.Shape[axis]), "k is %d, but the axis has only %d elements", k, x.Shape[axis])
	rows := n.MoveAxis(x, axis, -1)
	shape := ir.WithDim(rows.Shape, x.Rank()-1, k)
	kernel, outputs := library.TopK, []ir.Type{ir.TypeOf(x.Elem, shape...), ir.TypeOf(ir.Int64, shape...)}
	const mostToInsert, spareRoom = 16, 128
	if !dim.AtMost(k, dim.Of(mostToInsert)) {
		room := dim.Min(k.Times(2).Plus(spareRoom), rows.Dim(-1))
		kernel, outputs = library.TopKBySelection, append(outputs, ir.TypeOf(ir.Int64, dim.Of(2), room, dim.Of(2)))
	}
	top := n.CallN(kernel, outputs, []*ir.Value{rows}, ir.BoolParam(n.Int("largest", 1) != 0))
	n.Out(n.MoveAxis(top[0], -1, axis), n.MoveAxis(top[1], -1, axis))
}

// CountedSize returns a count that a kernel has made, as a constant if its inputs are.
func CountedSize(n *lowering.Node, count *ir.Value) dim.Dim {
	if t := count.Constant(); t != nil {
		return dim.Of(t.Int(0))
	}
	return n.ReadSize(count)
}

// truePositions returns the coordinates of the true elements, with a row for each axis.
func truePositions(n *lowering.Node, mask *ir.Value) *ir.Value {
	count := CountedSize(n, n.Call(library.CountTrue, ir.TypeOf(ir.Int64), []*ir.Value{mask}))
	return n.Call(library.TruePositions, ir.TypeOf(ir.Int64, dim.Of(mask.Rank()), count), []*ir.Value{mask})
}

// keepWhere returns the slices along an axis for which a vector is true.
func keepWhere(n *lowering.Node, x *ir.Value, axis int, keep *ir.Value) *ir.Value {
	return n.Gather(x, axis, n.Squeeze(truePositions(n, keep), 0))
}

// alongOrFlat returns the first input and the attribute axis, or else the input as a vector and 0.
func alongOrFlat(n *lowering.Node) (*ir.Value, int) {
	x := n.In(0)
	if !n.HasAttr("axis") {
		return n.Reshape(x, x.Count()), 0
	}
	return x, n.Axis("axis", 0, x.Rank())
}

func lowerCompress(n *lowering.Node) {
	x, axis := alongOrFlat(n)
	n.Out(keepWhere(n, x, axis, n.InRank(1, 1)))
}

func lowerUnique(n *lowering.Node) {
	x, axis := alongOrFlat(n)
	distinct := FindDistinct(n, x, axis, n.Int("sorted", 1) != 0)
	n.Out(distinct.Values, distinct.Firsts, distinct.Inverse, distinct.Counts)
}

// Distinct is the distinct slices of a tensor, where each first occurs, which one each slice is, and how often each occurs.
type Distinct struct{ Values, Firsts, Inverse, Counts *ir.Value }

// FindDistinct finds the distinct slices along an axis. Unless sorted, they are in order of first occurrence.
func FindDistinct(n *lowering.Node, x *ir.Value, axis int, sorted bool) Distinct {
	rows := n.MoveAxis(x, axis, 0)
	if x.Elem == ir.Bool {
		rows = n.Cast(rows, ir.Uint8)
	}
	list := ir.TypeOf(ir.Int64, x.Shape[axis])
	kernel, scratch := library.UniqueRows, ir.TypeOf(ir.Int64, x.Shape[axis], dim.Of(4))
	if x.Elem != ir.String && dim.Product(rows.Shape[1:]...) == dim.One {
		kernel = library.UniqueNumbers
	}
	found := n.CallN(kernel, []ir.Type{ir.TypeOf(ir.Int64), list, list, list, scratch}, []*ir.Value{rows}, ir.BoolParam(sorted))
	count := CountedSize(n, found[0])
	firsts := n.Slice(found[1], 0, dim.Zero, count)
	return Distinct{n.Gather(x, axis, firsts), firsts, found[2], n.Slice(found[3], 0, dim.Zero, count)}
}

func lowerNonMaxSuppression(n *lowering.Node) {
	scores := n.InRank(1, 3)
	batch, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	boxes := n.Conform(n.In(0), []dim.Dim{batch, count, dim.Of(4)}, "the tensor of boxes")
	limit := dim.Zero
	if n.Has(2) {
		limit = n.AsSize(dim.Min(dim.Max(n.OneDim(2), dim.Zero), count), "the number of boxes to keep")
	}
	threshold := func(i int, fallback float64) *ir.Value {
		if n.Has(i) {
			return n.Reshape(n.In(i))
		}
		return n.Scalar(ir.Float32, fallback)
	}
	outputs := []ir.Type{ir.TypeOf(ir.Int64, batch, classes, limit), ir.TypeOf(ir.Int64, count), ir.TypeOf(ir.Float32, limit, dim.Of(4))}
	n.Require(n.Facts().LessEqual(count, dim.Of(math.MaxInt32)), "%d boxes are too many", count)
	chosen := n.CallN(library.SuppressOverlaps, outputs, []*ir.Value{boxes, scores, threshold(3, 0), threshold(4, math.NaN())},
		ir.BoolParam(n.Flag("center_point_box")))[0]
	found := n.CallN(library.ListChosen, []ir.Type{ir.TypeOf(ir.Int64), ir.TypeOf(ir.Int64, chosen.Count(), dim.Of(3))}, ir.One(chosen))
	n.Out(n.Slice(found[1], 0, dim.Zero, CountedSize(n, found[0])))
}
