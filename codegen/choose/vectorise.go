package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Maps turns each elementwise node and reduction that vector code can do into a Map.
func Maps(p *ir.Program) {
	p.Vectorised = true
	worth := worthWithin(p)
	p.RewriteRepeatedly(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		var term ir.Term
		var axes []int
		switch op := n.Op.(type) {
		case *ir.Elementwise:
			if !suitsLanes(op.Fn, n, worth) && !endsReduction(op.Fn, n) && !guardDivision(b, op.Fn, n, worth) {
				return nil
			}
			term = ir.Term{Kind: ir.ApplyTerm, Fn: op.Fn}
		case *ir.Reduce:
			if !suitsLanes(op.Fn, n, worth) {
				return nil
			}
			term, axes = ir.Term{Kind: ir.ReduceTerm, Fn: op.Fn}, op.Axes
		default:
			return nil
		}
		var e ir.ExprBuilder
		for _, v := range n.Inputs {
			term.Args = append(term.Args, e.Input(v))
		}
		term.Elem = n.Output().Elem
		return ir.One(e.EmitMap(b, e.Term(term), n.Inputs[0].Shape, axes, n.Output().Shape))
	})
}

// worthWithin returns lanes.Worthwhile for one program. That also holds for numbers of unknown
// count which are not few beside the program's largest tensor: they may be most of its work.
func worthWithin(p *ir.Program) func(ir.Type) bool {
	const leastShare = 8
	largest := 0
	p.Body.Walk(func(n *ir.Node) {
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			largest = max(largest, v.Count().Nominal())
		}
	})
	return func(t ir.Type) bool {
		return lanes.Worthwhile(t) || t.Elem.IsNumber() && !t.Count().IsConst() && t.Count().Nominal() > largest/leastShare
	}
}

// suitsLanes reports whether vector code can and should do an elementwise node or a reduction.
func suitsLanes(fn ir.Fn, n *ir.Node, worth func(ir.Type) bool) bool {
	result, elems := n.Output().Elem, []ir.DType{}
	for _, v := range n.Inputs {
		if !worth(v.Type) || !worth(ir.TypeOf(result, v.Shape...)) {
			return false
		}
		elems = append(elems, v.Elem)
	}
	return lanes.Computes(fn, result, elems...)
}

// endsReduction reports whether n converts the results of a reducing Map, such as the positions that
// a search finds. However few they are, that Map can do it as it stores them.
func endsReduction(fn ir.Fn, n *ir.Node) bool {
	m, ok := ir.MapOf(n.Inputs[0])
	return fn == ir.Convert && ok && len(m.Axes) > 0 && n.Inputs[0].Uses == 1 && lanes.Computes(fn, n.Output().Elem, n.Inputs[0].Elem)
}

// guardDivision reports whether vector code is to do a division of integers, and if so has the
// run look for a divisor of 0 first.
func guardDivision(b *ir.Builder, fn ir.Fn, n *ir.Node, worth func(ir.Type) bool) bool {
	// Small integers that are divided are positions, whatever their type.
	if !lanes.Divides(fn, n.Output().Elem) || !worth(ir.TypeOf(ir.Int64, n.Output().Shape...)) {
		return false
	}
	source, view := ir.SplitView(n.Inputs[1])
	if source.IsConstant() {
		known := source.Constant()
		return known != nil && !slices.Contains(known.Ints(), 0)
	}
	shape := slices.Clone(n.Output().Shape)
	for axis, size := range shape {
		if view.Axes[axis] == ir.Stay {
			shape[axis] = dim.Min(size, dim.One)
		}
	}
	divisors := b.View(source, view, shape)
	isZero := b.Cast(b.Apply(ir.Equal, divisors, b.Like(divisors, 0)), ir.Uint8)
	anyZero := b.ReadDims(b.Reduce(ir.Max, isZero, ir.Iota(len(shape))...))[0]
	b.Require(dim.Equal(anyZero, dim.Zero), "integer division by zero")
	return true
}
