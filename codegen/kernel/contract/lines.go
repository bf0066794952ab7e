package contract

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// lineStage is a product over one line of an image, with some operands in scratch memory.
type lineStage struct {
	versions
	operands     []kernel.Operand    // until launchByLines has run
	inScratch    []int               // in ascending order
	firstOperand int                 // in the launch
	lineStrides  [][lineAxes]dim.Dim // of each operand, in bytes
}

// oneLine returns a dense operand for one line of an image of this shape.
func oneLine(shape []dim.Dim) []kernel.Operand {
	return []kernel.Operand{kernel.Temp(ir.Float32, slices.Concat(dim.List(1, 1), shape[lineAxes:])...)}
}

func newLineStage(p Product, operands []kernel.Operand, inScratch ...int) *lineStage {
	s := &lineStage{operands: operands, inScratch: inScratch, lineStrides: make([][lineAxes]dim.Dim, len(operands))}
	for i := range operands {
		for axis := range lineAxes {
			s.lineStrides[i][axis] = axisOf(operands[i:i+1], axis, dim.One).strides[0]
			operands[i] = operands[i].Slice(axis, dim.Zero, dim.One)
		}
	}
	sums := newProblem(operands, p.Depth, p.Epilogue)
	sums.chooseForm()
	s.versions = sums.layOut(operands)
	return s
}

// launchByLines returns a launch, without its body, whose shares are the lines of an image of this shape.
func launchByLines(name string, shape []dim.Dim, scratch dim.Dim, stages ...*lineStage) *kernel.Launch {
	l := &kernel.Launch{Name: name, Shares: shape[0].Mul(shape[1]), Scratch: scratch}
	var descriptions []string
	for _, s := range stages {
		s.firstOperand = len(l.Operands)
		for i, o := range s.operands {
			if !slices.Contains(s.inScratch, i) {
				l.Operands = append(l.Operands, o)
			}
		}
		s.operands = nil
		l.ShareCycles, l.Narrow = l.ShareCycles.Add(s.cycles()), l.Narrow || s.traits.Narrow
		descriptions = append(descriptions, s.describe())
	}
	l.Doc = "takes a line at a time. It " + strings.Join(descriptions, " Then it ")
	return l
}

func (s *lineStage) cycles() dim.Dim { return s.of(lead).shares().Mul(s.of(lead).shareCycles) }

// write describes one line, given where the operands in scratch memory lie.
func (s *lineStage) write(b *vec.Builder, args kernel.Args, batch, line vec.Int, scratch ...vec.Ptr) {
	at, operand := make(cursor, len(s.lineStrides)), s.firstOperand
	for i, strides := range s.lineStrides {
		if k := slices.Index(s.inScratch, i); k >= 0 {
			at[i] = scratch[k]
			continue
		}
		at[i] = args.Operand(operand).Add(batch.Mul(args.Dim(strides[0])).Add(line.Mul(args.Dim(strides[1]))))
		operand++
	}
	s.writeAll(b, args, at)
}
