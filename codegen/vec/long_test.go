package vec_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

var (
	edgeDoubles = [16]float64{0, math.Copysign(0, -1), 0.5, -1.5, 2.5, 5e-324, 1<<52 - 0.5, -1<<52 - 1,
		0.49999999999999994, 1.7e308, 1 + 0x1p-24, 3.5e38, math.Inf(1), math.Inf(-1), math.NaN(), -7.75}
	plainDoubles = [16]float64{0, 1, 0.5, -0.5, 1.5, -2.5, 3, 100, -64, 2.5, 0.25, -1, 7, -9, 255.5, -7.75}
	wholeDoubles = [16]float64{0, -0.9, 1 << 31, -1<<31 - 0.5, 1<<32 - 0.5, 3 << 31, -3 << 31, 1<<52 + 1, -1<<53 - 2,
		1<<63 - 1024, -1 << 63, 123456789012.7, -1, 1, -1 << 32, 1e18}
	edgeLongs = [16]int64{0, 1, -1, 1<<31 - 1, 1 << 31, -1 << 31, 1<<32 - 1, 1 << 32, 1<<53 + 1, -1<<53 - 3,
		math.MaxInt64, math.MinInt64, 1<<62 + 513, 0x123456789abcdef0, -0x0fedcba987654321, 1<<63 - 513}
)

func doubleBits(xs [16]float64) (bits [16]int64) {
	for i, x := range xs {
		bits[i] = int64(math.Float64bits(x))
	}
	return bits
}

// longOperation is an operation on long vectors, and what it does to the bits of a lane.
type longOperation struct {
	name   string
	inputs [16]int64
	apply  func(b *vec.Builder, x, y vec.Vec) vec.Vec
	want   func(x, y int64) int64
}

