package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// stateAt returns the index of the state that an output feeds, or -1.
func (p *planner) stateAt(output *kernel.Buffer) int {
	return slices.IndexFunc(p.States, func(s State) bool { return s.Output.Place == output.Place })
}

// destination returns where v, a result of r, goes in an output of its shape. That has no Buffer
// if v comes from an If whose arms each write the output, so that one of them may append in place.
func (p *planner) destination(r *ir.Region, v *ir.Value, output *kernel.Buffer) kernel.Operand {
	k := p.stateAt(output)
	if k < 0 || p.States[k].Axis < 0 && !p.States[k].Once || !slices.Contains(r.Nodes, v.Node) {
		return kernel.RowMajor(output)
	}
	if _, branches := v.Node.Op.(*ir.If); branches && v.Uses == 1 {
		p.delivered[v] = output
		return kernel.Operand{}
	}
	if state := p.States[k]; state.Axis >= 0 && v.AppendAxis(p.Program.Body.Params[state.Input.Place]) == state.Axis {
		p.extended[output] = k
		p.homes[v] = p.port(output)
	}
	return p.port(output)
}

// armDestinations returns the destinations of the results of one of n's arms, if it writes outputs.
func (p *planner) armDestinations(n *ir.Node, arm *ir.Region) []kernel.Operand {
	destinations := make([]kernel.Operand, len(arm.Results))
	for i, v := range arm.Results {
		if joined := p.delivered[n.Outputs[i]]; joined != nil {
			output := *joined
			output.Shape = v.Shape
			destinations[i] = p.destination(arm, v, &output)
		}
	}
	return destinations
}

// deliver makes a destination hold v, unless that is state which the stream has for good.
func (p *planner) deliver(destination kernel.Operand, v *ir.Value) {
	if destination.Buffer == nil {
		return
	}
	move := func() { p.copy(destination, p.operands[v]) }
	if k := p.stateAt(destination.Buffer); k >= 0 && p.States[k].Once && !p.reserved[destination.Buffer] {
		p.add(&If{Cond: dim.Equal(p.Settled, dim.Zero), Then: p.block(move)})
		return
	}
	move()
}

// reserveExtended reserves an output that a stream puts on top of its input. starts is as in Extend.
func (p *planner) reserveExtended(output *kernel.Buffer, starts *kernel.Operand) {
	k := p.extended[output]
	state := p.States[k]
	length, capacity := output.Shape[state.Axis], []dim.Dim{state.OutputCapacity}
	place := &If{
		Cond: p.Appends,
		Then: []*Step{p.step(&Extend{k, length, starts}), p.step(&Bind{capacity, []dim.Dim{state.InputCapacity}})},
		Else: []*Step{p.step(&Bind{capacity, []dim.Dim{length}})},
	}
	p.add(place)
	p.reserved[output] = true
	if state.Packed {
		place.Then = append(place.Then, p.step(&Reserve{Buffer: p.packedBuffer(output)}))
		place.Else = append(place.Else, p.step(&Reserve{Buffer: output}))
		return
	}
	p.add(&Reserve{Buffer: output})
}

// copyPart copies an input of a Concat to its place, where a stream may have it already.
func (p *planner) copyPart(dst, src kernel.Operand) {
	if k, ok := p.extended[dst.Buffer]; ok && dst.Offset == dim.Zero && src.Buffer == p.States[k].Input {
		p.add(&If{Cond: dim.Equal(p.Appends, dim.Zero), Then: p.block(func() { p.copyElements(dst, src) })})
		return
	}
	p.copy(dst, src)
}

// appendToState plans a call of kernels.AppendToCache that extends a state, and reports whether n is one.
func (p *planner) appendToState(n *ir.Node, inputs []kernel.Operand) bool {
	if call, ok := n.Op.(*ir.Call); !ok || call.Func != library.AppendToCache {
		return false
	}
	present := p.homes[n.Output()]
	k, ok := p.extended[present.Buffer]
	if !ok || inputs[0].Buffer != p.States[k].Input || present.Offset != dim.Zero {
		return false
	}
	past, fresh, starts := inputs[0], p.dense(inputs[1]), p.dense(inputs[2])
	held := past.Shape[ir.CacheAxis]
	p.reserveExtended(present.Buffer, &starts)
	p.copyPart(present.Slice(ir.CacheAxis, dim.Zero, held), past)
	write := &ir.Call{Func: library.WriteToCache, Params: []ir.Param{ir.DimParam(held), ir.DimParam(present.Shape[ir.CacheAxis])}}
	writeRows := func(cache *kernel.Buffer, rows kernel.Operand) {
		p.add(&Call{write, []kernel.Operand{p.Extent(cache), rows, starts}})
	}
	if p.isPacked(present) {
		p.byCaller(func() { writeRows(p.packedBuffer(present.Buffer), p.packedRows(fresh)) }, func() { writeRows(present.Buffer, fresh) })
	} else {
		writeRows(present.Buffer, fresh)
	}
	p.operands[n.Output()] = present
	return true
}
