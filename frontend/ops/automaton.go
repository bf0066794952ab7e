package ops

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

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
			a.splitColumns(programs[i])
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

// splitColumns starts a column wherever an instruction tells a rune from the one before.
func (a *automata) splitColumns(program *syntax.Prog) {
	for _, inst := range program.Inst {
		if len(inst.Rune) == 1 { // it may ignore case
			first := inst.Rune[0]
			a.firstRunes = append(a.firstRunes, first, first+1)
			for r := unicode.SimpleFold(first); r != first; r = unicode.SimpleFold(r) {
				a.firstRunes = append(a.firstRunes, r, r+1)
			}
			continue
		}
		for span := range slices.Chunk(inst.Rune, 2) {
			a.firstRunes = append(a.firstRunes, span[0], span[1]+1)
		}
	}
}

// add appends a program's states, the first of which is its start, and reports whether they fit.
func (a *automata) add(program *syntax.Prog) bool {
	first := len(a.moves)
	var states [][]uint32
	places := map[string]int32{"[]": 0}
	place := func(instructions []uint32) int32 {
		state := closure(program, instructions)
		key := fmt.Sprint(state)
		if _, ok := places[key]; !ok {
			places[key], states = int32(first+len(states)*a.width()), append(states, state)
		}
		return places[key]
	}
	if place([]uint32{uint32(program.Start)}) == 0 {
		return false
	}
	for i := 0; i < len(states); i++ {
		if first+len(states)*a.width() > mostMoves {
			return false
		}
		for _, r := range a.firstRunes {
			var next []uint32
			for _, at := range states[i] {
				if inst := &program.Inst[at]; inst.MatchRune(r) {
					next = append(next, inst.Out)
				}
			}
			a.moves = append(a.moves, place(next))
		}
		accepts := int32(0)
		if slices.ContainsFunc(states[i], func(at uint32) bool { return program.Inst[at].Op == syntax.InstMatch }) {
			accepts = 1
		}
		a.moves = append(a.moves, accepts)
	}
	return true
}

// closure returns, in order, the instructions that read a rune or match, and that these lead to without reading.
func closure(program *syntax.Prog, pending []uint32) (reached []uint32) {
	seen := map[uint32]bool{}
	for i := 0; i < len(pending); i++ {
		at := pending[i]
		if seen[at] {
			continue
		}
		seen[at] = true
		switch inst := program.Inst[at]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstFail:
		default:
			reached = append(reached, at)
		}
	}
	slices.Sort(reached)
	return reached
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
