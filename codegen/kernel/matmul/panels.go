package matmul

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const panelColumns = target.PanelColumns

// inPanels returns [batch..., k, n] as [batch..., panels, k, panelColumns], and the launches that
// make it so unless it is constant. Zeros follow the last column, up to the end of its register tile.
func inPanels(y kernel.Operand) (kernel.Operand, []*kernel.Launch) {
	batch, depth, columns, width := y.Rank()-2, y.Dim(-2), y.Dim(-1), dim.Of(panelColumns)
	count := columns.CeilDiv(dim.Of(shareColumns)).Times(shareColumns / panelColumns)
	if dim.AtMost(columns, width) {
		count = dim.One
	}
	shape := slices.Concat(y.Shape[:batch], []dim.Dim{count, depth, width})
	if known := y.Known(); known != nil {
		return kernel.Weights(packed(known, shape)), nil
	}
	panels := kernel.Temp(y.Elem, shape...)
	y.Shape, y.Strides = shape, slices.Concat(y.Strides[:batch], []dim.Dim{y.Strides[batch+1].Mul(width)}, y.Strides[batch:])
	var launches []*kernel.Launch
	write := func(expr ir.Expr, first, count, columns dim.Dim) {
		part := func(o kernel.Operand) []kernel.Operand {
			return []kernel.Operand{o.Slice(batch, first, count).Slice(batch+2, dim.Zero, columns)}
		}
		launches = append(launches, loops.Launches(&ir.Map{Expr: expr, Shape: part(y)[0].Shape}, part(y)[:expr.InputCount()], part(panels))...)
	}
	whole := columns.Div(width)
	write(ir.IdentityExpr(y.Elem), dim.Zero, whole, width)
	write(ir.Expr{Terms: []ir.Term{{Kind: ir.ConstTerm, Elem: y.Elem}}, Results: []int{0}}, whole, count.Sub(whole), width)
	write(ir.IdentityExpr(y.Elem), whole, dim.One, columns.Mod(width))
	return panels, launches
}

func packed(y *ir.Tensor, shape []dim.Dim) *ir.Tensor {
	sizes, _ := dim.Consts(shape)
	count, depth, columns, size := sizes[len(sizes)-3], sizes[len(sizes)-2], y.Shape[len(y.Shape)-1], y.Elem.Size()
	return y.Rearrange(fmt.Sprint("matmul panels ", sizes, columns), func(y *ir.Tensor) *ir.Tensor {
		panels := ir.NewTensor(y.Elem, sizes...)
		from, to := y.Bytes(), panels.Bytes()
		for row := range y.Len() / max(columns, 1) {
			for left := 0; left < columns; left += panelColumns {
				panel := row/depth*count + left/panelColumns
				copy(to[(panel*depth+row%depth)*panelColumns*size:], from[(row*columns+left)*size:][:min(panelColumns, columns-left)*size])
			}
		}
		return panels
	})
}
