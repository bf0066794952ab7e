package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// fewestGathered is the size below which a gather is not worth a kernel of its own.
const fewestGathered = 64

// Gathers moves gathers into the elementwise Map that reads them, or else into a copy.
// Gathers along several axes, as in a resize, then make no tensor in between.
func Gathers(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		m, ok := n.Op.(*ir.Map)
		if !ok || len(m.Axes) > 0 || len(n.Outputs) != 1 {
			return nil
		}
		return gatherWithin(b, n, m.Expr, n.Inputs, func(v *ir.Value) bool {
			source, _ := ir.SplitView(v)
			return v.Uses == 1 && source.Uses == 1
		})
	})
	users := p.Users()
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.Gather); !ok {
			return nil
		}
		if next := users[n.Output()]; len(next) == 1 && isVectorGather(next[0]) && slices.Contains(gatherChain(next[0]), n) {
			return nil
		}
		if picksFewColumns(n) {
			return nil
		}
		return gatherWithin(b, n, ir.IdentityExpr(n.Output().Elem), n.Outputs, func(*ir.Value) bool { return true })
	})
}

func isVectorGather(n *ir.Node) bool {
	if n == nil {
		return false
	}
	op, ok := n.Op.(*ir.Gather)
	if !ok || !lanes.Worthwhile(n.Output().Type) || dim.AtMost(n.Output().Count(), dim.Of(fewestGathered-1)) {
		return false
	}
	// Only elements of 32 bits can be picked one by one.
	x := n.Inputs[0]
	return x.Elem.Size() == 4 || op.Axis < x.Rank()-1 && x.Dim(-1) != dim.One
}

// picksFewColumns reports whether a gather only copies some of the elements of each of many rows.
// It then waits for memory, and a plain loop looks more rows ahead than vector code does.
func picksFewColumns(n *ir.Node) bool {
	const fewestRows = 256
	x, indices := n.Inputs[0], n.Inputs[1]
	return n.Op.(*ir.Gather).Axis == x.Rank()-1 && len(gatherChain(n)) == 1 && ir.IsDense(x.Shape, ir.StridesOf(x)) &&
		2*indices.Count().Nominal() <= x.Dim(-1).Nominal() && !dim.AtMost(dim.Product(x.Shape[:x.Rank()-1]...), dim.Of(fewestRows-1))
}

// gatherChain returns the gathers that can be done at once, ending with the given one.
func gatherChain(last *ir.Node) []*ir.Node {
	chain := []*ir.Node{last}
	for x := last.Inputs[0]; x.Uses == 1 && isVectorGather(x.Node); x = x.Node.Inputs[0] {
		sameAxis := slices.ContainsFunc(chain, func(n *ir.Node) bool { return n.Op.(*ir.Gather).Axis == x.Node.Op.(*ir.Gather).Axis })
		if sameAxis || last.Inputs[1].Rank() != 1 || x.Node.Inputs[1].Rank() != 1 {
			break
		}
		chain = slices.Insert(chain, 0, x.Node)
	}
	return chain
}

// gatherWithin replaces n by an expression that does the gathers behind the inputs that it may absorb.
func gatherWithin(b *ir.Builder, n *ir.Node, expr ir.Expr, inputs []*ir.Value, absorbs func(*ir.Value) bool) []*ir.Value {
	op, replaced := &loops.Gathering{Expr: expr, Shape: n.Output().Shape}, []*ir.Node{n}
	operands := slices.Clone(inputs)
	for i, v := range inputs {
		source, view := ir.SplitView(v)
		if !isVectorGather(source.Node) || !absorbs(v) || source != v && v.Elem.Size() != 4 {
			continue
		}
		chain, lookup := gatherChain(source.Node), loops.Lookup{Input: i, View: *view}
		operands[i], replaced = tableFor(b, chain, v), append(replaced, chain...)
		for _, gather := range chain {
			axis, indices := gather.Op.(*ir.Gather).Axis, gather.Inputs[1]
			b.Origins = gather.Origins
			checked := checkedIndices(b, indices, gather.Inputs[0].Shape[axis])
			lookup.Axes, operands = append(lookup.Axes, axis), append(operands, checked)
		}
		op.Lookups = append(op.Lookups, lookup)
	}
	if len(op.Lookups) == 0 {
		return nil
	}
	fused := b.NewNode(op, operands, n.Output().Type)
	b.Append(fused)
	return ir.One(ir.Inherit(fused.Output(), replaced...))
}

// checkedIndices returns indices into an axis of this size as int32, checked and counted from its start.
func checkedIndices(b *ir.Builder, indices *ir.Value, size dim.Dim) *ir.Value {
	if narrow, ok := ir.Operands(indices, ir.Convert); ok && narrow[0].Elem == ir.Int32 {
		indices = narrow[0]
	}
	return b.Call(library.CheckIndices, ir.TypeOf(ir.Int32, indices.Shape...), []*ir.Value{indices}, ir.DimParam(size))
}

// tableFor returns what a chain of gathers picks from. If they enlarge it, and their reader
// runs across its layout, it is transposed first, while it is still small.
func tableFor(b *ir.Builder, chain []*ir.Node, read *ir.Value) *ir.Value {
	table := chain[0].Inputs[0]
	gathered, view := ir.SplitView(read)
	if gathered.Rank() != table.Rank() || table.IsConstant() || 2*table.Count().Nominal() > read.Count().Nominal() {
		return table
	}
	for _, a := range slices.Backward(view.Axes) {
		if a == ir.Stay || gathered.Shape[a.From] == dim.One {
			continue
		}
		if distances := ir.Spacing(table); distances[a.From] > 1 {
			return b.CopyInOrder(table, append(slices.DeleteFunc(ir.OrderBy(distances), func(axis int) bool { return axis == a.From }), a.From))
		}
		break
	}
	return table
}
