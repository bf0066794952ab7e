package ops

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var fourierOperators = []lowering.Operator{
	{Name: "DFT", Since: 17, Lower: lowerDFT},
	{Name: "STFT", Since: 17, Lower: lowerSTFT},
}

// signalInput checks a signal, whose last axis holds a number's one or two parts.
func signalInput(n *lowering.Node, x *ir.Value) *ir.Value {
	if x.Rank() < 2 {
		ir.Failf("the signal has shape %v, but needs an axis of samples and one for their parts", x.Shape)
	}
	parts := x.Dim(-1)
	n.Require(dim.Or(dim.Equal(parts, dim.One), dim.Equal(parts, dim.Of(2))), "the signal's last axis has size %d, but must have size 1 (real) or 2 (complex)", parts)
	return x
}

func lowerDFT(n *lowering.Node) {
	x := signalInput(n, n.In(0))
	last, axis := x.Rank()-1, dim.Of(-2)
	if n.Opset < 20 {
		axis = dim.Of(n.Int("axis", 1))
	} else if n.Has(2) {
		axis = n.OneDim(2)
	}
	given := axis
	axis = axis.Add(dim.Less(axis, dim.Zero).Times(x.Rank()))
	n.Require(dim.LessEqual(dim.Zero, axis).Mul(dim.Less(axis, dim.Of(last))), "axis %d is not an axis of samples of a signal of rank %d", given, dim.Of(x.Rank()))
	if known, ok := axis.Const(); ok {
		n.Out(transformAxis(n, x, ir.Axis(known, last)))
		return
	}
	outer, samples, inner := dim.One, dim.Zero, dim.One
	for i, size := range x.Shape[:last] {
		outer = outer.Mul(dim.Select(dim.Less(dim.Of(i), axis), size, dim.One))
		samples = samples.Add(dim.Equal(dim.Of(i), axis).Mul(size))
		inner = inner.Mul(dim.Select(dim.Less(axis, dim.Of(i)), size, dim.One))
	}
	size := func(d dim.Dim) dim.Dim { return dim.Max(d, dim.Zero) } // an atom, which keeps the products small
	y := transformAxis(n, n.Reshape(x, size(outer), size(samples), size(inner), x.Dim(-1)), 1)
	shape := ir.WithDim(x.Shape, last, y.Dim(-1))
	for i := range last {
		shape[i] = size(dim.Select(dim.Equal(dim.Of(i), axis), y.Shape[1], shape[i]))
	}
	n.Out(n.Reshape(y, shape...))
}

func transformAxis(n *lowering.Node, x *ir.Value, axis int) *ir.Value {
	op := &ir.Fourier{Length: x.Shape[axis], Inverse: n.Flag("inverse")}
	onesided := n.Flag("onesided")
	op.Hermitian = onesided && op.Inverse
	if op.Hermitian {
		op.Length = op.Length.Plus(-1).Times(2)
	}
	if n.Has(1) {
		op.Length = n.OneDim(1)
	}
	return n.MoveAxis(fourier(n, op, n.MoveAxis(x, axis, -2), onesided), -2, axis)
}

func fourier(n *lowering.Node, op *ir.Fourier, x *ir.Value, onesided bool) *ir.Value {
	n.Require(n.Facts().Less(dim.Zero, op.Length), "the transform's length is %d, but must be positive", op.Length)
	switch {
	case op.Hermitian:
		return n.Fourier(op, x, op.Length, 1)
	case onesided:
		return n.Fourier(op, x, op.Length.Div(dim.Of(2)).Plus(1), 2)
	}
	return n.Fourier(op, x, op.Length, 2)
}

func lowerSTFT(n *lowering.Node) {
	x := n.In(0)
	if x.Rank() == 2 { // as PyTorch exports a real signal
		x = n.Unsqueeze(x, 2)
	}
	if x.Rank() != 3 {
		ir.Failf("the signal has shape %v, but must be [batch, samples, parts]", x.Shape)
	}
	x = signalInput(n, x)
	step, length := n.OneDim(1), x.Shape[1]
	if n.Has(3) {
		length = n.OneDim(3)
	} else if n.Has(2) {
		length = n.InRank(2, 1).Shape[0]
	}
	n.Require(n.Facts().Less(dim.Zero, step), "frame_step is %d, but must be positive", step)
	n.Require(n.Facts().Less(dim.Zero, length), "the frame length is %d, but must be positive", length)
	n.Require(n.Facts().LessEqual(length, x.Shape[1]), "a frame of %d samples does not fit a signal of %d", length, x.Shape[1])
	count := x.Shape[1].Sub(length).Div(step).Plus(1)
	frames := n.Transpose(n.Windows(x, 1, count, step, length, dim.One), 0, 1, 3, 2)
	if n.Has(2) {
		frames = n.Mul(frames, n.Unsqueeze(n.Conform(n.In(2), []dim.Dim{length}, "the window"), 1))
	}
	n.Out(fourier(n, &ir.Fourier{Length: length}, frames, n.Int("onesided", 1) != 0))
}
