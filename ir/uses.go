package ir

import "slices"

func (n *Node) isUnused() bool {
	return !slices.ContainsFunc(n.Outputs, func(v *Value) bool { return v.Uses > 0 }) && !n.HasEffect()
}

// releaseUnused releases the unused nodes from position mark on.
func (b *Builder) releaseUnused(mark int) {
	for _, n := range slices.Backward(b.Region.Nodes[mark:]) {
		if n.isUnused() {
			release(n)
		}
	}
}

// release takes back a dead node's uses of its inputs.
func release(n *Node) {
	if n.released {
		return
	}
	n.released = true
	for _, v := range n.Inputs {
		v.Uses--
		if v.Node != nil && v.Node.isUnused() {
			release(v.Node)
		}
	}
}

// Sweep removes dead nodes and counts the uses of every value. A Loop counts as one more use of
// each computed value that its body reads from outside, since it may read it many times. So a rule
// that moves work to its sole reader moves none into a loop.
func (p *Program) Sweep() {
	reset := func(values []*Value) {
		for _, v := range values {
			v.Uses = 0
		}
	}
	reset(p.Body.Params)
	p.Body.Walk(func(n *Node) {
		n.released = false
		reset(n.Outputs)
		for _, r := range n.Regions {
			reset(r.Params)
		}
	})
	sweep(p.Body)
}

func sweep(r *Region) {
	for _, v := range r.Results {
		v.Uses++
	}
	for i, n := range slices.Backward(r.Nodes) {
		if n.isUnused() {
			r.Nodes[i] = nil
			continue
		}
		for _, v := range n.Inputs {
			v.Uses++
		}
		for _, inner := range n.Regions {
			sweep(inner)
		}
		if _, isLoop := n.Op.(*Loop); isLoop {
			countRereads(n.Regions[0])
		}
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n *Node) bool { return n == nil })
}

// countRereads adds a use to the values that a loop's body takes from outside, but for constants.
func countRereads(body *Region) {
	seen := map[*Value]bool{} // defined inside, or counted
	define := func(values []*Value) {
		for _, v := range values {
			seen[v] = true
		}
	}
	define(body.Params)
	body.Walk(func(n *Node) {
		define(n.Outputs)
		for _, r := range n.Regions {
			define(r.Params)
		}
	})
	body.Walk(func(n *Node) {
		for _, v := range n.Inputs {
			if !seen[v] && !v.IsConstant() {
				seen[v] = true
				v.Uses++
			}
		}
	})
}

// Users returns the nodes that read each value, in order, once for each input that does.
// A region's results are uses without a user.
func (p *Program) Users() map[*Value][]*Node {
	users := map[*Value][]*Node{}
	p.Body.Walk(func(n *Node) {
		for _, v := range n.Inputs {
			users[v] = append(users[v], n)
		}
	})
	return users
}
