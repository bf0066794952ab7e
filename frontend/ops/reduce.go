package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var reduceOperators = []lowering.Operator{
	{Name: "ReduceL1", Since: 1, Lower: reduction(18, func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
		return n.Reduce(ir.Add, n.Apply(ir.Abs, x), axes...)
	})},
	{Name: "ReduceL2", Since: 1, Lower: floatReduction(func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
		return n.Apply(ir.Sqrt, SumOfSquares(n, x, axes))
	})},
	{Name: "ReduceLogSum", Since: 1, Lower: floatReduction(func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
		return n.Apply(ir.Log, n.Reduce(ir.Add, x, axes...))
	})},
	{Name: "ReduceLogSumExp", Since: 1, Lower: floatReduction(logSumExp)},
	{Name: "ReduceMax", Since: 1, Lower: reduction(18, reduceBy(ir.Max))},
	{Name: "ReduceMean", Since: 1, Lower: reduction(18, meanOver)},
	{Name: "ReduceMin", Since: 1, Lower: reduction(18, reduceBy(ir.Min))},
	{Name: "ReduceProd", Since: 1, Lower: reduction(18, reduceBy(ir.Mul))},
	{Name: "ReduceSum", Since: 1, Lower: reduction(13, reduceBy(ir.Add))},
	{Name: "ReduceSumSquare", Since: 1, Lower: reduction(18, SumOfSquares)},
}

// reducer combines the elements of x along axes, which keep size 1.
type reducer func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value

// reduction lowers a Reduce operator whose axes are an input from this opset on.
func reduction(since int, reduce reducer) func(*lowering.Node) {
	return func(n *lowering.Node) {
		x, keep, emptyMeansAll := n.In(0), n.Int("keepdims", 1) != 0, !n.Flag("noop_with_empty_axes")
		if keep && n.IsOpen(1) || n.OpensRank(1) {
			n.Give(reduceOpenAxes(n, x, keep, emptyMeansAll, reduce))
			return
		}
		axes, _ := n.DimsOrAttr(1, "axes", since)
		if emptyMeansAll && len(axes) == 0 {
			axes = dim.List(ir.Iota(x.Rank())...)
		}
		if known, ok := dim.Consts(axes); ok {
			x = reduce(n, x, known)
			if !keep {
				x = n.Squeeze(x, known...)
			}
			n.Out(x)
			return
		}
		choice := n.ChooseAxes(axes, x.Rank())
		x = reduceWhere(n, x, choice.Has, reduce)
		if !keep {
			x = n.DropChosen(x, choice)
		}
		n.Out(x)
	}
}

// reduceOpenAxes reduces by a list of axes whose length only the run knows.
func reduceOpenAxes(n *lowering.Node, x *ir.Value, keep, emptyMeansAll bool, reduce reducer) lowering.Value {
	axes := n.ReadOpenAxes(n.List(1), x.Rank())
	chosen := axes.Has
	if emptyMeansAll {
		chosen = func(axis int) dim.Dim { return dim.Or(axes.Has(axis), axes.IsEmpty()) }
	}
	x = reduceWhere(n, x, chosen, reduce)
	if keep {
		return lowering.Tensor{Value: x}
	}
	return n.DropWhere(x, chosen)
}

// reduceWhere reduces the axes for which a condition holds at run time. They keep size 1.
func reduceWhere(n *lowering.Node, x *ir.Value, chosen func(axis int) dim.Dim, reduce reducer) *ir.Value {
	// Each axis becomes two, one kept and one reduced, and one of those has size 1.
	rank := x.Rank()
	view, shape := ir.IdentityView(rank), make([]dim.Dim, 2*rank)
	view.Axes = append(view.Axes, view.Axes...)
	for i, d := range x.Shape {
		shape[i] = n.NameSize(dim.Select(chosen(i), dim.One, d))
		shape[rank+i] = n.NameSize(dim.Select(chosen(i), d, dim.One))
	}
	reduced := axesFrom(rank, 2*rank)
	return n.Squeeze(reduce(n, n.View(x, view, shape), reduced), reduced...)
}

func floatReduction(reduce reducer) func(*lowering.Node) {
	return reduction(18, func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
		return ViaFloat(n, x, func(x *ir.Value) *ir.Value { return reduce(n, x, axes) })
	})
}

func reduceBy(fn ir.Fn) reducer {
	return func(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
		if x.Elem == ir.Bool {
			return n.Cast(n.Reduce(fn, n.Cast(x, ir.Uint8), axes...), ir.Bool)
		}
		return n.Reduce(fn, x, axes...)
	}
}

func meanOver(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
	if x.Elem.IsInteger() && x.Elem.Bits() < 64 {
		return n.Cast(n.Mean(n.Cast(x, ir.Int64), axes...), x.Elem) // the sum may overflow where the mean does not
	}
	return n.Mean(x, axes...)
}

// SumOfSquares adds up the squares of x along axes, which keep size 1.
func SumOfSquares(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
	return n.Reduce(ir.Add, n.Mul(x, x), axes...)
}

func logSumExp(n *lowering.Node, x *ir.Value, axes []int) *ir.Value {
	peak := n.Reduce(ir.Max, x, axes...)
	finite := n.Apply(ir.Less, n.Apply(ir.Abs, peak), n.Like(x, math.Inf(1)))
	peak = n.Apply(ir.Select, finite, peak, n.Like(x, 0))
	return n.Add(n.Apply(ir.Log, n.Reduce(ir.Add, n.Apply(ir.Exp, n.Sub(x, peak)), axes...)), peak)
}
