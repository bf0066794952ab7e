package lanes

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// recogniseGelu finds c * x * (1 + f(p(x))) with its factors in any order, where f is Erf
// or Tanh and p is the polynomial that makes it a GELU.
func recogniseGelu(r *rewriter, term int) (ir.Term, bool) {
	scale, factors := r.factors(term, 3)
	if len(factors) != 2 || scale != 0.5 {
		return ir.Term{}, false
	}
	for i, x := range factors {
		addends, ok := r.operands(factors[1-i], ir.Add)
		for j := 0; ok && j < 2; j++ {
			curve := r.terms[addends[j]]
			if curve.Kind != ir.ApplyTerm || !isConstant(r.terms[addends[1-j]], 1) {
				continue
			}
			p, ok := r.polynomial(curve.Args[0], x, 6)
			slope := math.Sqrt(2 / math.Pi)
			switch {
			case ok && curve.Fn == ir.Erf && p.isNear(cubic{1: 1 / math.Sqrt2}):
				return floatTerm(Gelu, x), true
			case ok && curve.Fn == ir.Tanh && p.isNear(cubic{1: slope, 3: 0.044715 * slope}):
				return floatTerm(GeluTanh, x), true
			}
		}
	}
	return ir.Term{}, false
}

// factors splits a product, to some depth, into a number and other terms. A factor that
// has other uses stays whole, so that x may itself be a product.
func (r *rewriter) factors(term, depth int) (scale float64, rest []int) {
	if value, ok := r.constant(term); ok {
		return value, nil
	}
	t := r.terms[term]
	if t.Kind != ir.ApplyTerm || depth == 0 || depth < 3 && r.uses[term] > 1 {
		return 1, []int{term}
	}
	if t.Fn == ir.Mul {
		first, left := r.factors(t.Args[0], depth-1)
		second, right := r.factors(t.Args[1], depth-1)
		return first * second, slices.Concat(left, right)
	}
	if t.Fn == ir.Div && isConstant(r.terms[t.Args[1]], 2) {
		scale, rest = r.factors(t.Args[0], depth-1)
		return scale / 2, rest
	}
	return 1, []int{term}
}

// cubic holds a polynomial's coefficients by degree.
type cubic [4]float64

func (p cubic) isNear(q cubic) bool {
	for i := range p {
		if !(math.Abs(p[i]-q[i]) <= 5e-7*math.Abs(q[i])) {
			return false
		}
	}
	return true
}

// polynomial expresses a term in powers of the term x, looking no more than depth terms down.
func (r *rewriter) polynomial(term, x, depth int) (cubic, bool) {
	t := r.terms[term]
	switch {
	case term == x:
		return cubic{1: 1}, true
	case t.Kind == ir.ConstTerm:
		return cubic{t.Value}, true
	case t.Kind != ir.ApplyTerm || len(t.Args) != 2 || depth == 0:
		return cubic{}, false
	}
	p, pOK := r.polynomial(t.Args[0], x, depth-1)
	q, qOK := r.polynomial(t.Args[1], x, depth-1)
	var result [7]float64
	for i := range p {
		switch {
		case t.Fn == ir.Add:
			result[i] = p[i] + q[i]
		case t.Fn == ir.Div && q == cubic{q[0]}:
			result[i] = p[i] / q[0]
		case t.Fn == ir.Mul:
			for j := range q {
				result[i+j] += float64(p[i] * q[j])
			}
		default:
			return cubic{}, false
		}
	}
	return cubic(result[:4]), pOK && qOK && [3]float64(result[4:]) == [3]float64{}
}
