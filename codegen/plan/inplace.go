package plan

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/scatter"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A scatter into a tensor that a loop carries writes on top of it, and so does an If or an inner Loop
// that passes it on. Whatever else lies in that memory, and is still needed, is first set aside.

// scope is what the planner knows of the region under way, if nodes there may overwrite carried tensors.
type scope struct {
	// tenants has the buffers that may be overwritten, each with the values that lie in it.
	tenants  map[*kernel.Buffer][]*ir.Value
	lastRead map[*ir.Value]int // the position of each value's last reader; for a result, beyond all nodes
	at       int               // the position of the node under way
	// displaced has the former places of the values that were set aside, which hold again once the region ends.
	displaced map[*ir.Value]kernel.Operand
}

// isScatter reports whether n changes a part of its first input.
func isScatter(n *ir.Node) bool {
	_, vectorised := n.Op.(*scatter.Op)
	return vectorised || ir.IsScatter(n.Op)
}

// blockWithin is block for a region that may overwrite some buffers.
func (p *planner) blockWithin(tenants map[*kernel.Buffer][]*ir.Value, fill func()) []*Step {
	outer := p.scope
	p.scope = scope{tenants: map[*kernel.Buffer][]*ir.Value{}, displaced: map[*ir.Value]kernel.Operand{}}
	for buffer, values := range tenants {
		p.scope.tenants[buffer] = slices.Clone(values)
	}
	steps := p.block(fill)
	maps.Copy(p.operands, p.scope.displaced)
	p.scope = outer
	return steps
}

// reads returns the values that n and the nodes inside it read.
func reads(n *ir.Node) []*ir.Value {
	values := slices.Clone(n.Inputs)
	for _, r := range n.Regions {
		values = append(values, regionReads(r)...)
	}
	return values
}

func regionReads(r *ir.Region) []*ir.Value {
	values := slices.Clone(r.Results)
	for _, n := range r.Nodes {
		values = append(values, reads(n)...)
	}
	return values
}

func lastReads(r *ir.Region) map[*ir.Value]int {
	last := map[*ir.Value]int{}
	for i, n := range r.Nodes {
		for _, v := range reads(n) {
			last[v] = i
		}
	}
	for _, v := range r.Results {
		last[v] = len(r.Nodes)
	}
	return last
}

func holdsScatter(n *ir.Node) bool {
	return isScatter(n) || slices.ContainsFunc(n.Regions, func(r *ir.Region) bool { return slices.ContainsFunc(r.Nodes, holdsScatter) })
}

// postponeScatters moves each scatter behind the nodes that do not depend on it, so that the readers
// of the old tensor come first. Nothing moves ahead of a node that has an effect.
func postponeScatters(r *ir.Region) {
	depth := map[*ir.Node]int{} // the most scatters on a path to each node
	floor := 0
	for _, n := range r.Nodes {
		d := floor
		for _, v := range reads(n) {
			d = max(d, depth[v.Node])
		}
		if holdsScatter(n) {
			d++
		}
		if n.HasEffect() {
			floor = d
		}
		depth[n] = d
	}
	slices.SortStableFunc(r.Nodes, func(a, b *ir.Node) int { return depth[a] - depth[b] })
}

// noteTenants records which of some values lie in memory that may be overwritten.
func (p *planner) noteTenants(values []*ir.Value) {
	for _, v := range values {
		buffer := p.operands[v].Buffer
		if old, ok := p.scope.tenants[buffer]; ok {
			p.scope.tenants[buffer] = append(old, v)
		}
	}
}

// fills reports whether an operand is all of a buffer that may be overwritten, in its order.
func (p *planner) fills(o kernel.Operand) bool {
	_, writable := p.scope.tenants[o.Buffer]
	return writable && o.Offset == dim.Zero && o.IsDense() && o.Count() == dim.Product(o.Buffer.Shape...) && o.Count() != dim.Zero
}

// vacate readies a buffer for the node under way to overwrite, which also needs some values to stay as
// they are. It refuses if that would take a copy of the whole. Otherwise it returns the values that lie there.
func (p *planner) vacate(buffer *kernel.Buffer, needed []*ir.Value) (tenants []*ir.Value, ok bool) {
	var survivors []*ir.Value
	for _, v := range p.scope.tenants[buffer] {
		switch {
		case p.scope.lastRead[v] > p.scope.at || slices.Contains(needed, v):
			survivors = append(survivors, v)
		case p.scope.lastRead[v] == p.scope.at:
			tenants = append(tenants, v)
		}
	}
	if slices.ContainsFunc(survivors, func(v *ir.Value) bool { return v.Count() == dim.Product(buffer.Shape...) }) {
		return nil, false
	}
	for _, v := range survivors {
		p.setAside(v)
	}
	p.scope.tenants[buffer] = nil
	return tenants, true
}

