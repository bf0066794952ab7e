package choose

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/codegen/kernel/lookup"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// minEmbedding is the fewest elements of a table whose size is worth any trouble.
const minEmbedding = 1 << 14

// embeddingOf returns the table of a node that picks rows of a large constant at run time, or nil.
func embeddingOf(n *ir.Node) *ir.Value {
	if op, ok := n.Op.(*ir.Gather); !ok || op.Axis != 0 || !n.Inputs[0].IsConstant() || n.Inputs[1].IsConstant() {
		return nil
	}
	if count, _ := n.Inputs[0].StaticCount(); count < minEmbedding {
		return nil
	}
	return n.Inputs[0]
}

// PickBeforeWidening dequantises the rows that are picked from an embedding, not the whole of it.
func PickBeforeWidening(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		table := embeddingOf(n)
		if table == nil || !isUnfolded(table) && !holdsNibbles(table) {
			return nil
		}
		rows := pickRows(b, table, b.Reshape(n.Inputs[1], n.Inputs[1].Count()))
		return ir.One(b.Reshape(rows, n.Output().Shape...))
	})
}

// isUnfolded reports whether a constant is still to be computed by elementwise work.
func isUnfolded(v *ir.Value) bool {
	for ir.IsAlias(v.Node.Op) {
		v = v.Node.Inputs[0]
	}
	_, ok := v.Node.Op.(*ir.Elementwise)
	return ok
}

// pickRows gathers rows of a constant, as far back in its computation as rows stay apart.
func pickRows(b *ir.Builder, v, indices *ir.Value) *ir.Value {
	rows := ir.Part{
		Builder: b, Count: indices.Dim(0),
		Follows: func(v *ir.Value, axis int) bool {
			_, isElementwise := v.Node.Op.(*ir.Elementwise)
			// Rows that become columns would be gathered an element at a time.
			return isElementwise || ir.IsAlias(v.Node.Op) && v.Shape[axis] != dim.One && ir.AxisMap{}.Inputs(v, axis)[0] <= 0
		},
		Take: func(v *ir.Value, axis int) *ir.Value {
			if axis == 0 && holdsNibbles(v) {
				return pickNibbles(b, v.Node.Op.(*ir.Const).Tensor, indices)
			}
			return b.Gather(v, axis, indices)
		},
	}
	return rows.Of(v, 0)
}

// holdsNibbles reports whether v is a constant matrix of 4-bit integers whose rows fill whole bytes.
func holdsNibbles(v *ir.Value) bool {
	c, ok := ir.OpOf[*ir.Const](v)
	return ok && (c.Tensor.Elem == ir.Int4 || c.Tensor.Elem == ir.Uint4) && v.Rank() == 2 && c.Tensor.Shape[1]%2 == 0
}

// pickNibbles gathers rows of a table that it stores with two elements in each byte.
func pickNibbles(b *ir.Builder, table *ir.Tensor, indices *ir.Value) *ir.Value {
	least, _ := table.Elem.Limits()
	packed := packBits(table, 4, uint8(-least)).Reshaped(table.Shape[0], table.Shape[1]/2)
	rows := b.Cast(b.Unpack(b.Gather(b.Const(packed), 0, indices), 4), table.Elem.Storage())
	return b.Add(rows, b.Like(rows, least))
}

// packBits adds an offset to each element, which must then fit in bits, and packs them from the low end of each byte.
func packBits(elements *ir.Tensor, bits int, offset uint8) *ir.Tensor {
	return elements.Derive(fmt.Sprint("bits ", bits, offset), func(elements *ir.Tensor) *ir.Tensor {
		packed := make([]byte, elements.Len()*bits/8)
		for i, element := range elements.Bytes() {
			packed[i*bits/8] |= (element + offset) << (i * bits % 8)
		}
		return ir.VectorOf(packed...)
	})
}

// Embeddings stores a table at 16 bits if that is exact, or the precision allows it. It has a table that a matrix
// product also multiplies by, as in a language model with tied weights, read from its panels.
// That product may be in another program of the package.
func Embeddings(p *ir.Program, others []*ir.Program) {
	var products []*ir.Node
	for _, program := range append(slices.Clone(others), p) {
		program.Body.Walk(func(n *ir.Node) {
			if _, ok := n.Op.(*contract.Product); ok && n.Inputs[1].IsConstant() {
				products = append(products, n)
			}
		})
	}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		table := embeddingOf(n)
		if table == nil || table.Rank() != 2 {
			return nil
		}
		stored, ok := ir.OpOf[*ir.Const](table)
		if ok && !table.IsSealed() && (table.Elem == ir.Int8 || table.Elem == ir.Uint8) {
			return ir.One(pickBytes(b, n, stored.Tensor, products))
		}
		if !ok || table.Elem != ir.Float32 {
			return nil
		}
		op := lookupOf(b, table, products, p.Precision != 0)
		if op == nil {
			return nil
		}
		count := n.Inputs[1].Count()
		indices := b.Reshape(checkedIndices(b, n.Inputs[1], table.Dim(0)), count)
		return ir.One(b.Reshape(b.Emit1(op, ir.TypeOf(ir.Float32, count, table.Dim(1)), table, indices), n.Output().Shape...))
	})
}

// lookupOf returns the operation that reads a stored float32 table, or nil if a Gather does as well.
func lookupOf(b *ir.Builder, table *ir.Value, products []*ir.Node, mayRound bool) *lookup.Op {
	const shortestRounded = 32 // the elements of a shorter row may be unlike things, such as a box and a score
	stored := table.Node.Op.(*ir.Const).Tensor
	var op *lookup.Op
	for _, product := range products {
		if tied := product.Op.(*contract.Product); multipliesBy(product, stored) {
			layout := tied.TableLayout(stored)
			op, tied.Tied = &lookup.Op{Panel: layout.Width, Rounded: layout.Rounded && admitsRounding(b, table)}, true
		}
	}
	switch size := stored.Shape[1]; {
	case op != nil:
		return op
	case lookup.RowForm(stored).Elem != vec.F32:
		return &lookup.Op{Panel: 1}
	case mayRound && size >= shortestRounded && size%2 == 0 && size <= weights.DeepestRounded && !stored.Bounds().Integral && admitsRounding(b, table):
		return &lookup.Op{Panel: 1, Rounded: true}
	}
	return nil
}

// multipliesBy reports whether a product's weights seem to be the rows of table. It looks at
// a sample of them: a mistake costs only speed.
func multipliesBy(product *ir.Node, table *ir.Tensor) bool {
	const samples = 61
	if w := product.Inputs[1]; w.Elem != ir.Float32 || !w.Count().Is(table.Len()) {
		return false
	}
	matrix, ok := contract.MatrixOf(product)
	if !ok || len(matrix.Columns) != table.Shape[0] {
		return false
	}
	if table.IsSealed() || matrix.From.IsSealed() {
		return table.SameBytes(matrix.From) && slices.Equal(matrix.Depth, ir.Iota(table.Shape[1]))
	}
	for i := range samples {
		row, k := i*table.Shape[0]/samples, i%table.Shape[1]
		weight := matrix.From.Float(matrix.Starts[0] + matrix.Columns[row] + matrix.Depth[k])
		if math.Float64bits(weight) != math.Float64bits(table.Float(row*table.Shape[1]+k)) {
			return false
		}
	}
	return true
}
