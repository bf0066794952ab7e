package regalloc

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// split says how finely a value has been cut. Spilling a value replaces it
// with copies of a finer kind, which compete for registers in turn.
type split uint8

const (
	whole    split = iota
	perLoop        // fetched before a loop that only reads it
	perBlock       // fetched once in straight-line code
	perUse         // cannot be spilled
)

// origin is the instruction that can make reg again, if there is one.
func (a *allocator) origin(reg program.Reg, r *program.Range) *program.Instr {
	if def := &a.Code[r.Start]; len(r.Writes) == 1 && (isOrigin(def.Op) || a.splits[reg] != whole) {
		return def
	}
	return nil
}

// spillCosts estimates the time that each value would lose in memory.
func (a *allocator) spillCosts(ranges []program.Range) []float64 {
	loops := innermostLoops(a.Code)
	entries := map[int]float64{} // how often each loop is entered
	fetched := map[copyKey]bool{}
	costs := make([]float64, len(a.Classes))
	cheap := make([]bool, len(a.Classes))
	weights := []float64{1}
	for at := range a.Code {
		in := &a.Code[at]
		weight := weights[len(weights)-1]
		for i, arg := range in.Args {
			switch r, loop := &ranges[arg], loops[at]; {
			case arg != 0 && a.splits[arg] == whole && loop > r.Start && a.origin(arg, r) != nil:
				// It would be made again once before the loop.
				if key := (copyKey{arg, loop, perLoop}); !fetched[key] {
					fetched[key] = true
					costs[arg] += entries[loop]
				}
			case arg != 0 && cheap[arg] && a.target.InMemory(in, i):
				costs[arg] += weight / 2
			default:
				costs[arg] += weight
			}
		}
		cheap[in.Dst] = costs[in.Dst] == 0 && (isOrigin(in.Op) || a.splits[in.Dst] != whole)
		if !cheap[in.Dst] {
			costs[in.Dst] += 2 * weight
		}
		if in.Op == program.FMA && in.Args[2] == in.Dst {
			costs[in.Dst] += 6 * weight // the next term of the sum waits for the store
		}
		switch in.Op {
		case program.Loop:
			entries[at] = weight
			weights = append(weights, weight*float64(min(max(in.Imm, 2), 64)))
		case program.If:
			weights = append(weights, weight*3/4)
		case program.Repeat, program.End:
			weights = weights[:len(weights)-1]
		}
	}
	return costs
}

// crowding counts, up to each point, the points where a bank has too many values.
func (a *allocator) crowding(intervals []interval, limit int) []int {
	counts := make([]int, 2*len(a.Code)+1)
	for _, life := range intervals {
		counts[life.start]++
		counts[life.end+1]--
	}
	live, crowded := 0, 0
	for point, change := range counts {
		counts[point] = crowded
		live += change
		if live > limit {
			crowded++
		}
	}
	return counts
}

// chooseVictims marks values to spill, or returns nil if all fit.
func (a *allocator) chooseVictims(all []interval, ranges []program.Range) []bool {
	var victims []bool
	var costs []float64
	for bank, limit := range [...]int{a.target.Ints, a.target.Vecs} {
		intervals := slices.DeleteFunc(slices.Clone(all), func(life interval) bool {
			return a.bank(life.reg) != bank || a.Places[life.reg].Kind != Register
		})
		crowded := a.crowding(intervals, limit)
		if crowded[len(crowded)-1] == 0 {
			continue
		}
		if victims == nil {
			victims, costs = make([]bool, len(a.Classes)), a.spillCosts(ranges)
		}
		var live []interval
		for _, next := range intervals {
			live = append(slices.DeleteFunc(live, func(life interval) bool { return life.end < next.start }), next)
			if len(live) <= limit {
				continue
			}
			best, lowest := -1, math.Inf(1)
			for i, life := range live {
				score := costs[life.reg] / math.Sqrt(float64(crowded[life.end+1]-crowded[life.start]))
				if score < lowest && a.relieves(life.reg, next.start) {
					best, lowest = i, score
				}
			}
			victims[live[best].reg] = true
			live = slices.Delete(live, best, best+1)
		}
	}
	return victims
}

