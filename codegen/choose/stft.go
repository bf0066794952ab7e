package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// shortestBasis is the least length at which an FFT beats a convolution with its basis.
const shortestBasis = 128

// STFT finds convolutions whose filters are a window times the Fourier basis, which
// is how exporters long spelled a short-time Fourier transform, and computes them by FFT.
func STFT(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		conv, ok := n.Op.(*ir.Conv)
		if !ok || n.Output().Elem != ir.Float32 || n.Output().Rank() != 3 || n.Inputs[0].Shape[1] != dim.One || conv.Dilations[0] != 1 {
			return nil
		}
		x, filters := n.Inputs[0], n.Inputs[1].Constant()
		if filters == nil || filters.Shape[2] < shortestBasis || !isSmooth(filters.Shape[2]) {
			return nil
		}
		basis, window := matchBasis(filters)
		if window == nil {
			return nil
		}
		frames := b.Windows(x, 2, n.Output().Shape[2], dim.Of(conv.Strides[0]), dim.Of(basis.length), dim.One)
		samples := b.Transpose(frames, 0, 2, 1, 3)
		axis, most := ir.FramesPerBlock(samples.Shape[:2], dim.Of(basis.length))
		if most == 0 {
			return ir.One(b.Transpose(basis.apply(b, samples, n.Inputs[1], window), 0, 2, 1))
		}
		spectra := ir.TypeOf(ir.Float32, samples.Shape[0], samples.Shape[1], n.Output().Shape[1])
		y := b.InBlocks(spectra, axis, most, func(b *ir.Builder, start, count dim.Dim) *ir.Value {
			return basis.apply(b, b.Slice(samples, axis, start, count), n.Inputs[1], window)
		})
		return ir.One(b.Transpose(y, 0, 2, 1))
	})
}

// apply takes samples, [batch, frames, 1, length], to [batch, frames, filters].
func (f fourierBasis) apply(b *ir.Builder, samples, filters *ir.Value, window []float32) *ir.Value {
	y := fourierBuilder{b, f.sign}.transform(b.Mul(samples, b.Const(ir.VectorOf(window...))), f.length, f.bins, f.endPart, 1)
	y = b.Flatten(b.Slice(y, 2, dim.Of(f.firstPart), dim.Of(f.endPart-f.firstPart)), 2, 4)
	for _, filter := range f.vanishing(ir.Data[float32](filters.Constant())) {
		y = withPlainSum(b, y, samples, filters, filter)
	}
	return y
}

// withPlainSum replaces one filter's column of y, which is [batch, frames, filters], by the
// sum of its products with the samples of each frame.
func withPlainSum(b *ir.Builder, y, samples, filters *ir.Value, filter int) *ir.Value {
	at := dim.Of(filter)
	sum := b.Squeeze(b.Reduce(ir.Add, b.Mul(samples, b.Slice(filters, 0, at, dim.One)), -1), -1)
	return b.Concat(2, b.Slice(y, 2, dim.Zero, at), sum, b.Slice(y, 2, at.Plus(1), y.Shape[2].Sub(at.Plus(1))))
}

// vanishing returns the filters that are zero in theory, and that the FFT would not match: the
// imaginary parts of the first and the middle bin. Such a filter gives nothing but its own
// rounding errors, and their sign decides between the phases π and -π.
func (f fourierBasis) vanishing(filters []float32) []int {
	var found []int
	for bin := 0; bin < f.bins && f.endPart == 2; bin++ {
		if 2*bin%f.length != 0 {
			continue
		}
		filter := (1-f.firstPart)*f.bins + bin
		hasNoise := slices.ContainsFunc(filters[filter*f.length:][:f.length], func(tap float32) bool { return tap != 0 })
		if hasNoise || bin > 0 && !keepsMiddleReal(f.length) {
			found = append(found, filter)
		}
	}
	return found
}

// keepsMiddleReal reports whether the FFT of an even length reaches its middle bin without twiddle factors.
func keepsMiddleReal(length int) bool {
	rest := length / firstRadix(length)
	return rest == 1 || rest%2 == 0 && keepsMiddleReal(rest)
}

// fourierBasis is a bank of filters: the first bins' real parts, or their imaginary ones, or both in turn.
type fourierBasis struct {
	length, bins       int
	firstPart, endPart int
	sign               float64
}

// matchBasis returns the basis and window whose product the filters are, if there are any.
func matchBasis(filters *ir.Tensor) (fourierBasis, []float32) {
	count, length := filters.Shape[0], filters.Shape[2]
	for _, parts := range [][2]int{{0, 2}, {0, 1}, {1, 2}} {
		for _, sign := range []float64{-1, 1} {
			basis := fourierBasis{length, count / (parts[1] - parts[0]), parts[0], parts[1], sign}
			if basis.bins*(parts[1]-parts[0]) != count || 4*basis.bins < length || basis.bins > length {
				continue
			}
			if window := basis.window(ir.Data[float32](filters)); window != nil {
				return basis, window
			}
		}
	}
	return fourierBasis{}, nil
}

// window fits each tap's factor by least squares. It is nil unless the fit is as good as
// rounding to float32 allows.
func (f fourierBasis) window(filters []float32) []float32 {
	var roots [2][]float64
	for k := range f.length {
		re, im := fourierBuilder{sign: f.sign}.root(k, f.length)
		roots[0], roots[1] = append(roots[0], re), append(roots[1], im)
	}
	window, column := make([]float32, f.length), make([]float64, len(filters)/f.length)
	floor := 1e-10 * float64(max(slices.Max(filters), -slices.Min(filters)))
	for tap := range window {
		var overlap, norm float64
		for i := range column {
			column[i] = roots[f.firstPart+i/f.bins][i%f.bins*tap%f.length]
			overlap, norm = overlap+float64(column[i]*float64(filters[i*f.length+tap])), norm+float64(column[i]*column[i])
		}
		if norm > 0 {
			window[tap] = float32(overlap / norm)
		}
		factor := float64(window[tap])
		for i, want := range column {
			if !(math.Abs(float64(filters[i*f.length+tap])-float64(want*factor)) <= max(3e-7*math.Abs(factor), floor)) {
				return nil
			}
		}
	}
	return window
}
