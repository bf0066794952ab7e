package attention

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// table is what an earlier launch works out from some operands. It has rows of words for each head,
// but heads that have the same such operands share theirs.
type table struct {
	kernel.Operand
	heads dim.Dim
}

// isShared reports whether some operands are the same all along an axis.
func isShared(operands []kernel.Operand, axis int) bool {
	return !slices.ContainsFunc(operands, func(o kernel.Operand) bool { return o.Strides[axis] != dim.Zero && o.Shape[axis] != dim.One })
}

func (p *problem) newTable(from []kernel.Operand, rows, words dim.Dim) table {
	shape := ir.WithDim(from[0].Shape, from[0].Rank()-1, words)
	for axis := range len(shape) - 1 {
		if axis == p.RowAxis || isShared(from, axis) {
			shape[axis] = dim.One
		}
	}
	t := table{kernel.Temp(ir.Float32, ir.WithDim(shape, p.RowAxis, rows)...), dim.Product(shape[:len(shape)-1]...)}
	for axis, size := range t.Shape[:len(shape)-1] {
		if size == dim.One {
			t.Strides[axis] = dim.Zero
		}
	}
	return t
}

// launch returns one that fills the table, a row in each share, if the condition is 1 and not 0.
// fill gets the row's first word, its number, and its head of the operands.
func (t table) launch(p *problem, from []kernel.Operand, condition dim.Dim, fill func(b *vec.Builder, args kernel.Args, to vec.Ptr, row vec.Int, from []matrix)) *kernel.Launch {
	operands := slices.Concat([]kernel.Operand{t.Operand}, from)
	layouts, rows := withoutBuffers(operands), t.Shape[p.RowAxis]
	return &kernel.Launch{
		Operands: operands,
		Shares:   dim.Product(t.heads, rows, condition),
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			b.Over("shares").For(first, end, 1, func(index vec.Int) {
				matrices, row := p.matricesAt(args, layouts, index.Div(args.Dim(rows))), index.Mod(args.Dim(rows))
				fill(b, args, matrices[0].from(row).first, row, matrices[1:])
			})
		},
	}
}

// withoutBuffers returns operands that a kernel may keep alive.
func withoutBuffers(operands []kernel.Operand) (layouts []kernel.Operand) {
	for _, o := range operands {
		layouts = append(layouts, kernel.Operand{Type: o.Type, Strides: o.Strides})
	}
	return layouts
}
