package portable

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// countedLoop is a loop that a for clause can stand for. Each field is a place in the code.
type countedLoop struct{ start, step int }

// findCountedLoops notes the loops that test their counter before the first trip as they do after
// each, and the instructions that their for clauses replace.
func (f *function) findCountedLoops() {
	f.counted, f.inClause = map[int]countedLoop{}, make([]bool, len(f.Code))
	for at, end := range program.LoopEnds(f.Code) {
		if f.Code[at].Op != program.Loop || f.carriesLanes(at, end) {
			continue
		}
		step, repeat := &f.Code[end-1], &f.Code[end]
		counter := repeat.Args[0]
		life := f.ranges[counter]
		if step.Op != program.IntAdd || step.Dst != counter || step.Args[0] != counter || len(life.Writes) != 2 || life.End != end ||
			life.Start > at || f.changesIn(step.Args[1], at, end) || f.changesIn(repeat.Args[1], at, end) || !f.isPreamble(life.Start+1, at, counter) {
			continue
		}
		guard := life.Start - 1
		for guard >= 0 && f.isPreamble(guard, guard+1, counter) {
			guard--
		}
		start := &f.Code[life.Start]
		// A countdown ends at 0, so it is also one that goes on while the counter is positive.
		test := *repeat
		if isCountdown(step, repeat) {
			test.Relation = program.Greater
		}
		switch {
		case start.Op == program.IntConst && test.Args[1] == 0 && test.Relation.Holds(start.Imm, test.Imm):
		case guard >= 0 && end+1 < len(f.Code) && f.Code[end+1].Op == program.End && isFirstTest(&f.Code[guard], start, &test):
			f.inClause[guard], f.inClause[end+1] = true, true
		default:
			continue
		}
		f.counted[at] = countedLoop{life.Start, end - 1}
		f.inClause[life.Start], f.inClause[end-1] = true, true
	}
}

// carriesLanes reports whether a loop updates a lane from trip to trip, as a sum does. Under a for clause Go
// puts those updates off until the end of the trip, and runs out of registers for their operands.
func (f *function) carriesLanes(start, end int) bool {
	return slices.ContainsFunc(f.Code[start:end], func(in program.Instr) bool {
		class := f.Classes[in.Dst]
		return class != program.Int && class != program.Ptr && f.ranges[in.Dst].Start < start
	})
}

// changesIn reports whether a register, if there is one, is assigned within a loop.
func (f *function) changesIn(r program.Reg, start, end int) bool {
	return r != 0 && f.ranges[r].WrittenIn(start, end)
}

// isPreamble reports whether some instructions only work out values, without the counter. They
// can then run even if the loop does not.
func (f *function) isPreamble(from, to int, counter program.Reg) bool {
	for _, in := range f.Code[from:to] {
		mayTrap := in.Args[program.Base] != 0 || in.Op == program.IntDiv && in.Args[1] != 0
		if in.Op.HasEffect() || mayTrap || len(f.ranges[in.Dst].Writes) != 1 || slices.Contains(in.Args[:], counter) {
			return false
		}
	}
	return true
}

func isCountdown(step, repeat *program.Instr) bool {
	return step.Args[1] == 0 && step.Imm == -1 && repeat.Relation == program.NotEqual && repeat.Args[1] == 0 && repeat.Imm == 0
}

// isFirstTest reports whether guard is an If that applies a loop's test to the counter's first value.
func isFirstTest(guard, start, test *program.Instr) bool {
	switch {
	case guard.Op != program.If:
		return false
	case start.Op == program.IntConst:
		return test.Relation == program.Less && guard.Relation == program.Greater &&
			guard.Args[0] == test.Args[1] && guard.Args[1] == 0 && guard.Imm == start.Imm
	}
	return start.Op == program.Move && guard.Relation == test.Relation &&
		guard.Args[0] == start.Args[0] && guard.Args[1] == test.Args[1] && guard.Imm == test.Imm
}

// loop translates the loop that starts here.
func (f *function) loop() jen.Code {
	counted, isCounted := f.counted[f.at]
	f.at++
	body := f.statements()
	repeat := &f.Code[f.at]
	if !isCounted {
		return jen.For().Block(append(body, jen.If(f.condition(repeat, repeat.Relation.Not())).Block(jen.Break()))...)
	}
	start, step, relation := &f.Code[counted.start], &f.Code[counted.step], repeat.Relation
	first, counter := number(start.Imm), f.name(start.Dst)
	if start.Op == program.Move {
		first = f.scalar(start.Args[0])
	}
	if isCountdown(step, repeat) {
		relation = program.Greater
		if start.Op == program.IntConst && f.ranges[start.Dst].Uses == 2 {
			return jen.For(jen.Range().Add(first)).Block(body...)
		}
	}
	return jen.For(jen.Id(counter).Op(":=").Add(first), f.condition(repeat, relation), jen.Id(counter).Op("+=").Add(f.second(step))).Block(body...)
}
