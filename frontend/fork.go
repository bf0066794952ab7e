package frontend

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// fork is a condition that is known only at run time: that of an If, or one that a node's rank depends on.
//
// Every IR value has one rank, so where the arms disagree, both go on with the following nodes
// until what is still needed agrees again, or until one arm proves ill-typed. What disagrees
// to the end, or for too long, is joined as a lowering.AnyRank.
type fork struct {
	outer    *path
	source   *onnx.Node
	cond     *ir.Value
	branches *ir.Branches
	arms     [2]*path
	onRank   bool // not the condition of an If
}

// newFork starts both arms at a step.
func (p *path) newFork(source *onnx.Node, cond *ir.Value, todo *step) *fork {
	f := &fork{outer: p, source: source, cond: cond, branches: p.b.Branch(cond), onRank: todo != p.todo}
	for i, b := range f.branches.Arms {
		f.arms[i] = &path{b, p.scope.nested(), todo, p.results, p.firstSymbol}
	}
	return f
}

// run lowers both arms, a step further each time, until they can be joined.
func (f *fork) run() {
	effort := f.outer.scope.effort
	var limit int
	var lastRead map[string]int
	live := namedOutputs(f.source)
	done := f.outer.todo
	for left := done.length(); ; left = done.length() - 1 {
		if !f.advance(left) {
			return
		}
		for ; done != f.arms[0].todo; done = done.next {
			live = append(live, done.node.Outputs...)
		}
		if lastRead == nil {
			lastRead, limit = f.outer.lastReads(), effort.lowered+effort.allowance(forkBudget)
		}
		isRead := func(name string) bool {
			last, read := lastRead[name]
			return read && last <= done.length()
		}
		live = slices.DeleteFunc(live, func(name string) bool { return !isRead(name) && !slices.Contains(f.outer.results, name) })
		tired := effort.lowered > min(limit, effort.allowance(allForksBudget))
		clash := f.join(live, func(name string) bool { return tired || !isRead(name) })
		if clash == "" {
			return
		}
		if done == nil || effort.lowered > limit {
			lowering.Refusef("%q is %s after one branch and %s after the other, and a value must have one type; "+
				"settle the condition with --dim, --shape or --const",
				clash, lowering.DescribeValue(f.arms[0].scope.lookup(clash)), lowering.DescribeValue(f.arms[1].scope.lookup(clash)))
		}
	}
}

// lastReads gives, for each name, the length of the list at the last step that reads it.
func (p *path) lastReads() map[string]int {
	last := map[string]int{}
	for s := p.todo; s != nil; s = s.next {
		if s.branch != nil {
			for _, output := range s.branch.Outputs {
				last[output.Name] = s.left
			}
			continue
		}
		for _, name := range s.node.Reads() {
			last[name] = s.left
		}
	}
	return last
}

// advance brings both arms to the same step, with at most so many left. If one is
// ill-typed, the other takes the place of the If, and advance returns false.
func (f *fork) advance(left int) bool {
	for f.arms[0].todo.length() > left || f.arms[1].todo.length() > left {
		var faults [2]error
		for i, arm := range f.arms {
			catch := ir.Catch
			if f.onRank && i == 0 {
				catch = attempt // what cannot be compiled at the lesser rank must not cost the model the greater
			}
			faults[i] = catch(func() { arm.runUntil(left) })
			if faults[i] == nil {
				left = arm.todo.length()
			}
		}
		switch {
		case faults[0] != nil && faults[1] != nil && f.onRank:
			panic(faults[1])
		case faults[0] != nil && faults[1] != nil:
			panic(faults[0])
		case faults[0] != nil:
			f.keep(1, faults[0])
			return false
		case faults[1] != nil:
			f.keep(0, faults[1])
			return false
		}
	}
	return true
}

// keep replaces the If by a guard and one arm.
func (f *fork) keep(arm int, fault error) {
	b := f.outer.b
	taken := b.Facts().Equal(b.ReadDims(f.cond)[0], dim.Of(1-arm))
	cause := "these inputs take the " + []string{"else", "then"}[arm] + " branch"
	if f.onRank {
		cause = "these inputs give a tensor another rank"
	}
	b.Require(taken, cause+", after which "+fault.Error())
	b.Inline(f.arms[arm].b)
	maps.Copy(f.outer.scope.values, f.arms[arm].scope.values)
	f.outer.todo = f.arms[arm].todo
}

// join ends the If with the named values as its outputs, or returns one on which the arms disagree.
func (f *fork) join(names []string, mayVary func(name string) bool) (clash string) {
	values := [2][]lowering.Value{f.arms[0].values(names), f.arms[1].values(names)}
	forms := make([]lowering.Form, len(names))
	varies := false
	for i, name := range names {
		yes, no := lowering.FormOf(values[0][i]), lowering.FormOf(values[1][i])
		form, ok := lowering.JoinForms(yes, no, f.branches.IsOuter)
		if !ok && mayVary(name) {
			form, ok = lowering.JoinRanks(yes, no)
			varies = true
		}
		if !ok {
			return name
		}
		forms[i] = form
	}
	if known, ok := f.cond.Symbolic(); ok && varies {
		f.outer.decideOutsideLoop(known[0])
	}
	for i, arm := range f.arms {
		arm.b.Region.Results = lowering.SpreadAll(arm.b, forms, values[i])
	}
	for i, v := range lowering.CollectAll(forms, f.branches.Join()) {
		f.outer.scope.values[names[i]] = v
	}
	f.outer.todo = f.arms[0].todo
	return ""
}
