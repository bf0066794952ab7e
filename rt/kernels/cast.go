package kernels

import (
	"errors"
	"math"
	"strconv"
	"unsafe"
)

// NarrowFloats rounds to a narrow format; see FloatBits.
func NarrowFloats[T Float](out Tensor[float32], x Tensor[T], format FloatFormat, saturate bool) {
	// Between the least normal value and the largest, rounding only drops bits.
	l := format.layout()
	least, largest := math.Ldexp(1, 1-l.bias), float64(FloatFromBits(l.largest, format))
	dropped := uint(52-l.mantissa) % 64
	for i, v := range x.Data[:len(out.Data)] {
		if magnitude := math.Abs(float64(v)); magnitude >= least && magnitude <= largest && format != Float8E8M0 {
			bits := math.Float64bits(float64(v))
			nearlyHalf, odd := uint64(1)<<dropped/2-1, bits>>dropped&1
			out.Data[i] = float32(math.Float64frombits((bits + nearlyHalf + odd) >> dropped << dropped))
		} else {
			out.Data[i] = RoundFloat(float64(v), format, saturate)
		}
	}
}

// Reinterpret gives the numbers that have the bits of x, whose type is as wide.
func Reinterpret[To, From Number](out Tensor[To], x Tensor[From]) {
	copy(out.Data, unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(x.Data))), len(x.Data)))
}

// NarrowToE8M0 rounds to a power of two; see E8M0Bits.
func NarrowToE8M0[T Float](out Tensor[float32], x Tensor[T], mode E8M0Rounding, saturate bool) {
	for i := range out.Data {
		out.Data[i] = RoundE8M0(float64(x.Data[i]), mode, saturate)
	}
}

// ONNX's numbers for the formats that Go has.
const (
	singleFormat FloatFormat = 1
	doubleFormat FloatFormat = 11
)

// FloatCodes gives the bits of x in a format, which may also be that of T.
func FloatCodes[T Float](out Tensor[uint64], x Tensor[T], format FloatFormat) {
	for i, v := range x.Data {
		switch format {
		case singleFormat:
			out.Data[i] = uint64(math.Float32bits(float32(v)))
		case doubleFormat:
			out.Data[i] = math.Float64bits(float64(v))
		default:
			out.Data[i] = uint64(FloatBits(float64(v), format, false))
		}
	}
}

// FloatsOfCodes is the inverse of FloatCodes. It ignores bits beyond the format's width.
func FloatsOfCodes[T Float](out Tensor[T], codes Tensor[uint64], format FloatFormat) {
	for i, code := range codes.Data {
		switch format {
		case singleFormat:
			out.Data[i] = T(math.Float32frombits(uint32(code)))
		case doubleFormat:
			out.Data[i] = T(math.Float64frombits(code))
		case Float16, BFloat16:
			out.Data[i] = T(FloatFromBits(uint16(code), format))
		case Float6E2M3, Float6E3M2:
			out.Data[i] = T(FloatFromBits(uint16(code&0x3f), format))
		case Float4E2M1:
			out.Data[i] = T(FloatFromBits(uint16(code&0xf), format))
		default:
			out.Data[i] = T(FloatFromBits(uint16(code&0xff), format))
		}
	}
}

// FormatNumbers writes numbers in decimal, floats with the fewest digits that identify them.
func FormatNumbers[T Number](out Tensor[string], x Tensor[T]) {
	for i, v := range x.Data {
		switch f := float64(v); {
		case !isFloat[T]() && v < 0:
			out.Data[i] = strconv.FormatInt(int64(v), 10)
		case !isFloat[T]():
			out.Data[i] = strconv.FormatUint(uint64(v), 10)
		case math.IsInf(f, 1):
			out.Data[i] = "INF"
		case math.IsInf(f, -1):
			out.Data[i] = "-INF"
		case f == 0 || 1e-4 <= math.Abs(f) && math.Abs(f) < 1e8:
			out.Data[i] = strconv.FormatFloat(f, 'f', -1, 8*int(unsafe.Sizeof(v)))
		default:
			out.Data[i] = strconv.FormatFloat(f, 'e', -1, 8*int(unsafe.Sizeof(v)))
		}
	}
}

// ParseNumbers reads decimal numbers, INF and NaN. An integer type drops any fraction.
func ParseNumbers[T Number](out Tensor[T], x Tensor[string]) error {
	for i, text := range x.Data {
		for len(text) > 0 && text[0] == ' ' {
			text = text[1:]
		}
		for len(text) > 0 && text[len(text)-1] == ' ' {
			text = text[:len(text)-1]
		}
		bits := 64
		if isFloat[T]() {
			bits = 8 * int(unsafe.Sizeof(out.Data[i]))
		} else if v, err := strconv.ParseInt(text, 10, 64); err == nil {
			out.Data[i] = T(v)
			continue
		} else if v, err := strconv.ParseUint(text, 10, 64); err == nil {
			out.Data[i] = T(v)
			continue
		}
		switch v, err := strconv.ParseFloat(text, bits); {
		case isFloat[T]() && (err == nil || errors.Is(err, strconv.ErrRange)):
			out.Data[i] = T(v)
		case err == nil && math.Abs(v) < 1<<63:
			out.Data[i] = T(int64(v))
		default:
			return errors.New(strconv.Quote(text) + " is not a number of the type to cast to")
		}
	}
	return nil
}
