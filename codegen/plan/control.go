package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// scalar returns the value of an int64 or bool scalar as a dim, reading it if need be.
func (p *planner) scalar(v *ir.Value) dim.Dim {
	if known, ok := v.Symbolic(); ok {
		return known[0]
	}
	symbol := p.Program.NewSigned()
	p.add(&Read{symbol, p.operands[v]})
	return symbol
}

// sizesOf adds to bind the actual sizes of n's symbols in the declared shape, and returns it.
func sizesOf(n *ir.Node, declared, actual []dim.Dim, bind *Bind) *Bind {
	for axis, d := range declared {
		if slices.Contains(n.Defines, d) && !slices.Contains(bind.Symbols, d) {
			bind.Symbols, bind.Values = append(bind.Symbols, d), append(bind.Values, actual[axis])
		}
	}
	return bind
}

func (p *planner) bind(bind *Bind) {
	if len(bind.Symbols) > 0 {
		p.add(bind)
	}
}

// joinPlace finds the memory of an output of an If or a Loop.
func (p *planner) joinPlace(v *ir.Value) kernel.Operand {
	if g := p.growths[v]; g != nil {
		p.operands[v] = g.at(v.Type)
	} else {
		p.operands[v] = temp(v.Type)
	}
	return p.operands[v]
}

func (p *planner) branch(n *ir.Node) {
	cond := p.scalar(n.Inputs[0])
	outputs := make([]kernel.Operand, len(n.Outputs))
	placed := make([]bool, len(n.Outputs)) // in memory of its own, whose size the arms do not settle
	taken := map[*kernel.Buffer][]*ir.Value{}
	for i, v := range n.Outputs {
		if p.delivered[v] != nil || p.chooseConstant(n, i, cond) {
			continue
		}
		if p.takeOver(v, taken, nil) {
			outputs[i] = p.operands[v]
			continue
		}
		outputs[i] = p.joinPlace(v)
		_, hasHome := p.homes[v]
		if _, fixed := v.StaticCount(); (hasHome || fixed) && p.growths[v] == nil {
			outputs[i] = p.home(v)
			p.operands[v] = outputs[i]
			placed[i] = true
			p.reserve(outputs[i].Buffer)
		}
	}
	arm := func(r *ir.Region) []*Step {
		return p.blockWithin(taken, func() { p.arm(n, r, outputs, placed) })
	}
	p.add(&If{cond, arm(n.Regions[0]), arm(n.Regions[1])})
}

// arm plans one region of the If n, and moves its results to the outputs.
func (p *planner) arm(n *ir.Node, r *ir.Region, outputs []kernel.Operand, placed []bool) {
	destinations := p.armDestinations(n, r)
	homes := slices.Clone(destinations)
	for i, v := range r.Results {
		if placed[i] && slices.Equal(v.Shape, outputs[i].Shape) {
			homes[i] = outputs[i]
		}
	}
	p.region(r, homes)
	p.current = n
	sizes := &Bind{}
	for i, v := range r.Results {
		sizesOf(n, n.Outputs[i].Shape, v.Shape, sizes)
	}
	p.bind(sizes)
	p.vacateForResults(r.Results, outputs)
	for i, v := range r.Results {
		p.deliver(destinations[i], v)
		if outputs[i].Buffer == nil || p.growths[n.Outputs[i]] != nil {
			continue
		}
		if _, taken := p.scope.tenants[outputs[i].Buffer]; !placed[i] && !taken {
			p.reserveAgain(outputs[i].Buffer)
		}
		p.copy(outputs[i], p.operands[v])
	}
}

// loopPlaces finds the memory of a Loop's outputs. It returns too the buffers that the body may
// overwrite, each with its parameter.
func (p *planner) loopPlaces(n *ir.Node, op *ir.Loop) (outputs []kernel.Operand, writable map[*kernel.Buffer][]*ir.Value) {
	body := n.Regions[0]
	var rereads []*ir.Value // which every iteration must find unchanged
	if len(p.scope.tenants) > 0 {
		rereads = regionReads(body)
	}
	outputs, writable = make([]kernel.Operand, len(n.Outputs)), map[*kernel.Buffer][]*ir.Value{}
	for i, v := range n.Outputs {
		if i >= op.Carried {
			outputs[i] = p.joinPlace(v)
			continue
		}
		p.findGrowth(n, i)
		param := body.Params[1+i]
		if overwriter := p.overwriter(v); overwriter != nil {
			p.operands[v], p.overwriters[overwriter] = p.home(v), true
		} else {
			if !p.fills(p.operands[n.Inputs[2+i]]) || !p.takeOver(v, writable, rereads) {
				p.joinPlace(v)
			}
			if p.growths[v] == nil {
				writable[p.operands[v].Buffer] = []*ir.Value{param}
			}
		}
		outputs[i], p.operands[param] = p.operands[v], p.operands[v]
	}
	return outputs, writable
}

