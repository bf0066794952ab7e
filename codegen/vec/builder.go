package vec

import (
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Builder records one kernel for one machine.
type Builder struct {
	target.Machine

	program  *program.Program
	blocks   []*block   // those still open, outermost first
	regs     []register // by program.Reg
	loopName string     // from Over, until a loop takes it
	known    map[program.Instr]program.Reg

	splats   map[program.Reg]uint32 // the short constants whose lanes are alike
	extended map[program.Reg]Vec    // for a short mask, the long one that it was made from
}

type block struct {
	code           []program.Instr
	depth          int
	isLoop, closed bool
}

type register struct {
	block      *block
	variable   bool
	belowLanes bool // an integer known to be from 0 to Lanes-1
}

func newBuilder(m target.Machine, p *program.Program) *Builder {
	p.Lanes, p.Fused = m.Lanes, m.FusesProducts()
	p.Classes = []program.Class{program.Int}
	return &Builder{
		Machine: m,
		program: p,
		blocks:  []*block{{}},
		regs:    []register{{block: &block{closed: true}}},
		known:   map[program.Instr]program.Reg{},

		splats:   map[program.Reg]uint32{},
		extended: map[program.Reg]Vec{},
	}
}

func (b *Builder) finish() *program.Program {
	b.program.Code = b.blocks[0].code
	b.program.Simplify()
	return b.program
}

func (b *Builder) current() *block { return b.blocks[len(b.blocks)-1] }

func (b *Builder) emit(in program.Instr) { b.emitIn(b.current(), in) }

func (b *Builder) emitIn(to *block, in program.Instr) {
	for _, arg := range in.Args {
		b.require(arg == 0 || !b.regs[arg].block.closed, "a value is used after its block has ended")
	}
	to.code = append(to.code, in)
}

func (b *Builder) defineIn(to *block, class program.Class, in program.Instr) program.Reg {
	in.Dst = b.program.NewReg(class)
	isRemainder := in.Op == program.IntAnd && in.Args[1] == 0 && in.Imm >= 0 && in.Imm < int64(b.Lanes)
	b.regs = append(b.regs, register{block: to, belowLanes: isRemainder})
	b.emitIn(to, in)
	return in.Dst
}

// define computes a value here and now.
func (b *Builder) define(class program.Class, in program.Instr) program.Reg {
	return b.defineIn(b.current(), class, in)
}

// pure computes a value that depends on its arguments alone, unless it is
// already known, and outside as many loops as those arguments allow. An open
// block joins its parent only when it ends, so the end of the parent is the
// place just before it.
func (b *Builder) pure(class program.Class, in program.Instr) program.Reg {
	depth := 0
	for _, arg := range in.Args {
		if arg == 0 {
			continue
		}
		if b.regs[arg].variable {
			return b.define(class, in)
		}
		depth = max(depth, b.regs[arg].block.depth)
	}
	if reg, ok := b.known[in]; ok && !b.regs[reg].block.closed {
		return reg
	}
	mayTrap := in.Op == program.IntDiv && in.Args[1] != 0
	if mayTrap || depth >= len(b.blocks) {
		depth = len(b.blocks) - 1
	}
	for in.Op != program.Arg && in.Op != program.Local && depth+1 < len(b.blocks) && !b.blocks[depth+1].isLoop {
		depth++
	}
	reg := b.defineIn(b.blocks[depth], class, in)
	b.known[in] = reg
	return reg
}

func move(from program.Reg) program.Instr {
	return program.Instr{Op: program.Move, Args: [6]program.Reg{from}}
}

// snapshot is what reg holds now, as a value.
func (b *Builder) snapshot(reg program.Reg) program.Reg {
	if !b.regs[reg].variable {
		return reg
	}
	return b.define(b.program.Classes[reg], move(reg))
}

func (b *Builder) variable(class program.Class, initial program.Instr) program.Reg {
	reg := b.define(class, initial)
	b.regs[reg].variable = true
	return reg
}

func (b *Builder) assign(to program.Reg, in program.Instr) {
	b.require(b.regs[to].variable, "assignment to something that is not a variable")
	b.require(!b.regs[to].block.closed, "a variable is assigned after its block has ended")
	in.Dst = to
	b.emit(in)
}

// nested records a block that starts with the given instruction.
func (b *Builder) nested(opening program.Instr, body func()) []program.Instr {
	inner := &block{depth: len(b.blocks), isLoop: opening.Op == program.Loop}
	b.blocks = append(b.blocks, inner)
	b.emit(opening)
	body()
	b.blocks = b.blocks[:inner.depth]
	inner.closed = true
	return inner.code
}

func (b *Builder) place(code []program.Instr) {
	b.current().code = append(b.current().code, code...)
}
