package wasm

import "math"

// WebAssembly has no conversions of float16, so these work on the bits.

const (
	extraFraction = 23 - 10  // bits that a float32 has more
	extraBias     = 127 - 15 // of its exponent
	infinity32    = 0x7f800000
	infinity16    = 0x7c00
)

// widenFloat16 converts the vector on the stack, whose lanes are float16 with the sign extended.
func (f *function) widenFloat16() {
	const exponent = infinity16 << extraFraction
	f.shift(i32x4Shl, extraFraction)
	f.index(localTee, firstTemp)
	f.with(v128And, 1<<31|0x7fff<<extraFraction)
	f.with(f32x4Mul, math.Float32bits(1<<extraBias)) // which makes a denormal normal too
	f.index(localGet, firstTemp)
	f.with(v128And, exponent)
	f.with(i32x4Eq, exponent)
	f.with(v128And, infinity32)
	f.op(v128Or)
}

// narrowToFloat16 pushes the float16 that are nearest to a local's lanes, each in the low half of its own.
func (f *function) narrowToFloat16(value int) {
	const size = secondTemp
	f.index(localGet, value)
	f.op(f32x4Abs)
	f.index(localTee, size)

	// For a NaN.
	f.shift(i32x4ShrU, extraFraction)
	f.with(v128And, 0x3ff)
	f.with(v128Or, 0x7e00)

	// For a denormal: the last place of a half has its unit, so the sum's rounding is the one wanted.
	f.index(localGet, size)
	f.with(f32x4Add, math.Float32bits(0.5))
	f.with(i32x4Sub, math.Float32bits(0.5))

	// For the rest: just under half a unit is added, and one more where that makes the tie even.
	f.index(localGet, size)
	f.with(i32x4Sub, extraBias<<23-(1<<(extraFraction-1)-1))
	f.index(localGet, size)
	f.shift(i32x4ShrU, extraFraction)
	f.with(v128And, 1)
	f.op(i32x4Add)
	f.shift(i32x4ShrU, extraFraction)
	f.with(i32x4MinS, infinity16)

	f.index(localGet, size)
	f.with(f32x4Lt, math.Float32bits(0x1p-14))
	f.op(v128BitSelect)
	f.index(localGet, size)
	f.with(i32x4GtS, infinity32)
	f.op(v128BitSelect)

	f.index(localGet, value)
	f.shift(i32x4ShrU, 16)
	f.with(v128And, 0x8000)
	f.op(v128Or)
}
