package vec

import (
	"math/bits"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Int is a Go int (so 32 bits on some machines), either a constant or known at
// run time. The zero Int is the constant 0. Arithmetic on constants gives
// constants, so one description serves static and dynamic extents.
type Int struct {
	b     *Builder
	reg   program.Reg
	value int64
}

// Const is the constant n. It belongs to no builder.
func Const(n int) Int { return Int{value: int64(n)} }

// Const reports x's value if it is a constant.
func (x Int) Const() (n int, ok bool) { return int(x.value), x.reg == 0 }

// Is reports whether x is the constant n.
func (x Int) Is(n int) bool { return x.reg == 0 && x.value == int64(n) }

// Value is what x holds now, whatever is assigned to x later.
func (x Int) Value() Int {
	if x.reg != 0 {
		x.reg = x.b.snapshot(x.reg)
	}
	return x
}

// IntVar makes a variable.
func (b *Builder) IntVar(initial Int) Int {
	return Int{b: b, reg: b.variable(program.Int, initial.copying())}
}

// SetInt assigns x to the variable v.
func (b *Builder) SetInt(v, x Int) { b.assign(v.reg, x.copying()) }

func (x Int) copying() program.Instr {
	if x.reg == 0 {
		return program.Instr{Op: program.IntConst, Imm: x.value}
	}
	return move(x.reg)
}

func (b *Builder) intReg(x Int) program.Reg {
	if x.reg == 0 {
		return b.pure(program.Int, x.copying())
	}
	return x.reg
}

// maxImmediate bounds the constants and offsets that stay inside instructions.
const maxImmediate = 1 << 30

func isImmediate(n int64) bool { return -maxImmediate < n && n < maxImmediate }

func (b *Builder) intInstr(op program.Op, x, y Int) program.Instr {
	if y.reg == 0 && isImmediate(y.value) {
		return program.Instr{Op: op, Args: [6]program.Reg{b.intReg(x)}, Imm: y.value}
	}
	return program.Instr{Op: op, Args: [6]program.Reg{b.intReg(x), b.intReg(y)}}
}

// binary applies op, for which a right operand of identity changes nothing.
func (x Int) binary(op program.Op, y Int, identity int) Int {
	if x.reg == 0 && y.reg == 0 {
		return Int{value: op.Fold(x.value, y.value)}
	}
	if x.reg == 0 && op.Commutes() {
		x, y = y, x
	}
	if y.Is(identity) {
		return x.Value()
	}
	b := x.b
	if b == nil {
		b = y.b
	}
	return Int{b: b, reg: b.pure(program.Int, b.intInstr(op, x, y))}
}

func (x Int) log2() (Int, bool) {
	return Const(bits.TrailingZeros64(uint64(x.value))), x.reg == 0 && x.value > 0 && x.value&(x.value-1) == 0
}

// Add is x + y.
func (x Int) Add(y Int) Int { return x.binary(program.IntAdd, y, 0) }

// Plus is x + n.
func (x Int) Plus(n int) Int { return x.Add(Const(n)) }

// Sub is x - y.
func (x Int) Sub(y Int) Int {
	if y.reg == 0 {
		return x.Add(Int{value: -y.value})
	}
	return x.binary(program.IntSub, y, 0)
}

// Mul is x * y.
func (x Int) Mul(y Int) Int {
	if x.reg == 0 {
		x, y = y, x
	}
	if y.Is(0) {
		return y
	}
	if shift, ok := y.log2(); ok {
		return x.Shl(shift)
	}
	return x.binary(program.IntMul, y, 1)
}

// Times is x * n.
func (x Int) Times(n int) Int { return x.Mul(Const(n)) }

// Div is x / y, for x >= 0 and y > 0 only. A constant y needs no division.
func (x Int) Div(y Int) Int {
	if shift, ok := y.log2(); ok {
		return x.Shr(shift)
	}
	if x.Is(0) || y.Is(0) { // An empty extent divides only in code that never runs.
		return Const(0)
	}
	return x.binary(program.IntDiv, y, 1)
}

// CeilDiv is x / y rounded up, for x >= 0 and y > 0 only.
func (x Int) CeilDiv(y Int) Int { return x.Add(y.Plus(-1)).Div(y) }

// Mod is x % y, for x >= 0 and y > 0 only. It shares its work with Div.
func (x Int) Mod(y Int) Int {
	if _, ok := y.log2(); ok {
		return x.And(y.Plus(-1))
	}
	return x.Sub(x.Div(y).Mul(y))
}

// And is x & y.
func (x Int) And(y Int) Int {
	if x.Is(0) || y.Is(0) {
		return Const(0)
	}
	return x.binary(program.IntAnd, y, -1)
}

// Shl is x << y, for y below the width of an int.
func (x Int) Shl(y Int) Int { return x.binary(program.IntShl, y, 0) }

// Shr is x >> y, keeping the sign, for y below the width of an int.
func (x Int) Shr(y Int) Int { return x.binary(program.IntShr, y, 0) }

// Min is the lesser of x and y.
func (x Int) Min(y Int) Int { return x.Lt(y).Select(x, y) }

// Max is the greater of x and y.
func (x Int) Max(y Int) Int { return x.Gt(y).Select(x, y) }

// Select is x if c holds and y if not, without a branch.
func (c Cond) Select(x, y Int) Int {
	if holds, known := c.Known(); holds {
		return x.Value()
	} else if known || x == y {
		return y.Value()
	}
	b := c.x.b
	if b == nil {
		b = c.y.b
	}
	chosen, other := b.intReg(x), b.intReg(y)
	in := b.compare(program.IntSelect, c)
	in.Args[2], in.Args[3] = chosen, other
	return Int{b: b, reg: b.pure(program.Int, in)}
}

// LoadInt reads a U8, I8, U16, I16, I32 or I64. Where an int has 32 bits, an
// I64 saturates.
func (b *Builder) LoadInt(t Type, p Ptr) Int {
	b.require(isInteger(t), "LoadInt needs an integer type")
	return Int{b: b, reg: b.define(program.Int, b.access(program.IntLoad, t, p))}
}

// StoreInt writes the low bits of x as a U8, I8, U16, I16, I32 or I64.
func (b *Builder) StoreInt(t Type, p Ptr, x Int) {
	b.require(isInteger(t), "StoreInt needs an integer type")
	in := b.access(program.IntStore, t, p)
	in.Args[0] = b.intReg(x)
	b.emit(in)
}

func isInteger(t Type) bool { return t >= I32 && t <= I16 || t == I64 }

// Ptr is an address within, or at some distance from, a pointer parameter's
// buffer or a Local.
type Ptr struct {
	b      *Builder
	reg    program.Reg
	offset int64
}

// At is the address a constant number of bytes on. It costs nothing, and if p
// is a variable it moves when p does.
func (p Ptr) At(bytes int) Ptr {
	p.offset += int64(bytes)
	return p
}

// Add is the value of p + bytes.
func (p Ptr) Add(bytes Int) Ptr { return p.Index(bytes, 1) }

// Index is the value of p + i*size. Sizes 1, 2, 4 and 8 are free in an access on amd64.
func (p Ptr) Index(i Int, size int) Ptr {
	if size != 1 && size != 2 && size != 4 && size != 8 {
		i, size = i.Times(size), 1
	}
	if i.reg == 0 {
		p.reg = p.b.snapshot(p.reg)
		p.offset += i.value * int64(size)
		return p
	}
	p.reg = p.b.pure(program.Ptr, program.Instr{Op: program.Offset, Args: [6]program.Reg{p.reg, i.reg}, Scale: uint8(size)})
	return p
}

func (p Ptr) copying() program.Instr {
	if p.offset == 0 {
		return move(p.reg)
	}
	in := p.b.intInstr(program.Offset, Int{b: p.b, reg: p.reg}, Int{value: p.offset})
	in.Scale = 1
	return in
}

// whole is a register that holds p, constant offset included.
func (p Ptr) whole() program.Reg {
	if p.offset == 0 {
		return p.reg
	}
	return p.b.pure(program.Ptr, p.copying())
}

// PtrVar makes a variable.
func (b *Builder) PtrVar(initial Ptr) Ptr {
	return Ptr{b: b, reg: b.variable(program.Ptr, initial.copying())}
}

// SetPtr assigns p to the variable v.
func (b *Builder) SetPtr(v, p Ptr) {
	p.offset -= v.offset
	b.assign(v.reg, p.copying())
}

// Advance moves the variable v on by some bytes, which may be negative.
func (b *Builder) Advance(v Ptr, bytes Int) {
	if !bytes.Is(0) {
		b.SetPtr(v, v.Add(bytes))
	}
}
