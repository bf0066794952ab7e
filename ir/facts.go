package ir

import (
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

// facts is what the guards so far have established, here and in enclosing regions.
type facts struct {
	outer *facts
	holds map[dim.Dim]bool     // conditions
	floor map[dim.Dim]int64    // least values, of dims without a constant term
	reads map[*Value][]dim.Dim // what ReadDims gave for each value
}

// Facts compares dims in the light of the guards that precede a builder's position.
type Facts struct{ f *facts }

// Facts returns what is known at the builder's position.
func (b *Builder) Facts() Facts { return Facts{&b.facts} }

// Holds reports whether a condition is known to be true.
func (k Facts) Holds(cond dim.Dim) bool {
	for f := k.f; f != nil; f = f.outer {
		if f.holds[cond] {
			return true
		}
	}
	return cond.IsConst() && cond != dim.Zero
}

// AtMost reports whether a <= b is known.
func (k Facts) AtMost(a, b dim.Dim) bool {
	if dim.AtMost(a, b) {
		return true
	}
	if max(a.Offset(), b.Offset()) > 1<<62 || min(a.Offset(), b.Offset()) < -1<<62 {
		return false // their difference may overflow
	}
	gap := b.Sub(a)
	for f := k.f; f != nil; f = f.outer {
		if least, ok := f.floor[gap.Variable()]; ok && least+gap.Offset() >= 0 {
			return true
		}
	}
	return false
}

// decide returns cond, or its value if that is known.
func (k Facts) decide(cond dim.Dim) dim.Dim {
	switch {
	case k.Holds(cond):
		return dim.One
	case k.Holds(dim.Not(cond)):
		return dim.Zero
	}
	return cond
}

// Less is dim.Less, decided where the facts allow.
func (k Facts) Less(a, b dim.Dim) dim.Dim {
	cond := k.decide(dim.Less(a, b))
	switch {
	case cond.IsConst():
	case k.AtMost(b, a):
		return dim.Zero
	case !a.HasSigned() && k.AtMost(a.Plus(1), b):
		return dim.One
	}
	return cond
}

// LessEqual is dim.LessEqual, decided where the facts allow.
func (k Facts) LessEqual(a, b dim.Dim) dim.Dim { return dim.Not(k.Less(b, a)) }

// Equal is dim.Equal, decided where the facts allow.
func (k Facts) Equal(a, b dim.Dim) dim.Dim {
	cond := k.decide(dim.Equal(a, b))
	if !cond.IsConst() && (k.Less(a, b) == dim.One || k.Less(b, a) == dim.One) {
		return dim.Zero
	}
	return cond
}

// Min is dim.Min, decided where the facts allow.
func (k Facts) Min(a, b dim.Dim) dim.Dim {
	switch {
	case k.AtMost(a, b):
		return a
	case k.AtMost(b, a):
		return b
	}
	return dim.Min(a, b)
}

// Max is dim.Max, decided where the facts allow.
func (k Facts) Max(a, b dim.Dim) dim.Dim {
	switch {
	case k.AtMost(a, b):
		return b
	case k.AtMost(b, a):
		return a
	}
	return dim.Max(a, b)
}

// Learn records that a condition holds from here on, without checking it.
func (b *Builder) Learn(cond dim.Dim) {
	if b.holds == nil {
		b.holds, b.floor = map[dim.Dim]bool{}, map[dim.Dim]int64{}
	}
	b.holds[cond] = true
	nonnegative, ok := asInequality(cond)
	if !ok {
		return
	}
	variable, least := nonnegative.Variable(), -nonnegative.Offset()
	if old, ok := b.floor[variable]; !ok || least > old {
		b.floor[variable] = least
	}
}

// asInequality returns d if the condition says that d >= 0.
func asInequality(cond dim.Dim) (d dim.Dim, ok bool) {
	if a := cond.Atom(); a != nil && a.Kind == dim.KindPositive {
		return a.Args[0].Plus(-1), true
	}
	if a := dim.Not(cond).Atom(); a != nil && a.Kind == dim.KindPositive {
		return a.Args[0].Times(-1), true
	}
	return dim.Zero, false
}

// Require makes sure of a condition: at compile time if it is constant, else by a guard.
// Each "%d" in message stands for one of args.
func (b *Builder) Require(cond dim.Dim, message string, args ...dim.Dim) {
	switch b.Facts().decide(cond) {
	case dim.One:
	case dim.Zero:
		for _, arg := range args {
			message = strings.Replace(message, "%d", arg.Format(b.Program.symbolTexts()), 1)
		}
		panic(&TypeError{Message: message, Unmet: true})
	default:
		b.Append(b.NewNode(&Guard{cond, message, args}, nil))
		b.Learn(cond)
	}
}

// Unify requires two dims to be equal and returns the simpler. The two "%d" in message
// stand for them. Conform then gives a value the chosen dim.
func (b *Builder) Unify(x, y dim.Dim, message string) dim.Dim {
	b.Require(b.Facts().Equal(x, y), message, x, y)
	if complexity(y) < complexity(x) {
		return y
	}
	return x
}

// complexity ranks the spellings of a size: a function counts for more than a symbol, and
// depending on data for more than any ordinary number of those.
func complexity(d dim.Dim) int {
	const ofSize, ofSigned, ofFunction, ofData = 1, 2, 3, 100
	score := 0
	for _, t := range d.Terms() {
		for _, a := range t.Atoms {
			switch a.Kind {
			case dim.KindSize:
				score += ofSize
			case dim.KindSigned:
				score += ofSigned
			default:
				score += ofFunction
			}
		}
	}
	if d.HasSigned() {
		score += ofData
	}
	return score
}

func (f *facts) recallRead(v *Value) ([]dim.Dim, bool) {
	for ; f != nil; f = f.outer {
		if ds, ok := f.reads[v]; ok {
			return ds, true
		}
	}
	return nil, false
}

func (f *facts) rememberRead(v *Value, ds []dim.Dim) {
	if f.reads == nil {
		f.reads = map[*Value][]dim.Dim{}
	}
	f.reads[v] = ds
}
