package contract

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// The panels of a very deep product do not stay in the second cache while rows pass by. Such a
// product is several launches, each over a part of the depth, which add up in a temporary.

const (
	deepestWhole    = 4608 // on Zen 5, a tile's 64 columns still arrive fast enough at this depth
	partDepth       = 2048 // at which they take half of a cache of 1 MB
	fewestPartsRows = 16   // with fewer, a panel is read about once anyway
)

func (p *problem) isDeep() bool {
	depth, fixed := sizeOf(p.depth).Const()
	return fixed && depth > deepestWhole && p.factors == floats
}

// partSize returns how many positions of the outermost depth axis go into each part, or 0 if the
// product is better whole. The problem's form must be settled.
func (p *problem) partSize() int {
	if !p.isDeep() || p.dot || p.banded || p.lane.moves(first) == p.lane.moves(second) {
		return 0
	}
	alongLanes := second
	if p.lane.moves(first) {
		alongLanes = first
	}
	rows := slices.DeleteFunc(slices.Clone(p.outer), func(a axis) bool { return a.moves(alongLanes) })
	if sizeOf(rows).Typical() < fewestPartsRows {
		return 0
	}
	return kernel.CeilDiv(p.depth[0].size.Typical(), kernel.CeilDiv(sizeOf(p.depth).Typical(), partDepth))
}

// plusEarlierParts returns an epilogue that first adds one more input to the sums.
func plusEarlierParts(epilogue ir.Expr, inputs int) ir.Expr {
	var e terms
	return e.followedBy(e.apply(ir.Add, e.read(0, ir.Float32), e.read(inputs, ir.Float32)), epilogue)
}

// launchParts returns the launches of a problem whose epilogue is plusEarlierParts, and whose last
// operand is the temporary.
func (p *problem) launchParts(name string, operands []kernel.Operand, size int) []*kernel.Launch {
	if p.packed {
		operands[second] = kernel.Weights(p.pack(operands[second]).Data)
	}
	var launches []*kernel.Launch
	whole, temporary := p.depth[0].size.Typical(), len(operands)-1
	for start := 0; start < whole; start += size {
		used, epilogue := ir.Iota(len(operands)), p.epilogue
		if start == 0 {
			used, epilogue = []int{first, second, temporary}, ir.IdentityExpr(ir.Float32)
		} else if start+size < whole {
			used, epilogue = []int{first, second, temporary, temporary}, plusEarlierParts(ir.IdentityExpr(ir.Float32), 1)
		}
		part, own := p.onOperands(used), ir.Pick(operands, used)
		part.epilogue, part.depth[0].size = epilogue, dim.Of(min(size, whole-start))
		for factor := range result {
			step, _ := p.depth[0].strides[factor].DivExact(dim.Of(own[factor].Elem.Size()))
			own[factor].Offset = own[factor].Offset.Add(step.Times(start))
		}
		launches = append(launches, part.versions().launch(name, own))
	}
	return launches
}

// onOperands returns a copy of the problem with some of its operands, the factors first.
func (p *problem) onOperands(used []int) *problem {
	part := *p
	part.types, part.lane.strides = ir.Pick(p.types, used), ir.Pick(p.lane.strides, used)
	part.outer, part.depth = slices.Clone(p.outer), slices.Clone(p.depth)
	for i, a := range p.outer {
		part.outer[i].strides = ir.Pick(a.strides, used)
	}
	return &part
}
