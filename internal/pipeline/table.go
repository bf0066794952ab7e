package pipeline

import (
	"github.com/onnxc/onnxc/codegen/choose"
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/passes"
)

type pass struct {
	name   string
	levels levels
	// run may read the package's other programs, to store shared weights once. It leaves a
	// program that computes the same, and counts each change against the program's Budget.
	run func(p *ir.Program, others []*ir.Program)
}

// levels is a range of optimisation levels.
type levels struct{ lowest, highest int }

var (
	always  = levels{0, 2}
	fromO1  = levels{1, 2}
	atO2    = levels{2, 2}
	belowO2 = levels{0, 1} // for what a kernel family does better
)

func (l levels) include(level int) bool { return l.lowest <= level && level <= l.highest }

// alone adapts a pass that has no use for the other programs.
func alone(run func(*ir.Program)) func(*ir.Program, []*ir.Program) {
	return func(p *ir.Program, _ []*ir.Program) { run(p) }
}

// table is every pass, in an order that obeys order.go. Any of them may be left out: whatever no pass has given
// to a vector kernel runs on those of rt/kernels.
var table = []pass{
	// Rewrites among the primitives.
	{"fold", fromO1, alone(passes.FoldConstants)},
	{"cse", fromO1, alone(passes.ShareCommon)},
	{"simplify", fromO1, alone(passes.Simplify)},
	{"onehot", fromO1, alone(passes.GatherOneHot)},
	{"pick", fromO1, alone(choose.PickBeforeWidening)},
	{"affine", fromO1, alone(passes.FoldAffine)},
	{"fold", fromO1, alone(passes.FoldConstants)},
	{"cse", fromO1, alone(passes.ShareCommon)},
	{"blocks", belowO2, alone(passes.AttendInBlocks)},
	{"frames", always, alone(passes.TransformInBlocks)},
	{"inplace", always, alone(passes.ScatterInStoredOrder)},

	// Recognisers, which choose kernel families.
	{"share", atO2, choose.MarkShared},
	{"step", atO2, alone(choose.SingleSteps)},
	{"cells", atO2, alone(choose.Cells)},
	{"linear", atO2, alone(choose.LinearAttention)},
	{"fft", atO2, alone(choose.FFT)},
	{"stft", atO2, alone(choose.STFT)},
	{"attention", atO2, alone(choose.Attention)},
	{"lowbit", atO2, alone(choose.LowBit)},
	{"bytes", atO2, alone(passes.KeepBytes)},
	{"integer", atO2, alone(choose.IntegerProducts)},
	{"taps", atO2, alone(choose.Taps)},
	{"winograd", atO2, alone(choose.Winograd)},
	{"onerow", atO2, alone(choose.OneRow)},
	{"contract", atO2, alone(choose.Contractions)},
	{"matmul", atO2, alone(choose.OtherProducts)},
	{"distances", atO2, alone(choose.Distances)},
	{"determinant", atO2, alone(choose.Determinants)},
	{"scatter", atO2, alone(choose.Scatters)},
	{"topk", atO2, alone(choose.TopK)},

	// Layout and fusion.
	{"expand", atO2, alone(kernel.ExpandComposites)},
	{"reductions", atO2, alone(choose.Reductions)},
	{"simplify", atO2, alone(passes.Simplify)},
	{"widen", atO2, alone(passes.FoldWeights)},
	{"requantise", atO2, alone(passes.Requantise)},
	{"progression", atO2, alone(passes.CountInOneStep)},
	{"count", atO2, alone(choose.Counts)},
	{"cse", atO2, alone(passes.ShareCommon)},
	{"vectorise", atO2, alone(choose.Maps)},
	{"rounding", atO2, alone(passes.KeepRoundings)},
	{"masks", atO2, alone(choose.Masks)},
	{"fuse", atO2, alone(passes.FuseMaps)},
	{"layout", atO2, alone(chooseLayouts)},
	{"copies", atO2, alone(passes.FuseCopies)},
	{"epilogue", atO2, alone(passes.FuseEpilogues)},
	{"tables", atO2, alone(choose.Tables)},
	{"embedding", atO2, choose.Embeddings},
	{"gather", atO2, alone(choose.Gathers)},
	{"cse", atO2, alone(passes.ShareCommon)},
	{"siblings", atO2, alone(choose.Siblings)},
	{"separable", atO2, alone(choose.Separable)},
	{"expansion", atO2, alone(choose.Expansions)},
	{"twins", atO2, alone(passes.MergeTwins)},
}

func chooseLayouts(p *ir.Program) {
	passes.ChooseLayouts(p, passes.VectorCode{Copies: lanes.Worthwhile, Generates: kernel.IsGenerator})
}
