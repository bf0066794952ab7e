// Package separable generates chains of convolutions that go a line of the image at a time.
package separable

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Op is a depthwise convolution of an image and the pointwise one that reads it, both
// in float32 with their channels last. It goes a line of the image at a time, so that what
// lies between the two never leaves the cache.
//
// Its inputs are those of Depthwise, then those of Pointwise but for the first.
type Op struct{ Depthwise, Pointwise contract.Product }

// An Op's products have the outer axes [batch, height, width, groups, filters].
const lineAxes, imageAxes = 2, 3

// Name implements ir.Op.
func (*Op) Name() string { return "separable" }

// ownInputs is how many of the inputs are those of Depthwise.
func (s *Op) ownInputs() int { return 1 + s.Depthwise.Epilogue.InputCount() }

// middleShapes returns the shape of the depthwise result, and the same as the pointwise factor.
func (s *Op) middleShapes(x, filters, weights []dim.Dim) (result, factor []dim.Dim) {
	result = contract.OuterShape(x, filters, s.Depthwise.Depth)
	return result, slices.Concat(result[:imageAxes], dim.List(1, 1), weights[len(result):])
}

// Expand implements ir.Composite.
func (s *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	own, rest := inputs[:s.ownInputs()], inputs[s.ownInputs():]
	result, factor := s.middleShapes(own[0].Shape, own[1].Shape, rest[0].Shape)
	middle := ir.ApplyEpilogue(b, s.Depthwise.Epilogue, contract.SumOfProducts(b, own[0], own[1], result), own)[0]
	return s.Pointwise.Expand(b, n, slices.Concat([]*ir.Value{b.Reshape(middle, factor...)}, rest))
}

// Launches implements kernel.Generator.
func (s *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	depthwise, pointwise, middleBytes := s.stages(inputs, outputs)
	l := launchByLines("separable", outputs[0].Shape, middleBytes, depthwise, pointwise)
	height := outputs[0].Shape[1]
	l.Body = func(b *vec.Builder, args kernel.Args) {
		from, to := args.Shares()
		b.Over("imageLines").For(from, to, 1, func(line vec.Int) {
			batch, y := line.Div(args.Dim(height)), line.Mod(args.Dim(height))
			depthwise.write(b, args, batch, y, args.Scratch())
			pointwise.write(b, args, batch, y, args.Scratch())
		})
	}
	return []*kernel.Launch{l}
}

// stages returns both products, and the bytes of the line between them. alsoInScratch are further operands of the first.
func (s *Op) stages(inputs, outputs []kernel.Operand, alsoInScratch ...int) (depthwise, pointwise *lineStage, middleBytes dim.Dim) {
	own, rest := inputs[:s.ownInputs()], inputs[s.ownInputs():]
	middle, factor := s.middleShapes(own[0].Shape, own[1].Shape, rest[0].Shape)
	depthwise = newLineStage(s.Depthwise, slices.Concat(own[:2], oneLine(middle), own[2:]), append(alsoInScratch, result)...)
	pointwise = newLineStage(s.Pointwise, slices.Concat(oneLine(factor), rest[:1], outputs, rest[1:]), first)
	return depthwise, pointwise, dim.Product(middle[lineAxes:]...).Times(4).Plus(target.CacheLine)
}
