package attention

import (
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/internal/testing/launchtest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var (
	plusBias = ir.Expr{Results: []int{2}, Terms: []ir.Term{
		{Kind: ir.InputTerm, Elem: ir.Float32},
		{Kind: ir.InputTerm, Elem: ir.Float32, Input: 1},
		{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Add, Args: []int{0, 1}},
	}}
	whereAllowed = ir.Expr{Results: []int{3}, Terms: []ir.Term{
		{Kind: ir.InputTerm, Elem: ir.Float32},
		{Kind: ir.InputTerm, Elem: ir.Bool, Input: 1},
		{Kind: ir.ConstTerm, Elem: ir.Float32, Value: math.Inf(-1)},
		{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Select, Args: []int{1, 0, 2}},
	}}
)

// newCase makes an attention over [rows, 2 heads, features] whose operands lie in the given order.
func newCase(op *Op, rows, keyCount dim.Dim, keySize, valueSize int, order ...int) *launchtest.Case {
	laid := func(elem ir.DType, rows, features dim.Dim) kernel.Operand {
		return launchtest.Laid(elem, []dim.Dim{rows, dim.Of(2), features}, order, 1)
	}
	c := &launchtest.Case{
		Op: op,
		Inputs: []kernel.Operand{
			laid(ir.Float32, rows, dim.Of(keySize)), laid(ir.Float32, keyCount, dim.Of(keySize)), laid(ir.Float32, keyCount, dim.Of(valueSize)),
		},
		Outputs:   []kernel.Operand{launchtest.Laid(ir.Float32, []dim.Dim{rows, dim.Of(2), dim.Of(valueSize)}, ir.Iota(3), 1)},
		Tolerance: 1e-5,
	}
	if op.Score.InputCount() > 1 {
		c.Inputs = append(c.Inputs, laid(op.Score.Terms[1].Elem, rows, keyCount))
	}
	return c
}

func check(t *testing.T, c *launchtest.Case, symbols ...[]int) {
	t.Helper()
	c.Launches = c.Op.(*Op).Launches(c.Inputs, c.Outputs)
	if len(symbols) == 0 {
		symbols = [][]int{nil}
	}
	for _, values := range symbols {
		if err := c.Check(values...); err != nil {
			t.Error(err)
		}
	}
}

func TestSizesGivenAtRunTime(t *testing.T) {
	sizes := [][]int{{1, 1}, {1, 19}, {0, 4}, {3, 0}, {9, 0}, {9, 2}, {16, 8}, {19, 13}, {25, 7}, {37, 3}, {49, 2}, {9, blockKeys + 3}}
	for _, op := range []*Op{
		{Scale: 0.5, Score: ir.IdentityExpr(ir.Float32)},
		{Scale: 0.5, Score: plusBias},
		{Scale: 1, Score: whereAllowed},
		{Scale: 1, Score: whereAllowed, ZeroUndefined: true},
	} {
		check(t, newCase(op, dim.Size(0), dim.Size(1), 5, 7, 0, 1, 2), sizes...)
	}
}

func TestStaticSizes(t *testing.T) {
	op := &Op{Scale: 0.25, Score: plusBias}
	for _, size := range [][4]int{{1, 9, 20, 70}, {9, 6, 8, 8}, {16, 16, 4, 13}, {18, 5, 1, 1}, {32, 3, 17, 2}, {40, 2, 3, 3}, {64, 9, 2, 18}} {
		check(t, newCase(op, dim.Of(size[0]), dim.Of(size[1]), size[2], size[3], 1, 0, 2))
	}
}

func TestSelfAttentionGathersItsHeads(t *testing.T) {
	c := newCase(&Op{Scale: 0.5, Score: plusBias}, dim.Size(0), dim.Size(0), 5, 11, 0, 1, 2)
	c.Inputs[values].Strides[1] = dim.Zero // the heads share them
	check(t, c, []int{0}, []int{1}, []int{9}, []int{45}, []int{blockKeys + 3})
	if !slices.ContainsFunc(c.Launches, func(l *kernel.Launch) bool { return l.Name == "gatherHeads" }) {
		t.Error("no launch gathers the heads")
	}
}

func TestFeaturesOutermost(t *testing.T) {
	check(t, newCase(&Op{Scale: 0.5, Score: plusBias}, dim.Size(0), dim.Size(1), 4, 9, 1, 2, 0), []int{1, 5}, []int{18, 11})
}

func TestMaskSharedByAllQueries(t *testing.T) {
	c := newCase(&Op{Scale: 0.5, Score: plusBias}, dim.Size(0), dim.Size(1), 4, 4, 0, 1, 2)
	c.Inputs[3].Strides[0] = dim.Zero
	check(t, c, []int{2, 5}, []int{10, 11})
}

func TestMaskSharedByAllKeys(t *testing.T) {
	c := newCase(&Op{Scale: 0.5, Score: whereAllowed}, dim.Size(0), dim.Size(1), 4, 4, 0, 1, 2)
	c.Inputs[3].Strides[2] = dim.Zero
	check(t, c, []int{2, 5}, []int{10, 11}, []int{45, 19})
}

func TestHiddenBlocksAreSkippedButNotTheirNaN(t *testing.T) {
	causal := ir.Expr{Results: []int{7}, Terms: []ir.Term{
		{Kind: ir.InputTerm, Elem: ir.Float32},
		{Kind: ir.InputTerm, Elem: ir.Int32, Input: 1},
		{Kind: ir.InputTerm, Elem: ir.Int32, Input: 2},
		{Kind: ir.ApplyTerm, Elem: ir.Bool, Fn: ir.LessEqual, Args: []int{1, 2}},
		{Kind: ir.ConstTerm, Elem: ir.Float32},
		{Kind: ir.ConstTerm, Elem: ir.Float32, Value: math.Inf(-1)},
		{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Select, Args: []int{3, 4, 5}},
		{Kind: ir.ApplyTerm, Elem: ir.Float32, Fn: ir.Add, Args: []int{0, 6}},
	}}
	for poisoned := range values + 2 {
		c := newCase(&Op{Scale: 0.5, Score: causal}, dim.Size(0), dim.Size(1), 3, 2, 0, 1, 2)
		ofKey, ofQuery := kernel.Temp(ir.Int32, dim.Size(1)), kernel.Temp(ir.Int32, dim.Size(0))
		ofKey.Shape, ofKey.Strides = c.Inputs[3].Shape, dim.List(0, 0, 1)
		ofQuery.Shape, ofQuery.Strides = c.Inputs[3].Shape, dim.List(1, 0, 0)
		c.Inputs = append(c.Inputs[:3], ofKey, ofQuery)
		c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
			data := launchtest.Random(shape[0], buffer.Elem, shape...)
			for i := 0; buffer.Elem == ir.Int32 && i < data.Len(); i++ {
				data.SetInt(i, int64(i))
				if buffer == ofQuery.Buffer {
					data.SetInt(i, int64(5*i))
				}
			}
			if poisoned <= values && buffer == c.Inputs[poisoned].Buffer {
				data.SetFloat(data.Len()-2, math.Inf(1))
			}
			return data
		}
		check(t, c, []int{41, 2*blockKeys + 9})
	}
}

