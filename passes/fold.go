package passes

import "github.com/onnxc/onnxc/ir"

// FoldConstants computes what depends on constants alone, unless the result would be much
// larger than they are. Quantised weights stay quantised, for the recognisers.
func FoldConstants(p *ir.Program) {
	const growth, spareBytes = 2, 16 << 10 // enough to widen 32 bits to 64, and for any small table
	foldWhere(p, func(n *ir.Node, bytes, from int) bool { return bytes <= growth*from+spareBytes && !widensQuantised(n) })
}

// FoldWeights also widens the quantised weights that no recogniser has taken as they are.
func FoldWeights(p *ir.Program) {
	const growth, spareBytes = 8, 1 << 20 // enough to widen 4 bits to 32
	foldWhere(p, func(_ *ir.Node, bytes, from int) bool { return bytes <= growth*from+spareBytes })
}

// foldWhere folds the constant nodes that worthwhile accepts, given the bytes of their
// results and of the constants that they come from. Views cost nothing, so they stay.
func foldWhere(p *ir.Program, worthwhile func(n *ir.Node, bytes, from int) bool) {
	unfolded := map[*ir.Node]int{} // the bytes that each comes from
	var sourceBytes func(v *ir.Value) int
	sourceBytes = func(v *ir.Value) int {
		if from, ok := unfolded[v.Node]; ok {
			return from
		}
		if _, ok := ir.OpOf[*ir.View](v); ok {
			return sourceBytes(v.Node.Inputs[0])
		}
		return byteCount(v)
	}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch n.Op.(type) {
		case *ir.Const, *ir.View:
			return nil
		}
		if len(n.Outputs) == 0 || !n.Output().IsConstant() {
			return nil
		}
		bytes, from := 0, 0
		for _, v := range n.Outputs {
			bytes += byteCount(v)
		}
		for _, v := range n.Inputs {
			from = min(from+sourceBytes(v), 1<<40) // sums along paths that rejoin must not overflow
		}
		unfolded[n] = from
		if !worthwhile(n, bytes, from) {
			return nil
		}
		folded := make([]*ir.Value, len(n.Outputs))
		for i, v := range n.Outputs {
			t := v.Folded()
			if t == nil {
				return nil
			}
			folded[i] = b.Const(t)
		}
		return folded
	})
}

func byteCount(v *ir.Value) int { return v.Count().Nominal() * v.Elem.Size() }

// widensQuantised reports whether n is, or follows from, the widening of 8-bit constants.
func widensQuantised(n *ir.Node) bool {
	for _, v := range n.Inputs {
		if v.Elem.Size() == 1 && v.Elem != ir.Bool && n.Output().Elem.Size() > 1 {
			return true
		}
	}
	if len(n.Inputs) == 0 {
		return false
	}
	return widensQuantised(n.Inputs[0].Node)
}
