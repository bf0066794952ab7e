package frontend

import (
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
	// firstSymbol, in the body of a loop, is the first that may differ between iterations. Elsewhere it is 0.
	firstSymbol int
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
		values[i] = p.value(name)
	}
	return values
}

func (p *path) value(name string) lowering.Value {
	v := p.scope.lookup(name)
	if v == nil {
		ir.Failf("nothing computes %q", name)
	}
	return v
}

// runUntil lowers steps until at most so many are left. An If may take further ones with it.
func (p *path) runUntil(left int) {
	for p.todo.length() > left {
		now := p.todo
		p.todo = now.next
		blame(p.b.Program, now.node, func() {
			effort := p.scope.effort
			effort.lowered++
			if effort.lowered > effort.allowance(modelBudget) {
				lowering.Refusef("its branches and loops nest too deeply to compile; fix the sizes or inputs that steer them with --dim or --const")
			}
			if now.branch != nil {
				for i, output := range now.branch.Outputs[:len(now.node.Outputs)] {
					p.scope.values[now.node.Outputs[i]] = p.value(output.Name)
				}
				delete(p.scope.values, "")
				return
			}
			if cond, asked := catchUndecided(func() { p.lower(now.node) }); asked {
				p.decide(now, cond)
			}
		})
	}
}

func (p *path) lower(source *onnx.Node) {
	for _, name := range source.Inputs {
		if a, ok := p.scope.lookup(name).(lowering.AnyRank); ok {
			p.b.Origins = originsOf(source)
			p.scope.values[name] = a.Settle(p.b)
		}
	}
	if source.Domain == "" && source.OpType == "If" {
		p.branch(p.scope.newNode(p.b, source))
	} else {
		p.scope.lowerNode(p.b, source)
	}
}

// catchUndecided runs lower, and returns the question that ended it, if any.
func catchUndecided(lower func()) (cond dim.Dim, asked bool) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case lowering.Undecided:
			cond, asked = p.Cond, true
		default:
			panic(p)
		}
	}()
	lower()
	return dim.Zero, false
}

// decide lowers a step once where a condition holds, and once where it does not.
func (p *path) decide(now *step, cond dim.Dim) {
	p.decideOutsideLoop(cond)
	p.b.Origins = originsOf(now.node)
	p.newFork(now.node, p.b.DimTensor(ir.Bool, []dim.Dim{cond}), now).run()
}

// decideOutsideLoop passes a question on to the loop around the path, if no iteration changes the answer.
func (p *path) decideOutsideLoop(cond dim.Dim) {
	if !cond.IsConst() && cond.LastSymbol() < p.firstSymbol {
		panic(lowering.Undecided{Cond: cond})
	}
}

// lowerIf lowers an If by itself, with nothing after it to settle branches of different rank.
func (s *scope) lowerIf(n *lowering.Node) {
	p := &path{b: n.Builder, scope: s.nested(), results: namedOutputs(n.Source)}
	p.branch(n)
	for i, name := range n.Source.Outputs {
		n.Outputs[i] = p.scope.lookup(name)
	}
}

// namedOutputs returns a new list of the outputs that a node does not leave out.
func namedOutputs(n *onnx.Node) []string {
	return slices.DeleteFunc(slices.Clone(n.Outputs), func(name string) bool { return name == "" })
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
	f := p.newFork(n.Source, cond, p.todo)
	for i, arm := range f.arms {
		arm.scope.values[n.Source.Inputs[0]] = lowering.Tensor{Value: arm.b.Full(ir.Bool, float64(1-i), n.In(0).Shape...)}
		arm.push(n.Source, graphs[i])
		arm.enter(graphs[i])
	}
	f.run()
}
