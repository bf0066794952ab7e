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
		// Of two heads, the later one: the other's result is then already there.
		for i := range slices.Backward(n.Inputs) {
			if fused := fuseEpilogue(b, n, i); fused != nil {
				return ir.One(fused)
			}
		}
		return nil
	})
}

// headOf returns the operation behind input i of a Map, if the Map can become its epilogue.
func headOf(n *ir.Node, i int, keepLayout bool) (*ir.Node, ir.Headed) {
	source, ok := soleSource(n, i, keepLayout)
	if !ok || len(source.Node.Outputs) != 1 || n.Op.(*ir.Map).Expr.Widest() > ir.Float32.Size() {
		return nil, nil
	}
	head, ok := source.Node.Op.(ir.Headed)
	if !ok {
		return nil, nil
	}
	return source.Node, head
}

// awaitsEpilogue reports whether a Map is likely to cost nothing, as an epilogue.
func awaitsEpilogue(n *ir.Node) bool {
	for i := range n.Inputs {
		if _, head := headOf(n, i, false); head != nil {
			return true
		}
	}
	return false
}

func fuseEpilogue(b *ir.Builder, n *ir.Node, i int) *ir.Value {
	producer, head := headOf(n, i, true)
	if head == nil {
		return nil
	}
	tail := head.Tail()
	own := len(producer.Inputs) + 1 - tail.InputCount()
	// The producer's output holds the place of input 0, the result before any epilogue.
	e := ir.ExprBuilder{Inputs: []*ir.Value{producer.Output()}}
	before := e.Splice(tail, func(j int) int {
		if j > 0 {
			return e.Input(producer.Inputs[own+j-1])
		}
		first := slices.IndexFunc(tail.Terms, func(t ir.Term) bool { return t.Kind == ir.InputTerm && t.Input == 0 })
		return e.Term(tail.Terms[first])
	})
	result, ok := spliceAbove(b, &e, n, i, before)
	if !ok {
		return nil
	}
	fused := b.NewNode(head.WithTail(e.Expr(result)), slices.Concat(producer.Inputs[:own], e.Inputs[1:]),
		ir.TypeOf(n.Output().Elem, producer.Output().Shape...))
	b.Append(fused)
	return replay(b, n.Inputs[i], ir.Inherit(fused.Output(), producer, n))
}
