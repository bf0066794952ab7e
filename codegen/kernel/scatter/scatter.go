// Package scatter generates the kernel that combines rows of updates with the rows that indices
// name. It takes the updates in order, so repeated indices give what a plain loop would.
package scatter

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Op is the plain Go kernel CombineRows on a matrix, a matrix of updates and a vector of row numbers.
type Op struct{ Fn ir.Fn }

// Name implements ir.Op.
func (*Op) Name() string { return "scatter" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return ir.One(b.Call(library.CombineRows, n.Output().Type, inputs, ir.DimParam(inputs[0].Shape[1]), ir.TextParam(string(op.Fn))))
}

// Launches implements kernel.Generator. After a copy, unless the output lies on top of the matrix,
// each round takes some of the updates, and a share some of their columns.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	const shareColumns, shareElements, rowsAhead = 512, 128 << 10, 8
	operands := []kernel.Operand{outputs[0], inputs[1], inputs[2]}
	elem, count, width := outputs[0].Elem, inputs[1].Shape[0], inputs[1].Shape[1]
	strides := [][]dim.Dim{operands[0].Strides, operands[1].Strides, operands[2].Strides}
	rowCycles := dim.Min(width, dim.Of(shareColumns)).Plus(16)
	perRound := dim.Of(shareElements).Div(rowCycles)
	var copying []*kernel.Launch
	if inputs[0].Buffer != outputs[0].Buffer || inputs[0].Offset != outputs[0].Offset {
		copying = loops.Launches(&ir.Map{Expr: ir.IdentityExpr(elem), Shape: outputs[0].Shape}, inputs[:1], outputs)
	}
	if count == dim.Zero {
		return copying
	}
	return append(copying, &kernel.Launch{
		Name: "scatter" + string(op.Fn), Doc: "combines " + dim.FormatShape(inputs[1].Shape, nil) + " with the rows that it names.",
		Operands: operands, Rounds: count.CeilDiv(perRound),
		Shares: width.CeilDiv(dim.Of(shareColumns)), ShareCycles: dim.Min(count, perRound).Mul(rowCycles),
		Body: func(b *vec.Builder, args kernel.Args) {
			start, updates := args.Round().Mul(args.Dim(perRound)), args.Dim(count)
			first, end := args.Shares()
			b.Over("shares").For(first, end, 1, func(share vec.Int) {
				left := share.Times(shareColumns)
				at := func(operand int, row, column vec.Int) vec.Ptr {
					along := args.Dim(strides[operand][1])
					line := args.Operand(operand).Index(row.Mul(args.Dim(strides[operand][0])).Add(left.Mul(along)), elem.Size())
					return line.Index(column.Mul(along), elem.Size())
				}
				rowOf := func(update vec.Int) vec.Int {
					return b.LoadInt(vec.I64, args.Operand(2).Index(update.Mul(args.Dim(strides[2][0])), 8))
				}
				b.Over("updates").For(start, start.Add(args.Dim(perRound)).Min(updates), 1, func(update vec.Int) {
					row, later := rowOf(update), rowOf(update.Plus(rowsAhead).Min(updates.Plus(-1)))
					b.Over("columns").ForLanes(args.Dim(width).Sub(left).Min(vec.Const(shareColumns)), func(i, n vec.Int) {
						b.Prefetch(at(0, later, i))
						old := lanes.LoadStrided(b, elem, at(0, row, i), args.Dim(strides[0][1]), n)
						given := lanes.LoadStrided(b, elem, at(1, update, i), args.Dim(strides[1][1]), n)
						lanes.StoreStrided(b, elem, at(0, row, i), args.Dim(strides[0][1]), lanes.Combine(b, op.Fn, elem, old, given), n)
					})
				})
			})
		},
	})
}
