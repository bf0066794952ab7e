package separable

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Expanded is an Op together with the convolution that makes its image, as in an inverted
// bottleneck. Only as many lines of that image exist at a time as a window covers.
//
// Its inputs are those of Expansion, then those of Separable but for the first.
type Expanded struct {
	Expansion contract.Product
	Separable Op
	// Down and across: the zeros around the image, and the depthwise windows' steps.
	Before, After, Strides, Dilations []int
}

// Name implements ir.Op.
func (*Expanded) Name() string { return "expanded" }

// ownInputs is how many of the inputs are those of Expansion.
func (e *Expanded) ownInputs() int { return 1 + e.Expansion.Epilogue.InputCount() }

// Expand implements ir.Composite.
func (e *Expanded) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	own, rest := inputs[:e.ownInputs()], inputs[e.ownInputs():]
	shape := contract.OuterShape(own[0].Shape, own[1].Shape, e.Expansion.Depth)
	x := b.Squeeze(ir.ApplyEpilogue(b, e.Expansion.Epilogue, contract.SumOfProducts(b, own[0], own[1], shape), own)[0], imageAxes)
	x = b.Pad(x, b.Scalar(x.Elem, 0), dim.List(0, e.Before[0], e.Before[1], 0), dim.List(0, e.After[0], e.After[1], 0))
	for i := range lineAxes {
		x = b.Windows(x, 1+i, n.Output().Shape[1+i], dim.Of(e.Strides[i]), rest[0].Dim(i-lineAxes), dim.Of(e.Dilations[i]))
	}
	return e.Separable.Expand(b, n, slices.Concat(ir.One(b.Unsqueeze(x, 4, 5)), rest))
}

// Launches implements kernel.Generator. The scratch memory has the lines of a window, with their
// borders, and then the Op's own line.
func (e *Expanded) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	own, rest, shape := inputs[:e.ownInputs()], inputs[e.ownInputs():], outputs[0].Shape
	image := contract.OuterShape(own[0].Shape, own[1].Shape, e.Expansion.Depth)
	channels, taps := image[len(image)-1], rest[0].Shape[rest[0].Rank()-lineAxes:]
	const granule = target.CacheLine / 4
	w := windowLines{
		count: (taps[0].Nominal()-1)*e.Dilations[0] + 1, step: e.Strides[0], top: e.Before[0], height: image[1],
		start: channels.Times(e.Before[1]), end: channels.Mul(image[2].Plus(e.Before[1])),
		length: channels.Mul(image[2].Plus(e.Before[1] + e.After[1])).CeilDiv(dim.Of(granule)).Times(granule),
	}
	w.room = w.count + w.step*min(max(bufferBytes/4/w.length.Nominal()-w.count, 0)/w.step, mostSlides)
	windows := kernel.Temp(ir.Float32, slices.Concat(shape[:imageAxes], []dim.Dim{channels, dim.One, dim.One}, taps)...)
	windows.Strides = []dim.Dim{
		dim.Zero, dim.Zero, channels.Times(e.Strides[1]), dim.One, dim.Zero, dim.Zero, w.length.Times(e.Dilations[0]), channels.Times(e.Dilations[1]),
	}
	expansion := newLineStage(e.Expansion, slices.Concat(own[:2], oneLine(image), own[2:]), result)
	depthwise, pointwise, middleBytes := e.Separable.stages(slices.Concat([]kernel.Operand{windows}, rest), outputs, first)
	l := launchByLines("expanded", shape, w.length.Times(4*w.room).Add(middleBytes), expansion, depthwise, pointwise)
	l.ShareCycles = l.ShareCycles.Add(expansion.Cycles().Times(w.step - 1))
	l.Body = func(b *vec.Builder, args kernel.Args) {
		from, to := args.Shares()
		middle, slid := args.Scratch().Index(args.Dim(w.length), 4*w.room), b.IntVar(vec.Const(0))
		b.Over("imageLines").For(from, to, 1, func(line vec.Int) {
			batch, y := line.Div(args.Dim(shape[1])), line.Mod(args.Dim(shape[1]))
			lines := w.advance(b, args, slid, y, line.Sub(from).Min(y).Gt(vec.Const(0)), func(row vec.Int, into vec.Ptr) { expansion.write(b, args, batch, row, into) })
			depthwise.write(b, args, batch, y, lines, middle)
			pointwise.write(b, args, batch, y, middle)
		})
	}
	return []*kernel.Launch{l}
}

// The lines slide down a buffer, and are copied to its start only from its end. It stays in the second cache.
const bufferBytes, mostSlides = 256 << 10, 8

// windowLines is the lines of a padded image that one line of windows covers.
type windowLines struct {
	count, step, top int // lines: in all, from one line of windows to the next, and above the image
	room             int // lines in the buffer that they slide down
	height           dim.Dim
	// Elements: where the image's part of a line starts and ends, and from line to line.
	start, end, length dim.Dim
}

// advance makes the lines for the windows of line y, and returns the first. If those of the line above are at
// hand, it keeps what the two share. slid is a variable: how far down the buffer they start.
func (w windowLines) advance(b *vec.Builder, args kernel.Args, slid, y vec.Int, follows vec.Cond, compute func(row vec.Int, into vec.Ptr)) vec.Ptr {
	buffer, length := args.Scratch(), args.Dim(w.length)
	kept := follows.Select(vec.Const(max(w.count-w.step, 0)), vec.Const(0))
	b.SetInt(slid, slid.Plus(w.step))
	b.If(slid.Gt(vec.Const(w.room-w.count)), func() {
		shared := buffer.Index(slid.Mul(length), 4)
		b.Over("keep").For(vec.Const(0), kept.Mul(length), b.Lanes, func(i vec.Int) { b.Store(buffer.Index(i, 4), b.Load(shared.Index(i, 4))) })
		b.SetInt(slid, vec.Const(0))
	})
	lines := buffer.Index(slid.Mul(length), 4)
	b.Over("newLines").For(kept, vec.Const(w.count), 1, func(i vec.Int) {
		line, row := lines.Index(i.Mul(length), 4), y.Times(w.step).Add(i).Plus(-w.top)
		zero := func(from, to vec.Int) {
			b.Over("border").For(from, to, b.Lanes, func(i vec.Int) { b.StoreN(line.Index(i, 4), b.Zero(), to.Sub(i)) })
		}
		inside := row.Within(args.Dim(w.height))
		zero(vec.Const(0), inside.Select(args.Dim(w.start), args.Dim(w.end)))
		zero(args.Dim(w.end), length)
		b.If(inside, func() { compute(row, line.Index(args.Dim(w.start), 4)) })
	})
	return lines
}
