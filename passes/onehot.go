package passes

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// GatherOneHot turns one-hot rows times a finite constant matrix into a lookup of its rows.
func GatherOneHot(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.MatMul); !ok || n.Output().Elem != ir.Float32 {
			return nil
		}
		keys := oneHotKeys(b, n.Inputs[0])
		if keys == nil {
			return nil
		}
		matrix := b.WithoutRepeats(n.Inputs[1], func(int) bool { return true })
		depth, columns := matrix.Dim(-2), matrix.Dim(-1)
		if matrix.Count() != depth.Mul(columns) {
			return nil
		}
		// A key that matches no position picks a further row, of zeros.
		table := b.Concat(0, b.Reshape(matrix, depth, columns), b.Full(ir.Float32, 0, dim.One, columns)).Folded()
		if table == nil || !b.AdmitsFinite(table) {
			return nil
		}
		none := b.DimAs(keys.Elem, depth)
		inside := b.Apply(ir.And, b.Apply(ir.LessEqual, b.Like(keys, 0), keys), b.Apply(ir.Less, keys, none))
		return ir.One(b.Gather(b.Const(table), 0, b.Apply(ir.Select, inside, keys, none)))
	})
}

// oneHotKeys returns the integers k such that x[..., i] is 1 if k[...] is i and otherwise 0, or nil.
func oneHotKeys(b *ir.Builder, x *ir.Value) *ir.Value {
	// operands looks through a view, which it applies to the operands instead.
	operands := func(v *ir.Value, fn ir.Fn) []*ir.Value {
		source, view := ir.SplitView(v)
		inputs, _ := ir.Operands(source, fn)
		var viewed []*ir.Value
		for _, input := range inputs {
			viewed = append(viewed, b.View(input, view, v.Shape))
		}
		return viewed
	}
	hot := operands(x, ir.Convert)
	if choice := operands(x, ir.Select); choice != nil && choice[1].IsSplat(1) && choice[2].IsSplat(0) {
		hot = choice
	}
	if hot == nil {
		return nil
	}
	sides := operands(hot[0], ir.Equal)
	if sides == nil || sides[0].Elem != ir.Int32 && sides[0].Elem != ir.Int64 {
		return nil
	}
	keys, positions := ir.ConstantLast(sides)
	last := x.Rank() - 1
	keySource, keyView := ir.SplitView(keys)
	counted := b.PerChannel(positions, last)
	if keyView.Axes[last] != ir.Stay || counted == nil || counted.IsSealed() {
		return nil
	}
	for i, position := range counted.Constant().Ints() {
		if position != int64(i) {
			return nil
		}
	}
	return b.View(keySource, &ir.View{Start: keyView.Start, Axes: keyView.Axes[:last]}, x.Shape[:last])
}
