package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
)

// packedTable is a table of bytes as a product holds it: in panels of rows, interleaved word by word.
type packedTable struct {
	bytes      *ir.Tensor
	word       int     // the elements of a row that lie side by side
	panelBytes int     // with whatever follows the elements
	offsets    []int32 // for each row, what the table's elements exceed the stored ones by
}

func (p packedTable) rowStart(row int) int {
	return row/target.PanelColumns*p.panelBytes + row%target.PanelColumns*p.word
}

func (p packedTable) columnStart(column int) int {
	return column/p.word*p.word*target.PanelColumns + column%p.word
}

// findPackedTable returns how one of the products holds a quantised table, if any does.
func findPackedTable(table *ir.Tensor, products []*ir.Node) (packedTable, bool) {
	panels := (table.Shape[0] + target.PanelColumns - 1) / target.PanelColumns
	for _, product := range products {
		if !product.Output().Dim(-1).Is(table.Shape[0]) {
			continue
		}
		bytes := packedWeights(product)
		if bytes == nil || bytes.IsSealed() || bytes.Elem != ir.Int8 || bytes.Len() > math.MaxInt32 {
			continue
		}
		for _, word := range []int{1, 2, 4} {
			p := packedTable{bytes: bytes, word: word, panelBytes: bytes.Len() / panels}
			if p.matchRows(table) {
				return p, true
			}
		}
	}
	return packedTable{}, false
}

// packedWeights returns the weights of a product as its kernel will read them, or nil.
func packedWeights(product *ir.Node) *ir.Tensor {
	source, view := ir.SplitView(product.Inputs[1])
	stored, ok := ir.OpOf[*ir.Const](source)
	if !ok {
		return nil
	}
	operands, output := forecastOperands(product)
	operands[1] = kernel.Weights(stored.Tensor).View(view, product.Inputs[1].Shape)
	return product.Op.(*contract.Product).Panels(operands, output)
}

// matchRows sets the offsets, and reports whether they give back every element of the table.
func (p *packedTable) matchRows(table *ir.Tensor) bool {
	rows, columns, stored := table.Shape[0], table.Shape[1], ir.Data[int8](p.bytes)
	if p.rowStart(rows-1)+p.columnStart(columns-1) >= len(stored) {
		return false
	}
	p.offsets = make([]int32, rows)
	for row := range rows {
		held := stored[p.rowStart(row):]
		p.offsets[row] = int32(table.Int(row*columns)) - int32(held[0])
		for column := range columns {
			if int32(table.Int(row*columns+column)) != int32(held[p.columnStart(column)])+p.offsets[row] {
				return false
			}
		}
	}
	return true
}

// pick returns the rows, as int32, at a vector of valid indices.
func (p packedTable) pick(b *ir.Builder, indices *ir.Value, columns int) *ir.Value {
	number := func(n int) *ir.Value { return b.Like(indices, float64(n)) }
	within := make([]int32, columns)
	for column := range within {
		within[column] = int32(p.columnStart(column))
	}
	rows := b.Unsqueeze(indices, 1)
	panels := b.Div(rows, number(target.PanelColumns))
	starts := b.Add(b.Mul(rows, number(p.word)), b.Mul(panels, number(p.panelBytes-p.word*target.PanelColumns)))
	picked := b.Cast(b.Gather(b.Const(p.bytes), 0, b.Add(starts, b.Const(ir.VectorOf(within...)))), ir.Int32)
	if slices.Min(p.offsets) == slices.Max(p.offsets) {
		return b.Add(picked, number(int(p.offsets[0])))
	}
	return b.Add(picked, b.Gather(b.Const(ir.VectorOf(p.offsets...)), 0, rows))
}

// pickBytes replaces the Gather n from a quantised table by one from a product's panels, or returns nil.
func pickBytes(b *ir.Builder, n *ir.Node, table *ir.Tensor, products []*ir.Node) *ir.Value {
	packed, found := findPackedTable(table, products)
	if !found {
		return nil
	}
	indices := b.Reshape(checkedIndices(b, n.Inputs[1], n.Inputs[0].Dim(0)), n.Inputs[1].Count())
	return b.Reshape(b.Cast(packed.pick(b, indices, table.Shape[1]), n.Output().Elem), n.Output().Shape...)
}
