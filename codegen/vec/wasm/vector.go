package wasm

import "github.com/onnxc/onnxc/codegen/vec/program"

// widths is an operation's instruction for lanes of 32 bits, and that for lanes of 64.
type widths struct{ short, long opcode }

func (w widths) of(in *program.Instr) opcode {
	if in.Long {
		return w.long
	}
	return w.short
}

var (
	// inOrder has the operations that are one instruction on their arguments.
	inOrder = map[program.Op]widths{
		program.Add: {f32x4Add, f64x2Add}, program.Sub: {f32x4Sub, f64x2Sub}, program.Mul: {f32x4Mul, f64x2Mul},
		program.Div: {f32x4Div, f64x2Div}, program.Sqrt: {f32x4Sqrt, f64x2Sqrt},
		program.Abs: {short: f32x4Abs}, program.Neg: {short: f32x4Neg},
		program.Floor: {f32x4Floor, f64x2Floor}, program.Ceil: {f32x4Ceil, f64x2Ceil},
		program.Trunc: {f32x4Trunc, f64x2Trunc}, program.Round: {f32x4Nearest, f64x2Nearest},
		program.CmpEqual: {f32x4Eq, f64x2Eq}, program.CmpNotEqual: {f32x4Ne, f64x2Ne},
		program.CmpLess: {f32x4Lt, f64x2Lt}, program.CmpLessEqual: {f32x4Le, f64x2Le},
		program.And: {v128And, v128And}, program.Or: {v128Or, v128Or}, program.Xor: {v128Xor, v128Xor},
		program.AddI32: {i32x4Add, i64x2Add}, program.SubI32: {i32x4Sub, i64x2Sub}, program.MulI32: {short: i32x4Mul},
		program.MinI32: {short: i32x4MinS}, program.MaxI32: {short: i32x4MaxS},
		program.EqualI32: {i32x4Eq, i64x2Eq}, program.GreaterI32: {i32x4GtS, i64x2GtS},
		program.ToFloat: {short: f32x4Convert}, program.TruncToInt: {short: i32x4TruncSat},
		program.MulPairs: {short: i32x4Dot}, program.AddPairs: {short: i16x8Add}, program.SubPairs: {short: i16x8Sub},
		program.Extend: {long: i64x2ExtendLowS}, program.ToDouble: {long: f64x2Promote}, program.ToSingle: {long: f32x4Demote},
	}
	// swapped has those that are one instruction on b and a. The pseudo-minimum is its first operand unless the second is less.
	swapped = map[program.Op]widths{
		program.Min: {f32x4PMin, f64x2PMin}, program.MinFast: {f32x4PMin, f64x2PMin}, program.AtMost: {f32x4PMin, f64x2PMin},
		program.Max: {f32x4PMax, f64x2PMax}, program.MaxFast: {f32x4PMax, f64x2PMax}, program.AtLeast: {f32x4PMax, f64x2PMax},
		program.AndNot: {v128AndNot, v128AndNot},
	}
	shifts = map[program.Op]widths{
		program.ShiftLeft: {i32x4Shl, i64x2Shl}, program.ShiftRight: {i32x4ShrU, i64x2ShrU}, program.ShiftRightSigned: {short: i32x4ShrS},
	}
)

// vector leaves the result of an operation on the stack.
func (f *function) vector(in *program.Instr) {
	a, b, c := in.Args[0], in.Args[1], in.Args[2]
	switch op := in.Op; {
	case op == program.Const:
		f.op(v128Const)
		f.code = append(f.code, in.Table...)
	case op == program.SplatInt:
		f.get(a)
		f.op(i32WrapI64, i32x4Splat)
	case op == program.Shuffle:
		f.shuffle(a, b, in.Table)
	case op == program.FMA:
		f.get(c, a, b)
		f.op(inOrder[program.Mul].of(in), inOrder[program.Add].of(in))
	case op == program.FNMA:
		f.get(c, a, b)
		f.op(inOrder[program.Mul].of(in), inOrder[program.Sub].of(in))
	case op == program.Min || op == program.Max:
		// The true minimum orders zeros too, which takes x86 eight instructions. The pseudo-minimum keeps a NaN in b.
		f.get(b, a)
		f.op(swapped[op].of(in))
		f.get(a, a)
		f.op(inOrder[program.CmpNotEqual].of(in), v128Or)
	case op == program.Select:
		f.get(b, c, a)
		f.op(v128BitSelect)
	case op == program.RoundToInt:
		f.get(a)
		f.op(f32x4Nearest, i32x4TruncSat)
	case op == program.EvenBytes:
		f.get(a)
		f.shift(i16x8Shl, 8)
		f.shift(i16x8ShrS, 8)
	case op == program.OddBytes:
		f.get(a)
		f.shift(i16x8ShrS, 8)
	case op == program.MulLow:
		f.shuffle(a, a, "\x00\x02\x00\x02")
		f.shuffle(b, b, "\x00\x02\x00\x02")
		f.op(i64x2ExtMulLowU)
	case op == program.ShiftLeftBy:
		f.byLane(4, i32x4ExtractLane, i32Shl, i32x4ReplaceLane, a, b)
	case op == program.ShiftRightBy:
		f.byLane(4, i32x4ExtractLane, i32ShrU, i32x4ReplaceLane, a, b)
	case op == program.ToFloat && in.Long:
		f.byLane(2, i64x2ExtractLane, f64ConvertI64S, f64x2ReplaceLane, a)
	case op == program.TruncToInt && in.Long:
		f.byLane(2, f64x2ExtractLane, i64TruncSatF64S, i64x2ReplaceLane, a)
	case shifts[op] != widths{}:
		f.get(a)
		f.shift(shifts[op].of(in), int(in.Imm))
	case swapped[op] != widths{}:
		f.get(b, a)
		f.op(swapped[op].of(in))
	default:
		f.get(a)
		if b != 0 {
			f.get(b)
		}
		f.op(lookUp(inOrder, in).of(in))
	}
}

// shuffle takes a table of lanes. One that does not matter stays in place, which is most often the cheapest.
func (f *function) shuffle(a, b program.Reg, table string) {
	f.get(a, b)
	f.op(i8x16Shuffle)
	for i, from := range []byte(table) {
		if from == program.AnyIndex {
			from = byte(i)
		}
		f.code = append(f.code, 4*from, 4*from+1, 4*from+2, 4*from+3)
	}
}

// byLane applies a scalar instruction to each lane of some vectors.
func (f *function) byLane(lanes int, extract, op, replace opcode, vectors ...program.Reg) {
	f.get(vectors[0])
	for lane := range lanes {
		for _, v := range vectors {
			f.get(v)
			f.index(extract, lane)
		}
		f.op(op)
		f.index(replace, lane)
	}
}
