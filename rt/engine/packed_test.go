package engine

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func throughPacking(row []float32) []float32 {
	packed, result := make([]float32, len(row)/2+1), make([]float32, len(row))
	PackRows(unsafe.Pointer(&packed[0]), unsafe.Pointer(&row[0]), 1, len(row))
	WidenRows(unsafe.Pointer(&result[0]), unsafe.Pointer(&packed[0]), 1, len(row))
	return result
}

func TestPackingKeepsFifteenBitsAtAnyMagnitude(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for exponent := -150; exponent <= 127; exponent++ {
		for _, greatest := range []float64{1, -1.5, 2 - 0x1p-23, -2 + 0x1p-23} {
			row := []float32{float32(math.Ldexp(greatest, exponent))}
			for range 7 {
				row = append(row, float32(math.Ldexp(2*random.Float64()-1, exponent)))
			}
			once := throughPacking(row)
			for i := range row {
				if difference := math.Abs(float64(once[i]) - float64(row[i])); !(difference <= math.Ldexp(1, max(exponent-14, -127))) {
					t.Fatalf("%v became %v", row, once)
				}
			}
			if twice := throughPacking(once); !slices.Equal(twice, once) {
				t.Fatalf("packing %v again gave %v", once, twice)
			}
		}
	}
}

func TestARowThatIsNotFiniteBecomesNaN(t *testing.T) {
	for _, x := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		if row := throughPacking([]float32{1, float32(x)}); !math.IsNaN(float64(row[0])) || !math.IsNaN(float64(row[1])) {
			t.Errorf("a row with %v became %v", x, row)
		}
	}
}
