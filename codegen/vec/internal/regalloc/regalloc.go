// Package regalloc gives a program's values machine registers, and memory
// where those run out.
//
// In structured code each value lives over one interval, so a linear scan
// succeeds whenever few enough values are live at every point. Spilling brings
// that about first.
package regalloc

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Target describes an instruction set.
type Target struct {
	Ints, Vecs int  // registers to give out
	Indexed    bool // addresses may have an index register
	// OverwritesAddend says that a multiply-add cannot overwrite a factor.
	// Unless it overwrites its addend, its result takes its spare register.
	OverwritesAddend bool
	// NeedsTemp reports whether the instruction needs a spare vector register.
	NeedsTemp func(in *program.Instr) bool
	// InMemory reports whether that argument may be the instruction's one memory operand.
	InMemory func(in *program.Instr, arg int) bool
	// Spreads, if set, reports whether that operand may be one element for all lanes.
	Spreads func(in *program.Instr) bool
}

// Kind is a kind of Place.
type Kind uint8

// Only a Move's destination, and arguments that the target allows, are outside registers.
const (
	Register  Kind = iota
	Slot           // on the stack; integers and vectors are numbered apart
	Origin         // wherever Source, a Const or an Arg, would read it from
	Addressed      // at the address of the instruction that uses it
	Spread         // the same, as one element for all lanes
)

// Place is where a value is.
type Place struct {
	Kind   Kind
	Number int
	Source *program.Instr
}

// Allocation is a program with a place for every value. A destination may
// share its register with any argument that is not needed afterwards.
type Allocation struct {
	*program.Program
	Places             []Place // by Reg
	IntSlots, VecSlots int
}

type allocator struct {
	Allocation
	target Target
	splits []split // by Reg
}

// Allocate rewrites p for the target.
func Allocate(p *program.Program, target Target) Allocation {
	a := &allocator{Allocation: Allocation{Program: p}, target: target}
	a.Places = make([]Place, len(p.Classes))
	a.splits = make([]split, len(p.Classes))
	a.prepare()
	for {
		a.addTemps()
		ranges := a.ranges()
		intervals := a.intervals(ranges)
		victims := a.chooseVictims(intervals, ranges)
		if victims == nil {
			a.scan(intervals)
			return a.Allocation
		}
		a.spill(victims, ranges)
	}
}

func (a *allocator) ranges() []program.Range { return program.Ranges(a.Code, len(a.Classes)) }

func (a *allocator) newReg(class program.Class, s split) program.Reg {
	a.Places = append(a.Places, Place{})
	a.splits = append(a.splits, s)
	return a.NewReg(class)
}

// interval is a value's life in points: instruction i reads at point 2i and
// writes at 2i+1.
type interval struct {
	reg        program.Reg
	start, end int
}

// intervals lists the lives of the values in registers and slots, by start.
func (a *allocator) intervals(ranges []program.Range) []interval {
	var list []interval
	for at := range a.Code {
		in := &a.Code[at]
		if in.Temp != 0 {
			list = append(list, interval{in.Temp, 2 * at, 2*at + 1})
		}
		if r := &ranges[in.Dst]; in.Dst != 0 && r.Start == at {
			list = append(list, interval{in.Dst, 2*at + 1, max(2*r.End, 2*r.Writes[len(r.Writes)-1]+1)})
		}
	}
	return list
}

// bank is 0 for the integer registers and 1 for the vector registers.
func (a *allocator) bank(reg program.Reg) int {
	if a.Classes[reg] == program.Vec {
		return 1
	}
	return 0
}

func (a *allocator) scan(intervals []interval) {
	var busyUntil [2][2][]int // by kind of place, bank and number
	for _, life := range intervals {
		place := &a.Places[life.reg]
		busy := &busyUntil[place.Kind][a.bank(life.reg)]
		place.Number = slices.IndexFunc(*busy, func(end int) bool { return end < life.start })
		// Reusing an argument's register saves a copy in two-operand instructions.
		in := &a.Code[life.start/2]
		for _, arg := range [...]program.Reg{in.Args[1], in.Args[0], in.Args[2], in.Args[3]} {
			hint := a.Places[arg]
			if arg != 0 && hint.Kind == place.Kind && a.bank(arg) == a.bank(life.reg) && (*busy)[hint.Number] < life.start {
				place.Number = hint.Number
			}
		}
		if a.target.OverwritesAddend && (in.Op == program.FMA || in.Op == program.FNMA) && life.reg == in.Dst &&
			place.Number != a.Places[in.Args[2]].Number {
			place.Number = a.Places[in.Temp].Number
		}
		if place.Number < 0 {
			place.Number = len(*busy)
			*busy = append(*busy, 0)
		}
		(*busy)[place.Number] = life.end
	}
	a.IntSlots, a.VecSlots = len(busyUntil[Slot][0]), len(busyUntil[Slot][1])
}
