package regalloc

import "github.com/onnxc/onnxc/codegen/vec/program"

// prepare shapes the code for real registers and operands.
func (a *allocator) prepare() {
	a.initialiseDirectly()
	a.accumulateInPlace()
	if a.target.Indexed {
		a.foldIndexes()
	}
	a.RemoveDead()
	a.foldLoads()
	a.RemoveDead()
}

// addTemps runs after each round of spilling too, which changes operands.
func (a *allocator) addTemps() {
	for at := range a.Code {
		if a.Code[at].Temp == 0 && a.target.NeedsTemp(&a.Code[at]) {
			a.Code[at].Temp = a.newReg(program.Vec, perUse)
		}
	}
}

// isOrigin reports whether the operation can be repeated anywhere.
func isOrigin(op program.Op) bool {
	return op == program.Const || op == program.Arg || op == program.IntConst || op == program.Local
}

// initialiseDirectly fetches a constant or a parameter again instead of
// keeping it in a register to be copied.
func (a *allocator) initialiseDirectly() {
	ranges := a.ranges()
	for at := range a.Code {
		in := &a.Code[at]
		if in.Op != program.Move {
			continue
		}
		if r := &ranges[in.Args[0]]; len(r.Writes) == 1 && isOrigin(a.Code[r.Start].Op) {
			dst := in.Dst
			*in = a.Code[r.Start]
			in.Dst = dst
		}
	}
}

// accumulateInPlace keeps a chain of multiply-adds that ends in a variable in that variable.
func (a *allocator) accumulateInPlace() {
	ranges := a.ranges()
	fused := func(in *program.Instr) bool { return in.Op == program.FMA || in.Op == program.FNMA }
	mentioned := make([]int, len(a.Classes))
	blockStart := -1
	for at := range a.Code {
		in := &a.Code[at]
		if in.Op.IsControl() {
			blockStart = at
		}
		v := in.Dst
		for link := in; fused(link) && ranges[v].Start < at && link.Args[0] != v && link.Args[1] != v; {
			r := &ranges[link.Args[2]]
			if r.Uses != 1 || len(r.Writes) != 1 || r.Start < blockStart || r.Start < mentioned[v] || !fused(&a.Code[r.Start]) {
				break
			}
			link.Args[2] = v
			link = &a.Code[r.Start]
			link.Dst = v
		}
		for _, arg := range in.Args {
			mentioned[arg] = at
		}
		mentioned[v] = at + 1
	}
}

// innermostLoops gives the place of the Loop around each instruction, or -1.
func innermostLoops(code []program.Instr) []int {
	loops := make([]int, len(code))
	current := -1
	for at := range code {
		loops[at] = current
		switch code[at].Op {
		case program.Loop:
			current = at
		case program.Repeat:
			current = loops[current]
		}
	}
	return loops
}

// foldIndexes moves pointer arithmetic into the accesses of the same loop.
func (a *allocator) foldIndexes() {
	const maxUses = 8 // beyond which one register and shorter encodings win
	ranges, loops := a.ranges(), innermostLoops(a.Code)
	for at := range a.Code {
		in := &a.Code[at]
		r := &ranges[in.Args[program.Base]]
		if len(r.Writes) != 1 || r.Uses > maxUses || loops[r.Start] != loops[at] || in.Op == program.Gather {
			continue
		}
		sum := &a.Code[r.Start]
		base, index := sum.Args[0], sum.Args[1]
		if sum.Op == program.Offset && index != 0 && !ranges[base].WrittenIn(r.Start, at) && !ranges[index].WrittenIn(r.Start, at) {
			in.Args[program.Base], in.Args[program.Index], in.Scale = base, index, sum.Scale
		}
	}
}

// canFold reports whether the argument can become a memory operand now.
func (a *allocator) canFold(in *program.Instr, arg int) bool {
	for i, reg := range in.Args {
		if a.Places[reg].Kind != Register || i != arg && reg == in.Args[arg] {
			return false
		}
	}
	return a.Places[in.Dst].Kind == Register && (in.Op == program.Move || a.target.InMemory(in, arg))
}

// foldLoads makes memory operands of the loads and constants that are used once.
func (a *allocator) foldLoads() {
	ranges, loops := a.ranges(), innermostLoops(a.Code)
	barrier := -1
	for at := range a.Code {
		in := &a.Code[at]
		for i, arg := range in.Args[:program.Base] {
			r := &ranges[arg]
			if r.Uses != 1 || len(r.Writes) != 1 || in.Op == program.Move || !a.canFold(in, i) {
				continue
			}
			def := a.Code[r.Start]
			whole := def.Op == program.Load && def.Type == program.F32 && int(def.Count) == a.Lanes
			spread := def.Op == program.Broadcast && !def.Long && a.target.Spreads != nil && a.target.Spreads(in)
			switch base, index := def.Args[program.Base], def.Args[program.Index]; {
			case (def.Op == program.Const || def.Op == program.Arg) && loops[r.Start] == loops[at]:
				a.Places[arg] = Place{Kind: Origin, Source: &def}
			case (whole || spread) && r.Start > barrier &&
				!ranges[base].WrittenIn(r.Start, at) && !ranges[index].WrittenIn(r.Start, at):
				a.Places[arg].Kind = Addressed
				if spread {
					a.Places[arg].Kind = Spread
				}
				in.Args[program.Base], in.Args[program.Index], in.Scale, in.Offset = base, index, def.Scale, def.Offset
			default:
				continue
			}
			a.Code[r.Start] = program.Instr{}
		}
		if in.Op.IsControl() || in.Op.Stores() {
			barrier = at
		}
	}
}
