package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Fourier is the discrete Fourier transform of [rows..., samples, parts], where parts is 1
// for real numbers and 2 for complex ones. The signal is cut or padded with zeros to Length.
// The output holds the first bins of the transform, or their real parts; a second one is scratch.
type Fourier struct {
	Length    dim.Dim
	Inverse   bool // conjugates the basis and divides by Length
	Hermitian bool // the samples past the middle are the conjugates of those before it
}

// Name implements Op.
func (*Fourier) Name() string { return "fourier" }

// Call implements Library.
func (f *Fourier) Call(*Node) *Call {
	return &Call{"Fourier", []Param{DimParam(f.Length), BoolParam(f.Inverse), BoolParam(f.Hermitian)}}
}

// The elements of scratch that kernels.Fourier needs for each sample: of any length, and of a power of two.
const fourierScratch, powerOfTwoScratch = 22, 3

// Fourier transforms x and returns [rows..., bins, parts].
func (b *Builder) Fourier(op *Fourier, x *Value, bins dim.Dim, parts int) *Value {
	shape := slices.Concat(x.Shape[:x.Rank()-2], []dim.Dim{bins, dim.Of(parts)})
	scratch := op.Length.Times(fourierScratch)
	if n, ok := op.Length.Const(); ok && n&(n-1) == 0 {
		scratch = op.Length.Times(powerOfTwoScratch)
	}
	return b.Emit(op, []*Value{x}, Type{x.Elem, shape}, TypeOf(Float64, scratch))[0]
}

// FramesPerBlock returns an axis of frames, which have this length, and how many of them to transform at
// a time so that the work stays in the cache. That is 0 if they are few enough to go whole.
func FramesPerBlock(frames []dim.Dim, length dim.Dim) (axis, most int) {
	const blockSamples, leastFrames, mostWholeBlocks = 1 << 16, 4, 4
	// The axis is the last that may be long, or else the longest.
	for i, size := range frames {
		if !size.IsConst() || frames[axis].IsConst() && size.Offset() >= frames[axis].Offset() {
			axis = i
		}
	}
	samples := max(length.Nominal(), 1)
	for i, size := range frames {
		if known, ok := size.Const(); ok && i != axis {
			samples = min(samples, blockSamples) * min(max(known, 1), blockSamples/leastFrames)
		}
	}
	most = max(blockSamples/samples, leastFrames)
	if dim.AtMost(frames[axis], dim.Of(mostWholeBlocks*most)) {
		return axis, 0
	}
	return axis, most
}
