package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/library"
)

// featureOperators are those that scikit-learn's converter writes for hashing and for neighbours.
var featureOperators = []lowering.Operator{
	{Name: "CDist", Since: 1, Lower: lowerDistances},
	{Name: "MurmurHash3", Since: 1, Lower: lowerMurmurHash},
}

// lowerDistances subtracts before it squares, so that near neighbours lose nothing to cancellation.
func lowerDistances(n *lowering.Node) {
	a, b := n.InRank(0, 2), n.InRank(1, 2)
	b = n.Conform(b, ir.WithDim(b.Shape, 1, a.Shape[1]), "the second set of points")
	differences := n.Sub(n.Unsqueeze(a, 2), n.Transpose(b, 1, 0))
	distances := n.Squeeze(ops.SumOfSquares(n, differences, []int{1}), 1)
	if n.Choice("metric", "sqeuclidean", "euclidean") == "euclidean" {
		distances = n.Apply(ir.Sqrt, distances)
	}
	n.Out(distances)
}

func lowerMurmurHash(n *lowering.Node) {
	x, seed := n.In(0), ir.IntParam(int(int32(n.Int("seed", 0))))
	hashes := ir.TypeOf(ir.Uint32, x.Shape...)
	var y *ir.Value
	switch {
	case x.Elem == ir.String:
		y = n.Call(library.HashStrings, hashes, []*ir.Value{x}, seed)
	case x.Elem.Bits() < 32:
		ir.Failf("the input holds %v, but must hold strings, or numbers of 32 or 64 bits", x.Elem)
	case x.Elem.IsFloat():
		codes := n.Call(library.FloatCodes, ir.TypeOf(ir.Uint64, x.Shape...), []*ir.Value{x}, ir.IntParam(int(x.Elem)))
		y = n.Call(library.HashWords, hashes, []*ir.Value{codes}, ir.IntParam(x.Elem.Size()), seed)
	default:
		y = n.Call(library.HashWords, hashes, []*ir.Value{n.Cast(x, ir.Uint64)}, ir.IntParam(x.Elem.Size()), seed)
	}
	if n.Int("positive", 1) == 0 {
		y = n.Cast(y, ir.Int32)
	}
	n.Out(y)
}