func (p *planner) loop(n *ir.Node, op *ir.Loop) {
	body := n.Regions[0]
	limit, iteration, proceed := p.scalar(n.Inputs[0]), p.Program.NewSigned(), p.Program.NewSigned()
	start := &Bind{[]dim.Dim{iteration, proceed}, []dim.Dim{dim.Zero, p.scalar(n.Inputs[1])}}
	outputs, writable := p.loopPlaces(n, op)
	for i, v := range n.Outputs {
		if i < op.Carried {
			sizesOf(n, v.Shape, n.Inputs[2+i].Shape, start)
		} else {
			sizesOf(n, v.Shape, make([]dim.Dim, v.Rank()), start)
		}
	}
	p.bind(start)
	for i, output := range outputs {
		g := p.growths[n.Outputs[i]]
		if g != nil && p.reserved[g.buffer] {
			continue // an outer loop appends to it too
		}
		if g != nil {
			p.makeRoom(g, output.Type, false)
		}
		p.reserve(output.Buffer)
		if i < op.Carried {
			p.copy(output, p.operands[n.Inputs[2+i]])
		}
	}
	steps := p.blockWithin(writable, func() {
		counter := temp(body.Params[0].Type)
		p.operands[body.Params[0]] = counter
		p.add(&Store{counter, []dim.Dim{iteration}})
		p.region(body, nil)
		p.current = n
		p.bind(&Bind{[]dim.Dim{proceed}, []dim.Dim{p.scalar(body.Results[0])}})
		p.scan(n, outputs[op.Carried:], body.Results[1+op.Carried:], iteration)
		p.carry(n, outputs[:op.Carried], body.Results[1:1+op.Carried])
		p.bind(&Bind{[]dim.Dim{iteration}, []dim.Dim{iteration.Plus(1)}})
	})
	p.add(&Loop{proceed.Mul(dim.Less(iteration, limit)), steps})
}

// scan appends one iteration's results to their stacks.
func (p *planner) scan(n *ir.Node, stacks []kernel.Operand, results []*ir.Value, iteration dim.Dim) {
	for i, v := range results {
		stack := stacks[i]
		if first := sizesOf(n, stack.Shape[1:], v.Shape, &Bind{}); len(first.Symbols) > 0 {
			p.add(&If{Cond: dim.Equal(iteration, dim.Zero), Then: []*Step{p.step(first)}})
		}
		for axis, size := range v.Shape {
			if want := stack.Shape[1+axis]; want != size {
				p.add(&Guard{&ir.Guard{Cond: dim.Equal(size, want), Message: "a scan output changes size from %d to %d", Args: []dim.Dim{want, size}}})
			}
		}
		p.bind(&Bind{stack.Shape[:1], []dim.Dim{iteration.Plus(1)}})
		p.add(&Reserve{Buffer: stack.Buffer, Keep: true})
		top := stack.Slice(0, iteration, dim.One)
		top.Shape, top.Strides = top.Shape[1:], top.Strides[1:]
		p.copy(top, p.operands[v])
	}
}

// carry moves one iteration's results to where the next reads them, all at once: those
// that the move could disturb, through their memory or their sizes, are set aside first.
func (p *planner) carry(n *ir.Node, current []kernel.Operand, results []*ir.Value) {
	resize := &Bind{}
	for i, v := range results {
		sizesOf(n, current[i].Shape, v.Shape, resize)
	}
	next := make([]dim.Dim, len(resize.Symbols))
	for i := range next {
		next[i] = p.Program.NewSize()
	}
	p.bind(&Bind{next, resize.Values})
	sources, stays := make([]kernel.Operand, len(results)), make([]bool, len(results))
	for i, v := range results {
		sources[i] = p.operands[v]
		// What is unchanged, overwritten, appended to or cut short is where it belongs already.
		stays[i] = sources[i].Buffer == current[i].Buffer && sources[i].Offset == dim.Zero && sources[i].IsDense() ||
			p.overwriters[v.Node] && samePlace(current[i], sources[i])
		aliased := slices.ContainsFunc(current, func(o kernel.Operand) bool { return o.Buffer == sources[i].Buffer })
		if stays[i] || len(next) == 0 && !aliased {
			continue
		}
		shape := slices.Clone(current[i].Shape)
		for axis, d := range shape {
			if at := slices.Index(resize.Symbols, d); at >= 0 {
				shape[axis] = next[at]
			}
		}
		aside := kernel.Temp(v.Elem, shape...)
		p.copy(aside, sources[i])
		sources[i] = aside
	}
	p.bind(&Bind{resize.Symbols, next})
	for i, source := range sources {
		if stays[i] {
			continue
		}
		if len(next) > 0 {
			p.reserveAgain(current[i].Buffer)
		}
		p.copy(current[i], source)
	}
}
