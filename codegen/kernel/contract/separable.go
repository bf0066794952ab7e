package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Separable is a depthwise convolution of an image and the pointwise one that reads it, both
// in float32 with their channels last. It goes a line of the image at a time, so that what
// lies between the two never leaves the cache.
//
// Its inputs are those of Depthwise, then those of Pointwise but for the first.
type Separable struct{ Depthwise, Pointwise Product }

// A Separable's products have the outer axes [batch, height, width, groups, filters].
const lineAxes, imageAxes = 2, 3

// Name implements ir.Op.
func (*Separable) Name() string { return "separable" }

// ownInputs is how many of the inputs are those of Depthwise.
func (s *Separable) ownInputs() int { return 1 + s.Depthwise.Epilogue.InputCount() }

// middleShapes returns the shape of the depthwise result, and the same as the pointwise factor.
func (s *Separable) middleShapes(x, filters, weights []dim.Dim) (result, factor []dim.Dim) {
	result = outerShape(x, filters, s.Depthwise.Depth)
	return result, slices.Concat(result[:imageAxes], dim.List(1, 1), weights[len(result):])
}

// Expand implements ir.Composite.
func (s *Separable) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	own, rest := inputs[:s.ownInputs()], inputs[s.ownInputs():]
	result, factor := s.middleShapes(own[0].Shape, own[1].Shape, rest[0].Shape)
	middle := ir.ApplyTail(b, s.Depthwise.Epilogue, sumOfProducts(b, own[0], own[1], result), own)[0]
	return s.Pointwise.Expand(b, n, slices.Concat([]*ir.Value{b.Reshape(middle, factor...)}, rest))
}

// Launches implements kernel.Generator.
func (s *Separable) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	own, rest, shape := inputs[:s.ownInputs()], inputs[s.ownInputs():], outputs[0].Shape
	result, factor := s.middleShapes(own[0].Shape, own[1].Shape, rest[0].Shape)
	inScratch := func(shape []dim.Dim) []kernel.Operand {
		return []kernel.Operand{kernel.Temp(ir.Float32, slices.Concat(dim.List(1, 1), shape[lineAxes:])...)}
	}
	stages := []*lineStage{
		newLineStage(s.Depthwise, slices.Concat(own[:2], inScratch(result), own[2:]), 2),
		newLineStage(s.Pointwise, slices.Concat(inScratch(factor), rest[:1], outputs, rest[1:]), first),
	}
	l := &kernel.Launch{
		Name: "separable", Doc: "takes a line at a time. It " + stages[0].describe() + " Then it " + stages[1].describe(),
		Shares: shape[0].Mul(shape[1]), Scratch: dim.Product(result[lineAxes:]...).Times(4).Plus(target.CacheLine),
		Traits: vec.Traits{Narrow: stages[0].traits.Narrow || stages[1].traits.Narrow},
	}
	for _, stage := range stages {
		stage.addTo(l)
	}
	l.Body = func(b *vec.Builder, args kernel.Args) {
		from, to := args.Shares()
		height := args.Dim(shape[1])
		b.Over("imageLines").For(from, to, 1, func(line vec.Int) {
			for _, stage := range stages {
				stage.write(b, args, line.Div(height), line.Mod(height))
			}
		})
	}
	return []*kernel.Launch{l}
}

// lineStage is a product over one line of an image, with one operand in scratch memory.
type lineStage struct {
	versions
	operands     []kernel.Operand // until addTo has run
	inScratch    int
	firstOperand int                 // in the launch
	lineStrides  [][lineAxes]dim.Dim // of each operand, in bytes
}

func newLineStage(p Product, operands []kernel.Operand, inScratch int) *lineStage {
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

// addTo gives the launch the stage's operands and work.
func (s *lineStage) addTo(l *kernel.Launch) {
	s.firstOperand = len(l.Operands)
	l.Operands = append(l.Operands, slices.Delete(s.operands, s.inScratch, s.inScratch+1)...)
	s.operands = nil
	l.ShareCycles = l.ShareCycles.Add(s.of(lead).shares().Mul(s.of(lead).shareCycles))
}

func (s *lineStage) write(b *vec.Builder, args kernel.Args, batch, line vec.Int) {
	at, operand := make(cursor, len(s.lineStrides)), s.firstOperand
	for i, strides := range s.lineStrides {
		if i == s.inScratch {
			at[i] = args.Scratch()
			continue
		}
		at[i] = args.Operand(operand).Add(batch.Mul(args.Dim(strides[0])).Add(line.Mul(args.Dim(strides[1]))))
		operand++
	}
	s.writeAll(b, args, at)
}