// relieves reports whether spilling reg can free its register at that point.
func (a *allocator) relieves(reg program.Reg, point int) bool {
	in := &a.Code[point/2]
	if point%2 == 1 {
		return a.splits[reg] != perUse && (in.Dst != reg || in.Op == program.Const && a.splits[reg] == whole)
	}
	return a.splits[reg] != perUse && !slices.Contains(in.Args[:], reg)
}

// spiller rewrites the code around one round's victims.
type spiller struct {
	*allocator
	ranges        []program.Range
	loops, ends   []int
	before, after [][]program.Instr // by instruction
	copies        map[copyKey]program.Reg
	blockStart    int
}

// copyKey names the copy of a value that serves a loop, or the code after some instruction.
type copyKey struct {
	reg   program.Reg
	since int
	split split
}

func (a *allocator) spill(victims []bool, ranges []program.Range) {
	s := spiller{
		allocator: a, ranges: ranges, loops: innermostLoops(a.Code), ends: program.LoopEnds(a.Code),
		before: make([][]program.Instr, len(a.Code)), after: make([][]program.Instr, len(a.Code)),
		copies: map[copyKey]program.Reg{},
	}
	// homes says how each victim is fetched.
	homes := make([]*program.Instr, len(victims))
	for reg, chosen := range victims {
		if !chosen {
			continue
		}
		if def := a.origin(program.Reg(reg), &ranges[reg]); def != nil {
			home := *def
			homes[reg], *def = &home, program.Instr{}
		} else {
			slot := a.newReg(a.Classes[reg], perUse)
			a.Places[slot].Kind = Slot
			homes[reg] = &program.Instr{Op: program.Move, Args: [6]program.Reg{slot}}
		}
	}
	for at := range a.Code {
		s.rewrite(at, homes)
	}
	code := make([]program.Instr, 0, len(a.Code)*5/4)
	for at := range a.Code {
		code = append(code, s.before[at]...)
		if a.Code[at].Op != program.Nop {
			code = append(code, a.Code[at])
		}
		code = append(code, s.after[at]...)
	}
	a.Code = code
}

func (s *spiller) rewrite(at int, homes []*program.Instr) {
	in := &s.Code[at]
	original := in.Args
	for i, arg := range original {
		if homes[arg] == nil {
			continue
		}
		if first := slices.Index(original[:], arg); first < i {
			in.Args[i] = in.Args[first]
			continue
		}
		in.Args[i] = s.fetch(at, i, homes[arg])
	}
	if homes[in.Dst] != nil {
		slot := homes[in.Dst].Args[0]
		if in.Op == program.Move && s.Places[in.Args[0]].Kind == Register {
			in.Dst = slot
		} else {
			in.Dst = s.newReg(s.Classes[slot], perUse)
			s.after[at] = append(s.after[at], program.Instr{Op: program.Move, Dst: slot, Args: [6]program.Reg{in.Dst}})
		}
	}
	if in.Op.IsControl() {
		s.blockStart = at
	}
}

// fetch gives the stand-in for a spilled argument.
func (s *spiller) fetch(at, arg int, home *program.Instr) program.Reg {
	in := &s.Code[at]
	reg := in.Args[arg]
	r := &s.ranges[reg]
	key, where := copyKey{reg, at, perUse}, at
	inMemory := home.Op == program.Move || home.Op == program.Const || home.Op == program.Arg
	switch loop := s.loops[at]; {
	case s.splits[reg] == whole && loop > r.Start && !r.WrittenIn(loop, s.ends[loop]):
		key, where = copyKey{reg, loop, perLoop}, loop
	case inMemory && s.canFold(in, arg):
		if home.Op == program.Move {
			return home.Args[0]
		}
		operand := s.newReg(s.Classes[reg], perUse)
		s.Places[operand] = Place{Kind: Origin, Source: home}
		return operand
	case s.splits[reg] < perBlock:
		written, _ := slices.BinarySearch(r.Writes, at)
		key = copyKey{reg, max(s.blockStart, r.Writes[written-1]), perBlock}
	}
	if s.copies[key] == 0 {
		fetch := *home
		fetch.Dst = s.newReg(s.Classes[reg], key.split)
		s.before[where] = append(s.before[where], fetch)
		s.copies[key] = fetch.Dst
	}
	return s.copies[key]
}
