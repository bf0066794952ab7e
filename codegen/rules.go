package codegen

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir/dim"
)

// A guard's condition is in the model's terms: nested divisions, minima and broadcasts. The rule
// behind it is found by trying sizes. It goes into messages and comments, and decides nothing.
const (
	triedSizes      = 512
	largestMultiple = 128
	mostTriedAtoms  = 300 // a longer condition would take too long to try
	// roundSize is a multiple of every usual stride and patch size.
	roundSize = 256 * 3 * 5 * 7
	farSize   = 256 * roundSize
)

// sizeRule is what the guards demand of the sum of one or two sizes of the inputs.
type sizeRule struct {
	sizes                 []dim.Dim
	least, most, multiple int                // 0 for no demand
	periodic              []func(n int) bool // the conditions that come and go as the size grows
}

// sizeRules returns the rules that the guards which every run passes show.
func sizeRules(p *plan.Plan) []*sizeRule {
	var rules []*sizeRule
	ruleFor := func(sizes ...dim.Dim) *sizeRule {
		i := slices.IndexFunc(rules, func(r *sizeRule) bool { return slices.Equal(r.sizes, sizes) })
		if i < 0 {
			i = len(rules)
			rules = append(rules, &sizeRule{sizes: sizes})
		}
		return rules[i]
	}
	for _, cond := range inputConditions(p) {
		symbols := cond.Symbols()
		slices.SortFunc(symbols, dim.Compare)
		switch {
		case len(symbols) == 1 || len(symbols) == 2 && dependsOnSum(cond, symbols[0], symbols[1]):
			ruleFor(symbols...).learn(varying(cond, symbols[0], 0))
		case divides(cond): // nothing else makes a period
			for _, symbol := range symbols {
				// Only a pattern that the other sizes do not move is this one's own.
				if holds := varying(cond, symbol, roundSize); holds(roundSize) && agree(holds, varying(cond, symbol, 2*roundSize), 1) {
					ruleFor(symbol).learnPeriod(holds)
				}
			}
		}
	}
	for _, rule := range rules {
		rule.findMultiple()
	}
	return slices.DeleteFunc(rules, func(r *sizeRule) bool { return r.least == 0 && r.most == 0 && r.multiple == 0 })
}

// divides reports whether there is a division anywhere in d.
func divides(d dim.Dim) bool {
	return slices.ContainsFunc(atomsOf(d), func(a *dim.Atom) bool { return a.Kind == dim.KindDiv || slices.ContainsFunc(a.Args, divides) })
}

// inputConditions returns the distinct conditions on the inputs' sizes alone, with one symbol
// for the sizes that go together.
func inputConditions(p *plan.Plan) []dim.Dim {
	table, steps := inputSymbols(p), p.Steps
	if p.General != nil {
		steps = p.General.Steps
	}
	likely := table.likely(p)
	isInner := func(symbol dim.Dim) bool { return !slices.Contains(table.axes, symbol) }
	var conditions []dim.Dim
	for _, step := range steps {
		guard, ok := step.Action.(*plan.Guard)
		budget := mostTriedAtoms
		if !ok || !isShort(guard.Cond, &budget, func(*dim.Atom) string { return "" }) || slices.ContainsFunc(guard.Cond.Symbols(), isInner) {
			continue
		}
		cond := guard.Cond.Substitute(func(symbol dim.Dim) dim.Dim { return likely[slices.Index(table.axes, symbol)] })
		if !slices.Contains(conditions, cond) {
			conditions = append(conditions, cond)
		}
	}
	return conditions
}

// varying returns a condition as a function of one symbol, with a size for all others.
func varying(cond, symbol dim.Dim, others int64) func(n int) bool {
	varied, _ := symbol.Symbol()
	return func(n int) bool {
		return cond.Eval(func(id int) int64 {
			if id == varied {
				return int64(n)
			}
			return others
		}) != 0
	}
}

// dependsOnSum reports whether a condition is an upper limit on a + b, as far as trying shows.
func dependsOnSum(cond, a, b dim.Dim) bool {
	const moved = 3
	whole, part := varying(cond, a, 0), varying(cond, a, moved)
	swapped := varying(cond, b, moved)
	return !whole(farSize) && !part(farSize) && !swapped(farSize) &&
		agree(whole, func(n int) bool { return part(n - moved) }, moved+2) && agree(part, swapped, 2) &&
		lastHolding(whole) == lastHolding(part)+moved
}

