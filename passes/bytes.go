package passes

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// KeepBytes has quantised activations stay bytes between layers. What only moves them, or takes
// their maximum, works on the bytes, and int8 becomes uint8, which is what products take.
func KeepBytes(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if len(n.Outputs) != 1 {
			return nil
		}
		if g, ok := gridOf(n.Output(), ir.Quantize); ok {
			return ir.One(g.bytesBehind(b, n.Inputs[0]))
		}
		return nil
	})
	unsigned := map[*ir.Value]*ir.Value{} // the uint8 form of each int8 value met so far
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if len(n.Outputs) != 1 || n.Output().IsConstant() {
			return nil
		}
		return ir.One(withoutSign(b, n, unsigned))
	})
}

// grid is one scale and zero point for a whole tensor of bytes.
type grid struct{ scale, zero *ir.Tensor }

// gridOf returns the grid with which v's node quantises or dequantises.
func gridOf(v *ir.Value, fn ir.Fn) (grid, bool) {
	operands, ok := ir.Operands(v, fn)
	if !ok || operands[1].Elem != ir.Float32 || operands[2].Elem != ir.Uint8 && operands[2].Elem != ir.Int8 {
		return grid{}, false
	}
	g := grid{operands[1].Uniform(), operands[2].Uniform()}
	return g, g.scale != nil && g.zero != nil
}

// takesBack reports whether quantising on g restores the bytes that were dequantised from another grid.
func (g grid) takesBack(b *ir.Builder, from grid) bool {
	return g.scale.Equal(from.scale) && g.zero.Equal(from.zero) &&
		b.Admits(g.scale, "a scale between 1e-30 and 1e30", func(scale float64) bool { return scale > 1e-30 && scale < 1e30 })
}

func (g grid) apply(b *ir.Builder, fn ir.Fn, x *ir.Value) *ir.Value {
	return b.Apply(fn, x, b.Const(g.scale), b.Const(g.zero))
}

// unsigned returns the same grid for bytes that are 128 higher.
func (g grid) unsigned(b *ir.Builder) grid {
	return grid{g.scale, b.ToUnsigned(b.Const(g.zero)).Folded()}
}

// onlyPicks reports whether each element of an operation's result is one of its inputs', chosen
// by its place or its rank. A function that keeps the order may then come before or after.
func onlyPicks(op ir.Op) bool {
	switch op := op.(type) {
	case *ir.View, *ir.Reshape, *ir.Concat, *ir.Pad:
		return true
	case *ir.Reduce:
		return op.Fn == ir.Max || op.Fn == ir.Min
	}
	return false
}

// bytesBehind returns v on the grid, if v only rearranges values that come from it; or else nil.
func (g grid) bytesBehind(b *ir.Builder, v *ir.Value) *ir.Value {
	if from, ok := gridOf(v, ir.Dequantize); ok && g.takesBack(b, from) {
		return v.Node.Inputs[0]
	}
	if v.Node == nil || v.IsConstant() || !onlyPicks(v.Node.Op) {
		return nil
	}
	inputs := slices.Clone(v.Node.Inputs)
	moved := inputs
	if _, ok := v.Node.Op.(*ir.Pad); ok {
		if fill, known := inputs[1].Splat(); !known || math.IsNaN(fill) {
			return nil
		}
		moved = inputs[:1]
		inputs[1] = g.apply(b, ir.Quantize, inputs[1])
	}
	for i, input := range moved {
		moved[i] = g.bytesBehind(b, input)
		if moved[i] == nil {
			return nil
		}
	}
	return b.Emit1(v.Node.Op, ir.TypeOf(g.zero.Elem, v.Shape...), inputs...)
}

// withoutSign notes n's result as uint8, 128 higher, if it is int8 that comes from a Quantize.
// If n dequantises such a value, it returns the same from the uint8.
func withoutSign(b *ir.Builder, n *ir.Node, unsigned map[*ir.Value]*ir.Value) *ir.Value {
	v := n.Output()
	if g, ok := gridOf(v, ir.Dequantize); ok && unsigned[n.Inputs[0]] != nil {
		return g.unsigned(b).apply(b, ir.Dequantize, unsigned[n.Inputs[0]])
	}
	if v.Elem != ir.Int8 {
		return nil
	}
	if g, ok := gridOf(v, ir.Quantize); ok {
		unsigned[v] = g.unsigned(b).apply(b, ir.Quantize, n.Inputs[0])
		return nil
	}
	if !onlyPicks(n.Op) {
		return nil
	}
	inputs := make([]*ir.Value, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = unsigned[input]
		if value := input.Uniform(); value != nil {
			inputs[i] = b.Broadcast(b.ToUnsigned(b.Const(value)), input.Shape)
		}
		if inputs[i] == nil {
			return nil
		}
	}
	unsigned[v] = b.Emit1(n.Op, ir.TypeOf(ir.Uint8, v.Shape...), inputs...)
	return nil
}
