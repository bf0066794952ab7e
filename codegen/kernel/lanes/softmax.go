package lanes

import (
	"github.com/onnxc/onnxc/codegen/vec/vmath"
	"github.com/onnxc/onnxc/ir"
)

// raiseSoftmax keeps a softmax off the processor's slow path for denormals. The exponentials of x
// minus its maximum are summed and divided while raised, and only then lowered.
func raiseSoftmax(r *rewriter, term int) (ir.Term, bool) {
	t := r.terms[term]
	if t.Fn == ir.Exp && r.isBelowMaximum(t.Args[0]) {
		return floatTerm(Lower, r.add(floatTerm(RaisedExp, t.Args[0]))), true
	}
	lowered, ok := r.operands(t.Args[0], Lower)
	if !ok || r.terms[lowered[0]].Fn != RaisedExp {
		return ir.Term{}, false
	}
	raised := lowered[0]
	switch {
	case t.Kind == ir.ReduceTerm && t.Fn == ir.Add:
		t.Args = []int{raised}
		return floatTerm(ir.Mul, r.add(t), r.number(1.0/vmath.Raise)), true
	case t.Kind == ir.ReduceTerm:
	case t.Fn == ir.Div && r.isTotalOf(t.Args[1], raised), t.Fn == ir.Mul && r.isInverseTotalOf(t.Args[1], raised):
		t.Args = []int{raised, t.Args[1]}
		return floatTerm(Lower, r.add(t)), true
	}
	return ir.Term{}, false
}

// isBelowMaximum reports whether a term is x minus the greatest x of its row.
func (r *rewriter) isBelowMaximum(term int) bool {
	args, ok := r.operands(term, ir.Sub)
	return ok && r.reduces(args[1], ir.Max, args[0])
}

func (r *rewriter) reduces(term int, fn ir.Fn, arg int) bool {
	t := r.terms[term]
	return t.Kind == ir.ReduceTerm && t.Fn == fn && t.Args[0] == arg
}

// isTotalOf reports whether a term is the sum that raiseSoftmax has made of some raised exponentials.
// That is NaN or at least 1.
func (r *rewriter) isTotalOf(term, raised int) bool {
	args, ok := r.operands(term, ir.Mul)
	return ok && r.reduces(args[0], ir.Add, raised)
}

func (r *rewriter) isInverseTotalOf(term, raised int) bool {
	args, ok := r.operands(term, ir.Div)
	return ok && isConstant(r.terms[args[0]], 1) && r.isTotalOf(args[1], raised)
}