func longOperations() []longOperation {
	type builder = *vec.Builder
	type binary = func(b builder, x, y vec.Vec) vec.Vec
	unary := func(f func(builder, vec.Vec) vec.Vec) binary {
		return func(b builder, x, _ vec.Vec) vec.Vec { return f(b, x) }
	}
	double := func(x int64) float64 { return math.Float64frombits(uint64(x)) }
	mask := func(set bool) int64 { return map[bool]int64{true: -1}[set] }
	// Every NaN becomes one, since machines differ in their bits.
	float := func(name string, inputs [16]float64, apply binary, want func(x, y float64) float64) longOperation {
		return longOperation{name, doubleBits(inputs),
			func(b builder, x, y vec.Vec) vec.Vec { v := apply(b, x, y); return b.Or(v, b.IsNaN(v)) },
			func(x, y int64) int64 {
				v := want(double(x), double(y))
				return int64(math.Float64bits(v)) | mask(math.IsNaN(v))
			}}
	}
	function := func(name string, apply func(builder, vec.Vec) vec.Vec, want func(float64) float64) longOperation {
		return float(name, edgeDoubles, unary(apply), func(x, _ float64) float64 { return want(x) })
	}
	comparison := func(name string, apply binary, want func(x, y float64) bool) longOperation {
		return longOperation{name, doubleBits(edgeDoubles), apply, func(x, y int64) int64 { return mask(want(double(x), double(y))) }}
	}
	positiveZero := func(f binary) binary {
		return func(b builder, x, y vec.Vec) vec.Vec { return b.Add(f(b, x, y), b.SplatF64(0)) }
	}
	return []longOperation{
		float("Add", edgeDoubles, builder.Add, func(x, y float64) float64 { return x + y }),
		float("Sub", edgeDoubles, builder.Sub, func(x, y float64) float64 { return x - y }),
		float("Mul", edgeDoubles, builder.Mul, func(x, y float64) float64 { return x * y }),
		float("Div", edgeDoubles, builder.Div, func(x, y float64) float64 { return x / y }),
		float("Min", edgeDoubles, positiveZero(builder.Min), func(x, y float64) float64 { return min(x, y) + 0 }),
		float("Max", edgeDoubles, positiveZero(builder.Max), func(x, y float64) float64 { return max(x, y) + 0 }),
		float("MaxFast", plainDoubles, builder.MaxFast, math.Max),
		float("Clamp", edgeDoubles, func(b builder, x, _ vec.Vec) vec.Vec { return b.Clamp(x, b.SplatF64(-2), b.SplatF64(1)) },
			func(x, _ float64) float64 { return min(max(x, -2), 1) }),
		float("FMA", plainDoubles, func(b builder, x, y vec.Vec) vec.Vec { return b.FMA(x, y, b.FNMA(y, y, b.SplatF64(0.125))) },
			func(x, y float64) float64 { return x*y + (0.125 - y*y) }),
		function("Sqrt", builder.Sqrt, math.Sqrt), function("Abs", builder.Abs, math.Abs),
		function("Neg", builder.Neg, func(x float64) float64 { return -x }),
		function("Floor", builder.Floor, math.Floor), function("Ceil", builder.Ceil, math.Ceil),
		function("Trunc", builder.Trunc, math.Trunc), function("Round", builder.Round, math.RoundToEven),
		function("ToF32", func(b builder, x vec.Vec) vec.Vec { return b.ToF64(b.ToF32(x)) }, func(x float64) float64 { return float64(float32(x)) }),
		comparison("Equal", builder.Equal, func(x, y float64) bool { return x == y }),
		comparison("NotEqual", builder.NotEqual, func(x, y float64) bool { return x != y }),
		comparison("Less", builder.Less, func(x, y float64) bool { return x < y }),
		comparison("LessEqual", builder.LessEqual, func(x, y float64) bool { return x <= y }),
		{"TruncToI64", doubleBits(wholeDoubles), unary(builder.TruncToI64), func(x, _ int64) int64 { return int64(double(x)) }},
		{"I64ToF64", edgeLongs, unary(builder.I64ToF64), func(x, _ int64) int64 { return int64(math.Float64bits(float64(x))) }},
		{"Shorten", edgeLongs, unary(builder.Shorten), func(x, _ int64) int64 { return int64(int32(x)) }},
		{"AddI64", edgeLongs, builder.AddI64, func(x, y int64) int64 { return x + y }},
		{"SubI64", edgeLongs, builder.SubI64, func(x, y int64) int64 { return x - y }},
		{"MulI64", edgeLongs, builder.MulI64, func(x, y int64) int64 { return x * y }},
		{"MulLowWords", edgeLongs, builder.MulLowWords, func(x, y int64) int64 { return int64(uint32(x)) * int64(uint32(y)) }},
		{"MinI64", edgeLongs, builder.MinI64, func(x, y int64) int64 { return min(x, y) }},
		{"MaxI64", edgeLongs, builder.MaxI64, func(x, y int64) int64 { return max(x, y) }},
		{"EqualI64", edgeLongs, builder.EqualI64, func(x, y int64) int64 { return mask(x == y) }},
		{"LessI64", edgeLongs, func(b builder, x, y vec.Vec) vec.Vec { return b.Not(b.LessI64(x, y)) }, func(x, y int64) int64 { return mask(x >= y) }},
		{"Bits", edgeLongs, func(b builder, x, y vec.Vec) vec.Vec {
			return b.Xor(b.AndNot(x, y), b.Or(b.Not(x), b.And(y, b.SplatI32(-256))))
		},
			func(x, y int64) int64 { return x&^y ^ (^x | y&-256) }},
		{"Shifts", edgeLongs, func(b builder, x, y vec.Vec) vec.Vec { return b.Xor(b.ShiftLeft(x, 37), b.ShiftRight(y, 5)) },
			func(x, y int64) int64 { return x<<37 ^ int64(uint64(y)>>5) }},
		{"Select", edgeLongs, func(b builder, x, y vec.Vec) vec.Vec { return b.Select(b.LessI32(b.Shorten(x), b.Shorten(y)), x, y) },
			func(x, y int64) int64 { return map[bool]int64{true: x, false: y}[int32(x) < int32(y)] }},
	}
}

