package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// Rule looks at a node and returns values, built with b, to take the place of its
// outputs, or nil to keep it. They must have the outputs' types.
//
// The node's inputs are already rewritten, and Uses is current on all that precedes it.
type Rule func(b *Builder, n *Node) []*Value

// Budget counts the changes that passes make, and allows only so many.
type Budget struct{ Limit, Used int }

// IsSpent reports whether no further change is allowed. A nil Budget allows any number.
func (b *Budget) IsSpent() bool { return b != nil && b.Used >= b.Limit }

// Spend counts one change, if that is allowed. A pass asks before each that it makes without Rewrite.
func (b *Budget) Spend() (allowed bool) {
	if b.IsSpent() {
		return false
	}
	if b != nil {
		b.Used++
	}
	return true
}

// limit returns a rule that counts against the budget.
func (b *Budget) limit(rule Rule) Rule {
	return func(builder *Builder, n *Node) []*Value {
		if b.IsSpent() {
			return nil
		}
		outputs := rule(builder, n)
		if outputs != nil {
			b.Spend()
		}
		return outputs
	}
}

// Rewrite applies a rule to every node in order, inner regions first, and then removes
// what is dead. It reports whether the rule replaced anything. New nodes are not revisited.
func (p *Program) Rewrite(rule Rule) bool {
	p.Sweep()
	changed := rewriteRegion(&Builder{Program: p, Region: p.Body}, p.Budget.limit(rule))
	p.Sweep()
	return changed
}

func rewriteRegion(b *Builder, rule Rule) (changed bool) {
	nodes := b.Region.Nodes
	b.Region.Nodes = make([]*Node, 0, len(nodes))
	for _, n := range nodes {
		resolve(n.Inputs)
		n.markConstant()
		for _, r := range n.Regions {
			inner := b.Nested()
			inner.Region = r
			changed = rewriteRegion(inner, rule) || changed
		}
		b.Origins = n.Origins
		mark := len(b.Region.Nodes)
		outputs := b.recompose(n)
		if outputs == nil {
			outputs = rule(b, n)
		}
		if outputs == nil {
			// Whatever the rule built before it gave up must not count as a use.
			b.releaseUnused(mark)
			b.Region.Nodes = append(b.Region.Nodes, n)
			if guard, ok := n.Op.(*Guard); ok {
				b.Learn(guard.Cond)
			}
			continue
		}
		changed = true
		for i, v := range n.Outputs {
			b.replace(v, outputs[i])
		}
		b.releaseUnused(mark)
		release(n)
	}
	resolve(b.Region.Results)
	return changed
}

// replace has the readers of v, which are yet to be visited, read another value.
func (b *Builder) replace(v, by *Value) {
	by = b.respell(by, v.Shape)
	if by.Elem.Storage() != v.Elem.Storage() || !slices.Equal(by.Shape, v.Shape) {
		panic("ir: a rule replaces " + v.Node.Op.Name() + " " + v.String() + " by " + by.String())
	}
	v.replacement = by
	by.Uses += v.Uses
}

// respell returns v with exactly these dims, if guards have shown them to equal its own, or
// they are sums grouped in another way. The builder may have chosen either spelling.
func (b *Builder) respell(v *Value, shape []dim.Dim) *Value {
	knownEqual := func(x, y dim.Dim) bool { return dim.MayEqual(x, y) || b.Facts().Equal(x, y) == dim.One }
	if slices.Equal(v.Shape, shape) || !slices.EqualFunc(v.Shape, shape, knownEqual) {
		return v
	}
	return b.View(v, IdentityView(v.Rank()), shape)
}

// recompose keeps views in normal form after their inputs were replaced.
func (b *Builder) recompose(n *Node) []*Value {
	if view, ok := n.Op.(*View); ok {
		if _, chained := OpOf[*View](n.Inputs[0]); chained {
			return []*Value{b.view(n.Inputs[0], view, n.Output().Type)}
		}
	}
	return nil
}

func resolve(values []*Value) {
	for i := range values {
		for values[i].replacement != nil {
			values[i] = values[i].replacement
		}
	}
}

// Widen gives every value its storage type. Lowering needs the narrow types; passes do not.
func (p *Program) Widen() {
	widen := func(values []*Value) {
		for _, v := range values {
			v.Elem = v.Elem.Storage()
		}
	}
	widen(p.Body.Params)
	p.Body.Walk(func(n *Node) {
		widen(n.Outputs)
		for _, r := range n.Regions {
			widen(r.Params)
		}
	})
	p.Rewrite(func(b *Builder, n *Node) []*Value {
		if view, ok := n.Op.(*View); ok {
			return []*Value{b.View(n.Inputs[0], view, n.Output().Shape)}
		}
		return nil
	})
}

// maxRounds bounds the passes that repeat until nothing changes.
const maxRounds = 32

// RewriteRepeatedly applies the rule until it changes nothing.
func (p *Program) RewriteRepeatedly(rule Rule) {
	for range maxRounds {
		if !p.Rewrite(rule) {
			return
		}
	}
}

// One adapts a rule's single replacement, or nil, to Rule.
func One(v *Value) []*Value {
	if v == nil {
		return nil
	}
	return []*Value{v}
}

// Inherit makes v's node stand for others.
func Inherit(v *Value, others ...*Node) *Value {
	v.Node.Origins = nil
	v.Node.AddOrigins(others...)
	return v
}
