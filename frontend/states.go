package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// allStates returns the pairs of --state, and then those of --state-once.
func (o Options) allStates() [][2]string { return slices.Concat(o.States, o.StatesOnce) }

// stateFlag spells pair i of allStates as the user gave it.
func (o Options) stateFlag(i int) string {
	pair := o.allStates()[i]
	if i >= len(o.States) {
		return "--state-once " + pair[0] + "=" + pair[1]
	}
	return "--state " + pair[0] + "=" + pair[1]
}

// addStates records the pairs, and refuses one whose output, in any branch, could not be the next step's input.
func addStates(p *ir.Program, options Options) {
	for i, pair := range options.allStates() {
		input, x := findPort(p.Inputs, p.Body.Params, pair[0])
		output, y := findPort(p.Outputs, p.Body.Results, pair[1])
		once := i >= len(options.States)
		for _, next := range y.Alternatives() {
			if unread := once && y.MayVanish() && next.Count() == dim.Zero; !unread && !fitsInput(next, x) {
				ir.Failf("%s: the output is %v%s, which does not fit the input, %v%s%s", options.stateFlag(i),
					next.Elem, dim.FormatShape(next.Shape, p.SymbolNames), x.Elem, dim.FormatShape(x.Shape, p.SymbolNames), adviceOnVanishing(y))
			}
		}
		if !once && isLostWhenRead(x, y) {
			ir.Failf("%s: the branch that reads this state gives it back empty, so the next step would find nothing%s", options.stateFlag(i), adviceOnVanishing(y))
		}
		p.States = append(p.States, ir.State{Input: input, Output: output, Once: once})
	}
}

func adviceOnVanishing(output *ir.Value) string {
	if output.MayVanish() {
		return "; use --state-once for state that only the first step sets"
	}
	return ""
}

func fitsInput(output, input *ir.Value) bool {
	return input.Elem.Storage() == output.Elem.Storage() && slices.EqualFunc(input.Shape, output.Shape, func(want, have dim.Dim) bool {
		return !want.IsConst() || dim.Equal(want, have) != dim.Zero
	})
}

// isLostWhenRead reports whether the only branch that uses a state gives an empty one back.
func isLostWhenRead(input, output *ir.Value) bool {
	if !output.MayVanish() {
		return false
	}
	reads := func(arm *ir.Region) bool {
		return slices.ContainsFunc(arm.Results, func(v *ir.Value) bool { return v.DependsOn(input) })
	}
	at, arms := slices.Index(output.Node.Outputs, output), output.Node.Regions
	for i, arm := range arms {
		if arm.Results[at].Count() == dim.Zero && reads(arm) && !reads(arms[1-i]) {
			return true
		}
	}
	return false
}

// refuseGrowingOnce refuses --state-once for a cache that steps append to.
func refuseGrowingOnce(p *ir.Program, options Options) {
	for i, state := range p.States {
		past, output := p.Body.Params[ir.FirstValue(p.Inputs, state.Input)], p.Body.Results[ir.FirstValue(p.Outputs, state.Output)]
		if state.Once && mayAppend(output, past) {
			ir.Failf("%s: each step appends to this state, and all but the first would be lost; use --state", options.stateFlag(i))
		}
	}
}

// mayAppend reports whether v is past with more joined on, in some branch.
func mayAppend(v, past *ir.Value) bool {
	return slices.ContainsFunc(v.Alternatives(), func(way *ir.Value) bool { return way.AppendAxis(past) >= 0 })
}

// roundBeforeAppending moves the rounding of a float16 cache from all of the output to its new
// positions. Earlier steps have rounded the old ones, so the cache can then grow in place.
func roundBeforeAppending(p *ir.Program) {
	for _, state := range p.States {
		past, output := p.Body.Params[ir.FirstValue(p.Inputs, state.Input)], &p.Body.Results[ir.FirstValue(p.Outputs, state.Output)]
		operands, rounded := ir.Operands(*output, ir.RoundHalf)
		if rounded && mayAppend(operands[0], past) {
			*output = roundNewPositions(p, p.Body, operands[0], past)
			p.Sweep()
		}
	}
}

// roundNewPositions returns v, which r gives as a result, with all rounded that is not from past.
func roundNewPositions(p *ir.Program, r *ir.Region, v, past *ir.Value) *ir.Value {
	b, at := &ir.Builder{Program: p, Region: &ir.Region{}}, slices.Index(r.Nodes, v.Node)
	_, branches := ir.OpOf[*ir.If](v)
	switch n := v.Node; {
	case at >= 0 && branches:
		for _, arm := range n.Regions {
			result := &arm.Results[slices.Index(n.Outputs, v)]
			*result = roundNewPositions(p, arm, *result, past)
		}
	case at >= 0 && v.AppendAxis(past) >= 0:
		b.Origins = n.Origins
		for i, input := range n.Inputs {
			if i > 0 && input.Elem == v.Elem {
				n.Inputs[i] = b.Apply(ir.RoundHalf, input)
			}
		}
		r.Nodes = slices.Insert(r.Nodes, at, b.Region.Nodes...)
	default:
		b.Region = r
		return b.Apply(ir.RoundHalf, v)
	}
	return v
}
