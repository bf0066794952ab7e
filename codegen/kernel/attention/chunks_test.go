package attention

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

const testChunk = 4 * blockKeys

// grouped is an attention over [rows, group, features], all of whose heads have the same keys and values.
type grouped struct {
	op          *Op
	group, size int
	packed      bool
	ownMasks    bool                                      // each head has one
	penalty     func(query, key int) float64              // random by default
	change      func(operand, row int, x float64) float64 // may alter the queries, keys and values
}

// roundAsCache leaves in each row of data what packing keeps.
func roundAsCache(data *ir.Tensor) {
	size := data.Shape[len(data.Shape)-1]
	rows := data.Len() / size
	floats := unsafe.Pointer(unsafe.SliceData(data.Bytes()))
	packed := unsafe.Pointer(unsafe.SliceData(make([]float32, rows*size)))
	engine.PackRows(packed, floats, rows, size)
	engine.WidenRows(floats, packed, rows, size)
}

// packing returns the place of a packed copy of some rows, and the launch that makes it.
func packing(floats kernel.Operand) (kernel.Operand, *kernel.Launch) {
	packed := kernel.Temp(ir.Int16, floats.Shape[0], floats.Shape[1].Plus(engine.ScaleElements))
	packed.Shape = floats.Shape
	return packed, convert(packed, floats)
}

func (g grouped) newCase() *launchtest.Case {
	rows, keyCount, group, size := dim.Size(0), dim.Size(1), dim.Of(g.group), dim.Of(g.size)
	forAllHeads := func(o kernel.Operand) kernel.Operand {
		o.Shape, o.Strides = slices.Insert(slices.Clone(o.Shape), 1, group), slices.Insert(slices.Clone(o.Strides), 1, dim.Zero)
		return o
	}
	c := &launchtest.Case{
		Op:        g.op,
		Inputs:    []kernel.Operand{kernel.Temp(ir.Float32, rows, group, size)},
		Outputs:   []kernel.Operand{launchtest.Laid(ir.Float32, []dim.Dim{rows, group, size}, ir.Iota(3), 1)},
		Tolerance: 1e-5,
		Machines:  []target.Machine{target.Portable, target.AVX2, target.AVX512, target.NEON},
	}
	operands := slices.Clone(c.Inputs)
	for range 2 {
		cache := kernel.Temp(ir.Float32, keyCount, size)
		c.Inputs = append(c.Inputs, forAllHeads(cache))
		if g.packed {
			packed, l := packing(cache)
			cache, c.Launches = packed, append(c.Launches, l)
		}
		operands = append(operands, forAllHeads(cache))
	}
	mask := forAllHeads(kernel.Temp(g.op.Score.Terms[1].Elem, rows, keyCount))
	if g.ownMasks {
		mask = kernel.Temp(mask.Elem, mask.Shape...)
	}
	c.Inputs = append(c.Inputs, mask)
	c.Launches = append(c.Launches, g.op.Launches(append(operands, mask), c.Outputs)...)
	c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
		operand := slices.IndexFunc(c.Inputs, func(o kernel.Operand) bool { return o.Buffer == buffer })
		data, width := launchtest.Random(operand, buffer.Elem, shape...), shape[len(shape)-1]
		for i := range data.Len() {
			if buffer == mask.Buffer && g.penalty != nil {
				data.SetFloat(i, g.penalty(i/width, i%width))
			} else if buffer != mask.Buffer && g.change != nil {
				data.SetFloat(i, g.change(operand, i/width, data.Float(i)))
			}
		}
		if g.packed && (operand == keys || operand == values) {
			roundAsCache(data)
		}
		return data
	}
	return c
}

func (g grouped) check(t *testing.T, sizes ...[]int) {
	t.Helper()
	c := g.newCase()
	for _, symbols := range sizes {
		if err := c.Check(symbols...); err != nil {
			t.Errorf("%d heads of size %d, packed %v: %v", g.group, g.size, g.packed, err)
		}
	}
}

