package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// isBitwiseOnBytes reports whether the job only combines the bits of long, contiguous runs of bytes.
func (j job) isBitwiseOnBytes() bool {
	const fewestBytes = 1024
	if len(j.kept) != 1 || len(j.reduced) > 0 || j.inputs == 0 || j.kept[0].size.Nominal() < fewestBytes {
		return false
	}
	for operand, elem := range j.elems {
		if elem.Size() != 1 || j.kept[0].strides[operand] != dim.One || j.offsets[operand] != dim.Zero {
			return false
		}
	}
	bitwise, combines := []ir.Fn{ir.BitwiseAnd, ir.BitwiseOr, ir.BitwiseXor, ir.BitwiseNot}, false
	for _, t := range j.expr.Terms {
		isLeaf := t.Kind == ir.InputTerm || t.Kind == ir.ConstTerm
		if !t.Elem.IsInteger() || t.Elem.Size() != 1 || !isLeaf && !slices.Contains(bitwise, t.Fn) {
			return false
		}
		combines = combines || !isLeaf
	}
	return combines
}

// onWords returns a bitwise expression of bytes as one of four bytes at a time.
func onWords(e ir.Expr) ir.Expr {
	const everyByte = 0x01010101
	e.Terms = slices.Clone(e.Terms)
	for i, t := range e.Terms {
		e.Terms[i].Elem = ir.Int32
		if t.Kind == ir.ConstTerm {
			e.Terms[i].Value = float64(int32(uint32(uint8(int(t.Value))) * everyByte))
		}
	}
	return e
}

// inWords is the launch of a job that isBitwiseOnBytes, with four bytes in each lane.
func (j job) inWords() *kernel.Launch {
	const shareBytes, bytesPerCycle = 1 << 15, 16
	n, size := j.nest, j.kept[0].size
	return &kernel.Launch{
		Name: "bitwise", Doc: "combines the bits of " + dim.FormatShape([]dim.Dim{size}, nil) + " bytes.", Operands: j.operands,
		Shares: size.CeilDiv(dim.Of(shareBytes)), ShareCycles: dim.Min(size, dim.Of(shareBytes)).CeilDiv(dim.Of(bytesPerCycle)),
		Traits: vec.Traits{PrefersAVX2: true},
		Body: func(b *vec.Builder, args kernel.Args) {
			compute := func(e ir.Expr, elem func(operand int) ir.DType, at, count vec.Int) {
				results := lanes.Eval(b, e, func(i int) vec.Vec { return lanes.Load(b, elem(i), args.Operand(i).Add(at), count) })
				for i, result := range results {
					lanes.Store(b, elem(n.inputs+i), args.Operand(n.inputs+i).Add(at), result, count)
				}
			}
			firstShare, endShare := args.Shares()
			next, end := firstShare.Times(shareBytes), endShare.Times(shareBytes).Min(args.Dim(size))
			if b.Lanes > 1 { // portable code may not read a word that is not aligned
				vectorBytes := 4 * b.Lanes
				whole := end.And(vec.Const(-vectorBytes))
				b.Over("words").For(next, whole, vectorBytes, func(at vec.Int) {
					compute(onWords(n.expr), func(int) ir.DType { return ir.Int32 }, at, b.All())
				})
				next = whole
			}
			b.Over("bytes").ForLanes(end.Sub(next), func(i, count vec.Int) {
				compute(n.expr, func(operand int) ir.DType { return n.elems[operand] }, next.Add(i), count)
			})
		},
	}
}
