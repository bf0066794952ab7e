package kernels

import "math"

// FloatFormat is a floating-point format narrower than float32, numbered as in ONNX.
type FloatFormat int

// The narrow formats. Each of their values is exactly a float32.
const (
	Float16        FloatFormat = 10
	BFloat16       FloatFormat = 16
	Float8E4M3FN   FloatFormat = 17
	Float8E4M3FNUZ FloatFormat = 18
	Float8E5M2     FloatFormat = 19
	Float8E5M2FNUZ FloatFormat = 20
	Float4E2M1     FloatFormat = 23
	Float8E8M0     FloatFormat = 24
	Float6E2M3     FloatFormat = 27
	Float6E3M2     FloatFormat = 28
)

// floatLayout describes a signed format. Codes are without the sign bit, but for the NaN
// of a format without negative zero, which is the sign bit alone.
type floatLayout struct {
	mantissa, bias     int
	sign, largest, nan uint16
	hasInfinity        bool // its code follows the largest
}

func (f FloatFormat) layout() floatLayout {
	switch f {
	case Float16:
		return floatLayout{10, 15, 0x8000, 0x7bff, 0x7e00, true}
	case BFloat16:
		return floatLayout{7, 127, 0x8000, 0x7f7f, 0x7fc0, true}
	case Float8E4M3FN:
		return floatLayout{3, 7, 0x80, 0x7e, 0x7f, false}
	case Float8E4M3FNUZ:
		return floatLayout{3, 8, 0x80, 0x7f, 0x80, false}
	case Float8E5M2:
		return floatLayout{2, 15, 0x80, 0x7b, 0x7e, true}
	case Float8E5M2FNUZ:
		return floatLayout{2, 16, 0x80, 0x7f, 0x80, false}
	case Float6E2M3:
		return floatLayout{3, 1, 0x20, 0x1f, 0x20, false}
	case Float6E3M2:
		return floatLayout{2, 3, 0x20, 0x1f, 0x20, false}
	default:
		return floatLayout{1, 1, 0x8, 0x7, 0x8, false}
	}
}

// isFinite reports whether the format, having under 8 bits, lacks even a NaN. ONNX turns one into negative zero.
func (l floatLayout) isFinite() bool { return l.sign < 0x80 }

// RoundFloat returns the value of the format nearest to x; see FloatBits.
func RoundFloat(x float64, format FloatFormat, saturate bool) float32 {
	return FloatFromBits(FloatBits(x, format, saturate), format)
}

// FloatBits encodes x, rounding to nearest with ties to even. Beyond the format's range,
// infinities included, an 8-bit format gives its largest value if saturate is set, and
// otherwise infinity or, lacking that, NaN. As in ONNX's Cast, the 16-bit formats never
// saturate, those of under 8 bits always do, and Float8E8M0 rounds up.
func FloatBits(x float64, format FloatFormat, saturate bool) uint16 {
	if format == Float8E8M0 {
		return E8M0Bits(x, E8M0Up, saturate)
	}
	l := format.layout()
	bits := math.Float64bits(x)
	sign := uint16(bits>>63) * l.sign
	if math.IsNaN(x) {
		return sign | l.nan
	}
	// Subnormal results share the least exponent and lose more of the significand.
	exponent := int(bits>>52&0x7ff) - 1023 + l.bias
	shift := min(52-l.mantissa+max(1-exponent, 0), 63)
	significand := bits&(1<<52-1) | 1<<52
	significand = (significand + 1<<(shift-1) - 1 + significand>>shift&1) >> shift
	code := uint64(max(exponent-1, 0))<<l.mantissa + significand
	switch {
	case code == 0 && l.nan == l.sign && !l.isFinite():
		return 0
	case code <= uint64(l.largest):
		return sign | uint16(code)
	case l.isFinite() || saturate && l.sign == 0x80:
		return sign | l.largest
	case l.hasInfinity:
		return sign | (l.largest + 1)
	}
	return sign | l.nan
}

// FloatFromBits decodes a value of the format.
func FloatFromBits(bits uint16, format FloatFormat) float32 {
	switch format {
	case BFloat16:
		return math.Float32frombits(uint32(bits) << 16)
	case Float8E8M0:
		if bits == 0xff {
			return float32(math.NaN())
		}
		return math.Float32frombits(max(uint32(bits)<<23, 1<<22))
	}
	l := format.layout()
	code := bits & (l.sign - 1)
	var magnitude uint32
	switch {
	case l.hasInfinity && code == l.largest+1:
		magnitude = 0x7f800000
	case code > l.largest || bits == l.nan && !l.isFinite():
		magnitude = 0x7fc00000
	case code>>l.mantissa == 0:
		unit := math.Float32frombits(uint32(128-l.bias-l.mantissa) << 23)
		magnitude = math.Float32bits(float32(code) * unit)
	default:
		magnitude = uint32(code)<<(23-l.mantissa) + uint32(127-l.bias)<<23
	}
	if bits&l.sign != 0 {
		magnitude |= 1 << 31
	}
	return math.Float32frombits(magnitude)
}

// E8M0Rounding is the round_mode of a Cast to Float8E8M0, whose values are the powers of two.
type E8M0Rounding int

// The rounding modes. Nearest sends ties up.
const (
	E8M0Up E8M0Rounding = iota
	E8M0Down
	E8M0Nearest
)

// RoundE8M0 returns the Float8E8M0 value for x; see E8M0Bits.
func RoundE8M0(x float64, mode E8M0Rounding, saturate bool) float32 {
	return FloatFromBits(E8M0Bits(x, mode, saturate), Float8E8M0)
}

// E8M0Bits encodes the magnitude of x as a Float8E8M0. Out of range, zero and infinity
// included, it gives the nearest value if saturate is set and otherwise NaN.
func E8M0Bits(x float64, mode E8M0Rounding, saturate bool) uint16 {
	bits := math.Float64bits(x)
	code, fraction := int(bits>>52&0x7ff)-1023+127, bits&(1<<52-1)
	if mode == E8M0Up && fraction != 0 || mode == E8M0Nearest && fraction >= 1<<51 {
		code++
	}
	if math.IsNaN(x) || !saturate && (code < 0 || code > 0xfe) {
		return 0xff
	}
	return uint16(min(max(code, 0), 0xfe))
}
