package vec

import (
	"encoding/binary"
	"math"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Vec is Lanes lanes of 32 bits, which each operation reads as float32 or as
// int32. A mask is a Vec whose lanes are all ones or all zeros.
//
// A long Vec has as many lanes, of 64 bits. The operations on floats read it as
// float64, and those named I64 as int64. Comparisons give short masks all the
// same. Operations that only move bits [Builder.Extend] a short operand to go
// with a long one.
type Vec struct{ reg, high program.Reg }

// IsSet reports whether v is other than the zero Vec, which no operation accepts.
func (v Vec) IsSet() bool { return v.reg != 0 }

func instr(op program.Op, args ...Vec) program.Instr {
	in := program.Instr{Op: op}
	for i, arg := range args {
		if !arg.IsSet() {
			panic("vec: a Vec was never set")
		}
		if arg.IsLong() {
			panic("vec: an operation on short vectors is given a long one")
		}
		in.Args[i] = arg.reg
	}
	return in
}

func (b *Builder) apply(op program.Op, args ...Vec) Vec {
	return Vec{reg: b.pure(program.Vec, instr(op, args...))}
}

// Var makes a variable.
func (b *Builder) Var(initial Vec) Vec {
	if initial.IsLong() {
		return b.inParts(func(i int) Vec { return Vec{reg: b.variable(b.longClass(), b.onPart(i, program.Move, initial))} })
	}
	return Vec{reg: b.variable(program.Vec, instr(program.Move, initial))}
}

// Set assigns x to the variable v. Set(v, Add(v, x)) is one instruction.
func (b *Builder) Set(v, x Vec) { b.update(v, program.Move, x) }

func (b *Builder) update(v Vec, op program.Op, args ...Vec) {
	if !v.IsLong() {
		b.assign(v.reg, instr(op, args...))
		return
	}
	for i := range b.parts() {
		b.assign(v.part(i).reg, b.onPart(i, op, args...))
	}
}

// Value is what v holds now, whatever is assigned to v later.
func (b *Builder) Value(v Vec) Vec {
	if v.IsLong() {
		return b.inParts(func(i int) Vec { return b.Value(v.part(i)) })
	}
	return Vec{reg: b.snapshot(v.reg)}
}

// Accumulate adds x*y to the variable acc.
func (b *Builder) Accumulate(acc, x, y Vec) { b.update(acc, program.FMA, x, y, acc) }

func (b *Builder) constant(lane func(i int) uint32) Vec {
	table := make([]byte, 0, 4*target.MaxLanes)
	for i := range b.Lanes {
		table = binary.LittleEndian.AppendUint32(table, lane(i))
	}
	return Vec{reg: b.pure(program.Vec, program.Instr{Op: program.Const, Table: string(table)})}
}

// Zero has no bit set.
func (b *Builder) Zero() Vec { return b.SplatBits(0) }

// Splat is a constant in every lane. Ask for constants where they are used:
// they stay in registers only while there are some to spare.
func (b *Builder) Splat(x float32) Vec { return b.SplatBits(math.Float32bits(x)) }

// SplatI32 is a constant in every lane.
func (b *Builder) SplatI32(x int32) Vec { return b.SplatBits(uint32(x)) }

// SplatBits is a constant in every lane.
func (b *Builder) SplatBits(x uint32) Vec {
	v := b.constant(func(int) uint32 { return x })
	b.splats[v.reg] = x
	return v
}

// SplatInt is int32(x) in every lane.
func (b *Builder) SplatInt(x Int) Vec {
	if x.reg == 0 {
		return b.SplatI32(int32(x.value))
	}
	return b.apply(program.SplatInt, Vec{reg: x.reg})
}

// Floats is a constant with lane(i) in lane i.
func (b *Builder) Floats(lane func(i int) float32) Vec {
	return b.constant(func(i int) uint32 { return math.Float32bits(lane(i)) })
}

// Iota has the int32 i in lane i.
func (b *Builder) Iota() Vec { return b.constant(func(i int) uint32 { return uint32(i) }) }

// Add is x + y.
func (b *Builder) Add(x, y Vec) Vec { return b.applyFloat(program.Add, x, y) }

// Sub is x - y.
func (b *Builder) Sub(x, y Vec) Vec { return b.applyFloat(program.Sub, x, y) }

// Mul is x * y.
func (b *Builder) Mul(x, y Vec) Vec { return b.applyFloat(program.Mul, x, y) }

// Div is x / y.
func (b *Builder) Div(x, y Vec) Vec { return b.applyFloat(program.Div, x, y) }

// Sqrt is the square root.
func (b *Builder) Sqrt(x Vec) Vec { return b.applyFloat(program.Sqrt, x) }

// FMA is x*y + z. Unless FusesProducts, the product may be rounded first.
func (b *Builder) FMA(x, y, z Vec) Vec { return b.applyFloat(program.FMA, x, y, z) }

// FNMA is z - x*y. Unless FusesProducts, the product may be rounded first.
func (b *Builder) FNMA(x, y, z Vec) Vec { return b.applyFloat(program.FNMA, x, y, z) }

// Min is the lesser, or NaN if either is. Zeros count as equal.
func (b *Builder) Min(x, y Vec) Vec { return b.applyFloat(program.Min, x, y) }

// Max is the greater, or NaN if either is. Zeros count as equal.
func (b *Builder) Max(x, y Vec) Vec { return b.applyFloat(program.Max, x, y) }

// MinFast is Min in one instruction, but gives either operand if one is NaN.
func (b *Builder) MinFast(x, y Vec) Vec { return b.applyFloat(program.MinFast, x, y) }

// MaxFast is Max in one instruction, but gives either operand if one is NaN.
func (b *Builder) MaxFast(x, y Vec) Vec { return b.applyFloat(program.MaxFast, x, y) }

// AtMost is Min in one instruction, for a limit that is not NaN. A NaN x is kept.
func (b *Builder) AtMost(x, limit Vec) Vec { return b.applyFloat(program.AtMost, limit, x) }

// AtLeast is Max in one instruction, for a limit that is not NaN. A NaN x is kept.
func (b *Builder) AtLeast(x, limit Vec) Vec { return b.applyFloat(program.AtLeast, limit, x) }

// AboveOr is x where it is greater than the limit, and the limit elsewhere, also for a NaN x.
func (b *Builder) AboveOr(x, limit Vec) Vec {
	if b.Family == target.X86 || b.Family == target.WebAssembly { // its maximum is the second operand unless the first is greater
		return b.applyFloat(program.AtLeast, x, limit)
	}
	return b.Select(b.Greater(x, limit), x, limit)
}

// Clamp is AtLeast low, then AtMost high.
func (b *Builder) Clamp(x, low, high Vec) Vec { return b.AtMost(b.AtLeast(x, low), high) }

// Abs clears the sign.
func (b *Builder) Abs(x Vec) Vec {
	if x.IsLong() {
		return b.And(x, b.SplatI64(math.MaxInt64))
	}
	return b.apply(program.Abs, x)
}

// Neg flips the sign.
func (b *Builder) Neg(x Vec) Vec {
	if x.IsLong() {
		return b.Xor(x, b.SplatI64(math.MinInt64))
	}
	return b.apply(program.Neg, x)
}

// Floor rounds down.
func (b *Builder) Floor(x Vec) Vec { return b.applyFloat(program.Floor, x) }

// Ceil rounds up.
func (b *Builder) Ceil(x Vec) Vec { return b.applyFloat(program.Ceil, x) }

// Trunc rounds towards zero.
func (b *Builder) Trunc(x Vec) Vec { return b.applyFloat(program.Trunc, x) }

// Round rounds to the nearest integer, ties to even.
func (b *Builder) Round(x Vec) Vec { return b.applyFloat(program.Round, x) }

// Equal is the mask of x == y.
func (b *Builder) Equal(x, y Vec) Vec { return b.mask(program.CmpEqual, x, y) }

// NotEqual is the mask of x != y, which is set for NaN.
func (b *Builder) NotEqual(x, y Vec) Vec { return b.mask(program.CmpNotEqual, x, y) }

// Less is the mask of x < y.
func (b *Builder) Less(x, y Vec) Vec { return b.mask(program.CmpLess, x, y) }

// LessEqual is the mask of x <= y.
func (b *Builder) LessEqual(x, y Vec) Vec { return b.mask(program.CmpLessEqual, x, y) }

// Greater is the mask of x > y.
func (b *Builder) Greater(x, y Vec) Vec { return b.Less(y, x) }

// IsNaN is the mask of the lanes that are NaN.
func (b *Builder) IsNaN(x Vec) Vec { return b.NotEqual(x, x) }

// Select is x where the mask is set and y elsewhere.
func (b *Builder) Select(mask, x, y Vec) Vec { return b.applyBits(program.Select, mask, x, y) }

// And is x & y.
func (b *Builder) And(x, y Vec) Vec { return b.applyBits(program.And, x, y) }

// Or is x | y.
func (b *Builder) Or(x, y Vec) Vec { return b.applyBits(program.Or, x, y) }

// Xor is x ^ y.
func (b *Builder) Xor(x, y Vec) Vec { return b.applyBits(program.Xor, x, y) }

// AndNot is x &^ y.
func (b *Builder) AndNot(x, y Vec) Vec { return b.applyBits(program.AndNot, y, x) }

// Not flips every bit.
func (b *Builder) Not(x Vec) Vec { return b.Xor(x, b.SplatI32(-1)) }

// AddI32 is x + y, wrapping.
func (b *Builder) AddI32(x, y Vec) Vec { return b.apply(program.AddI32, x, y) }

// SubI32 is x - y, wrapping.
func (b *Builder) SubI32(x, y Vec) Vec { return b.apply(program.SubI32, x, y) }

// MulI32 is x * y, wrapping.
func (b *Builder) MulI32(x, y Vec) Vec { return b.apply(program.MulI32, x, y) }

// MinI32 is the lesser.
func (b *Builder) MinI32(x, y Vec) Vec { return b.apply(program.MinI32, x, y) }

// MaxI32 is the greater.
func (b *Builder) MaxI32(x, y Vec) Vec { return b.apply(program.MaxI32, x, y) }

// EqualI32 is the mask of x == y.
func (b *Builder) EqualI32(x, y Vec) Vec { return b.apply(program.EqualI32, x, y) }

// GreaterI32 is the mask of x > y.
func (b *Builder) GreaterI32(x, y Vec) Vec { return b.apply(program.GreaterI32, x, y) }

// LessI32 is the mask of x < y.
func (b *Builder) LessI32(x, y Vec) Vec { return b.GreaterI32(y, x) }

// ShiftLeftBy shifts each lane by its own count, from 0 to 31.
func (b *Builder) ShiftLeftBy(x, counts Vec) Vec { return b.apply(program.ShiftLeftBy, x, counts) }

// ShiftRightBy shifts zeros into each lane by its own count, from 0 to 31.
func (b *Builder) ShiftRightBy(x, counts Vec) Vec { return b.apply(program.ShiftRightBy, x, counts) }

// ToFloat converts int32 lanes to float32.
func (b *Builder) ToFloat(x Vec) Vec { return b.apply(program.ToFloat, x) }

// TruncToInt converts to int32 towards zero. NaN and lanes out of range give arbitrary results.
func (b *Builder) TruncToInt(x Vec) Vec { return b.apply(program.TruncToInt, x) }

// RoundToInt converts to the nearest int32, ties to even. NaN and lanes out of range give arbitrary results.
func (b *Builder) RoundToInt(x Vec) Vec { return b.apply(program.RoundToInt, x) }

// ShiftLeft shifts each lane left, by fewer bits than it has.
func (b *Builder) ShiftLeft(x Vec, bits int) Vec { return b.shift(program.ShiftLeft, x, bits) }

// ShiftRight shifts zeros into each lane, by fewer bits than it has.
func (b *Builder) ShiftRight(x Vec, bits int) Vec { return b.shift(program.ShiftRight, x, bits) }

// ShiftRightSigned shifts the sign into each lane of a short vector, by 0 to 31 bits.
func (b *Builder) ShiftRightSigned(x Vec, bits int) Vec {
	return b.shift(program.ShiftRightSigned, x, bits)
}

func (b *Builder) shift(op program.Op, x Vec, bits int) Vec {
	b.require(bits >= 0 && bits < 32 || x.IsLong() && bits >= 0 && bits < 64, "a shift is out of range")
	if bits == 0 {
		return b.Value(x)
	}
	if x.IsLong() && op != program.ShiftRightSigned {
		return b.inParts(func(i int) Vec {
			in := b.onPart(i, op, x)
			in.Imm = int64(bits)
			return b.pureLong(in)
		})
	}
	in := instr(op, x)
	in.Imm = int64(bits)
	return Vec{reg: b.pure(program.Vec, in)}
}