// Rows begin with more than a block of masked keys, or are masked throughout.
func TestLongMaskedRuns(t *testing.T) {
	for _, penalty := range []float64{math.Inf(-1), -math.MaxFloat32} {
		c := newCase(&Op{Scale: 1, Score: plusBias}, dim.Size(0), dim.Size(1), 2, 2, 0, 1, 2)
		c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
			data := launchtest.Random(shape[0], ir.Float32, shape...)
			for i := 0; buffer == c.Inputs[3].Buffer && i < data.Len(); i++ {
				if i%shape[2] <= blockKeys || i/shape[2]%3 == 0 {
					data.SetFloat(i, penalty)
				}
			}
			return data
		}
		check(t, c, []int{2, blockKeys + 5}, []int{9, blockKeys + 5})
	}
}

// The sum of these values overflows unless their weights are divided by the total first.
func TestHugeValues(t *testing.T) {
	for _, op := range []*Op{{Scale: 0.01, Score: ir.IdentityExpr(ir.Float32)}, {Scale: 0.01, Score: whereAllowed, ZeroUndefined: true}} {
		c := newCase(op, dim.Size(0), dim.Size(1), 2, 3, 0, 1, 2)
		c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
			data := launchtest.Random(shape[0], buffer.Elem, shape...)
			for i := 0; buffer == c.Inputs[values].Buffer && i < data.Len(); i++ {
				data.SetFloat(i, 5e37*(3+data.Float(i)))
			}
			return data
		}
		check(t, c, []int{2, 9}, []int{9, 2}, []int{9, blockKeys + 5})
	}
}

// A weight that is denormal counts against a value that is large enough, and one of 0 makes an infinity NaN.
func TestLeastWeights(t *testing.T) {
	for _, first := range []struct{ penalty, value float64 }{{-88, 1e38}, {-95, math.Inf(1)}, {-200, math.Inf(1)}} {
		c := newCase(&Op{Scale: 1e-3, Score: plusBias}, dim.Size(0), dim.Size(1), 2, 2, 0, 1, 2)
		c.Fill = func(buffer *kernel.Buffer, shape []int) *ir.Tensor {
			data := launchtest.Random(shape[0], ir.Float32, shape...)
			if buffer == c.Inputs[values].Buffer {
				data.SetFloat(0, first.value)
			}
			for i := 0; buffer == c.Inputs[3].Buffer && i < data.Len(); i += shape[2] {
				data.SetFloat(i, first.penalty)
			}
			return data
		}
		check(t, c, []int{2, 3}, []int{9, 3}, []int{9, blockKeys + 5})
	}
}
