package program

import "slices"

// Range is where in the code a register is live and how it is used.
type Range struct {
	Start, End int // first assignment; last mention, or the end of a loop that it lives through
	Uses       int
	Writes     []int // every assignment
}

// WrittenIn reports whether the register is assigned strictly between two places.
func (r *Range) WrittenIn(after, before int) bool {
	i, _ := slices.BinarySearch(r.Writes, after+1)
	return i < len(r.Writes) && r.Writes[i] < before
}

// Ranges gives each register's range.
func Ranges(code []Instr, registers int) []Range {
	ranges := make([]Range, registers)
	firstWrites := make([]int, registers)
	ends := LoopEnds(code)
	var open []int
	mention := func(r *Range, at int) {
		r.End = max(r.End, at)
		for _, loop := range open {
			if loop > r.Start {
				r.End = max(r.End, ends[loop])
				break
			}
		}
	}
	for at := range code {
		in := &code[at]
		for _, arg := range in.Args {
			if arg != 0 {
				ranges[arg].Uses++
				mention(&ranges[arg], at)
			}
		}
		if in.Dst != 0 {
			r := &ranges[in.Dst]
			if r.Writes == nil {
				r.Start, r.Writes = at, firstWrites[in.Dst:in.Dst:in.Dst+1]
			}
			r.Writes = append(r.Writes, at)
			mention(r, at)
		}
		switch in.Op {
		case Loop:
			open = append(open, at)
		case Repeat:
			open = open[:len(open)-1]
		}
	}
	return ranges
}

// LoopEnds gives, at the place of each Loop, the place of its Repeat.
func LoopEnds(code []Instr) []int {
	ends := make([]int, len(code))
	var open []int
	for at := range code {
		switch code[at].Op {
		case Loop:
			open = append(open, at)
		case Repeat:
			ends[open[len(open)-1]] = at
			open = open[:len(open)-1]
		}
	}
	return ends
}

// Simplify removes dead code and needless copies.
func (p *Program) Simplify() {
	p.RemoveDead()
	p.forwardCopies()
	p.assignDirectly()
	p.RemoveDead()
}

// RemoveDead drops instructions on which no effect depends.
func (p *Program) RemoveDead() {
	live := make([]bool, len(p.Classes))
	needed := make([]bool, len(p.Code))
	for changed := true; changed; {
		changed = false
		for at := len(p.Code) - 1; at >= 0; at-- {
			in := &p.Code[at]
			if needed[at] || !in.Op.HasEffect() && (in.Dst == 0 || !live[in.Dst]) {
				continue
			}
			needed[at], changed = true, true
			for _, arg := range in.Args {
				live[arg] = true
			}
		}
	}
	kept := p.Code[:0]
	for at := range p.Code {
		if !needed[at] {
			continue
		}
		if p.Code[at].Op == End {
			if kept[len(kept)-1].Op == Else {
				kept = kept[:len(kept)-1]
			}
			if kept[len(kept)-1].Op == If {
				kept = kept[:len(kept)-1]
				continue
			}
		}
		kept = append(kept, p.Code[at])
	}
	p.Code = kept
}

// forwardCopies reads a copy's source instead, where that has not changed.
func (p *Program) forwardCopies() {
	ranges := Ranges(p.Code, len(p.Classes))
	source := make([]Reg, len(p.Classes))
	for at := range p.Code {
		in := &p.Code[at]
		for i, arg := range in.Args {
			if source[arg] != 0 {
				in.Args[i] = source[arg]
			}
		}
		if in.Op != Move {
			continue
		}
		if r := &ranges[in.Dst]; len(r.Writes) == 1 && !ranges[in.Args[0]].WrittenIn(at, r.End) {
			source[in.Dst] = in.Args[0]
			*in = Instr{}
		}
	}
}

// assignDirectly turns "t = f(...); v = t" into "v = f(...)". Where t comes
// from a chain of single uses, the allocator's hints do the rest.
func (p *Program) assignDirectly() {
	ranges := Ranges(p.Code, len(p.Classes))
	mentioned := make([]int, len(p.Classes))
	blockStart := -1
	for at := range p.Code {
		in := &p.Code[at]
		if in.Op.IsControl() {
			blockStart = at
		}
		dst := in.Dst
		if in.Op == Move {
			r := &ranges[in.Args[0]]
			if r.Uses == 1 && len(r.Writes) == 1 && r.Start > blockStart && mentioned[dst] <= r.Start &&
				ranges[dst].Start != at && p.Code[r.Start].Dst == in.Args[0] {
				p.Code[r.Start].Dst = dst
				*in = Instr{}
			}
		}
		for _, arg := range in.Args {
			mentioned[arg] = at
		}
		mentioned[dst] = at + 1
	}
}