// testCase tries the operation on all pairs of its inputs, from registers and from memory.
func (o longOperation) testCase() testCase {
	input := make([]uint32, 2*512)
	for i := range 256 {
		for k, x := range []int64{o.inputs[i%16], o.inputs[i/16]} {
			input[512*k+2*i], input[512*k+2*i+1] = uint32(x), uint32(x>>32)
		}
	}
	return testCase{name: "Long" + o.name, input: input, body: func(b *vec.Builder, out *results, in vec.Ptr) {
		b.For(vec.Const(0), vec.Const(256), b.Lanes, func(i vec.Int) {
			load := func(t vec.Type, operand int) vec.Vec { return b.LoadAs(t, in.Index(i, 8).At(2048*operand), b.All()) }
			store := func(t vec.Type, v vec.Vec) { b.StoreAs(t, out.reserve(2048).Index(i, 8), b.Extend(v), b.All()) }
			x, y := load(vec.I64, 0), load(vec.I64, 1)
			store(vec.I64, o.apply(b, x, y))
			store(vec.F64, o.apply(b, load(vec.F64, 0), load(vec.F64, 1)))
			store(vec.I64, o.apply(b, b.SplatI64(o.inputs[3]), y))
			store(vec.I64, o.apply(b, x, b.SplatI64(0)))
			store(vec.I64, o.apply(b, x, b.BroadcastAs(vec.F64, in.At(8*9))))
		})
	}}
}

func TestLongOperations(t *testing.T) {
	for _, o := range longOperations() {
		for _, m := range vectest.Machines {
			c, got := o.testCase(), make([]int64, 5*256)
			if err := vectest.Run(c.kernel(), m, []vectest.Buffer{vectest.Slice(got), vectest.Slice(c.input)}, 0, 0); err != nil {
				t.Fatal(err)
			}
			for i := range 256 {
				if x, y := o.inputs[i%16], o.inputs[i/16]; got[i] != o.want(x, y) {
					t.Errorf("%s(%#x, %#x) on %s is %#x, want %#x", o.name, x, y, m.Name, got[i], o.want(x, y))
					break
				}
			}
		}
	}
}

func longCases() []testCase {
	const words = 512
	store := func(out *results, vs ...vec.Vec) {
		for _, v := range vs {
			out.b.StoreAs(vec.I64, out.reserve(128), v, out.b.All())
		}
	}
	cases := []testCase{
		{name: "LongCounts", input: randomWords(words), ints: everyCount, body: func(b *vec.Builder, out *results, in vec.Ptr) {
			for _, n := range counts(b) { // Each ends where the buffer does.
				store(out, b.LoadAs(vec.I64, in.At(4*words).Index(n.Min(b.All()), -8), n))
				b.StoreAs(vec.I64, out.reserve(128), b.LoadAs(vec.I64, in, b.All()), n)
			}
		}},
		{name: "LongShuffles", input: randomWords(words), ints: everyCount[:6], body: func(b *vec.Builder, out *results, in vec.Ptr) {
			var rows []vec.Vec
			for i := range b.Lanes {
				rows = append(rows, b.LoadAs(vec.I64, in.At(104*i), b.All()))
			}
			x, y := rows[0], b.LoadAs(vec.I64, in.At(40), b.All())
			low, high := b.Interleave(x, y)
			store(out, slices.Concat(b.Transpose(rows), []vec.Vec{low, high, b.KeepN(x, b.Int(0), y)})...)
			store(out, b.Reduce(x, b.AddI64), b.ReduceEach(rows, b.MaxI64), b.BroadcastLane(y, b.Lanes-1))
		}},
	}
	for i := range 4 {
		cases = append(cases, testCase{name: fmt.Sprint("LongStrided", i), input: randomWords(words), ints: everyCount,
			body: func(b *vec.Builder, out *results, in vec.Ptr) {
				stride := []vec.Int{vec.Const(-8), vec.Const(16), vec.Const(24), b.Int(1).Times(8)}[i]
				for _, n := range []vec.Int{b.Int(0), vec.Const(1), vec.Const(3), b.All()} {
					v := b.LoadStrided(vec.F64, in.At(1024), stride, n)
					store(out, v)
					b.StoreStrided(vec.F64, out.reserve(1024).At(384), stride, v, n)
				}
			}})
	}
	for _, o := range longOperations() {
		cases = append(cases, o.testCase())
	}
	return cases
}