func TestHeadsThatShareTheirKeys(t *testing.T) {
	op := &Op{Scale: 0.5, Score: plusBias}
	grouped{op: op, group: 2, size: 4}.check(t, []int{1, 1}, []int{0, 3}, []int{2, 0}, []int{2, testChunk + 17}, []int{9, 5}, []int{20, 5})
	grouped{op: op, group: 1, size: 10, packed: true}.check(t, []int{1, 1}, []int{1, 0}, []int{1, testChunk + 1}, []int{20, 35})
	grouped{op: op, group: 4, size: 70, packed: true}.check(t, []int{2, 19}, []int{20, 3})
	grouped{op: op, group: 4, size: 4, ownMasks: true}.check(t, []int{2, 19})
	for _, group := range []int{6, 7, 11, 16} {
		grouped{op: op, group: group, size: 18}.check(t, []int{1, 18})
	}
}

func TestChunksThatAreMasked(t *testing.T) {
	// The first query sees the middle chunk, and the second nothing.
	middle := func(shown, hidden float64) func(query, key int) float64 {
		return func(query, key int) float64 {
			if query == 0 && key > testChunk+blockKeys && key < 2*testChunk {
				return shown
			}
			return hidden
		}
	}
	for _, g := range []grouped{
		{op: &Op{Scale: 1, Score: plusBias}, penalty: middle(0, math.Inf(-1))},
		{op: &Op{Scale: 1, Score: plusBias}, penalty: middle(0, -math.MaxFloat32)},
		{op: &Op{Scale: 1, Score: plusBias, ZeroUndefined: true}, penalty: middle(math.NaN(), 0)},
		{op: &Op{Scale: 1, Score: plusBias}, penalty: middle(math.NaN(), 0)},
		{op: &Op{Scale: 1, Score: whereAllowed, ZeroUndefined: true}, penalty: middle(1, 0)},
		{op: &Op{Scale: 1, Score: whereAllowed}, penalty: middle(0, 0)},
	} {
		g.group, g.size = 2, 2
		g.check(t, []int{1, 2*testChunk + 1}, []int{2, 2*testChunk + 1})
	}
}

func TestChunksKeepTheRangeOfFloats(t *testing.T) {
	for name, factors := range map[string][3]float64{
		"huge values":  {1, 1, 1e38},
		"huge keys":    {1e-28, 1e28, 1},
		"huge queries": {1e37, 1e-37 * (1 << 14), 1},
	} {
		t.Run(name, func(t *testing.T) {
			scaled := func(operand, _ int, x float64) float64 { return (2 + x/2) * factors[operand] }
			for _, packed := range []bool{false, true} {
				grouped{op: &Op{Scale: min(1, 1/(factors[queries]*factors[keys])), Score: plusBias}, group: 2, size: 4, packed: packed, change: scaled}.check(t, []int{1, testChunk + 2})
			}
		})
	}
	for poisoned := range output {
		withNaN := func(operand, row int, x float64) float64 {
			if operand == poisoned && row == 1 {
				return math.NaN()
			}
			return x
		}
		grouped{op: &Op{Scale: 1, Score: plusBias}, group: 2, size: 4, packed: true, change: withNaN}.check(t, []int{1, testChunk + 2})
	}
}

func TestKernelsPackAsTheEngineDoes(t *testing.T) {
	const size = 22
	magnitudes := []float64{1, 0, 1e-45, 1e-37, 1e-33, 65520, math.MaxFloat32, math.Inf(-1), math.NaN(), math.Nextafter(2, 0) - 1e-6}
	raw := launchtest.Random(1, ir.Float32, len(magnitudes), size)
	for i := range raw.Len() {
		raw.SetFloat(i, max(-1, min(1, raw.Float(i)))*magnitudes[i/size])
	}
	from, to := kernel.Temp(ir.Float32, dim.List(len(magnitudes), size)...), kernel.Temp(ir.Float32, dim.List(len(magnitudes), size)...)
	packed, pack := packing(from)
	c := &launchtest.Case{
		Op:       &ir.Map{Expr: ir.IdentityExpr(ir.Float32), Shape: from.Shape},
		Inputs:   []kernel.Operand{from},
		Outputs:  []kernel.Operand{to},
		Launches: []*kernel.Launch{pack, convert(to, packed)},
		Fill: func(_ *kernel.Buffer, shape []int) *ir.Tensor {
			data := ir.NewTensor(ir.Float32, shape...)
			copy(data.Bytes(), raw.Bytes())
			roundAsCache(data)
			return data
		},
		Poison: func(_ *kernel.Buffer, data *ir.Tensor) { copy(data.Bytes(), raw.Bytes()) },
	}
	if err := c.Check(); err != nil {
		t.Error(err)
	}
}
