package lanes

import (
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/gelu"
)

// recogniseGelu finds a GELU whose constants are as exact as float32 allows.
func recogniseGelu(r *rewriter, term int) (ir.Term, bool) {
	const float32Error = 5e-7
	match, ok := gelu.Find(termGraph(r.terms), term)
	switch {
	case !ok || match.Error > float32Error:
		return ir.Term{}, false
	case match.Tanh:
		return floatTerm(GeluTanh, match.X), true
	}
	return floatTerm(Gelu, match.X), true
}

// termGraph is a gelu.Graph of the terms' numbers.
type termGraph []ir.Term

func (g termGraph) Apply(term int) (ir.Fn, []int) {
	if g[term].Kind != ir.ApplyTerm {
		return "", nil
	}
	return g[term].Fn, g[term].Args
}

func (g termGraph) Number(term int) (float64, bool) {
	return g[term].Value, g[term].Kind == ir.ConstTerm
}
