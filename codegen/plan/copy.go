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
	if p.isPacked(dst) || p.isPacked(src) {
		p.copyCache(dst, src)
		return
	}
	p.copyElements(dst, src)
}

// copyElements is copy for operands of one shape that lie as they say, in memory that is reserved.
func (p *planner) copyElements(dst, src kernel.Operand) {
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
	axes := ir.MergeAxes(ir.AxesOf(dst.Shape, dst.Strides, src.Strides))
	dst.Shape, dst.Strides = ir.ShapeAndStrides(axes, 0)
	src.Shape, src.Strides = ir.ShapeAndStrides(axes, 1)
	return &Copy{dst, src}
}

// maxRepeatedElements is the size up to which a constant that is broadcast is stored in full.
const maxRepeatedElements = 64

// dense returns o, or a copy of it, in row-major order.
func (p *planner) dense(o kernel.Operand) kernel.Operand {
	if o.IsDense() && !p.isPacked(o) {
		o.Strides = ir.RowMajor(o.Shape)
		return o
	}
	if count, _ := o.StaticCount(); o.Buffer.Kind == kernel.Constant && count <= max(o.Buffer.Data.Len(), maxRepeatedElements) {
		if known := o.Known(); known != nil {
			return kernel.Weights(known)
		}
	}
	copied := temp(o.Type)
	p.copy(copied, o)
	return copied
}
