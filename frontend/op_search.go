package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var searchOperators = []operator{
	{"ArgMax", 1, argExtreme(true)},
	{"ArgMin", 1, argExtreme(false)},
	{"Compress", 9, lowerCompress},
	{"NonMaxSuppression", 10, lowerNonMaxSuppression},
	{"NonZero", 9, func(n *node) { n.out(n.truePositions(n.Cast(n.in(0), ir.Bool))) }},
	{"TopK", 1, lowerTopK},
	{"Unique", 11, lowerUnique},
}

func argExtreme(largest bool) func(*node) {
	return func(n *node) {
		x := n.in(0)
		axis := n.axis("axis", 0, x.Rank())
		found := n.findExtreme(x, axis, largest, n.flag("select_last_index"))
		if n.int("keepdims", 1) == 0 {
			found = n.Squeeze(found, axis)
		}
		n.out(found)
	}
}

// findExtreme returns the positions of the largest or least elements along an axis, which keeps size 1.
func (n *node) findExtreme(x *ir.Value, axis int, largest, last bool) *ir.Value {
	return n.Call("FindExtreme", ir.TypeOf(ir.Int64, ir.WithDim(x.Shape, axis, dim.One)...), []*ir.Value{x},
		ir.IntParam(axis), ir.BoolParam(largest), ir.BoolParam(last))
}

func lowerTopK(n *node) {
	x := n.in(0)
	axis := n.axis("axis", -1, x.Rank())
	n.ignore("sorted") // sorted results also serve where any order will do
	var k dim.Dim
	if n.opset < 10 {
		n.need("k")
		k = dim.Of(n.int("k", 0))
	} else {
		k = n.oneDim(1)
	}
	k = n.asSize(k, "k")
	n.Require(n.Facts().LessEqual(k, x.Shape[axis]), "k is %d, but the axis has only %d elements", k, x.Shape[axis])
	rows := n.MoveAxis(x, axis, -1)
	shape := ir.WithDim(rows.Shape, x.Rank()-1, k)
	top := n.CallN("TopK", []ir.Type{ir.TypeOf(x.Elem, shape...), ir.TypeOf(ir.Int64, shape...)}, []*ir.Value{rows}, ir.BoolParam(n.int("largest", 1) != 0))
	n.out(n.MoveAxis(top[0], -1, axis), n.MoveAxis(top[1], -1, axis))
}

// countedSize returns a count that a kernel has made, as a constant if its inputs are.
func (n *node) countedSize(count *ir.Value) dim.Dim {
	if t := count.Constant(); t != nil {
		return dim.Of(t.Int(0))
	}
	return n.ReadSize(count)
}

// truePositions returns the coordinates of the true elements, with a row for each axis.
func (n *node) truePositions(mask *ir.Value) *ir.Value {
	count := n.countedSize(n.Call("CountTrue", ir.TypeOf(ir.Int64), []*ir.Value{mask}))
	return n.Call("TruePositions", ir.TypeOf(ir.Int64, dim.Of(mask.Rank()), count), []*ir.Value{mask})
}

// keepWhere returns the slices along an axis for which a vector is true.
func (n *node) keepWhere(x *ir.Value, axis int, keep *ir.Value) *ir.Value {
	return n.Gather(x, axis, n.Squeeze(n.truePositions(keep), 0))
}

// alongOrFlat returns the first input and the attribute axis, or else the input as a vector and 0.
func (n *node) alongOrFlat() (*ir.Value, int) {
	x := n.in(0)
	if !n.hasAttr("axis") {
		return n.Reshape(x, x.Count()), 0
	}
	return x, n.axis("axis", 0, x.Rank())
}

func lowerCompress(n *node) {
	x, axis := n.alongOrFlat()
	n.out(n.keepWhere(x, axis, n.inRank(1, 1)))
}

func lowerUnique(n *node) {
	x, axis := n.alongOrFlat()
	rows := n.MoveAxis(x, axis, 0)
	if x.Elem == ir.Bool {
		rows = n.Cast(rows, ir.Uint8)
	}
	list := ir.TypeOf(ir.Int64, x.Shape[axis])
	found := n.CallN("UniqueRows", []ir.Type{ir.TypeOf(ir.Int64), list, list, list, list}, []*ir.Value{rows}, ir.BoolParam(n.int("sorted", 1) != 0))
	count := n.countedSize(found[0])
	firsts := n.Slice(found[1], 0, dim.Zero, count)
	n.out(n.Gather(x, axis, firsts), firsts, found[2], n.Slice(found[3], 0, dim.Zero, count))
}

func lowerNonMaxSuppression(n *node) {
	scores := n.inRank(1, 3)
	batch, classes, count := scores.Shape[0], scores.Shape[1], scores.Shape[2]
	boxes := n.Conform(n.in(0), []dim.Dim{batch, count, dim.Of(4)}, "the tensor of boxes")
	limit := dim.Zero
	if n.has(2) {
		limit = n.asSize(dim.Min(dim.Max(n.oneDim(2), dim.Zero), count), "the number of boxes to keep")
	}
	threshold := func(i int, fallback float64) *ir.Value {
		if n.has(i) {
			return n.Reshape(n.in(i))
		}
		return n.Scalar(ir.Float32, fallback)
	}
	outputs := []ir.Type{ir.TypeOf(ir.Int64), ir.TypeOf(ir.Int64, dim.Product(batch, classes, limit), dim.Of(3)), ir.TypeOf(ir.Int64, count)}
	found := n.CallN("SuppressOverlaps", outputs, []*ir.Value{boxes, scores, threshold(3, 0), threshold(4, math.NaN())},
		ir.DimParam(limit), ir.BoolParam(n.flag("center_point_box")))
	n.out(n.Slice(found[1], 0, dim.Zero, n.countedSize(found[0])))
}
