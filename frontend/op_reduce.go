package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var reduceOperators = []operator{
	{"ReduceL1", 1, reduction(18, func(n *node, x *ir.Value, axes []int) *ir.Value { return n.Reduce(ir.Add, n.Apply(ir.Abs, x), axes...) })},
	{"ReduceL2", 1, floatReduction(func(n *node, x *ir.Value, axes []int) *ir.Value { return n.Apply(ir.Sqrt, sumOfSquares(n, x, axes)) })},
	{"ReduceLogSum", 1, floatReduction(func(n *node, x *ir.Value, axes []int) *ir.Value { return n.Apply(ir.Log, n.Reduce(ir.Add, x, axes...)) })},
	{"ReduceLogSumExp", 1, floatReduction(logSumExp)},
	{"ReduceMax", 1, reduction(18, reduceBy(ir.Max))},
	{"ReduceMean", 1, reduction(18, meanOver)},
	{"ReduceMin", 1, reduction(18, reduceBy(ir.Min))},
	{"ReduceProd", 1, reduction(18, reduceBy(ir.Mul))},
	{"ReduceSum", 1, reduction(13, reduceBy(ir.Add))},
	{"ReduceSumSquare", 1, reduction(18, sumOfSquares)},
}

// reducer combines the elements of x along axes, which keep size 1.
type reducer func(n *node, x *ir.Value, axes []int) *ir.Value

// reduction lowers a Reduce operator whose axes are an input from this opset on.
func reduction(since int, reduce reducer) func(*node) {
	return func(n *node) {
		x, keep := n.in(0), n.int("keepdims", 1) != 0
		axes, _ := n.dimsOrAttr(1, "axes", since)
		if none := n.flag("noop_with_empty_axes"); len(axes) == 0 && !none {
			axes = dim.List(ir.Iota(x.Rank())...)
		}
		if known, ok := dim.Consts(axes); ok {
			if x = reduce(n, x, known); !keep {
				x = n.Squeeze(x, known...)
			}
			n.out(x)
			return
		}
		// Each axis becomes two, one kept and one reduced, and one of those has size 1.
		choice, rank := n.chooseAxes(axes, x.Rank()), x.Rank()
		view, shape := ir.IdentityView(rank), make([]dim.Dim, 2*rank)
		view.Axes = append(view.Axes, view.Axes...)
		for i, d := range x.Shape {
			shape[i] = n.nameSize(dim.Select(choice.has(i), dim.One, d))
			shape[rank+i] = n.nameSize(dim.Select(choice.has(i), d, dim.One))
		}
		reduced := ir.Iota(2 * rank)[rank:]
		if x = n.Squeeze(reduce(n, n.View(x, view, shape), reduced), reduced...); !keep {
			x = n.dropChosen(x, choice)
		}
		n.out(x)
	}
}

func floatReduction(reduce reducer) func(*node) {
	return reduction(18, func(n *node, x *ir.Value, axes []int) *ir.Value {
		return n.viaFloat(x, func(x *ir.Value) *ir.Value { return reduce(n, x, axes) })
	})
}

func reduceBy(fn ir.Fn) reducer {
	return func(n *node, x *ir.Value, axes []int) *ir.Value {
		if x.Elem == ir.Bool {
			return n.Cast(n.Reduce(fn, n.Cast(x, ir.Uint8), axes...), ir.Bool)
		}
		return n.Reduce(fn, x, axes...)
	}
}

func meanOver(n *node, x *ir.Value, axes []int) *ir.Value {
	if x.Elem.IsInteger() && x.Elem.Bits() < 64 {
		return n.Cast(n.Mean(n.Cast(x, ir.Int64), axes...), x.Elem) // the sum may overflow where the mean does not
	}
	return n.Mean(x, axes...)
}

func sumOfSquares(n *node, x *ir.Value, axes []int) *ir.Value {
	return n.Reduce(ir.Add, n.Mul(x, x), axes...)
}

func logSumExp(n *node, x *ir.Value, axes []int) *ir.Value {
	peak := n.Reduce(ir.Max, x, axes...)
	finite := n.Apply(ir.Less, n.Apply(ir.Abs, peak), n.Like(x, math.Inf(1)))
	peak = n.Apply(ir.Select, finite, peak, n.Like(x, 0))
	return n.Add(n.Apply(ir.Log, n.Reduce(ir.Add, n.Apply(ir.Exp, n.Sub(x, peak)), axes...)), peak)
}