// setAside moves a value to memory of its own. Its axes keep their order, on which its readers may rely.
func (p *planner) setAside(v *ir.Value) {
	place := p.operands[v]
	source := place
	for axis, stride := range place.Strides {
		if stride == dim.Zero {
			source.Shape = ir.WithDim(source.Shape, axis, dim.Min(source.Shape[axis], dim.One))
		}
	}
	order := ir.OrderBy(ir.Layouts{Placed: func(*ir.Value) []dim.Dim { return place.Strides }}.Spacing(v))
	source.Shape, source.Strides = ir.Pick(source.Shape, order), ir.Pick(source.Strides, order)
	aside := temp(source.Type)
	p.copy(aside, source)
	aside.Type, aside.Strides = place.Type, ir.Pick(aside.Strides, ir.Inverse(order))
	for axis, stride := range place.Strides {
		if stride == dim.Zero {
			aside.Strides[axis] = dim.Zero
		}
	}
	p.operands[v], p.scope.displaced[v] = aside, place
}

// scatterInPlace plans n on top of its first input, and reports whether it could.
func (p *planner) scatterInPlace(n *ir.Node) bool {
	if !isScatter(n) || !p.fills(p.operands[n.Inputs[0]]) {
		return false
	}
	table := p.operands[n.Inputs[0]]
	if _, ok := p.vacate(table.Buffer, n.Inputs[1:]); !ok {
		return false
	}
	table.Strides = ir.RowMajor(table.Shape)
	updates, rows := p.operands[n.Inputs[1]], p.operands[n.Inputs[2]]
	switch op := n.Op.(type) {
	case *scatter.Op:
		p.launchGenerator(op, []kernel.Operand{table, updates, rows}, []kernel.Operand{table})
	case *ir.Call:
		nothingToCopy := table
		nothingToCopy.Shape, nothingToCopy.Strides = []dim.Dim{dim.Zero}, []dim.Dim{dim.One}
		p.add(&Call{op, []kernel.Operand{table, nothingToCopy, p.dense(updates), p.dense(rows)}})
	}
	p.operands[n.Output()] = table
	return true
}

// updatedBuffer returns the buffer that a value, which is yet to be planned, can come to fill by
// updates in place. It is nil if there is none. The search passes each value once.
func (p *planner) updatedBuffer(v *ir.Value, seen map[*ir.Value]bool) *kernel.Buffer {
	if place, planned := p.operands[v]; planned || v.Node == nil || seen[v] {
		if p.fills(place) {
			return place.Buffer
		}
		return nil
	}
	seen[v] = true
	n, at := v.Node, slices.Index(v.Node.Outputs, v)
	switch op := n.Op.(type) {
	case *ir.If:
		if buffer := p.updatedBuffer(n.Regions[0].Results[at], seen); buffer != nil {
			return buffer
		}
		return p.updatedBuffer(n.Regions[1].Results[at], seen)
	case *ir.Loop:
		if at < op.Carried {
			return p.updatedBuffer(n.Inputs[2+at], seen)
		}
	default:
		if isScatter(n) || ir.IsAlias(op) {
			return p.updatedBuffer(n.Inputs[0], seen)
		}
	}
	return nil
}

// takeOver has v, an output of an If or a Loop, lie on top of the carried tensor that it is made from, if
// it can. It then enters the buffer in taken, with the values in it that the node reads. needed is as in vacate.
func (p *planner) takeOver(v *ir.Value, taken map[*kernel.Buffer][]*ir.Value, needed []*ir.Value) bool {
	if len(p.scope.tenants) == 0 || p.growths[v] != nil {
		return false
	}
	buffer := p.updatedBuffer(v, map[*ir.Value]bool{})
	if _, again := taken[buffer]; buffer == nil || again || v.Count() != dim.Product(buffer.Shape...) {
		return false
	}
	tenants, ok := p.vacate(buffer, needed)
	if ok {
		taken[buffer] = tenants
		p.operands[v] = kernel.Operand{Type: v.Type, Buffer: buffer, Strides: ir.RowMajor(v.Shape)}
	}
	return ok
}

// vacateForResults sets aside the results of an arm that copying others to their outputs would overwrite.
func (p *planner) vacateForResults(results []*ir.Value, outputs []kernel.Operand) {
	for i, output := range outputs {
		if _, taken := p.scope.tenants[output.Buffer]; !taken || samePlace(output, p.operands[results[i]]) {
			continue
		}
		for _, v := range results {
			if p.operands[v].Buffer == output.Buffer {
				p.setAside(v)
			}
		}
	}
}
