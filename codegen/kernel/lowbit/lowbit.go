// Package lowbit generates matrix products whose constant weights stay packed at 2, 4 or 8 bits,
// with a scale and a zero point for each block. The arithmetic is float32 or, where the rows are
// rounded, that of bytes.
package lowbit

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Product is an ir.BlockMatMul of a matrix, with an epilogue. Its weights, scales and zero points
// are constants, and each block of weights is a multiple of WordBytes long.
type Product struct {
	Bits       int
	RoundsRows bool
	Epilogue   ir.Expr
	Shared     int  // as in ir.Program.SharedWeights
	Stacked    bool // the rows are those of a batch's items, and so often a handful
}

// WordBytes is how much of a column's weights a lane holds at a time.
const WordBytes = 4

const (
	shareColumns = 2 * target.PanelColumns
	rowGranule   = 24 // a multiple of every register tile's height
	floatSize    = 4
	lineSize     = target.PanelColumns * floatSize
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

// FusedEpilogue implements ir.Anchor.
func (p *Product) FusedEpilogue() ir.Expr { return p.Epilogue }

// WithEpilogue implements ir.Anchor.
func (p *Product) WithEpilogue(epilogue ir.Expr) ir.Op {
	other := *p
	other.Epilogue = epilogue
	return &other
}

// Expand implements ir.Composite.
func (p *Product) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	return ir.ApplyEpilogue(b, p.Epilogue, (&ir.BlockMatMul{Bits: p.Bits, RoundsRows: p.RoundsRows}).Expand(b, n, inputs)[0], inputs)
}

// problem is a Product with its sizes.
type problem struct {
	*Product
	depth, columns     int
	blocks, blockWords int
	rows               dim.Dim
	shareRows          int
	hasOneZero         bool // all blocks have the zero point in the next field
	zero               float32
	formats            [outputOperand]weights.Format // of the constants
	operands           []kernel.Operand              // without their buffers
}

func (p *problem) perWord() int      { return 8 * WordBytes / p.Bits }
func (p *problem) blockSize() int    { return p.blockWords * p.perWord() }
func (p *problem) paddedDepth() int  { return p.blocks * p.blockSize() }
func (p *problem) sharesAcross() int { return (p.columns + shareColumns - 1) / shareColumns }

// rowBytes is the room for a prepared row, in either of its forms.
func (p *problem) rowBytes() int { return (p.paddedDepth() + p.blocks + 1) * floatSize }

// bitOf returns where the ith weight lies in a word. Each byte has one of every four, so that
// a shift and a mask give four consecutive weights.
func (p *problem) bitOf(i int) int { return i%4*8 + i/4*p.Bits }

// Launches implements kernel.Generator.
func (p *Product) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	x, packed := inputs[0], inputs[1].Known()
	pr := &problem{Product: p, columns: packed.Shape[0], blocks: packed.Shape[1], blockWords: packed.Shape[2] / WordBytes}
	pr.depth, _ = x.Dim(1).Const()
	const shareCycles = 200_000
	rowCycles := pr.paddedDepth() * shareColumns / (target.AVX2.Lanes * target.AVX2.MultipliesPerCycle)
	if p.RoundsRows {
		rowCycles /= 2
	}
	rows := x.Dim(0)
	pr.rows, pr.shareRows = rows, min(max(shareCycles/rowCycles/rowGranule, 1), 6)*rowGranule
	prepared := kernel.Temp(ir.Float32, rows.Plus(1), dim.Of(pr.rowBytes()/floatSize))
	operands := slices.Concat([]kernel.Operand{
		prepared, pr.store(wordsOperand, pr.words(packed)), pr.store(scalesOperand, inputs[2].Known(), vec.F16, vec.BF16), pr.zeroPoints(inputs[3].Known()), outputs[0],
	}, inputs[4:])
	for _, o := range operands {
		pr.operands = append(pr.operands, kernel.Operand{Type: o.Type, Strides: o.Strides})
	}
	product := &kernel.Launch{
		Name:        "lowbitMatMul",
		Doc:         fmt.Sprintf("multiplies by %d x %d weights of %d bits, in blocks of %d.", pr.depth, pr.columns, p.Bits, pr.blockSize()),
		Operands:    operands,
		Shares:      rows.CeilDiv(dim.Of(pr.shareRows)).Times(pr.sharesAcross()),
		ShareCycles: dim.Min(rows, dim.Of(pr.shareRows)).Plus(1).Times(rowCycles),
		Body:        pr.multiply,
	}
	if p.RoundsRows {
		product.Uses = target.Dots
	}
	preparing := product.Traits
	if p.RoundsRows && !dim.AtMost(rows, dim.Of(mostSingleByteRows)) {
		product.Uses |= target.Blocks
	}
	if product.Uses&target.Blocks != 0 || !dim.AtMost(rows, dim.Of(maxSingleRows)) {
		product.Scratch = dim.Of(pr.paddedDepth() * shareColumns * floatSize)
	}
	return []*kernel.Launch{{
		Name:        "lowbitRows",
		Doc:         "prepares the rows of a product with packed weights.",
		Operands:    []kernel.Operand{prepared, x},
		Shares:      rows,
		ShareCycles: dim.Of(pr.paddedDepth()/2 + 20),
		Traits:      preparing,
		Body:        pr.prepareRows(x.Strides),
	}, product}
}

// words returns [columns, blocks, bytes] as [columns, words], with the weights where bitOf says.
func (p *problem) words(packed *ir.Tensor) *ir.Tensor {
	var spread [WordBytes][256]uint32 // what each value of each byte puts in its word
	perByte := 8 / p.Bits
	for at := range spread {
		for value := range spread[at] {
			for i := range perByte {
				spread[at][value] |= uint32(value>>(i*p.Bits)&(1<<p.Bits-1)) << p.bitOf(at*perByte+i)
			}
		}
	}
	return packed.Derive(fmt.Sprint("words ", p.Bits), func(bytes *ir.Tensor) *ir.Tensor {
		joined := make([]uint32, bytes.Len()/WordBytes)
		for i, value := range ir.Data[uint8](bytes) {
			joined[i/WordBytes] |= spread[i%WordBytes][value]
		}
		return ir.TensorOf(joined, p.columns, len(joined)/p.columns)
	})
}

// store lays out a constant of [columns, lines] in whole shares of panels, in the first of the offered forms that is exact.
func (p *problem) store(operand int, t *ir.Tensor, offered ...vec.Type) kernel.Operand {
	matrix := weights.RowsOf(t)
	if p.columns%shareColumns != 0 { // the last column fills the last share
		matrix.Columns = append(matrix.Columns, slices.Repeat(matrix.Columns[p.columns-1:], shareColumns-p.columns%shareColumns)...)
	}
	packed := matrix.PackWords(target.PanelColumns, offered...)
	p.formats[operand] = packed.Format
	return kernel.Weights(packed.Data)
}

// zeroPoints stores the zero points as narrowly as is exact.
func (p *problem) zeroPoints(t *ir.Tensor) kernel.Operand {
	if !t.IsSealed() {
		zeros := ir.Data[float32](t)
		if !slices.ContainsFunc(zeros, func(z float32) bool { return z != zeros[0] }) {
			p.hasOneZero, p.zero = true, zeros[0]
			return kernel.Weights(ir.VectorOf(p.zero))
		}
	}
	return p.store(zerosOperand, t, vec.I8)
}
