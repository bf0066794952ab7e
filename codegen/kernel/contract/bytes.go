package contract

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A product of bytes has unsigned activations and signed weights, four deep. Each tier gets
// the same exact sums from them in its own way:
//
//   - VNNI multiplies them as they are.
//   - Arm's dot product is signed, so the activations' top bits are flipped, which takes 128
//     from each. The sums start at what makes up for that, which follows each panel's weights.
//   - Arm's matrix multiply takes them as they are; see blocks.go.
//   - The others widen. An earlier launch turns each word of the activations into two, with the
//     even and the odd bytes as pairs of int16; the weights are widened as they are loaded.

const signBits = 0x80808080

// widened returns a copy of the problem whose first factor is what widenBytes makes of it.
func (p *problem) widened() problem {
	return p.withAxes(func(a axis) axis {
		a.strides[first] = a.strides[first].Times(2)
		return a
	})
}

// WidenBytes returns the launch that widens all the memory which an operand spans, and where
// it puts that.
func WidenBytes(x kernel.Operand) (*kernel.Launch, kernel.Operand) {
	const shareWords = 4096
	bytes := dim.One
	for axis, size := range x.Shape {
		bytes = bytes.Add(dim.Max(size.Plus(-1), dim.Zero).Mul(x.Strides[axis]))
	}
	words := bytes.Div(dim.Of(4))
	for _, size := range x.Shape {
		words = words.Mul(dim.Less(dim.Zero, size))
	}
	widened := kernel.Temp(ir.Int16, words, dim.Of(4))
	return &kernel.Launch{
		Name: "widenBytes", Doc: "widens bytes to pairs of int16, for processors without dot products.",
		Operands: []kernel.Operand{x, widened},
		Shares:   words.CeilDiv(dim.Of(shareWords)), ShareCycles: dim.Min(words, dim.Of(shareWords)).Div(dim.Of(2)),
		Traits: vec.Traits{PrefersAVX2: true, Without: target.Dots},
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			start := first.Times(shareWords)
			b.Over("words").ForLanes(end.Times(shareWords).Min(args.Dim(words)).Sub(start), func(i, count vec.Int) {
				from, to := args.Operand(0).Index(start, 4).Index(i, 4), args.Operand(1).Index(start, 8).Index(i, 8)
				word := b.LoadN(from, count)
				low, high := b.Interleave(b.UnsignedBytes(word, false), b.UnsignedBytes(word, true))
				b.StoreN(to, low, count.Times(2))
				b.StoreN(to.At(4*b.Lanes), high, count.Times(2).Plus(-b.Lanes))
			})
		},
	}, widened
}
