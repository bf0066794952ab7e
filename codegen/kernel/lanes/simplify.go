package lanes

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// Simplify returns an expression that is cheaper on vectors, for Values and Apply only. It
// has one term for each input that it reads. Whatever feeds a comparison or a rounding keeps
// its exact arithmetic, as do Exact terms and a division by a constant that reaches a result.
// Arithmetic in float64 stays as it is, but for roots.
//
// What it does to a term depends on the rest of the expression. So an expression that is
// computed in parts must be simplified whole, and the parts not again.
func Simplify(e ir.Expr) ir.Expr {
	e = rewrite(e, ir.Float64, takeRoot)
	for _, rule := range []rule{takeRoot, expandPower, recogniseGelu, raiseSoftmax, multiplyByReciprocal, contract, stayInFloats} {
		e = rewrite(e, ir.Float32, rule)
	}
	return Compact(e)
}

// rewriter changes terms in place, and appends those that the new ones need.
type rewriter struct {
	terms []ir.Term
	uses  []int
	exact []bool // feeds something that jumps
	bare  []bool // reaches a result by arithmetic alone
}

// rule returns what replaces a term that has arguments, if anything does.
type rule func(r *rewriter, term int) (ir.Term, bool)

// rewrite applies a rule, in order, to the terms of one type.
func rewrite(e ir.Expr, elem ir.DType, rule rule) ir.Expr {
	e = Compact(e)
	n := len(e.Terms)
	r := &rewriter{e.Terms, make([]int, n), make([]bool, n), make([]bool, n)}
	for _, term := range e.Results {
		r.uses[term]++
		r.bare[term] = true
	}
	for i, t := range slices.Backward(e.Terms) {
		r.exact[i] = r.exact[i] || t.Exact
		for _, arg := range t.Args {
			r.uses[arg]++
			if !isApproximate(t.Fn) {
				r.exact[arg] = r.exact[arg] || r.exact[i] || Jumps(t)
				r.bare[arg] = r.bare[arg] || r.bare[i]
			}
		}
	}
	for i := range n {
		if t := r.terms[i]; len(t.Args) > 0 && t.Elem.Storage() == elem {
			if better, ok := rule(r, i); ok {
				r.terms[i] = better
			}
		}
	}
	return ir.Expr{Terms: r.terms, Results: e.Results}
}

func isApproximate(fn ir.Fn) bool {
	return fn.IsApproximate() || slices.Contains([]ir.Fn{Gelu, GeluTanh, RaisedExp}, fn)
}

// Jumps reports whether the last bit of an argument can change a term by much.
func Jumps(t ir.Term) bool { return len(t.Args) > 0 && t.Fn.Jumps(t.Elem) }

// Compact returns a copy of e without dead or repeated terms, and with each term after its
// arguments, which they need not be in e.
func Compact(e ir.Expr) ir.Expr {
	var out ir.Expr
	moved, seen := map[int]int{}, map[string]int{}
	var visit func(int) int
	visit = func(term int) int {
		if at, ok := moved[term]; ok {
			return at
		}
		t := e.Terms[term]
		t.Args = slices.Clone(t.Args)
		for i, arg := range t.Args {
			t.Args[i] = visit(arg)
		}
		key := fmt.Sprint(int(t.Kind), int(t.Elem), t.Args, t.Fn, t.Input, math.Float64bits(t.Value), t.Exact)
		if _, ok := seen[key]; !ok {
			seen[key] = len(out.Terms)
			out.Terms = append(out.Terms, t)
		}
		moved[term] = seen[key]
		return seen[key]
	}
	for _, term := range e.Results {
		out.Results = append(out.Results, visit(term))
	}
	return out
}

func floatTerm(fn ir.Fn, args ...int) ir.Term {
	return ir.Term{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: fn, Args: args}
}

func (r *rewriter) add(t ir.Term) int {
	r.terms = append(r.terms, t)
	return len(r.terms) - 1
}

func (r *rewriter) number(value float64) int {
	return r.add(ir.Term{Kind: ir.ConstTerm, Elem: ir.Float32, Value: float64(float32(value))})
}

func (r *rewriter) operands(term int, fn ir.Fn) ([]int, bool) {
	t := r.terms[term]
	return t.Args, t.Kind == ir.ApplyTerm && t.Fn == fn
}

func (r *rewriter) constant(term int) (float64, bool) {
	return r.terms[term].Value, r.terms[term].Kind == ir.ConstTerm
}

