package weights

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Rounded factors are int16, with a scale for each row and each column. The scales hold their L2
// norms so low that, by Cauchy and Schwarz, no sum of products can leave int32. Rounding adds up
// to the root of the depth to a norm, and a row's is summed in float32, so both limits leave room:
// (32,700 * 1.001 + 91) * (65,200 + 182) < 2^31.
const (
	// RowNorm is also below the greatest int16, so a run need not look for a row's greatest element.
	RowNorm    = 32_700
	columnNorm = 65_200
	// DeepestRounded is the most products in a sum.
	DeepestRounded = 1 << 15
)

// packRounded lays out finite float32 matrices as pairs of int16. An element moves by at most one
// step, and keeps its sign, so that an infinity times it is what it was. Integers that span
// no more than a byte stay as they are, in bytes.
func (m Matrices) packRounded(width int) Packed {
	f := Format{Width: width, Word: 2, Lines: len(m.Depth) / 2}
	panels := m.Panels(width, f.Word)
	f.Form = Narrowest(panels, vec.I8Pair)
	exact, columns := f.Elem == vec.I8Pair, len(m.Columns)
	if !exact {
		f.Elem = vec.I32
	}
	parts := ir.Derive(fmt.Sprint("rounded ", f, columns), []*ir.Tensor{panels}, func(inputs []*ir.Tensor) []*ir.Tensor {
		values := ir.Data[float32](inputs[0])
		whole, scales := make([]int16, 0, len(values)), []float32{}
		for panel := range slices.Chunk(values, 2*f.Lines*width) {
			own := slices.Repeat([]float32{1}, width)
			if !exact {
				own = columnScales(panel, width)
			}
			whole = appendRounded(whole, panel, own)
			scales = append(scales, own[:min(width, columns-len(scales)%columns)]...)
		}
		return []*ir.Tensor{ir.VectorOf(whole...), ir.VectorOf(scales...)}
	})
	return Packed{Format: f, Data: f.Store(parts[0]), Scales: parts[1]}
}

// columnScales returns the least scale for each column of a panel of pairs.
func columnScales(panel []float32, width int) []float32 {
	squares, greatest := make([]float64, width), make([]float64, width)
	for line := range slices.Chunk(panel, 2*width) {
		for i, w := range line {
			size := math.Abs(float64(w))
			squares[i/2] += float64(size * size) // the conversion keeps a host from fusing the two
			if size > greatest[i/2] {
				greatest[i/2] = size
			}
		}
	}
	scales := make([]float32, width)
	for j := range scales {
		// A scale is a normal number, since a denormal one would be slow and coarse.
		scales[j] = float32(max(math.Sqrt(squares[j])/columnNorm, greatest[j]/(math.MaxInt16-1), 0x1p-126))
	}
	return scales
}

func appendRounded(whole []int16, panel, scales []float32) []int16 {
	for line := range slices.Chunk(panel, 2*len(scales)) {
		for i, w := range line {
			steps := math.RoundToEven(float64(w) / float64(scales[i/2]))
			if steps == 0 && w != 0 {
				steps = math.Copysign(1, steps)
			}
			whole = append(whole, int16(steps))
		}
	}
	return whole
}
