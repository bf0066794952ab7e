package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ScatterInStoredOrder turns a small scatter into the transpose of a carried tensor into one into
// the tensor itself, which can be done in place. Exporters write table[:, i] = column that way.
func ScatterInStoredOrder(p *ir.Program) { p.Rewrite(scatterInStoredOrder) }

func scatterInStoredOrder(b *ir.Builder, n *ir.Node) []*ir.Value {
	const leastSaving = 4 // for which it pays to work out the place of each element
	if !ir.IsScatter(n.Op) {
		return nil
	}
	turned, updates, rows := n.Inputs[0], n.Inputs[1], n.Inputs[2]
	if _, ok := ir.OpOf[*ir.Reshape](turned); ok {
		turned = turned.Node.Inputs[0]
	}
	table, view := ir.SplitView(turned)
	_, permutes := view.Permutation(table.Shape, turned.Shape)
	_, strides := view.Apply(ir.RowMajor(table.Shape))
	if !permutes || ir.IsDense(turned.Shape, strides) || !isCarried(b.Program, table) ||
		leastSaving*updates.Count().Nominal() > table.Count().Nominal() {
		return nil
	}
	call := n.Op.(*ir.Call)
	width := call.Params[0].Ints[0]
	starts := b.Mul(b.Reshape(rows, rows.Count(), dim.One), b.DimScalar(width))
	rest := b.Add(starts, b.Arange(width)) // each element's number in the transpose
	places := b.DimScalar(dim.Zero)
	for axis, size := range slices.Backward(turned.Shape) {
		length := b.DimScalar(dim.Max(size, dim.One))
		places = b.Add(places, b.Mul(b.Apply(ir.Mod, rest, length), b.DimScalar(strides[axis])))
		rest = b.Div(rest, length)
	}
	written := b.Call(call.Func, table.Type, []*ir.Value{table, updates, places}, append([]ir.Param{ir.IntParam(1)}, call.Params[1:]...)...)
	return ir.One(b.Reshape(b.View(written, view, turned.Shape), n.Output().Shape...))
}

// isCarried reports whether v seems to be a loop's parameter, or an update of one. A mistake costs only speed.
func isCarried(p *ir.Program, v *ir.Value) bool {
	for v.Node != nil && (ir.IsScatter(v.Node.Op) || ir.IsAlias(v.Node.Op)) {
		v = v.Node.Inputs[0]
	}
	return v.Node == nil && !slices.Contains(p.Body.Params, v)
}
