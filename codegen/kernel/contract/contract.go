// Package contract generates the kernels of matrix products and convolutions. All of them
// are one operation, a sum of products over strided operands; the strides decide which
// register tile, loop order and packing of weights it gets.
package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Product multiplies its first two inputs, the factors, and sums over their last Depth axes.
// Their other axes are the output's, but either factor may have size 1 along any of those.
// Vectors run along the output's last axis. A constant second factor is packed.
//
// Factors are numbers of one type, of 32 or 64 bits; or else small integers with exact int32 sums: both int16, or uint8 and
// constant int8. The last axis of small integers has 2 or 4 elements, which make an aligned
// 32-bit word unless they are to be packed. No stride of uint8 is negative.
type Product struct {
	Kind     Kind
	Depth    int
	Epilogue ir.Expr
	// Shared is as in ir.Program.SharedWeights. Unless it is 0, the weights lie in panels whatever the rows.
	Shared int
	// Tied is set if another operation reads the same weights. They then lie as TableLayout says.
	Tied bool
	// Rounded allows float32 factors to be rounded to 16 bits. The second must be constant and finite.
	Rounded bool
	// Joined is set if each int32 of the first factor is a pair of int16, as is each word of the second.
	Joined bool
}

// Kind is what a Product stands for, and so how its axes are ordered. It also names the kernel.
type Kind string

// The kinds. Convolutions have their channels last, unless they are planar.
const (
	MatMul          Kind = "matmul"
	IntegerMatMul   Kind = "matmulInteger"
	Conv            Kind = "conv"
	IntegerConv     Kind = "convInteger"
	PlanarConv      Kind = "convPlanar"
	Depthwise       Kind = "depthwise"
	PlanarDepthwise Kind = "depthwisePlanar"
	// Distances sums the squares of the factors' differences, in place of their products. They are floats.
	Distances Kind = "distances"
)

// Name implements ir.Op.
func (*Product) Name() string { return "product" }

// FusedEpilogue implements ir.Anchor.
func (p *Product) FusedEpilogue() ir.Expr { return p.Epilogue }

// WithEpilogue implements ir.Anchor.
func (p *Product) WithEpilogue(epilogue ir.Expr) ir.Op {
	other := *p
	other.Epilogue = epilogue
	return &other
}

// New adds a Product without an epilogue.
func New(b *ir.Builder, kind Kind, x, w *ir.Value, depth int) *ir.Value {
	shape := OuterShape(x.Shape, w.Shape, depth)
	elem := SumType(x.Elem)
	return b.Emit1(&Product{Kind: kind, Depth: depth, Epilogue: ir.IdentityExpr(elem)}, ir.TypeOf(elem, shape...), x, w)
}

// SumType returns the type of the sums of such factors.
func SumType(factor ir.DType) ir.DType {
	if factor.IsInteger() && factor.Size() < 4 {
		return ir.Int32
	}
	return factor
}

// OuterShape returns the shape of the result, for factors of these shapes.
func OuterShape(x, w []dim.Dim, depth int) []dim.Dim {
	shape := slices.Clone(x[:len(x)-depth])
	for i := range shape {
		if shape[i] == dim.One {
			shape[i] = w[i]
		}
	}
	return shape
}

// Expand implements ir.Composite.
func (p *Product) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	if p.Kind == Distances {
		differences, depth := b.Sub(inputs[0], inputs[1]), ir.Iota(inputs[0].Rank())[n.Output().Rank():]
		return ir.ApplyEpilogue(b, p.Epilogue, b.Squeeze(b.Reduce(ir.Add, b.Mul(differences, differences), depth...), depth...), inputs)
	}
	return ir.ApplyEpilogue(b, p.Epilogue, SumOfProducts(b, inputs[0], inputs[1], n.Output().Shape), inputs)
}