// IsRoot reports whether a term is a square root, or the power 0.5.
func IsRoot(terms []ir.Term, term int) bool {
	t := terms[term]
	return t.Fn == ir.Sqrt || t.Fn == ir.Pow && isConstant(terms[t.Args[1]], 0.5)
}

// takeRoot finds the power 0.5.
func takeRoot(r *rewriter, term int) (ir.Term, bool) {
	t := r.terms[term]
	if t.Fn != ir.Pow || !IsRoot(r.terms, term) {
		return ir.Term{}, false
	}
	t.Fn, t.Args = Root, t.Args[:1]
	return t, true
}

// expandPower spells small whole powers with products.
func expandPower(r *rewriter, term int) (ir.Term, bool) {
	args, ok := r.operands(term, ir.Pow)
	if !ok {
		return ir.Term{}, false
	}
	x := args[0]
	switch exponent, known := r.constant(args[1]); {
	case !known:
	case exponent == 2:
		return floatTerm(ir.Mul, x, x), true
	case exponent == 3:
		return floatTerm(ir.Mul, r.add(floatTerm(ir.Mul, x, x)), x), true
	case exponent == 4:
		square := r.add(floatTerm(ir.Mul, x, x))
		return floatTerm(ir.Mul, square, square), true
	case exponent == -1:
		return floatTerm(ir.Div, r.number(1), x), true
	}
	return ir.Term{}, false
}

// multiplyByReciprocal replaces division by a constant where no rounding can tell.
func multiplyByReciprocal(r *rewriter, term int) (ir.Term, bool) {
	args, ok := r.operands(term, ir.Div)
	if !ok {
		return ir.Term{}, false
	}
	divisor, known := r.constant(args[1])
	ordinary := math.Abs(divisor) > 1e-30 && math.Abs(divisor) < 1e30
	harmless := !r.exact[term] && (!r.bare[term] || r.isHardSwish(args[0]))
	if known && ordinary && (harmless || hasExactReciprocal(divisor)) {
		return floatTerm(ir.Mul, args[0], r.number(1/divisor)), true
	}
	return ir.Term{}, false
}

// isHardSwish reports whether a term is x times a clamp of x plus something.
func (r *rewriter) isHardSwish(term int) bool {
	factors, ok := r.operands(term, ir.Mul)
	for i := 0; ok && i < 2; i++ {
		inner, limits := factors[i], 0
		for t := r.terms[inner]; t.Kind == ir.ApplyTerm && (t.Fn == ir.Min || t.Fn == ir.Max); t = r.terms[inner] {
			inner, limits = t.Args[0], limits+1
		}
		if addends, ok := r.operands(inner, ir.Add); ok && limits == 2 && slices.Contains(addends, factors[1-i]) {
			return true
		}
	}
	return false
}

// contract joins a product with the one sum that reads it.
func contract(r *rewriter, term int) (ir.Term, bool) {
	t := r.terms[term]
	if r.exact[term] || t.Kind != ir.ApplyTerm || t.Fn != ir.Add && t.Fn != ir.Sub {
		return ir.Term{}, false
	}
	for i, arg := range slices.Backward(t.Args) {
		factors, ok := r.operands(arg, ir.Mul)
		if !ok || r.uses[arg] > 1 {
			continue
		}
		other := t.Args[1-i]
		switch value, known := r.constant(other); {
		case t.Fn == ir.Add:
			return floatTerm(MulAdd, factors[0], factors[1], other), true
		case r.terms[other].Fn == ir.Mul: // a*b - c*d must be zero where the products are equal
		case i == 1:
			return floatTerm(MulSub, factors[0], factors[1], other), true
		case known:
			return floatTerm(MulAdd, factors[0], factors[1], r.number(-value)), true
		}
	}
	return ir.Term{}, false
}

// stayInFloats spares a value that is quantised and then dequantised the way through integers.
// It must be the last rule, since the others do not know that Steps jumps.
func stayInFloats(r *rewriter, term int) (ir.Term, bool) {
	outer, ok := r.operands(term, ir.Dequantize)
	if !ok {
		return ir.Term{}, false
	}
	inner, ok := r.operands(outer[0], ir.Quantize)
	if !ok || inner[2] != outer[2] || r.terms[inner[2]].Elem != r.terms[outer[0]].Elem || r.terms[inner[0]].Elem != ir.Float32 {
		return ir.Term{}, false
	}
	if scale, known := r.constant(outer[1]); !known || !(scale > 0) {
		return ir.Term{}, false
	}
	return floatTerm(MulAdd, r.add(floatTerm(Steps, inner...)), outer[1], r.number(0)), true // the sum makes -0 positive
}
