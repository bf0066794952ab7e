package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// FuseEpilogues has matrix products, convolutions and the like apply the elementwise Map
// that follows them, while their results are still in registers.
func FuseEpilogues(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if _, ok := n.Op.(*ir.Map); !ok || len(n.Outputs) != 1 {
			return nil
		}
		// Of two anchors, the later one: the other's result is then already there.
		for i := range slices.Backward(n.Inputs) {
			if fused := fuseEpilogue(b, n, i); fused != nil {
				return ir.One(fused)
			}
		}
		return nil
	})
}

// anchorOf returns the operation behind input i of a Map, if the Map can become its epilogue.
func anchorOf(n *ir.Node, i int, keepLayout bool) (*ir.Node, ir.Anchor) {
	source, ok := soleSource(n, i, keepLayout)
	if !ok || len(source.Node.Outputs) != 1 || n.Op.(*ir.Map).Expr.Widest() > ir.Float32.Size() {
		return nil, nil
	}
	anchor, ok := source.Node.Op.(ir.Anchor)
	if !ok {
		return nil, nil
	}
	return source.Node, anchor
}

// awaitsEpilogue reports whether a Map is likely to cost nothing, as an epilogue.
func awaitsEpilogue(n *ir.Node) bool {
	for i := range n.Inputs {
		if _, anchor := anchorOf(n, i, false); anchor != nil {
			return true
		}
	}
	return false
}

func fuseEpilogue(b *ir.Builder, n *ir.Node, i int) *ir.Value {
	producer, anchor := anchorOf(n, i, true)
	if anchor == nil {
		return nil
	}
	epilogue := anchor.FusedEpilogue()
	own := len(producer.Inputs) + 1 - epilogue.InputCount()
	// The producer's output holds the place of input 0, the result before any epilogue.
	e := ir.ExprBuilder{Inputs: []*ir.Value{producer.Output()}}
	before := e.Splice(epilogue, func(j int) int {
		if j > 0 {
			return e.Input(producer.Inputs[own+j-1])
		}
		first := slices.IndexFunc(epilogue.Terms, func(t ir.Term) bool { return t.Kind == ir.InputTerm && t.Input == 0 })
		return e.Term(epilogue.Terms[first])
	})
	result, ok := spliceAbove(b, &e, n, i, before)
	if !ok {
		return nil
	}
	fused := b.NewNode(anchor.WithEpilogue(e.Expr(result)), slices.Concat(producer.Inputs[:own], e.Inputs[1:]),
		ir.TypeOf(n.Output().Elem, producer.Output().Shape...))
	b.Append(fused)
	return replay(b, n.Inputs[i], ir.Inherit(fused.Output(), producer, n))
}
