package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
)

// stashWorth is the cost from which a term is stored for a later pass rather than computed again.
const stashWorth = 9

// program is a nest with its expression cut into passes over a row.
type program struct {
	nest
	varies []bool // for each term: it changes within a row
	passes []pass
	costly int // the term that is most worth storing between passes, or -1
}

// pass is one sweep over a row.
type pass struct {
	reductions []int // terms
	outputs    []int // indices of results
	terms      []int // those that vary and are needed
	rowTerms   []int // those that do not vary and are read by the others
}

func newProgram(n nest) *program {
	p := &program{nest: n}
	p.expr = lanes.Compact(n.expr)
	p.varies = p.varying()
	stages := stagesOf(p.expr)
	p.passes = make([]pass, slices.Max(stages))
	for i, t := range p.expr.Terms {
		if t.Kind == ir.ReduceTerm {
			p.passes[stages[i]-1].reductions = append(p.passes[stages[i]-1].reductions, i)
		}
	}
	var last pass
	for i, perRow := range p.perRow {
		if !perRow {
			last.outputs = append(last.outputs, i)
		}
	}
	if len(last.outputs) > 0 {
		p.passes = append(p.passes, last)
	}
	for i := range p.passes {
		ps := &p.passes[i]
		for _, term := range ps.reductions {
			p.need(ps, p.expr.Terms[term].Args[0])
		}
		for _, output := range ps.outputs {
			p.need(ps, p.expr.Results[output])
		}
	}
	p.costly = p.costliestRepeat()
	return p
}

func (n nest) varying() []bool {
	varies := make([]bool, len(n.expr.Terms))
	for i, t := range n.expr.Terms {
		switch t.Kind {
		case ir.InputTerm:
			varies[i] = moves(t.Input, n.reduced)
		case ir.ApplyTerm:
			varies[i] = slices.ContainsFunc(t.Args, func(arg int) bool { return varies[arg] })
		}
	}
	return varies
}

// stagesOf returns how many reductions, one after another, each term waits for.
func stagesOf(e ir.Expr) []int {
	stages := make([]int, len(e.Terms))
	for i, t := range e.Terms {
		for _, arg := range t.Args {
			stages[i] = max(stages[i], stages[arg])
		}
		if t.Kind == ir.ReduceTerm {
			stages[i]++
		}
	}
	return stages
}

// withReciprocals divides once for each row where a row is divided by a root, as in the
// normalisations, unless something in the expression rounds or compares.
func (n nest) withReciprocals() ir.Expr {
	e := ir.Expr{Terms: slices.Clone(n.expr.Terms), Results: n.expr.Results}
	if slices.ContainsFunc(e.Terms, lanes.Jumps) {
		return e
	}
	varies := n.varying()
	for i, t := range n.expr.Terms {
		if t.Fn == ir.Div && !t.Exact && varies[i] && !varies[t.Args[1]] && lanes.IsRoot(e.Terms, t.Args[1]) {
			one := len(e.Terms)
			e.Terms = append(e.Terms, ir.Term{Kind: ir.ConstTerm, Elem: t.Elem, Value: 1},
				ir.Term{Kind: ir.ApplyTerm, Elem: t.Elem, Fn: ir.Div, Args: []int{one, t.Args[1]}})
			e.Terms[i].Fn, e.Terms[i].Args = ir.Mul, []int{t.Args[0], one + 1}
		}
	}
	return e
}

func (p *program) need(ps *pass, term int) {
	switch t := p.expr.Terms[term]; {
	case t.Kind == ir.ConstTerm || slices.Contains(ps.terms, term) || slices.Contains(ps.rowTerms, term):
	case !p.varies[term]:
		ps.rowTerms = append(ps.rowTerms, term)
	default:
		ps.terms = append(ps.terms, term)
		for _, arg := range t.Args {
			p.need(ps, arg)
		}
	}
}

func (p *program) costOf(terms []int) int {
	cost := 0
	for _, term := range terms {
		cost += lanes.Cost(p.expr.Terms[term])
	}
	return cost
}

func (p *program) costliestRepeat() int {
	best, most := -1, stashWorth-1
	for term := range p.expr.Terms {
		users := 0
		for _, ps := range p.passes {
			if slices.Contains(ps.terms, term) {
				users++
			}
		}
		if users < 2 {
			continue
		}
		var alone pass
		p.need(&alone, term)
		if cost := p.costOf(alone.terms); cost > most {
			best, most = term, cost
		}
	}
	return best
}

// mayLoseNaN reports whether a reduction need not notice a NaN. That is so for the maximum of
// a softmax: the sum of the exponentials notices, and passes it on to every result.
func (p *program) mayLoseNaN(reduction int) bool {
	terms := p.expr.Terms
	if t := terms[reduction]; t.Fn != ir.Max || !t.Elem.IsFloat() {
		return false
	}
	// If the argument has a NaN in a row, some terms have one there too, and some have nothing else.
	some, all := make([]bool, len(terms)), make([]bool, len(terms))
	some[terms[reduction].Args[0]] = true
	spreads := []ir.Fn{ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Exp, ir.Log, lanes.RaisedExp, lanes.Lower, lanes.MulAdd, lanes.MulSub}
	for i, t := range terms {
		for _, arg := range t.Args {
			if slices.Contains(spreads, t.Fn) {
				some[i] = some[i] || some[arg]
				all[i] = all[i] || all[arg] || t.Kind == ir.ReduceTerm && some[arg]
			}
		}
	}
	return !slices.ContainsFunc(p.expr.Results, func(term int) bool { return !all[term] })
}
