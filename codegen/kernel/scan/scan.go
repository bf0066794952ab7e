// Package scan generates the kernel of running sums and products along an axis that is not the
// last. Each lane keeps a total of its own, so the order of operations is that of a plain loop.
// It also has the kernel that counts.
package scan

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Op is the plain Go kernel Accumulate along the middle axis of [blocks, steps, columns].
type Op struct{ Product, Exclusive, Reverse bool }

// Name implements ir.Op.
func (*Op) Name() string { return "scan" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return ir.One(b.Call(library.Accumulate, n.Output().Type, inputs,
		ir.IntParam(1), ir.BoolParam(op.Product), ir.BoolParam(op.Exclusive), ir.BoolParam(op.Reverse)))
}

// Launches implements kernel.Generator. A share is some columns of a block. It goes through the
// steps row by row, which reads memory in order, with the totals in scratch memory.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	const shareColumns = 1024
	elem, shape, strides := outputs[0].Elem, outputs[0].Shape, [][]dim.Dim{inputs[0].Strides, outputs[0].Strides}
	fn, across := ir.Add, shape[2].CeilDiv(dim.Of(shareColumns))
	totals := vec.F32
	if lanes.IsLong(elem) {
		totals = lanes.Type(elem)
	}
	if op.Product {
		fn = ir.Mul
	}
	return []*kernel.Launch{{
		Name: "scan" + string(fn), Doc: "accumulates along the middle axis of " + dim.FormatShape(shape, nil) + ".",
		Operands: []kernel.Operand{inputs[0], outputs[0]}, Scratch: dim.Of(totals.Size() * shareColumns),
		Shares: shape[0].Mul(across), ShareCycles: shape[1].Mul(dim.Min(shape[2], dim.Of(shareColumns)).Div(dim.Of(4)).Plus(4)),
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			total := func(column vec.Int) vec.Ptr { return args.Scratch().Index(column, totals.Size()) }
			b.Over("shares").For(first, end, 1, func(share vec.Int) {
				block, start := share.Div(args.Dim(across)), share.Mod(args.Dim(across)).Times(shareColumns)
				columns, steps := args.Dim(shape[2]).Sub(start).Min(vec.Const(shareColumns)), args.Dim(shape[1])
				b.Over("startTotals").For(vec.Const(0), columns, b.Lanes, func(i vec.Int) { b.StoreAs(totals, total(i), lanes.Identity(b, fn, elem), b.All()) })
				b.Over("steps").For(vec.Const(0), steps, 1, func(step vec.Int) {
					if op.Reverse {
						step = steps.Plus(-1).Sub(step)
					}
					at := func(operand int, column vec.Int) (vec.Ptr, vec.Int) {
						stride := func(axis int) vec.Int { return args.Dim(strides[operand][axis]) }
						row := args.Operand(operand).Index(block.Mul(stride(0)).Add(step.Mul(stride(1))).Add(start.Mul(stride(2))), elem.Size())
						return row.Index(column.Mul(stride(2)), elem.Size()), stride(2)
					}
					b.Over("columns").ForLanes(columns, func(i, count vec.Int) {
						from, fromStride := at(0, i)
						before := b.LoadAs(totals, total(i), b.All())
						result := lanes.Combine(b, fn, elem, before, lanes.LoadStrided(b, elem, from, fromStride, count))
						b.StoreAs(totals, total(i), result, b.All())
						if op.Exclusive {
							result = before
						}
						to, toStride := at(1, i)
						lanes.StoreStrided(b, elem, to, toStride, result, count)
					})
				})
			})
		},
	}}
}
