package choose

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
)

// packedTable is a table of bytes as a product holds it.
type packedTable struct {
	weights.Packed
	offsets []int32 // for each row, what the table's elements exceed the stored ones by
}

// tieBytes finds a product that multiplies by a quantised table and keeps it as bytes, and ties it.
func tieBytes(table *ir.Tensor, products []*ir.Node) (packedTable, bool) {
	for _, product := range products {
		op := product.Op.(*contract.Product)
		matrix, ok := contract.MatrixOf(product)
		if !ok || matrix.From.IsSealed() {
			continue
		}
		offsets := rowOffsets(table, matrix)
		if offsets == nil {
			continue
		}
		packed := op.TableLayout(table).PackMatrix(matrix)
		if packed.Data.Elem != ir.Int8 || packed.Data.Len() > math.MaxInt32 {
			continue
		}
		for i := range offsets {
			offsets[i] += int32(packed.Bias)
		}
		op.Tied = true
		return packedTable{packed, offsets}, true
	}
	return packedTable{}, false
}

// rowOffsets returns what each row of a table exceeds a column of the matrix by, or nil if there
// is no such amount. The matrix may be deeper.
func rowOffsets(table *ir.Tensor, matrix weights.Matrices) []int32 {
	size := table.Shape[1]
	if len(matrix.Columns) != table.Shape[0] || len(matrix.Depth) < size {
		return nil
	}
	inTable, inMatrix := elementsOf(table), elementsOf(matrix.From)
	offsets := make([]int32, len(matrix.Columns))
	for row, column := range matrix.Columns {
		for k, at := range matrix.Depth[:size] {
			offset := inTable(row*size+k) - inMatrix(matrix.Starts[0]+column+at)
			if k == 0 {
				offsets[row] = int32(offset)
			}
			if offset != float64(offsets[row]) {
				return nil
			}
		}
	}
	return offsets
}

// elementsOf returns Tensor.Float, but faster for bytes.
func elementsOf(t *ir.Tensor) func(i int) float64 {
	switch bytes := t.Bytes(); t.Elem {
	case ir.Int8:
		return func(i int) float64 { return float64(int8(bytes[i])) }
	case ir.Uint8:
		return func(i int) float64 { return float64(bytes[i]) }
	}
	return t.Float
}

// pick returns the rows, as int32, at a vector of valid indices.
func (p packedTable) pick(b *ir.Builder, indices *ir.Value, columns int) *ir.Value {
	number := func(n int) *ir.Value { return b.Like(indices, float64(n)) }
	within := make([]int32, columns)
	for column := range within {
		within[column] = int32(p.Offset(0, column))
	}
	rows := b.Unsqueeze(indices, 1)
	panels := b.Div(rows, number(p.Width))
	starts := b.Add(b.Mul(rows, number(p.Word)), b.Mul(panels, number(p.PanelBytes()-p.LineBytes())))
	picked := b.Cast(b.Gather(b.Const(p.Data), 0, b.Add(starts, b.Const(ir.VectorOf(within...)))), ir.Int32)
	if slices.Min(p.offsets) == slices.Max(p.offsets) {
		return b.Add(picked, number(int(p.offsets[0])))
	}
	return b.Add(picked, b.Gather(b.Const(ir.VectorOf(p.offsets...)), 0, rows))
}

// pickBytes replaces the Gather n from a quantised table by one from a product's panels, or returns nil.
func pickBytes(b *ir.Builder, n *ir.Node, table *ir.Tensor, products []*ir.Node) *ir.Value {
	packed, found := tieBytes(table, products)
	if !found {
		return nil
	}
	indices := b.Reshape(checkedIndices(b, n.Inputs[1], n.Inputs[0].Dim(0)), n.Inputs[1].Count())
	return b.Reshape(b.Cast(packed.pick(b, indices, table.Shape[1]), n.Output().Elem), n.Output().Shape...)
}
