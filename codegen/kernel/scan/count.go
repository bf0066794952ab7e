package scan

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Count is the plain Go kernel Progression: int64 from a start by a step.
type Count struct{}

// Name implements ir.Op.
func (*Count) Name() string { return "count" }

// Expand implements ir.Composite.
func (*Count) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return ir.One(b.Call(library.Progression, n.Output().Type, inputs))
}

// Launches implements kernel.Generator.
func (*Count) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	const shareElements, elementBytes = 1024, 8
	out := outputs[0]
	return []*kernel.Launch{{
		Name: "count", Doc: "counts from a start by a step.",
		Operands: []kernel.Operand{inputs[0], inputs[1], out},
		Shares:   out.Shape[0].CeilDiv(dim.Of(shareElements)), ShareCycles: dim.Of(shareElements / 2),
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			from, to := first.Times(shareElements), end.Times(shareElements).Min(args.Dim(out.Shape[0]))
			start, step := b.BroadcastAs(vec.I64, args.Operand(0)), b.BroadcastAs(vec.I64, args.Operand(1))
			// A share's number fits an int32, where an element's may not.
			positions := b.AddI64(b.MulI64(b.Extend(b.SplatInt(first)), b.SplatI64(shareElements)), b.Extend(b.Iota()))
			next, leap := b.Var(b.AddI64(start, b.MulI64(positions, step))), b.MulI64(step, b.SplatI64(int64(b.Lanes)))
			stride := args.Dim(out.Strides[0]).Times(elementBytes)
			at := args.Operand(2).Add(from.Mul(stride))
			b.Over("elements").ForLanes(to.Sub(from), func(i, count vec.Int) {
				b.StoreStrided(vec.I64, at.Add(i.Mul(stride)), stride, next, count)
				b.Set(next, b.AddI64(next, leap))
			})
		},
	}}
}
