package contrib

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// exportedOperators are what exporters write for functions of PyTorch, TensorFlow and Whisper that ONNX lacks.
var exportedOperators = []lowering.Operator{
	{Name: "CropAndResize", Since: 1, Lower: lowerCropAndResize},
	{Name: "DynamicTimeWarping", Since: 1, Lower: lowerTimeWarping},
	{Name: "Inverse", Since: 1, Lower: lowerInverse},
	{Name: "UnfoldTensor", Since: 1, Lower: lowerUnfold},
}

func lowerCropAndResize(n *lowering.Node) {
	x := n.InRank(0, 4)
	boxes, images := ops.Regions(n)
	size := n.AsSizes(n.ReadDims(n.ListOfLength(3, dim.Of(2))), "the crop's size")
	crops := ir.TypeOf(x.Elem, boxes.Shape[0], size[0], size[1], x.Shape[1])
	y := n.Call(library.CropAndResize, crops, []*ir.Value{n.MoveAxis(x, 1, -1), boxes, n.Cast(images, ir.Int64)},
		ir.BoolParam(n.Choice("mode", "bilinear", "nearest") == "nearest"), ir.FloatParam(n.Float("extrapolation_value", 0)))
	n.Out(n.MoveAxis(y, -1, 1))
}

func lowerTimeWarping(n *lowering.Node) {
	costs := n.In(0)
	if costs.Rank() == 3 {
		costs = n.Squeeze(costs, 0)
	}
	if costs.Rank() != 2 {
		ir.Failf("the input has shape %v, but must be a matrix, or a batch of one", costs.Shape)
	}
	columns, room := costs.Shape[1], costs.Shape[0].Add(costs.Shape[1])
	n.Require(n.Facts().LessEqual(room, dim.Of(math.MaxInt32)), "a path of up to %d steps is too long", room)
	found := n.CallN(library.WarpingPath, []ir.Type{
		ir.TypeOf(ir.Int64), ir.TypeOf(ir.Int32, dim.Of(2), room), ir.TypeOf(ir.Uint8, costs.Shape...), ir.TypeOf(costs.Elem, columns),
	}, ir.One(costs))
	n.Out(n.Slice(found[1], 1, dim.Zero, ops.CountedSize(n, found[0])))
}

func lowerInverse(n *lowering.Node) {
	x := n.In(0)
	size := ops.SquareSize(n, x)
	n.Out(n.CallN(library.Invert, []ir.Type{x.Type, ir.TypeOf(ir.Float64, size, size), ir.TypeOf(ir.Int64, size)}, ir.One(x))[0])
}

func lowerUnfold(n *lowering.Node) {
	x, size, step := n.In(0), n.PositiveAttr("size", 0), n.PositiveAttr("step", 1)
	axis := n.Axis("dim", -1, x.Rank())
	n.Require(n.Facts().LessEqual(size, x.Shape[axis]), "a window of %d does not fit an axis of size %d", size, x.Shape[axis])
	n.Out(n.Windows(x, axis, x.Shape[axis].Sub(size).Div(step).Plus(1), step, size, dim.One))
}
