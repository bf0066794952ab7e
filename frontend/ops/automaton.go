package ops

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/onnxc/onnxc/frontend/automaton"
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
)

// mostMoves bounds the table of the automata of a node. A pattern that needs more is left to package regexp.
const mostMoves = 1 << 16

// automata is patterns made deterministic, in the form that kernels.automata reads.
type automata struct {
	firstRunes []rune  // of each column of moves but the last
	moves      []int32 // state 0 is dead
}

// Automata returns, for some valid patterns, the operands moves, bounds and starts of the kernels that
// match them. If they are to be searched for, only patterns for which that takes linear time get a start.
func Automata(n *lowering.Node, patterns []string, search bool) []*ir.Value {
	var a automata
	for r := range rune(utf8.RuneSelf + 1) {
		a.firstRunes = append(a.firstRunes, r)
	}
	programs := make([]*syntax.Prog, len(patterns))
	for i, pattern := range patterns {
		programs[i] = plainProgram(pattern, search)
		if programs[i] != nil {
			a.firstRunes = append(a.firstRunes, automaton.Bounds(programs[i])...)
		}
	}
	slices.Sort(a.firstRunes)
	a.firstRunes = slices.Compact(a.firstRunes)
	a.moves = make([]int32, a.width())
	starts := make([]int32, len(patterns))
	for i, program := range programs {
		start := len(a.moves)
		if program != nil && a.add(program) && (!search || a.isSearchable(start)) {
			starts[i] = int32(start)
		} else {
			a.moves = a.moves[:start]
		}
	}
	return []*ir.Value{
		n.Const(ir.TensorOf(a.moves, len(a.moves)/a.width(), a.width())), n.Const(ir.VectorOf(a.firstRunes[utf8.RuneSelf:]...)), n.Const(ir.VectorOf(starts...)),
	}
}

// plainProgram returns nil for a pattern that asks where it stands, as \b does. Anchors around a whole match say nothing.
func plainProgram(pattern string, search bool) *syntax.Prog {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	if parts := parsed.Sub; !search && parsed.Op == syntax.OpConcat {
		if parts[0].Op == syntax.OpBeginText {
			parts[0] = &syntax.Regexp{Op: syntax.OpEmptyMatch}
		}
		if parts[len(parts)-1].Op == syntax.OpEndText {
			parts[len(parts)-1] = &syntax.Regexp{Op: syntax.OpEmptyMatch}
		}
	}
	const mostInstructions = 1000
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > mostInstructions ||
		slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool { return inst.Op == syntax.InstEmptyWidth }) {
		return nil
	}
	return program
}

func (a *automata) width() int { return len(a.firstRunes) + 1 }

// add appends a program's states, the first of which is its start, and reports whether they fit.
func (a *automata) add(program *syntax.Prog) bool {
	first := len(a.moves)
	states := automaton.Determinize(program, automaton.Longest, a.firstRunes, (mostMoves-first)/a.width()+1)
	if states == nil {
		return false
	}
	for _, state := range states[automaton.Start:] {
		for _, next := range state.Next {
			place := first + (next-automaton.Start)*a.width()
			if next == automaton.Dead {
				place = 0
			}
			a.moves = append(a.moves, int32(place))
		}
		accepts := int32(0)
		if state.Accepts {
			accepts = 1
		}
		a.moves = append(a.moves, accepts)
	}
	return true
}

// isSearchable reports whether the last automaton matches no empty text, and reads only a few runes in
// vain, because it cannot go round among states that do not accept.
func (a *automata) isSearchable(start int) bool {
	accepts := func(state int) bool { return a.moves[state+a.width()-1] != 0 }
	entered, left := map[int]bool{}, map[int]bool{}
	var circles func(state int) bool
	circles = func(state int) bool {
		if state == 0 || accepts(state) || left[state] {
			return false
		}
		if entered[state] {
			return true
		}
		entered[state] = true
		defer func() { left[state] = true }()
		return slices.ContainsFunc(a.moves[state:][:a.width()-1], func(next int32) bool { return circles(int(next)) })
	}
	for state := start; state < len(a.moves); state += a.width() {
		if circles(state) {
			return false
		}
	}
	return !accepts(start)
}
