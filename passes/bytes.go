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
type grid struct {
	elem        ir.DType
	scale, zero float64
}

// gridOf returns the grid with which v's node quantises or dequantises, if that loses nothing
// of what is on the grid already.
func gridOf(v *ir.Value, fn ir.Fn) (grid, bool) {
	operands, ok := ir.Operands(v, fn)
	if !ok || operands[1].Elem != ir.Float32 {
		return grid{}, false
	}
	scale, oneScale := operands[1].Splat()
	zero, oneZero := operands[2].Splat()
	elem := operands[2].Elem
	return grid{elem, scale, zero}, oneScale && oneZero && scale > 1e-30 && scale < 1e30 && (elem == ir.Uint8 || elem == ir.Int8)
}

func (g grid) quantise(b *ir.Builder, x *ir.Value) *ir.Value {
	return b.Apply(ir.Quantize, x, b.Scalar(ir.Float32, g.scale), b.Scalar(g.elem, g.zero))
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
	if from, ok := gridOf(v, ir.Dequantize); ok && from == g {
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
		moved, inputs[1] = inputs[:1], g.quantise(b, inputs[1])
	}
	for i, input := range moved {
		moved[i] = g.bytesBehind(b, input)
		if moved[i] == nil {
			return nil
		}
	}
	return b.Emit1(v.Node.Op, ir.TypeOf(g.elem, v.Shape...), inputs...)
}

// withoutSign notes n's result as uint8, 128 higher, if it is int8 that comes from a Quantize.
// If n dequantises such a value, it returns the same from the uint8.
func withoutSign(b *ir.Builder, n *ir.Node, unsigned map[*ir.Value]*ir.Value) *ir.Value {
	v := n.Output()
	if g, ok := gridOf(v, ir.Dequantize); ok && unsigned[n.Inputs[0]] != nil {
		return b.Apply(ir.Dequantize, unsigned[n.Inputs[0]], b.Scalar(ir.Float32, g.scale), b.Scalar(ir.Uint8, g.zero+128))
	}
	if v.Elem != ir.Int8 {
		return nil
	}
	if g, ok := gridOf(v, ir.Quantize); ok {
		unsigned[v] = grid{ir.Uint8, g.scale, g.zero + 128}.quantise(b, n.Inputs[0])
		return nil
	}
	if !onlyPicks(n.Op) {
		return nil
	}
	inputs := make([]*ir.Value, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = unsigned[input]
		if value, known := input.Splat(); known {
			inputs[i] = b.Full(ir.Uint8, value+128, input.Shape...)
		}
		if inputs[i] == nil {
			return nil
		}
	}
	unsigned[v] = b.Emit1(n.Op, ir.TypeOf(ir.Uint8, v.Shape...), inputs...)
	return nil
}
