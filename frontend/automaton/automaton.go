// Package automaton makes regular expressions deterministic, by the subset construction.
package automaton

import (
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"unicode"
)

// Mode says which match counts, of those that start at one place.
type Mode int

const (
	// Longest is the longest match. Captures mean nothing.
	Longest Mode = iota
	// First is the match that backtracking would find. It is the last that the automaton accepts.
	// A capture, which must be empty, is a question about the text around it: the match goes on only after a yes.
	First
)

// State is a state of an automaton.
type State struct {
	Next    []int // by column; or if the state Asks, for yes and for no
	Accepts bool
	Asks    int // the number of a capture, or 0
}

// Every automaton has these states.
const (
	Dead  = 0
	Start = 1
)

// Bounds returns, in no order, the runes that an instruction tells from the rune before.
func Bounds(program *syntax.Prog) (bounds []rune) {
	for _, inst := range program.Inst {
		if len(inst.Rune) == 1 { // it may ignore case
			first := inst.Rune[0]
			bounds = append(bounds, first, first+1)
			for r := unicode.SimpleFold(first); r != first; r = unicode.SimpleFold(r) {
				bounds = append(bounds, r, r+1)
			}
			continue
		}
		for span := range slices.Chunk(inst.Rune, 2) {
			bounds = append(bounds, span[0], span[1]+1)
		}
	}
	return bounds
}

// Determinize returns the states of a program that has no InstEmptyWidth, or nil if there are more than mostStates.
// Each rune of columns stands for all those that the program does not tell from it.
func Determinize(program *syntax.Prog, mode Mode, columns []rune, mostStates int) []State {
	b := builder{program: program, mode: mode, numbers: map[string]int{"[]": Dead}}
	b.subsets = []subset{{}, b.close([]uint32{uint32(program.Start)}, nil)}
	if start := b.subsets[Start]; len(start.instructions) > 0 {
		b.numbers[start.key()] = Start
	}
	states := make([]State, 0, len(b.subsets))
	for i := 0; i < len(b.subsets); i++ {
		if len(b.subsets) > mostStates {
			return nil
		}
		states = append(states, b.state(b.subsets[i], columns))
	}
	return states
}

type builder struct {
	program *syntax.Prog
	mode    Mode
	subsets []subset
	numbers map[string]int
}

// subset is the instructions that read a rune or match. Where those depend on a question, it is instead the
// instructions that lead to them, and the answers so far.
type subset struct {
	instructions []uint32
	asks         int
	answers      map[int]bool
}

func (b *builder) state(s subset, columns []rune) State {
	state := State{Asks: s.asks}
	if s.asks != 0 {
		for _, answer := range []bool{true, false} {
			answers := map[int]bool{s.asks: answer}
			maps.Copy(answers, s.answers)
			state.Next = append(state.Next, b.number(b.close(s.instructions, answers)))
		}
		return state
	}
	for _, r := range columns {
		var next []uint32
		for _, at := range s.instructions {
			if inst := &b.program.Inst[at]; inst.MatchRune(r) {
				next = append(next, inst.Out)
			}
		}
		state.Next = append(state.Next, b.number(b.close(next, nil)))
	}
	state.Accepts = slices.ContainsFunc(s.instructions, func(at uint32) bool { return b.program.Inst[at].Op == syntax.InstMatch })
	return state
}

func (s subset) key() string {
	if s.asks != 0 {
		return fmt.Sprint(s.instructions, s.answers)
	}
	return fmt.Sprint(s.instructions)
}

func (b *builder) number(s subset) int {
	key := s.key()
	if _, known := b.numbers[key]; !known {
		b.numbers[key], b.subsets = len(b.subsets), append(b.subsets, s)
	}
	return b.numbers[key]
}

// close follows some instructions as far as they lead without reading, the preferred way first.
func (b *builder) close(from []uint32, answers map[int]bool) subset {
	var reached []uint32
	seen := map[uint32]bool{}
	pending := slices.Clone(from)
	slices.Reverse(pending)
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[at] {
			continue
		}
		seen[at] = true
		switch inst := b.program.Inst[at]; {
		case inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch:
			pending = append(pending, inst.Arg, inst.Out)
		case inst.Op == syntax.InstCapture && b.mode == First:
			question := int(inst.Arg / 2)
			if yes, answered := answers[question]; !answered {
				return subset{from, question, answers}
			} else if yes {
				pending = append(pending, inst.Out)
			}
		case inst.Op == syntax.InstCapture || inst.Op == syntax.InstNop:
			pending = append(pending, inst.Out)
		case inst.Op == syntax.InstMatch && b.mode == First:
			return subset{instructions: append(reached, at)} // backtracking would never try the rest
		case inst.Op != syntax.InstFail:
			reached = append(reached, at)
		}
	}
	if b.mode == Longest {
		slices.Sort(reached)
	}
	return subset{instructions: reached}
}
