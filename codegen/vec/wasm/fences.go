package wasm

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// V8's TurboFan, which Node 20 has, does a block's loads first and its arithmetic last, whatever their order.
// An unrolled product then spills most of what it loads, and takes half as long again. A fence ends the block:
// it is a branch that is never taken, to code that needs the results so far. It costs any engine a comparison.

// planFences returns, by instruction, the vectors that a fence before it needs.
// There is one wherever a load would otherwise find no register.
func planFences(p *program.Program, ranges []program.Range) map[int][]program.Reg {
	fences, start := map[int][]program.Reg{}, 0
	for at := 0; at <= len(p.Code); at++ {
		if at == len(p.Code) || p.Code[at].Op.IsControl() {
			planBlock(p, ranges, start, at, fences)
			start = at + 1
		}
	}
	return fences
}

func planBlock(p *program.Program, ranges []program.Range, start, end int, fences map[int][]program.Reg) {
	// Constants, and what the block does not mention, are taken to lie in memory.
	needsRegister := func(r program.Reg) bool {
		return r != 0 && p.Classes[r] == program.Vec && (len(ranges[r].Writes) > 1 || p.Code[ranges[r].Start].Op != program.Const)
	}
	var live, computed []program.Reg
	for at := start; at < end; at++ {
		for _, r := range p.Code[at].Args {
			if needsRegister(r) && ranges[r].Start < start {
				live = including(live, r)
			}
		}
	}
	held := len(live) // if the loads since the last fence came first
	for at := start; at < end; at++ {
		in := &p.Code[at]
		switch {
		case in.Op == program.Load || in.Op == program.Broadcast:
			if held >= target.Wasm.Registers && held > len(live) && len(computed) > 0 {
				// Any result that one fence left out, the engine would move past it.
				fences[at], held = slices.Clone(computed), len(live)
			}
			live, held = including(live, in.Dst), held+1
		case in.Op == program.Move && needsRegister(in.Dst):
			live = including(live, in.Dst)
		case needsRegister(in.Dst):
			live, computed = including(live, in.Dst), including(computed, in.Dst)
		}
		isDead := func(r program.Reg) bool { return ranges[r].End <= at }
		live, computed = slices.DeleteFunc(live, isDead), slices.DeleteFunc(computed, isDead)
		if in.Op.Stores() && len(computed) == 0 { // a store keeps its place, and so does what it needs
			held = len(live)
		}
	}
}

func including(set []program.Reg, r program.Reg) []program.Reg {
	if slices.Contains(set, r) {
		return set
	}
	return append(set, r)
}

// fence has some vectors computed before a load. It asks whether the load's base is a number that is too low to be one.
// The question differs from fence to fence and from trip to trip, or the engine would know the answer.
func (f *function) fence(load *program.Instr, vectors []program.Reg) {
	const lowNumbers = 64
	f.fences++
	f.address(load)
	f.int32(int32(f.fences % lowNumbers))
	f.op(i32Eq)
	f.index(ifThen, noResults)
	f.index(localGet, argumentsLocal)
	f.get(vectors...)
	for range vectors[1:] {
		f.op(v128Or)
	}
	f.access(v128Store, 0)
	f.op(unreachable, end)
}
