// Package pattern compiles the regular expressions of tokenizer.json, which have Oniguruma's syntax, to automata.
package pattern

import (
	"regexp/syntax"

	"github.com/onnxc/onnxc/tokenizer/chars"
)

// Expr is a regular expression.
type Expr struct {
	op       syntax.Op // OpCharClass, OpConcat, OpAlternate, OpRepeat, or OpCapture for a look-around
	set      chars.Set
	parts    []*Expr
	min, max int // of a repeat; -1 is no limit
	lazy     bool

	back    int // characters, where a look-around looks behind
	negated bool
}

// One matches a character of a set.
func One(set chars.Set) *Expr { return &Expr{op: syntax.OpCharClass, set: set} }

// Sequence matches its parts in turn.
func Sequence(parts ...*Expr) *Expr { return group(syntax.OpConcat, parts) }

// Either matches the first of its parts that lets the rest match.
func Either(parts ...*Expr) *Expr { return group(syntax.OpAlternate, parts) }

func group(op syntax.Op, parts []*Expr) *Expr {
	if len(parts) == 1 {
		return parts[0]
	}
	return &Expr{op: op, parts: parts}
}

// Star matches as many as it can.
func Star(x *Expr) *Expr { return repeat(x, 0, -1) }

// Plus matches as many as it can, and at least one.
func Plus(x *Expr) *Expr { return repeat(x, 1, -1) }

func repeat(x *Expr, least, most int) *Expr {
	return &Expr{op: syntax.OpRepeat, parts: []*Expr{x}, min: least, max: most}
}

// ahead matches nothing, where x follows.
func ahead(x *Expr) *Expr { return &Expr{op: syntax.OpCapture, parts: []*Expr{x}} }

// behind matches nothing, after an x that has a fixed length.
func behind(x *Expr) *Expr { return &Expr{op: syntax.OpCapture, parts: []*Expr{x}, back: x.length()} }

// not turns a look-around into its opposite.
func not(look *Expr) *Expr {
	opposite := *look
	opposite.negated = !look.negated
	return &opposite
}

// resumption matches nothing, where the search goes on.
func resumption() *Expr { return &Expr{op: syntax.OpCapture} }

// length returns the characters in every match, or -1 if they vary.
func (x *Expr) length() int {
	switch x.op {
	case syntax.OpCharClass:
		return 1
	case syntax.OpCapture:
		return 0
	}
	total := 0
	for i, part := range x.parts {
		switch n := part.length(); {
		case n < 0, x.op == syntax.OpRepeat && x.min != x.max, x.op == syntax.OpAlternate && i > 0 && n != total:
			return -1
		case x.op == syntax.OpRepeat:
			total = min(n*x.min, mostInstructions)
		case x.op == syntax.OpAlternate:
			total = n
		default:
			total += n
		}
	}
	return total
}

// size returns about how many instructions x takes, or mostInstructions if it takes more.
func (x *Expr) size() int {
	total := 1
	for _, part := range x.parts {
		total += part.size() * max(x.min, x.max, 1)
	}
	return min(total, mostInstructions)
}

// atomic returns what (?>x) matches: x's first match, and no other. It is nil if an automaton cannot tell.
func atomic(x *Expr) *Expr {
	if x.length() >= 0 {
		return x
	}
	if x.op != syntax.OpRepeat || x.lazy || x.parts[0].length() <= 0 {
		return nil
	}
	part := x.parts[0]
	if x.max < 0 {
		return Sequence(x, not(ahead(part)))
	}
	return Either(repeat(part, x.max, x.max), Sequence(x, not(ahead(part))))
}
