package vectest

import (
	"fmt"
	"math"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

func (f *frame) vector(in *program.Instr) {
	a, b, c := &f.values[in.Args[0]].lanes, &f.values[in.Args[1]].lanes, &f.values[in.Args[2]].lanes
	n := f.program.Lanes
	var out lanes
	switch in.Op {
	case program.Store:
		for i := range int(in.Count) {
			writeInt(f.memory(in, i), narrow(in.Type, a[i]))
		}
		return
	case program.StoreBits:
		for i := range n {
			if f.values[in.Args[1]].n>>i&1 != 0 {
				writeInt(f.memory(in, i), narrow(in.Type, a[i]))
			}
		}
		return
	case program.StoreLane:
		writeInt(f.memory(in, 0), int64(a[in.Imm]))
		return
	}
	for i := range n {
		switch in.Op {
		case program.Const:
			out[i] = in.Lane(i)
		case program.SplatInt:
			out[i] = uint32(f.values[in.Args[0]].n)
		case program.Load, program.LoadMasked:
			if i < int(in.Count) || in.Op == program.LoadMasked && a[i] != 0 {
				out[i] = widen(in.Type, f.memory(in, i))
			}
		case program.LoadBits:
			if f.values[in.Args[0]].n>>i&1 != 0 {
				out[i] = widen(in.Type, f.memory(in, i))
			}
		case program.Broadcast:
			out[i] = widen(in.Type, f.memory(in, 0))
		case program.Gather:
			out[i] = widen(in.Type, f.memory(in, int(int32(a[i]))))
		case program.Shuffle:
			switch from := int(in.Table[i]); {
			case from == program.AnyIndex:
				out[i] = arbitrary
			case from < n:
				out[i] = a[from]
			default:
				out[i] = b[from-n]
			}
		case program.LookupBytes:
			for shift := 0; shift < 32; shift += 8 {
				from := b[i] >> shift & 0xff
				out[i] |= a[from/4] >> (from % 4 * 8) & 0xff << shift
			}
		case program.MulAddHalves:
			half := func(v *lanes, j int) int32 { return int32(int16(v[j/2] >> (j % 2 * 16))) }
			out[i] = c[i] + uint32(half(a, i)*half(b, i)+half(a, n+i)*half(b, n+i))
		case program.DotPairs:
			out[i] = c[i] + integerLane(program.MulPairs, int32(a[i]), int32(b[i]))
		case program.DotBytes, program.DotSignedBytes:
			out[i] = c[i]
			for k := range 4 {
				out[i] += uint32(byteProduct(a[i], b[i], k, in.Op == program.DotSignedBytes))
			}
		case program.DotBlocks, program.DotSignedBlocks:
			out[i] = c[i]
			for k := range 8 {
				out[i] += uint32(byteProduct(a[i/2*2+k/4], b[i%2*2+k/4], k%4, in.Op == program.DotSignedBlocks))
			}
		case program.MulBytePairs:
			for k := 0; k < 4; k += 2 {
				sum := byteProduct(a[i], b[i], k, false) + byteProduct(a[i], b[i], k+1, false)
				out[i] |= uint32(uint16(narrow(program.I16, uint32(sum)))) << (8 * k)
			}
		case program.FMA:
			out[i] = multiplyAdd(a[i], b[i], c[i], f.program.Fused)
		case program.FNMA:
			out[i] = multiplyAdd(a[i]^1<<31, b[i], c[i], f.program.Fused)
		case program.Select:
			// Machines differ on what is not a mask.
			out[i] = a[i]&b[i] | c[i]&^a[i]
			if a[i] != 0 && a[i] != math.MaxUint32 {
				out[i] = arbitrary
			}
		case program.ShiftLeft, program.ShiftRight, program.ShiftRightSigned:
			out[i] = integerLane(in.Op, int32(a[i]), int32(in.Imm))
		default:
			if in.Op >= program.And {
				out[i] = integerLane(in.Op, int32(a[i]), int32(b[i]))
			} else {
				out[i] = floatLane(in.Op, math.Float32frombits(a[i]), math.Float32frombits(b[i]))
			}
		}
	}
	f.values[in.Dst].lanes = out
}

// byteProduct multiplies byte k of x, which may be unsigned, by that of y.
func byteProduct(x, y uint32, k int, signed bool) int32 {
	factor := int32(uint8(x >> (8 * k)))
	if signed {
		factor = int32(int8(factor))
	}
	return factor * int32(int8(y>>(8*k)))
}

func multiplyAdd(a, b, c uint32, fused bool) uint32 {
	x, y, z := math.Float32frombits(a), math.Float32frombits(b), math.Float32frombits(c)
	if !fused {
		return math.Float32bits(float32(x*y) + z)
	}
	// The product is exact. Rounding the sum to odd makes the second rounding right.
	product := float64(float64(x) * float64(y))
	sum := product + float64(z)
	part := sum - product
	lost := (product - (sum - part)) + (float64(z) - part)
	if lost != 0 && !math.IsNaN(lost) && math.Float64bits(sum)&1 == 0 {
		sum = math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return math.Float32bits(float32(sum))
}

func mask(set bool) uint32 {
	if set {
		return math.MaxUint32
	}
	return 0
}

func floatLane(op program.Op, x, y float32) uint32 {
	switch op {
	case program.Abs:
		return math.Float32bits(x) &^ (1 << 31)
	case program.Neg:
		return math.Float32bits(x) ^ 1<<31
	}
	if holds, ok := compareFloats(op, x, y); ok {
		return mask(holds)
	}
	return math.Float32bits(floatArithmetic(op, x, y))
}

func compareFloats[T float32 | float64](op program.Op, x, y T) (holds, isComparison bool) {
	switch op {
	case program.CmpEqual:
		return x == y, true
	case program.CmpNotEqual:
		return x != y, true
	case program.CmpLess:
		return x < y, true
	case program.CmpLessEqual:
		return x <= y, true
	}
	return false, false
}

func floatArithmetic[T float32 | float64](op program.Op, x, y T) T {
	switch op {
	case program.Add:
		return x + y
	case program.Sub:
		return x - y
	case program.Mul:
		return x * y
	case program.Div:
		return x / y
	case program.Sqrt:
		return T(math.Sqrt(float64(x)))
	case program.Min:
		return min(x, y)
	case program.Max:
		return max(x, y)
	case program.MinFast, program.AtMost:
		if x < y {
			return x
		}
		return y
	case program.MaxFast, program.AtLeast:
		if x > y {
			return x
		}
		return y
	case program.Floor:
		return T(math.Floor(float64(x)))
	case program.Ceil:
		return T(math.Ceil(float64(x)))
	case program.Trunc:
		return T(math.Trunc(float64(x)))
	case program.Round:
		return T(math.RoundToEven(float64(x)))
	}
	panic(fmt.Sprintf("vectest: operation %d has no meaning", op))
}

func integerArithmetic[T int32 | int64](op program.Op, x, y T) T {
	switch op {
	case program.And:
		return x & y
	case program.Or:
		return x | y
	case program.Xor:
		return x ^ y
	case program.AndNot:
		return y &^ x
	case program.AddI32:
		return x + y
	case program.SubI32:
		return x - y
	case program.MulI32:
		return x * y
	case program.MinI32:
		return min(x, y)
	case program.MaxI32:
		return max(x, y)
	}
	panic(fmt.Sprintf("vectest: operation %d has no meaning", op))
}

func integerLane(op program.Op, x, y int32) uint32 {
	switch op {
	case program.EqualI32:
		return mask(x == y)
	case program.GreaterI32:
		return mask(x > y)
	case program.ShiftLeft, program.ShiftLeftBy:
		x <<= uint32(y)
	case program.ShiftRight, program.ShiftRightBy:
		return uint32(x) >> uint32(y)
	case program.ShiftRightSigned:
		x >>= uint32(y)
	case program.ToFloat:
		return math.Float32bits(float32(x))
	case program.TruncToInt:
		return toInt(math.Trunc, x)
	case program.RoundToInt:
		return toInt(math.RoundToEven, x)
	case program.MulPairs:
		x = int32(int16(x))*int32(int16(y)) + (x>>16)*(y>>16)
	case program.EvenBytes:
		x = int32(uint16(int8(x))) | int32(int8(x>>16))<<16
	case program.OddBytes:
		x = int32(uint16(int8(x>>8))) | x>>24<<16
	case program.AddPairs:
		x = (x+y)&0xffff | (x>>16+y>>16)<<16
	case program.SubPairs:
		x = (x-y)&0xffff | (x>>16-y>>16)<<16
	default:
		x = integerArithmetic(op, x, y)
	}
	return uint32(x)
}

func toInt(round func(float64) float64, bits int32) uint32 {
	if x := round(float64(math.Float32frombits(uint32(bits)))); x >= math.MinInt32 && x <= math.MaxInt32 {
		return uint32(int32(x))
	}
	return 1 << 31
}

func widen(t program.Type, bytes []byte) uint32 {
	switch t {
	case program.U8Pair:
		return uint32(bytes[0]) | uint32(bytes[1])<<16
	case program.I8Pair:
		return uint32(uint16(int8(bytes[0]))) | uint32(int8(bytes[1]))<<16
	case program.F16:
		half := uint32(readInt(program.U16, bytes))
		sign, exponent, fraction := half>>15<<31, int(half>>10&31), half&1023
		if exponent == 31 {
			return sign | 0xff<<23 | fraction<<13
		}
		if exponent > 0 {
			fraction += 1024
		}
		return sign | math.Float32bits(float32(math.Ldexp(float64(fraction), max(exponent, 1)-25)))
	}
	return uint32(readInt(t, bytes))
}

func narrow(t program.Type, lane uint32) int64 {
	n := int64(int32(lane))
	switch t {
	case program.U8:
		return min(max(n, 0), math.MaxUint8)
	case program.I8:
		return min(max(n, math.MinInt8), math.MaxInt8)
	case program.U16:
		return min(max(n, 0), math.MaxUint16)
	case program.I16:
		return min(max(n, math.MinInt16), math.MaxInt16)
	case program.F16:
		sign, x := int64(lane>>31<<15), math.Abs(float64(math.Float32frombits(lane)))
		if math.IsNaN(x) {
			return sign | 0x7e00 | n>>13&1023
		}
		x = min(x, 1<<16)
		exponent := max(math.Ilogb(x), -14)
		return sign | (int64(exponent+14)<<10 + int64(math.RoundToEven(math.Ldexp(x, 10-exponent))))
	}
	return n
}
