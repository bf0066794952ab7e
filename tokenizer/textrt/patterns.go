package textrt

import (
	"bytes"
	"unicode/utf8"
)

// Pattern is a literal or a regular expression.
type Pattern interface {
	// find returns the first match from s.at on, or -1 and -1.
	find(s *search) (from, to int)
}

// search goes through the matches in a text.
type search struct {
	text    []byte
	at, end int // where to go on, and where the last match ended

	// A long scan notes its state every few bytes, and what came of it. A later one that meets such a note
	// stops there, which keeps the whole search linear.
	outcomes map[checkpoint]int
	trail    []checkpoint
}

type checkpoint struct {
	at    int
	state uint32
}

func (s *search) start(text []byte) { s.text, s.at, s.end, s.outcomes = text, 0, -1, nil }

// next returns the next match, or -1 and -1. An empty one does not count where the last ended.
func (s *search) next(p Pattern) (from, to int) {
	for {
		from, to = p.find(s)
		if from < 0 || to > s.end {
			s.at, s.end = to, to
			return from, to
		}
		if s.at == len(s.text) {
			return -1, -1
		}
		s.at += runeSize(s.text[s.at])
	}
}

// Literal matches its own text, which is not empty.
type Literal struct {
	Text []byte
}

func (l *Literal) find(s *search) (from, to int) {
	i := bytes.Index(s.text[s.at:], l.Text)
	if i < 0 {
		return -1, -1
	}
	return s.at + i, s.at + i + len(l.Text)
}

// The low bits of an Automaton's state. The rest is the place of its row, and state 0 matches nothing.
const (
	Accepts   = 1
	Asks      = 2
	StateBits = 2
)

// AtResumption is the question whether a search has just started or gone on.
const AtResumption = 0

// Automaton is a regular expression made deterministic.
//
// A state's row has the next state for each class of character. But if it Asks, the row is a look-around: the
// first state of what to look for, or AtResumption; how many characters back that starts; and the next states
// if it is there and if it is not.
type Automaton struct {
	Classes RuneTable
	Rows    Table
	Start   uint32
}

func (a *Automaton) find(s *search) (from, to int) {
	for from = s.at; ; from += runeSize(s.text[from]) {
		if to = a.run(s, a.Start, from, false); to >= 0 {
			return from, to
		}
		if from == len(s.text) {
			return -1, -1
		}
	}
}

// checkpointGap is the bytes between the notes of a scan.
const checkpointGap = 16

// run returns the end of the match that starts at a byte, or -1. The text that a look-around matches will
// be read again, so it leaves notes on that too.
func (a *Automaton) run(s *search, state uint32, at int, looking bool) int {
	text, rows, ascii := s.text, a.Rows, a.Classes.Values
	end, trail := -1, len(s.trail)
	for stop := min((at+2*checkpointGap)&^(checkpointGap-1), len(text)); state != 0; {
		if state&Asks != 0 {
			state = a.answer(s, int(state>>StateBits), at)
			continue
		}
		if state&Accepts != 0 {
			end = at
		}
		if at >= stop {
			if at == len(text) {
				break
			}
			if outcome, known := s.outcomes[checkpoint{at, state}]; known {
				end = max(end, outcome)
				break
			}
			s.trail = append(s.trail, checkpoint{at, state})
			stop = min((at+checkpointGap)&^(checkpointGap-1), len(text))
		}
		if b := text[at]; b < utf8.RuneSelf {
			state, at = rows.uint32(int(state>>StateBits)+ascii.uint16(int(b))), at+1
		} else {
			r, size := runeAt(text, at)
			state, at = rows.uint32(int(state>>StateBits)+a.Classes.at(r)), at+size
		}
	}
	if len(s.trail) > trail {
		s.note(trail, end, looking)
	}
	return end
}

// note records how a scan ended, at the checkpoints that it added to the trail.
func (s *search) note(trail, end int, all bool) {
	for _, c := range s.trail[trail:] {
		if c.at <= end && !all {
			continue
		}
		if s.outcomes == nil {
			s.outcomes = map[checkpoint]int{}
		}
		if s.outcomes[c] = end; end < c.at {
			s.outcomes[c] = -1
		}
	}
	s.trail = s.trail[:trail]
}

// answer returns the state that follows a look-around.
func (a *Automaton) answer(s *search, row, at int) uint32 {
	start, back := a.Rows.uint32(row), a.Rows.uint32(row+1)
	for ; back > 0 && at > 0; back-- {
		_, size := utf8.DecodeLastRune(s.text[:at])
		at -= size
	}
	if start == AtResumption && at == s.at || back == 0 && a.run(s, start, at, true) >= 0 {
		return a.Rows.uint32(row + 2)
	}
	return a.Rows.uint32(row + 3)
}
