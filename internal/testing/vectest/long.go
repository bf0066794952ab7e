package vectest

import (
	"math"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

func (l *lanes) long(i int) uint64 { return uint64(l[2*i]) | uint64(l[2*i+1])<<32 }

// longVector runs an instruction on 64-bit lanes, each of which is two words of a register.
func (f *frame) longVector(in *program.Instr) {
	a, b, c := &f.values[in.Args[0]].lanes, &f.values[in.Args[1]].lanes, &f.values[in.Args[2]].lanes
	var out lanes
	for i := range out {
		out[i] = arbitrary
	}
	for i := range max(f.program.Lanes/2, 1) {
		x, y, z := a.long(i), b.long(i), c.long(i)
		switch in.Op {
		case program.Store:
			writeInt(f.memory(in, 0), int64(x))
			return
		case program.Load, program.Broadcast:
			x = uint64(readInt(in.Type, f.memory(in, 0)))
		case program.Const:
			x = uint64(in.Lane(2*i)) | uint64(in.Lane(2*i+1))<<32
		case program.Extend:
			x = uint64(int32(a[i]))
		case program.ToDouble:
			x = math.Float64bits(float64(math.Float32frombits(a[i])))
		case program.ToSingle:
			out[i] = math.Float32bits(float32(math.Float64frombits(x)))
			continue
		case program.Shorten:
		case program.Select:
			if f.program.Lanes == 1 {
				x = uint64(int32(x))
			}
			x = x&y | z&^x
		case program.FMA:
			x = multiplyAddLong(x, y, z, f.program.Fused)
		case program.FNMA:
			x = multiplyAddLong(x^1<<63, y, z, f.program.Fused)
		case program.ShiftLeft:
			x <<= in.Imm
		case program.ShiftRight:
			x >>= in.Imm
		default:
			if in.Op >= program.And {
				x = uint64(int64Lane(in.Op, int64(x), int64(y)))
			} else {
				x = float64Lane(in.Op, math.Float64frombits(x), math.Float64frombits(y))
			}
		}
		out[2*i], out[2*i+1] = uint32(x), uint32(x>>32)
	}
	f.values[in.Dst].lanes = out
}

func multiplyAddLong(a, b, c uint64, fused bool) uint64 {
	x, y, z := math.Float64frombits(a), math.Float64frombits(b), math.Float64frombits(c)
	if fused {
		return math.Float64bits(math.FMA(x, y, z))
	}
	return math.Float64bits(float64(x*y) + z)
}

func longMask(set bool) int64 { return int64(int32(mask(set))) }

func float64Lane(op program.Op, x, y float64) uint64 {
	if holds, ok := compareFloats(op, x, y); ok {
		return uint64(longMask(holds))
	}
	return math.Float64bits(floatArithmetic(op, x, y))
}

func int64Lane(op program.Op, x, y int64) int64 {
	switch op {
	case program.EqualI32:
		return longMask(x == y)
	case program.GreaterI32:
		return longMask(x > y)
	case program.MulLow:
		return int64(uint32(x)) * int64(uint32(y))
	case program.ToFloat:
		return int64(math.Float64bits(float64(x)))
	case program.TruncToInt:
		if whole := math.Float64frombits(uint64(x)); math.Abs(whole) < 1<<63 || whole == -1<<63 {
			return int64(whole)
		}
		return arbitrary
	}
	return integerArithmetic(op, x, y)
}
