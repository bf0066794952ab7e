// Package pipeline optimises a program. Its one table orders the rewrites of package passes
// and the recognisers of package choose.
//
// It is part of the compiler's insides, not an API.
package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/onnxc/onnxc/codegen/choose"
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/passes"
)

type pass struct {
	name  string
	level int               // the lowest optimisation level that runs it
	run   func(*ir.Program) // nil for one of acrossGraphs
}

// acrossGraphs has the passes that look at the other programs of the package, to store shared weights once.
var acrossGraphs = map[string]func(p *ir.Program, others []*ir.Program){
	"share":     choose.MarkShared,
	"embedding": choose.Embeddings,
}

func (p pass) apply(version *ir.Program, others []*ir.Program) {
	if p.run == nil {
		acrossGraphs[p.name](version, others)
		return
	}
	p.run(version)
}

// belowKernels, as a level, has a pass run at levels 0 and 1 only.
const belowKernels = -1

// table is every pass, in order. Any of them may be left out: whatever no pass has given
// to a vector kernel runs on those of rt/kernels.
var table = []pass{
	// Rewrites among the primitives.
	{"fold", 1, passes.FoldConstants},
	{"cse", 1, passes.ShareCommon},
	{"simplify", 1, passes.Simplify},
	{"onehot", 1, passes.GatherOneHot},
	{"pick", 1, choose.PickBeforeWidening},
	{"affine", 1, passes.FoldAffine},
	{"fold", 1, passes.FoldConstants},
	{"cse", 1, passes.ShareCommon},
	{"blocks", belowKernels, passes.AttendInBlocks},
	{"frames", 0, passes.TransformInBlocks},
	{"inplace", 0, passes.ScatterInStoredOrder},

	// Recognisers, which choose kernel families.
	{"share", 2, nil},
	{"step", 2, choose.SingleSteps},
	{"cells", 2, choose.Cells},
	{"linear", 2, choose.LinearAttention},
	{"fft", 2, choose.FFT},
	{"stft", 2, choose.STFT},
	{"attention", 2, choose.Attention},
	{"lowbit", 2, choose.LowBit},
	{"bytes", 2, passes.KeepBytes},
	{"integer", 2, choose.IntegerProducts},
	{"taps", 2, choose.Taps},
	{"winograd", 2, choose.Winograd},
	{"onerow", 2, choose.OneRow},
	{"contract", 2, choose.Contractions},
	{"matmul", 2, choose.OtherProducts},
	{"distances", 2, choose.Distances},
	{"determinant", 2, choose.Determinants},
	{"scatter", 2, choose.Scatters},
	{"topk", 2, choose.TopK},

	// Layout and fusion.
	{"expand", 2, kernel.ExpandComposites},
	{"reductions", 2, choose.Reductions},
	{"simplify", 2, passes.Simplify},
	{"widen", 2, passes.FoldWeights},
	{"requantise", 2, passes.Requantise},
	{"progression", 2, passes.CountInOneStep},
	{"count", 2, choose.Counts},
	{"cse", 2, passes.ShareCommon},
	{"vectorise", 2, choose.Maps},
	{"rounding", 2, passes.KeepRoundings},
	{"masks", 2, choose.Masks},
	{"fuse", 2, passes.FuseMaps},
	{"layout", 2, chooseLayouts},
	{"copies", 2, passes.FuseCopies},
	{"epilogue", 2, passes.FuseEpilogues},
	{"tables", 2, choose.Tables},
	{"embedding", 2, nil},
	{"gather", 2, choose.Gathers},
	{"cse", 2, passes.ShareCommon},
	{"siblings", 2, choose.Siblings},
	{"separable", 2, choose.Separable},
	{"expansion", 2, choose.Expansions},
	{"twins", 2, passes.MergeTwins},
}

// formerNames has the names under which passes were released, and which still stand for them too.
var formerNames = map[string]string{"copies": "fuse"}

// Selects reports whether one of the names stands for the pass.
func Selects(names []string, pass string) bool {
	former, renamed := formerNames[pass]
	return slices.Contains(names, pass) || renamed && slices.Contains(names, former)
}

func chooseLayouts(p *ir.Program) {
	passes.ChooseLayouts(p, passes.VectorCode{Copies: lanes.Worthwhile, Generates: kernel.IsGenerator})
}

// Options chooses passes.
type Options struct {
	Level   int
	Disable []string
	// Precision is as in ir.Program.
	Precision int
	Verify    bool // checks the IR after each pass
	// Budget, if set, stops the pipeline once it is spent.
	Budget *ir.Budget
	// Timed, if set, is told what each pass took, and how many rewrites it made.
	Timed func(pass string, elapsed time.Duration, rewrites int)
	// After, if set, sees the program after each pass, and may stop the pipeline.
	After func(pass string, p *ir.Program) error
}

// Names lists the passes in the order in which they first run.
func Names() []string {
	var names []string
	for _, p := range table {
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
	_, err := RunAll([]*ir.Program{program}, []Options{options})
	return err
}

// RunAll optimises the programs of one package, each by its own options. All finish a pass
// before any starts the next. With an error, it returns the index of the program concerned.
func RunAll(programs []*ir.Program, options []Options) (int, error) {
	for i := range programs {
		for _, name := range options[i].Disable {
			if err := Check(name); err != nil {
				return i, err
			}
		}
	}
	for _, p := range table {
		for i, program := range programs {
			if err := p.runOn(program, slices.Concat(programs[:i], programs[i+1:]), options[i]); err != nil {
				return i, err
			}
		}
	}
	return 0, nil
}

func (p pass) runsAt(level int) bool {
	if p.level == belowKernels {
		return level <= 1
	}
	return level >= p.level
}

func (p pass) runOn(program *ir.Program, others []*ir.Program, options Options) error {
	budget := cmp.Or(options.Budget, &ir.Budget{Limit: math.MaxInt})
	if !p.runsAt(options.Level) || Selects(options.Disable, p.name) || budget.IsSpent() {
		return nil
	}
	start, usedBefore := time.Now(), budget.Used
	for _, version := range program.Versions() {
		version.Budget, version.Precision = budget, options.Precision
		err := ir.Catch(func() { p.apply(version, others) })
		version.Budget = nil
		if err == nil && options.Verify {
			err = ir.Verify(version)
		}
		if err != nil {
			return fmt.Errorf("pass %s: %w; --disable-pass %s leaves it out", p.name, err, p.name)
		}
	}
	if options.Timed != nil {
		options.Timed(p.name, time.Since(start), budget.Used-usedBefore)
	}
	if options.After == nil {
		return nil
	}
	return options.After(p.name, program)
}
