package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	minStagedRows   = 32
	minStagedStride = 1024      // bytes
	minStagedBytes  = 256 << 10 // that the rows of one matrix span
)

// stage copies a run-time matrix into panels, if many rows will read it and its own rows lie
// so far apart that they would evict each other. It replaces the operand and returns the copies.
func (p *problem) stage(operands []kernel.Operand) []*kernel.Launch {
	factor := second
	if p.lane.moves(first) {
		factor = first
	}
	source := operands[factor]
	if p.dot || len(p.depth) != 1 || p.lane.moves(first) == p.lane.moves(second) || factor == second && p.packed || p.factors.arePacked() {
		return nil
	}
	if tile, _ := p.cheapestTile(target.Lead); tile.window != noWindow || tile.row.moves(factor) || tile.row.size.Typical() < minStagedRows {
		return nil
	}
	depth := &p.depth[0]
	if stride, fixed := depth.strides[factor].Const(); fixed && (stride < minStagedStride || depth.size.IsConst() && stride*depth.size.Typical() < minStagedBytes) {
		return nil
	}
	var batch []*axis
	for i := range p.outer {
		batch = append(batch, &p.outer[i])
	}
	batch = slices.DeleteFunc(batch, func(a *axis) bool { return !a.moves(factor) })

	// Both sides as [batch..., panels, depth, width].
	width, size := dim.Of(p.panel), source.Elem.Size()
	source.Shape, source.Strides = nil, nil
	add := func(count, bytes dim.Dim) {
		stride, _ := bytes.DivExact(dim.Of(size))
		source.Shape, source.Strides = append(source.Shape, count), append(source.Strides, stride)
	}
	for _, a := range batch {
		add(a.size, a.strides[factor])
	}
	add(p.lane.size.CeilDiv(width), p.lane.strides[factor].Mul(width))
	add(depth.size, depth.strides[factor])
	add(width, p.lane.strides[factor])
	panels := kernel.Temp(source.Elem, source.Shape...)

	var launches []*kernel.Launch
	copyPart := func(start, count, columns dim.Dim) {
		part := func(o kernel.Operand) []kernel.Operand {
			return []kernel.Operand{o.Slice(len(batch), start, count).Slice(len(batch)+2, dim.Zero, columns)}
		}
		if count != dim.Zero && columns != dim.Zero {
			copying := &ir.Map{Expr: ir.IdentityExpr(source.Elem), Shape: part(panels)[0].Shape}
			launches = append(launches, loops.Launches(copying, part(source), part(panels))...)
		}
	}
	whole := p.lane.size.Div(width)
	copyPart(dim.Zero, whole, width)
	copyPart(whole, dim.One, p.lane.size.Mod(width))

	for i, a := range batch {
		a.strides[factor] = panels.Strides[i].Times(size)
	}
	depth.strides[factor], p.lane.strides[factor] = width.Times(size), depth.size.Times(size)
	operands[factor], p.staged[factor] = panels, true
	return launches
}
