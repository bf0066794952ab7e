package kernels

import (
	"math"
	"testing"
)

// Every finite code must decode and encode to itself, and the point halfway to its
// neighbour must go to the even one.
func TestNarrowFloatsRoundToNearestEven(t *testing.T) {
	for format, largest := range map[FloatFormat]float32{
		Float16: 65504, BFloat16: 0x1.fep127, Float8E4M3FN: 448, Float8E4M3FNUZ: 240,
		Float8E5M2: 57344, Float8E5M2FNUZ: 57344, Float4E2M1: 6,
	} {
		l := format.layout()
		if got := FloatFromBits(l.largest, format); got != largest {
			t.Errorf("format %d: the largest value is %v, want %v", format, got, largest)
		}
		for code := range l.largest {
			low, high := float64(FloatFromBits(code, format)), float64(FloatFromBits(code+1, format))
			middle := (low + high) / 2
			for x, want := range map[float64]uint16{
				low: code, math.Nextafter(middle, low): code, middle: code + code&1,
				math.Nextafter(middle, high): code + 1, -high: l.sign | (code + 1),
			} {
				if got := FloatBits(x, format, false); got != want {
					t.Fatalf("format %d: %v gave %#x, want %#x", format, x, got, want)
				}
			}
		}
	}
}

func TestNarrowFloatEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for i, c := range []struct {
		got  float32
		want float64
	}{
		{RoundFloat(65519, Float16, true), 65504}, {RoundFloat(65520, Float16, true), inf},
		{RoundFloat(1e-300, Float16, true), 0}, {RoundFloat(0x1p-24, Float16, true), 0x1p-24},
		{RoundFloat(nan, BFloat16, true), nan}, {RoundFloat(-1e300, BFloat16, true), -inf},
		{RoundFloat(464, Float8E4M3FN, false), 448}, {RoundFloat(465, Float8E4M3FN, false), nan},
		{RoundFloat(-inf, Float8E4M3FN, true), -448}, {RoundFloat(-1e-9, Float8E4M3FNUZ, true), 0},
		{RoundFloat(1e6, Float8E5M2, false), inf}, {RoundFloat(inf, Float8E5M2, true), 57344},
		{RoundFloat(1e6, Float8E5M2FNUZ, false), nan}, {RoundFloat(-inf, Float4E2M1, false), -6},
		{RoundE8M0(1.1, E8M0Up, true), 2}, {RoundE8M0(1.9, E8M0Down, true), 1},
		{RoundE8M0(1.5, E8M0Nearest, true), 2}, {RoundE8M0(1.4, E8M0Nearest, true), 1},
		{RoundE8M0(0, E8M0Up, true), 0x1p-127}, {RoundE8M0(inf, E8M0Up, true), 0x1p127}, {RoundE8M0(inf, E8M0Up, false), nan},
	} {
		if got := float64(c.got); got != c.want && (!math.IsNaN(got) || !math.IsNaN(c.want)) {
			t.Errorf("case %d: got %v, want %v", i, got, c.want)
		}
	}
}
