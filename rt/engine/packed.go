package engine

import (
	"math"
	"unsafe"
)

// A stream may keep a cache of keys or values packed. Each row along the last axis, which has an even
// size, is then as many int16 followed by their scale, a float32. The scale is a power of two, so
// packing what has been widened changes nothing. A row that is not finite has the scale NaN.
const (
	// PackedUnit is what the power of two at or below a row's greatest magnitude becomes.
	PackedUnit = 1 << 14
	// MostPacked is the greatest magnitude.
	MostPacked = 2*PackedUnit - 1
	// ScaleElements is the room that a scale takes among the int16.
	ScaleElements = 2
	// ExponentBits are those of a float32.
	ExponentBits = 0x7f800000
	// LeastPackedBits is the float32 that stands for any smaller greatest magnitude, to keep scales normal.
	LeastPackedBits = 15 << 23
)

// PackRows packs rows of size floats.
func PackRows(dst, src unsafe.Pointer, rows, size int) {
	const signBit = 1 << 31
	for row := range rows {
		floats, packed := Elements[float32](unsafe.Add(src, 4*row*size), size), packedRow(dst, row, size)
		greatest := uint32(LeastPackedBits)
		for _, x := range floats {
			greatest = max(greatest, math.Float32bits(x)&^signBit)
		}
		scale := math.Float32frombits(greatest&ExponentBits) / PackedUnit
		if greatest >= ExponentBits {
			scale = float32(math.NaN())
		}
		*(*float32)(unsafe.Pointer(&packed[size])) = scale
		inverse := 1 / scale
		for i, x := range floats {
			// Adding this leaves the nearest whole number in the low bits.
			const shifter, shifterBits = 0x1.8p23, 0x4b400000
			packed[i] = int16(max(min(int32(math.Float32bits(x*inverse+shifter)-shifterBits), MostPacked), -MostPacked))
		}
	}
}

// WidenRows makes floats of packed rows.
func WidenRows(dst, src unsafe.Pointer, rows, size int) {
	for row := range rows {
		floats, packed := Elements[float32](unsafe.Add(dst, 4*row*size), size), packedRow(src, row, size)
		scale := *(*float32)(unsafe.Pointer(&packed[size]))
		for i := range floats {
			floats[i] = float32(packed[i]) * scale
		}
	}
}

func packedRow(first unsafe.Pointer, row, size int) []int16 {
	return Elements[int16](unsafe.Add(first, 2*row*(size+ScaleElements)), size+ScaleElements)
}