// agree reports whether two conditions are the same for the sizes that are tried, from one on.
func agree(a, b func(n int) bool, from int) bool {
	for n := from; n <= triedSizes; n++ {
		if a(n) != b(n) {
			return false
		}
	}
	return true
}

// lastHolding returns the size after which a condition, taken to change only once, fails.
func lastHolding(holds func(n int) bool) int {
	return 1 + sort.Search(farSize, func(n int) bool { return !holds(n + 2) })
}

func lastFailing(holds func(n int) bool) int {
	n := triedSizes
	for n > 0 && holds(n) {
		n--
	}
	return n
}

// learn takes a condition for a greatest size, a least one, or a period.
func (r *sizeRule) learn(holds func(n int) bool) {
	if !holds(farSize) {
		most := lastHolding(holds)
		if most > 1 && agree(holds, func(n int) bool { return n <= most }, 2) && (r.most == 0 || most < r.most) {
			r.most = most
		}
		return
	}
	least := 1 + sort.Search(farSize, func(n int) bool { return holds(n + 1) })
	switch {
	case !agree(holds, func(n int) bool { return n >= least }, 1) || !holds(least+1):
		r.learnPeriod(holds)
	case least > 1:
		r.least = max(r.least, least)
	}
}

func (r *sizeRule) learnPeriod(holds func(n int) bool) {
	if lastFailing(holds) > triedSizes-largestMultiple {
		r.periodic = append(r.periodic, holds)
	}
}

// findMultiple looks for the least number of which all multiples, small ones aside, will do.
func (r *sizeRule) findMultiple() {
	serves := func(multiple int) bool {
		for n := 2 * triedSizes / multiple * multiple; n > triedSizes/2; n -= multiple {
			if slices.ContainsFunc(r.periodic, func(holds func(int) bool) bool { return !holds(n) }) {
				return false
			}
		}
		return true
	}
	for multiple := 2; multiple <= largestMultiple && r.periodic != nil; multiple++ {
		if serves(multiple) {
			r.multiple = multiple
			return
		}
	}
}

// ruleSubject names what a rule is about.
func (g *generator) ruleSubject(rule *sizeRule) string {
	var names []string
	for _, size := range rule.sizes {
		id, _ := size.Symbol()
		name := plainName(g.plan.Program.SymbolNames[id])
		for _, f := range g.result.Inputs {
			if axis := slices.Index(g.plan.Boundary()[f.Tensors()[0].Place].Shape, size); name == "" && axis >= 0 {
				name = fmt.Sprintf("axis %d of %s", axis, quoted(f.Name))
			}
		}
		names = append(names, name)
	}
	return strings.Join(names, " + ")
}

// noteRules gives each input the rules about its sizes, in words.
func (g *generator) noteRules() {
	table := inputSymbols(g.plan)
	likely := table.likely(g.plan)
	for _, rule := range g.rules {
		var demands []string
		if rule.multiple > 0 {
			demands = append(demands, fmt.Sprint("a multiple of ", rule.multiple))
		}
		if rule.least > rule.multiple {
			demands = append(demands, fmt.Sprint("at least ", rule.least))
		}
		if rule.most > 0 {
			demands = append(demands, fmt.Sprint("at most ", rule.most))
		}
		isSubject := func(d dim.Dim) bool {
			return !d.IsConst() && slices.Contains(rule.sizes, likely[slices.Index(table.axes, d)])
		}
		for i, f := range g.result.Inputs {
			if slices.ContainsFunc(g.plan.Boundary()[f.Tensors()[0].Place].Shape, isSubject) {
				g.result.Inputs[i].Rules = append(f.Rules, g.ruleSubject(rule)+" must be "+strings.Join(demands, " and "))
			}
		}
	}
}

// ruleSpecs writes the rules in the form of engine.SizeRule.
func (g *generator) ruleSpecs(table symbolTable) []jen.Code {
	var specs []jen.Code
	for _, rule := range g.rules {
		symbols := jen.Index().Int().ValuesFunc(func(list *jen.Group) {
			for _, size := range rule.sizes {
				list.Lit(slices.Index(table.axes, size))
			}
		})
		specs = append(specs, jen.Values(
			jen.Id("Name").Op(":").Add(stringLiteral(g.ruleSubject(rule))), jen.Id("Symbols").Op(":").Add(symbols),
			jen.Id("Least").Op(":").Lit(rule.least), jen.Id("Most").Op(":").Lit(rule.most), jen.Id("Multiple").Op(":").Lit(rule.multiple)))
	}
	return specs
}