// SumOfProducts spells a Product with a result of some shape as a MatMul.
func SumOfProducts(b *ir.Builder, x, w *ir.Value, shape []dim.Dim) *ir.Value {
	widen := func(v *ir.Value) *ir.Value { return b.Cast(v, SumType(v.Elem)) }
	x, w = widen(x), widen(w)
	var batch, rows, columns []int
	for i := range shape {
		switch {
		case x.Shape[i] == w.Shape[i]:
			batch = append(batch, i)
		case w.Shape[i] == dim.One:
			rows = append(rows, i)
		default:
			columns = append(columns, i)
		}
	}
	depth := ir.Iota(x.Rank())[len(shape):]
	sizes := func(v *ir.Value, axes []int) dim.Dim { return dim.Product(ir.Pick(v.Shape, axes)...) }
	x = b.Reshape(b.Transpose(x, slices.Concat(batch, columns, rows, depth)...), sizes(x, batch), sizes(x, rows), sizes(x, depth))
	w = b.Reshape(b.Transpose(w, slices.Concat(batch, rows, depth, columns)...), sizes(w, batch), sizes(w, depth), sizes(w, columns))
	order := slices.Concat(batch, rows, columns)
	return b.Transpose(b.Reshape(b.MatMul(x, w), ir.Pick(shape, order)...), ir.Inverse(order)...)
}

// Launches implements kernel.Generator.
func (p *Product) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	sums := newProblem(p, slices.Concat(inputs[:2], outputs, inputs[2:]))
	if sums.hasLinesKeptShort() || sums.mayWaitForEpilogue() {
		return p.throughTemporary(inputs, outputs[0])
	}
	return p.launches(inputs, outputs)
}

func (p *Product) launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	operands := slices.Concat(inputs[:2], outputs, inputs[2:])
	sums := newProblem(p, operands)
	if table, found := p.findBands(sums, operands[second]); found {
		operands = append(operands, table)
	} else if p.Rounded && sums.canRound() {
		return sums.schedule(operands, true).Launches(string(p.Kind))
	}
	p.chooseForm(sums)
	if size := sums.partSize(); size > 0 {
		operands = append(operands, kernel.Temp(ir.Float32, outputs[0].Shape...))
		sums = newProblem(p.WithEpilogue(plusEarlierParts(p.Epilogue, len(inputs)-1)).(*Product), operands)
		return slices.Concat(sums.stage(operands), sums.launchParts(string(p.Kind), operands, size))
	}
	staging := sums.stage(operands)
	return append(staging, sums.schedule(operands, false).Launches(string(p.Kind))...)
}

func (p *Product) findBands(sums *problem, w kernel.Operand) (table kernel.Operand, found bool) {
	if p.Tied {
		return table, false
	}
	return sums.findBands(w)
}

func (p *Product) chooseForm(sums *problem) {
	sums.chooseForm()
	if (p.Shared != 0 || p.Tied) && sums.packed && sums.lane.moves(second) {
		sums.dot = false
	}
}

// Estimate returns the cycles that a Product of these factors would take, for choosing
// among layouts. Of their buffers it needs only the kind.
func Estimate(x, w kernel.Operand, depth int) float64 {
	p := problemOf(x, w, depth)
	if p.factors == quads { // most processors have dot products, and the rest lose little by bytes
		_, cycles := p.cheapestTile(target.AVX2VNNI)
		return cycles
	}
	_, cycles := p.cheapestTile(target.Lead)
	return min(cycles, p.dotCycles(target.Lead))
}

// problemOf returns a product without an epilogue, for estimates. It takes int32 to be Joined.
func problemOf(x, w kernel.Operand, depth int) *problem {
	output := kernel.Temp(ir.Float32, OuterShape(x.Shape, w.Shape, depth)...)
	product := &Product{Depth: depth, Epilogue: ir.IdentityExpr(ir.Float32), Joined: x.Elem == ir.Int32}
	return newProblem(product, []kernel.Operand{x, w, output})
}
