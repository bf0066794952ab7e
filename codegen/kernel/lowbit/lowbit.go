// Package lowbit generates matrix products whose constant weights stay packed at 2, 4 or 8 bits,
// with a scale and a zero point for each block. The arithmetic is float32.
//
// It is part of the compiler's insides, not an API.
package lowbit

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Product is an ir.BlockMatMul of a matrix, with an epilogue. Its weights, scales and zero points
// are constants, and each block of weights is a multiple of WordBytes long.
type Product struct {
	Bits     int
	Epilogue ir.Expr
}

// WordBytes is how much of a column's weights a lane holds at a time.
const WordBytes = 4

const (
	panelColumns = 16
	floatSize    = 4
	lineSize     = panelColumns * floatSize
)

// The places of the operands in the launch of the product.
const (
	rowsOperand = iota
	wordsOperand
	scalesOperand
	zerosOperand
	outputOperand
)

// Name implements ir.Op.
func (*Product) Name() string { return "lowbit" }

// Tail implements ir.Headed.
func (p *Product) Tail() ir.Expr { return p.Epilogue }

// WithTail implements ir.Headed.
func (p *Product) WithTail(tail ir.Expr) ir.Op { return &Product{p.Bits, tail} }

// Expand implements ir.Composite.
func (p *Product) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return ir.ApplyTail(b, p.Epilogue, (&ir.BlockMatMul{Bits: p.Bits}).Expand(b, n, inputs)[0], inputs)
}

// problem is a Product with its sizes.
type problem struct {
	*Product
	depth, columns     int
	blocks, blockWords int
	tileRows           int
	zeroElem           ir.DType // Invalid if all blocks have the zero point zero
	zero               float32
	operands           []kernel.Operand // without their buffers
}

func (p *problem) perWord() int     { return 8 * WordBytes / p.Bits }
func (p *problem) blockSize() int   { return p.blockWords * p.perWord() }
func (p *problem) paddedDepth() int { return p.blocks * p.blockSize() }
func (p *problem) panels() int      { return (p.columns + panelColumns - 1) / panelColumns }

// rowSize is the length of a prepared row: its elements, then the sum of each block of them.
func (p *problem) rowSize() int { return p.paddedDepth() + p.blocks }

// Launches implements kernel.Generator.
func (p *Product) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	x, packed := inputs[0], inputs[1].Known()
	pr := &problem{Product: p, columns: packed.Shape[0], blocks: packed.Shape[1], blockWords: packed.Shape[2] / WordBytes}
	pr.depth, _ = x.Dim(1).Const()
	pr.tileRows = min(max(150_000/pr.paddedDepth()/tileSpan, 4), 16) * tileSpan
	rows := x.Dim(0)
	prepared := kernel.Temp(ir.Float32, rows, dim.Of(pr.rowSize()))
	operands := slices.Concat([]kernel.Operand{
		prepared, pr.inPanels(words(packed)), pr.inPanels(inputs[2].Known()), pr.zeroPoints(inputs[3].Known()), outputs[0],
	}, inputs[4:])
	for _, o := range operands {
		pr.operands = append(pr.operands, kernel.Operand{Type: o.Type, Strides: o.Strides})
	}
	product := &kernel.Launch{
		Name:       "lowbitMatMul",
		Doc:        fmt.Sprintf("multiplies by %d x %d weights of %d bits, in blocks of %d.", pr.depth, pr.columns, p.Bits, pr.blockSize()),
		Operands:   operands,
		Tiles:      rows.CeilDiv(dim.Of(pr.tileRows)).Times(pr.panels()),
		TileCycles: dim.Min(rows, dim.Of(pr.tileRows)).Plus(1).Times(pr.paddedDepth()),
		Body:       pr.multiply,
	}
	if !dim.AtMost(rows, dim.Of(maxSingleRows)) {
		product.Scratch = dim.Of(pr.paddedDepth() * lineSize)
	}
	return []*kernel.Launch{{
		Name:       "lowbitRows",
		Doc:        "prepares the rows of a product with packed weights.",
		Operands:   []kernel.Operand{prepared, x},
		Tiles:      rows,
		TileCycles: dim.Of(pr.paddedDepth()/2 + 20),
		Body:       pr.prepareRows(x.Strides),
	}, product}
}

// words returns [columns, blocks, bytes] as [columns, words].
func words(packed *ir.Tensor) *ir.Tensor {
	bytes := ir.Data[uint8](packed)
	joined := make([]uint32, len(bytes)/WordBytes)
	for i := range joined {
		joined[i] = binary.LittleEndian.Uint32(bytes[i*WordBytes:])
	}
	return ir.TensorOf(joined, packed.Shape[0], len(joined)/packed.Shape[0])
}

// inPanels turns [columns, lines] into the constant [panels, lines, panelColumns].
func (p *problem) inPanels(t *ir.Tensor) kernel.Operand {
	lines := t.Shape[1]
	padded := ir.NewTensor(t.Elem, p.panels()*panelColumns, lines)
	copy(padded.Bytes(), t.Bytes())
	return kernel.Weights(padded.Strided(0, []int{panelColumns * lines, 1, lines}, []int{p.panels(), lines, panelColumns}))
}

// zeroPoints stores the zero points as narrowly as is exact.
func (p *problem) zeroPoints(t *ir.Tensor) kernel.Operand {
	zeros := ir.Data[float32](t)
	if p.zero = zeros[0]; !slices.ContainsFunc(zeros, func(z float32) bool { return z != p.zero }) {
		return kernel.Weights(ir.VectorOf(p.zero))
	}
	narrow := make([]uint8, len(zeros))
	for i, z := range zeros {
		if !(z >= 0 && z <= math.MaxUint8) || float32(uint8(z)) != z {
			p.zeroElem = ir.Float32
			return p.inPanels(t)
		}
		narrow[i] = uint8(z)
	}
	p.zeroElem = ir.Uint8
	return p.inPanels(ir.TensorOf(narrow, t.Shape...))
}
