package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ties holds what rounds of lowering have shown about the dynamic axes of the inputs.
// Their symbols have the same IDs in every round.
type ties struct {
	names  map[dim.Dim]string  // of every symbol that may be tied; "" if it has none
	first  map[string]dim.Dim  // the first symbol of each name
	solved map[dim.Dim]dim.Dim // in terms of symbols that are not solved
}

func newTies() *ties {
	return &ties{names: map[dim.Dim]string{}, first: map[string]dim.Dim{}, solved: map[dim.Dim]dim.Dim{}}
}

// declare records the symbol of an input axis, and returns what is to stand for it.
func (t *ties) declare(symbol dim.Dim, name string) dim.Dim {
	t.names[symbol] = name
	if _, seen := t.first[name]; !seen && name != "" {
		t.first[name] = symbol
	}
	return t.resolve(symbol)
}

func (t *ties) resolve(d dim.Dim) dim.Dim {
	return d.Substitute(func(symbol dim.Dim) dim.Dim {
		if value, ok := t.solved[symbol]; ok {
			return value
		}
		return symbol
	})
}

func (t *ties) has(symbol dim.Dim) bool {
	_, ok := t.names[symbol]
	return ok
}

// learn solves for the input symbols that the program requires to be equal to something,
// given further dims that are zero, and reports whether there are new ones.
func (t *ties) learn(p *ir.Program, zeros []dim.Dim) bool {
	before := len(t.solved)
	zeros = slices.Concat(zeros, requiredZeros(p.Body))
	// One solution may make an earlier equation linear.
	for count := -1; count != len(t.solved); {
		count = len(t.solved)
		for _, zero := range zeros {
			t.solve(t.resolve(zero))
		}
	}
	return len(t.solved) > before
}

// requiredZeros returns dims that are zero whenever r runs to its end.
func requiredZeros(r *ir.Region) []dim.Dim {
	var zeros []dim.Dim
	for _, n := range r.Nodes {
		switch op := n.Op.(type) {
		case *ir.Guard:
			if a := op.Cond.Atom(); a != nil && a.Kind == dim.KindIsZero {
				zeros = append(zeros, a.Args[0])
			}
		case *ir.If:
			other := requiredZeros(n.Regions[1])
			zeros = append(zeros, slices.DeleteFunc(requiredZeros(n.Regions[0]), func(d dim.Dim) bool { return !slices.Contains(other, d) })...)
		}
	}
	return zeros
}

// solve eliminates a symbol if zero is linear in input symbols and makes that one a sum of
// the others. Of two that are equal, the earlier stays.
func (t *ties) solve(zero dim.Dim) {
	var symbol, value dim.Dim
	for _, term := range zero.Terms() {
		candidate := term.Atoms[0].Dim()
		if len(term.Atoms) > 1 || !t.has(candidate) {
			return
		}
		quotient, exact := zero.DivExact(dim.Of(term.Coef))
		rest := candidate.Sub(quotient)
		if least, _ := rest.Bounds(); exact && 0 <= least && least <= dim.MaxSize {
			symbol, value = candidate, rest
		}
	}
	if symbol == dim.Zero {
		return
	}
	t.solved[symbol] = value
	for other, old := range t.solved {
		t.solved[other] = t.resolve(old)
	}
}
