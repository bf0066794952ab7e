package plan

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// copy makes dst hold src's elements, unless it does already. Their shapes are equal at run time.
func (p *planner) copy(dst, src kernel.Operand) {
	p.reserve(dst.Buffer)
	if dst.Count() == dim.Zero || samePlace(dst, src) {
		return
	}
	src.Shape = dst.Shape
	if p.vector && lanes.Worthwhile(dst.Type) {
		identity := &ir.Map{Expr: ir.IdentityExpr(dst.Elem), Shape: dst.Shape}
		p.launchMap(identity, []kernel.Operand{src}, []kernel.Operand{dst})
		return
	}
	p.add(collapsedCopy(dst, src))
}

func samePlace(a, b kernel.Operand) bool {
	for axis, size := range a.Shape {
		if size != dim.One && a.Strides[axis] != b.Strides[axis] {
			return false
		}
	}
	return a.Buffer == b.Buffer && a.Offset == b.Offset
}

// collapsedCopy merges the axes that are contiguous in both operands.
func collapsedCopy(dst, src kernel.Operand) *Copy {
	var shape, to, from []dim.Dim
	for axis, size := range dst.Shape {
		switch last := len(shape) - 1; {
		case size == dim.One:
		case last >= 0 && to[last] == dst.Strides[axis].Mul(size) && from[last] == src.Strides[axis].Mul(size):
			shape[last], to[last], from[last] = shape[last].Mul(size), dst.Strides[axis], src.Strides[axis]
		default:
			shape, to, from = append(shape, size), append(to, dst.Strides[axis]), append(from, src.Strides[axis])
		}
	}
	dst.Shape, dst.Strides, src.Shape, src.Strides = shape, to, shape, from
	return &Copy{dst, src}
}

// dense returns o, or a copy of it, in row-major order.
func (p *planner) dense(o kernel.Operand) kernel.Operand {
	if o.IsDense() {
		o.Strides = ir.RowMajor(o.Shape)
		return o
	}
	if count, _ := o.StaticCount(); o.Buffer.Kind == kernel.Constant && count <= max(o.Buffer.Data.Len(), 64) {
		if known := o.Known(); known != nil {
			return kernel.Weights(known)
		}
	}
	copied := temp(o.Type)
	p.copy(copied, o)
	return copied
}
