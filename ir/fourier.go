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
