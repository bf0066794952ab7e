package frontend

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// step is a list of what remains to be lowered. Both arms of an If share its tail.
type step struct {
	node *onnx.Node
	// branch, if set, is the graph of node, an If, that ends here.
	branch *onnx.Graph
	next   *step
	left   int // the length of the list
}

func (s *step) length() int {
	if s == nil {
		return 0
	}
	return s.left
}

// path lowers steps into one region. Names are unique across graphs (see prepare), so a
// branch and what follows its If can share a scope.
type path struct {
	b       *ir.Builder
	scope   *scope
	todo    *step
	results []string // the values that are wanted after the last step
}

func (p *path) push(node *onnx.Node, branch *onnx.Graph) {
	p.todo = &step{node, branch, p.todo, p.todo.length() + 1}
}

// enter puts a graph's nodes first in line.
func (p *path) enter(g *onnx.Graph) {
	p.b.Origins = nil
	for _, init := range g.Initializers {
		p.scope.values[init.Name] = lowering.Tensor{Value: p.b.Const(init.Tensor)}
	}
	for _, source := range slices.Backward(g.Nodes) {
		p.push(source, nil)
	}
}

func (p *path) values(names []string) []lowering.Value {
	values := make([]lowering.Value, len(names))
	for i, name := range names {
		if values[i] = p.scope.lookup(name); values[i] == nil {
			ir.Failf("nothing computes %q", name)
		}
	}
	return values
}

// runUntil lowers steps until at most so many are left. An If may take further ones with it.
func (p *path) runUntil(left int) {
	for p.todo.length() > left {
		now := p.todo
		p.todo = now.next
		blame(now.node, func() {
			effort := p.scope.effort
			if effort.lowered++; effort.lowered > 64*effort.modelNodes+50_000 {
				lowering.Refusef("its branches and loops nest too deeply to compile; fix the sizes or inputs that steer them with --dim or --const")
			}
			switch {
			case now.branch != nil:
				for i, output := range now.branch.Outputs[:len(now.node.Outputs)] {
					p.scope.values[now.node.Outputs[i]] = p.values([]string{output.Name})[0]
				}
				delete(p.scope.values, "")
			case now.node.Domain == "" && now.node.OpType == "If":
				p.branch(p.scope.newNode(p.b, now.node))
			default:
				p.scope.lowerNode(p.b, now.node)
			}
		})
	}
}

// lowerIf lowers an If by itself, with nothing after it to settle branches of different rank.
func (s *scope) lowerIf(n *lowering.Node) {
	names := slices.DeleteFunc(slices.Clone(n.Source.Outputs), func(name string) bool { return name == "" })
	p := &path{b: n.Builder, scope: s.nested(), results: names}
	p.branch(n)
	for i, name := range n.Source.Outputs {
		n.Outputs[i] = p.scope.lookup(name)
	}
}

// branch lowers an If. A branch that cannot run is never typed.
func (p *path) branch(n *lowering.Node) {
	graphs := [2]*onnx.Graph{n.Graph("then_branch"), n.Graph("else_branch")}
	n.CheckAttrs()
	for _, g := range graphs {
		if len(g.Outputs) < len(n.Source.Outputs) || len(g.RunInputs()) > 0 {
			ir.Failf("a branch has %d inputs and %d outputs, but must have 0 and %d", len(g.RunInputs()), len(g.Outputs), len(n.Source.Outputs))
		}
	}
	cond := lowering.ScalarOf(p.b, lowering.Tensor{Value: n.In(0)}, ir.Bool, "the condition")
	if known, ok := cond.Symbolic(); ok {
		for i, taken := range []dim.Dim{known[0], dim.Not(known[0])} {
			if p.b.Facts().Holds(taken) {
				left := p.todo.length()
				p.push(n.Source, graphs[i])
				p.enter(graphs[i])
				p.runUntil(left)
				return
			}
		}
	}
	f := &fork{outer: p, source: n.Source, cond: cond, branches: p.b.Branch(cond)}
	for i, b := range f.branches.Arms {
		arm := &path{b, p.scope.nested(), p.todo, p.results}
		arm.scope.values[n.Source.Inputs[0]] = lowering.Tensor{Value: b.Full(ir.Bool, float64(1-i), n.In(0).Shape...)}
		arm.push(n.Source, graphs[i])
		arm.enter(graphs[i])
		f.arms[i] = arm
	}
	f.run()
}

// fork is an If whose condition is known only at run time.
//
// Every value has one rank, so where the branches disagree, both arms go on with the nodes
// after the If until what is still needed agrees again, or until one arm proves ill-typed.
type fork struct {
	outer    *path
	source   *onnx.Node
	cond     *ir.Value
	branches *ir.Branches
	arms     [2]*path
}

func (f *fork) run() {
	effort := f.outer.scope.effort
	var limit int
	var lastRead map[string]int
	live := slices.DeleteFunc(slices.Clone(f.source.Outputs), func(name string) bool { return name == "" })
	done := f.outer.todo
	for left := done.length(); ; left = done.length() - 1 {
		if !f.advance(left) {
			return
		}
		for ; done != f.arms[0].todo; done = done.next {
			live = append(live, done.node.Outputs...)
		}
		if lastRead == nil {
			lastRead, limit = f.outer.lastReads(), effort.lowered+4*effort.modelNodes+2000
		}
		live = slices.DeleteFunc(live, func(name string) bool {
			last, read := lastRead[name]
			return !read || last > done.length()
		})
		clash := f.join(live)
		if clash == "" {
			return
		}
		if done == nil || effort.lowered > limit {
			lowering.Refusef("%q is %s after one branch and %s after the other, and a value must have one type and rank; "+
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
	for _, name := range p.results {
		last[name] = 0
	}
	return last
}

// advance brings both arms to the same step, with at most so many left. If one is
// ill-typed, the other takes the place of the If, and advance returns false.
func (f *fork) advance(left int) bool {
	for f.arms[0].todo.length() > left || f.arms[1].todo.length() > left {
		var faults [2]error
		for i, arm := range f.arms {
			faults[i] = ir.Catch(func() { arm.runUntil(left) })
			if faults[i] == nil {
				left = arm.todo.length()
			}
		}
		switch {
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
	b.Require(taken, "these inputs take the "+[]string{"else", "then"}[arm]+" branch, after which "+fault.Error())
	b.Inline(f.arms[arm].b)
	maps.Copy(f.outer.scope.values, f.arms[arm].scope.values)
	f.outer.todo = f.arms[arm].todo
}

// join ends the If with the named values as its outputs, or returns one on which the arms disagree.
func (f *fork) join(names []string) (clash string) {
	values := [2][]lowering.Value{f.arms[0].values(names), f.arms[1].values(names)}
	forms := make([]lowering.Form, len(names))
	for i, name := range names {
		var ok bool
		if forms[i], ok = lowering.JoinForms(lowering.FormOf(values[0][i]), lowering.FormOf(values[1][i]), f.branches.IsOuter); !ok {
			return name
		}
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
