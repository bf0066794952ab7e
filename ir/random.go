package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// RandomSource returns the program's Randomness, which it adds if there is none yet. The
// ports' parameters must all be there.
func (p *Program) RandomSource() *Value {
	if p.Randomness == nil {
		p.Randomness = p.Body.NewParam(TypeOf(Uint64, dim.Of(2)))
	}
	return p.Randomness
}

// InIteration runs build with an int64 scalar added to the builder's Iterations.
func (b *Builder) InIteration(iteration *Value, build func()) {
	outer := b.Iterations
	defer func() { b.Iterations = outer }()
	b.Iterations = append(slices.Clip(outer), iteration)
	build()
}
