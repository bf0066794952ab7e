// Package passes optimises a program: a file for each pass, and one table that orders them.
//
// It is part of the compiler's insides, not an API.
package passes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/ir"
)

type pass struct {
	name  string
	level int // the lowest optimisation level that runs it
	run   func(*ir.Program)
}

// pipeline is every pass, in order. Any of them may be left out: whatever no pass has given
// to a vector kernel runs on the kernels of package rt.
var pipeline = []pass{
	// Rewrites among the primitives.
	{"fold", 1, foldConstants},
	{"cse", 1, shareCommon},
	{"simplify", 1, simplify},
	{"onehot", 1, gatherOneHot},
	{"pick", 1, pickBeforeWidening},
	{"affine", 1, foldAffine},
	{"fold", 1, foldConstants},
	{"cse", 1, shareCommon},

	// Recognisers, which choose kernel families.
	{"step", 2, unrollSingleSteps},
	{"cells", 2, recogniseCells},
	{"fft", 2, factorFourier},
	{"stft", 2, recogniseSTFT},
	{"attention", 2, recogniseAttention},
	{"lowbit", 2, recogniseLowBit},
	{"integer", 2, lowerIntegerProducts},
	{"taps", 2, splitTaps},
	{"winograd", 2, useWinograd},
	{"contract", 2, lowerContractions},

	// Layout and fusion.
	{"expand", 2, expandComposites},
	{"reductions", 2, reshapeReductions},
	{"simplify", 2, simplify},
	{"widen", 2, foldWeights},
	{"cse", 2, shareCommon},
	{"vectorise", 2, vectorise},
	{"fuse", 2, fuseMaps},
	{"layout", 2, chooseLayouts},
	{"fuse", 2, fuseCopies},
	{"epilogue", 2, fuseEpilogues},
	{"embedding", 2, storeEmbeddings},
	{"gather", 2, fuseGathers},
	{"cse", 2, shareCommon},
}

// Options chooses passes.
type Options struct {
	Level   int
	Disable []string
	// After, if set, sees the program after each pass, and may stop the pipeline.
	After func(pass string, p *ir.Program) error
}

// Names lists the passes in the order in which they first run.
func Names() []string {
	var names []string
	for _, p := range pipeline {
		if !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

// Check returns an error unless there is a pass of this name.
func Check(name string) error {
	if !slices.Contains(Names(), name) {
		return fmt.Errorf("there is no pass %q; the passes are %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// Run optimises the program in place.
func Run(program *ir.Program, options Options) error {
	for _, name := range options.Disable {
		if err := Check(name); err != nil {
			return err
		}
	}
	for _, p := range pipeline {
		if p.level > options.Level || slices.Contains(options.Disable, p.name) {
			continue
		}
		if err := ir.Catch(func() { p.run(program) }); err != nil {
			return fmt.Errorf("pass %s: %w; --disable-pass %s leaves it out", p.name, err, p.name)
		}
		if options.After != nil {
			if err := options.After(p.name, program); err != nil {
				return err
			}
		}
	}
	return nil
}
