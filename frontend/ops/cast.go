package ops

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var castOperators = []lowering.Operator{
	{Name: "BitCast", Since: 26, Lower: lowerBitCast},
	{Name: "Cast", Since: 1, Lower: lowerCast},
	{Name: "CastLike", Since: 15, Lower: func(n *lowering.Node) { n.Out(CastTo(n, n.In(0), n.In(1).Elem)) }},
}

func lowerCast(n *lowering.Node) {
	n.Need("to")
	if n.Opset >= 6 {
		n.Out(CastTo(n, n.In(0), n.DType("to", ir.Invalid)))
		return
	}
	name := n.Text("to", "")
	to, _ := ir.ParseDType(strings.ToLower(name))
	switch name {
	case "FLOAT":
		to = ir.Float32
	case "DOUBLE":
		to = ir.Float64
	}
	if to.Storage() == ir.Invalid {
		ir.Failf("element type %q is not supported", name)
	}
	n.Out(CastTo(n, n.In(0), to))
}

// CastTo converts as the Cast operator does, rounding to narrow types by the node's
// attributes saturate and round_mode.
func CastTo(n *lowering.Node, x *ir.Value, to ir.DType) *ir.Value {
	saturate := ir.BoolParam(n.Int("saturate", 1) != 0)
	modes := []string{"up", "down", "nearest"} // in the order of kernels.E8M0Rounding
	mode := ir.IntParam(slices.Index(modes, n.Choice("round_mode", modes...)))
	result := ir.TypeOf(to, x.Shape...)
	switch {
	case x.Elem == to:
		return x
	case to == ir.String && x.Elem == ir.Bool:
		return CastTo(n, n.Cast(x, ir.Uint8), to)
	case to == ir.String:
		return n.Call(library.FormatNumbers, result, []*ir.Value{x})
	case x.Elem == ir.String:
		parsed := ir.Float64
		if to.IsInteger() || to == ir.Float32 {
			parsed = to.Storage()
		}
		return CastTo(n, n.Call(library.ParseNumbers, ir.TypeOf(parsed, x.Shape...), []*ir.Value{x}), to)
	case to.IsNarrow() && to.IsInteger():
		return n.Call(library.WrapBits, result, []*ir.Value{n.Cast(x, to)}, ir.IntParam(to.Bits()))
	case to == ir.Float16 && x.Elem != ir.Float64:
		return n.ApplyAs(ir.RoundHalf, to, n.Cast(x, ir.Float32))
	case to.IsNarrow():
		if !x.Elem.IsFloat() {
			x = n.Cast(x, ir.Float64)
		}
		if to == ir.Float8E8M0 {
			return n.Call(library.NarrowToE8M0, result, []*ir.Value{x}, mode, saturate)
		}
		return n.Call(library.NarrowFloats, result, []*ir.Value{x}, ir.IntParam(int(to)), saturate)
	case x.Elem.IsFloat() && (to == ir.Int64 || to == ir.Int32) && !x.IsConstant():
		if sizes, ok := truncatedNumbers(n, x); ok {
			shape, _ := dim.Consts(x.Shape)
			return n.DimTensor(to, sizes, shape...)
		}
	}
	return n.Cast(x, to)
}

func lowerBitCast(n *lowering.Node) {
	n.Need("to")
	x, to := n.In(0), n.DType("to", ir.Invalid)
	if x.Elem == ir.String || to.Bits() != x.Elem.Bits() {
		ir.Failf("%v and %v do not have the same number of bits", x.Elem, to)
	}
	if (x.Elem.IsFloat() || to.IsFloat()) && to.Bits() >= 32 {
		n.Out(n.Call(library.Reinterpret, ir.TypeOf(to, x.Shape...), []*ir.Value{x}))
		return
	}
	if x.Elem.IsFloat() {
		x = n.Call(library.FloatCodes, ir.TypeOf(ir.Uint64, x.Shape...), []*ir.Value{x}, ir.IntParam(int(x.Elem)))
	}
	if to.IsFloat() {
		n.Out(n.Call(library.FloatsOfCodes, ir.TypeOf(to, x.Shape...), []*ir.Value{n.Cast(x, ir.Uint64)}, ir.IntParam(int(to))))
	} else {
		n.Out(CastTo(n, x, to))
	}
}
