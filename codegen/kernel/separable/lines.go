package separable

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// The places of a product's first factor and result among its operands.
const first, result = 0, 2

// lineStage is a product over one line of an image, with some operands in scratch memory.
type lineStage struct {
	contract.Nested
	operands     []kernel.Operand    // until launchByLines has run
	inScratch    []int               // in ascending order
	firstOperand int                 // in the launch
	lineStrides  [][lineAxes]dim.Dim // of each operand, in bytes
	ownScratch   dim.Dim             // where the memory that the product asks for starts
}

// oneLine returns a dense operand for one line of an image of this shape.
func oneLine(shape []dim.Dim) []kernel.Operand {
	return []kernel.Operand{kernel.Temp(ir.Float32, slices.Concat(dim.List(1, 1), shape[lineAxes:])...)}
}

func newLineStage(p contract.Product, operands []kernel.Operand, inScratch ...int) *lineStage {
	strides := make([][lineAxes]dim.Dim, len(operands))
	for i, o := range operands {
		for axis := range lineAxes {
			if o.Shape[axis] != dim.One {
				strides[i][axis] = o.Strides[axis].Times(o.Elem.Size())
			}
			operands[i] = operands[i].Slice(axis, dim.Zero, dim.One)
		}
	}
	schedule := p.Schedule(operands...)
	strides = append(strides, make([][lineAxes]dim.Dim, len(schedule.Operands)-len(operands))...)
	return &lineStage{Nested: schedule.Nested, operands: schedule.Operands, inScratch: inScratch, lineStrides: strides}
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
		if bytes := s.ScratchBytes(); bytes != dim.Zero {
			s.ownScratch = l.Scratch.CeilDiv(dim.Of(target.CacheLine)).Times(target.CacheLine)
			l.Scratch = s.ownScratch.Add(bytes)
		}
		l.ShareCycles, l.PrefersAVX2, l.Uses = l.ShareCycles.Add(s.Cycles()), l.PrefersAVX2 || s.PrefersAVX2, l.Uses|s.Uses
		descriptions = append(descriptions, s.Describe())
	}
	l.Doc = "takes a line at a time. It " + strings.Join(descriptions, " Then it ")
	return l
}

// write describes one line, given where the operands in scratch memory lie.
func (s *lineStage) write(b *vec.Builder, args kernel.Args, batch, line vec.Int, scratch ...vec.Ptr) {
	at, operand := make([]vec.Ptr, len(s.lineStrides)), s.firstOperand
	for i, strides := range s.lineStrides {
		if k := slices.Index(s.inScratch, i); k >= 0 {
			at[i] = scratch[k]
			continue
		}
		at[i] = args.Operand(operand).Add(batch.Mul(args.Dim(strides[0])).Add(line.Mul(args.Dim(strides[1]))))
		operand++
	}
	s.Write(b, args, at, args.Offset(args.Scratch(), s.ownScratch))
}
