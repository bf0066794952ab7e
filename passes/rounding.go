package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// KeepRoundings marks as Exact the arithmetic whose last bit something later can magnify: a
// comparison, a conversion to an integer, a search. It runs before Maps are merged, so that
// the mark is the same wherever a value is computed and however its readers are fused.
func KeepRoundings(p *ir.Program) {
	a := roundings{budget: p.Budget, exact: map[*ir.Value]bool{}, noisy: map[*ir.Value]bool{}}
	p.Body.Walk(a.noteNoise)
	// A need may go round a Loop, so the search goes on until it finds no more.
	for {
		found := len(a.exact)
		a.visit(p.Body)
		if len(a.exact) == found {
			return
		}
	}
}

type roundings struct {
	budget *ir.Budget
	exact  map[*ir.Value]bool // must have the bits that its operators give one by one
	noisy  map[*ir.Value]bool // its last bits differ between implementations whatever is done
}

func (a roundings) noteNoise(n *ir.Node) {
	noisy := slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return a.noisy[v] })
	if m, ok := n.Op.(*ir.Map); ok {
		noisy = noisy || slices.ContainsFunc(m.Expr.Terms, func(t ir.Term) bool {
			return t.Fn.IsApproximate() || t.Kind == ir.ReduceTerm && t.Fn == ir.Add && t.Elem.IsFloat()
		})
	} else if op, ok := n.Op.(*ir.Elementwise); ok {
		noisy = noisy || op.Fn.IsApproximate()
	} else if !hasOneResult(n.Op) {
		noisy = true
	}
	for _, v := range n.Outputs {
		a.noisy[v] = noisy
	}
}

// hasOneResult reports whether an operation can be held to its last bit, as those that sum
// products in an order of their own cannot.
func hasOneResult(op ir.Op) bool {
	switch op.(type) {
	case *ir.Const, *ir.Dims, *ir.View, *ir.Reshape, *ir.Dense, *ir.Concat, *ir.Pad, *ir.Gather,
		*ir.Elementwise, *ir.Reduce, *ir.Call, *ir.If, *ir.Loop:
		return true
	}
	return false
}

func (a roundings) need(values ...*ir.Value) {
	for _, v := range values {
		if v.Elem.IsFloat() {
			a.exact[v] = true
		}
	}
}

func (a roundings) visit(r *ir.Region) {
	for _, n := range slices.Backward(r.Nodes) {
		wanted := slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return a.exact[v] })
		switch op := n.Op.(type) {
		case *ir.Map:
			a.visitMap(n, op)
		case *ir.If:
			for _, arm := range n.Regions {
				a.follow(n.Outputs, arm.Results)
				a.visit(arm)
			}
		case *ir.Loop:
			body := n.Regions[0]
			a.follow(n.Outputs, body.Results[1:])
			a.follow(body.Params[1:], body.Results[1:])
			a.follow(n.Outputs[:op.Carried], n.Inputs[2:])
			a.follow(body.Params[1:], n.Inputs[2:])
			a.visit(body)
		case *ir.Elementwise:
			if wanted && !op.Fn.IsApproximate() || op.Fn.Jumps(n.Output().Elem) {
				a.need(n.Inputs...)
			}
		case *ir.Call:
			if wanted || slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return !v.Elem.IsFloat() }) {
				a.need(n.Inputs...)
			}
		default:
			if wanted && hasOneResult(op) {
				a.need(n.Inputs...)
			}
		}
	}
}

// follow passes the need for exactness from values to those that they are copies of.
func (a roundings) follow(copies, sources []*ir.Value) {
	for i, v := range copies {
		if a.exact[v] {
			a.need(sources[i])
		}
	}
}

func (a roundings) visitMap(n *ir.Node, m *ir.Map) {
	terms := slices.Clone(m.Expr.Terms)
	needed := make([]bool, len(terms))
	for i, term := range m.Expr.Results {
		needed[term] = needed[term] || a.exact[n.Outputs[i]]
	}
	// Where noise already moves a quantised value by a step, or the range that it is scaled to,
	// one more rounding changes nothing.
	noisy := slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return a.noisy[v] })
	for i, t := range slices.Backward(terms) {
		if t.Kind == ir.InputTerm && needed[i] {
			a.need(n.Inputs[t.Input])
		}
		terms[i].Exact = needed[i] && t.Kind == ir.ApplyTerm && slices.Contains([]ir.Fn{ir.Add, ir.Sub, ir.Div}, t.Fn)
		findsNaN := t.Fn == ir.Equal && t.Args[0] == t.Args[1]
		jumps := t.Fn.Jumps(t.Elem) && !findsNaN && (!noisy || t.Fn != ir.Quantize && t.Fn != ir.RoundHalf)
		passesOn := needed[i] && !t.Fn.IsApproximate() && (!noisy || t.Kind != ir.ReduceTerm)
		for _, arg := range t.Args {
			needed[arg] = needed[arg] || terms[arg].Elem.IsFloat() && (jumps || passesOn)
		}
	}
	markedAlike := func(x, y ir.Term) bool { return x.Exact == y.Exact }
	if !slices.EqualFunc(terms, m.Expr.Terms, markedAlike) && a.budget.Spend() {
		marked := *m
		marked.Expr.Terms = terms
		n.Op = &marked
	}
}
