package vec_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
)

// A testCase is a kernel of an output, an input and two ints, which the back
// ends must run as the interpreter does.
type testCase struct {
	name   string
	body   func(b *vec.Builder, out *results, in vec.Ptr)
	input  []uint32
	ints   [][2]int
	floats bool // all NaNs are alike
	zeros  bool // and so are both zeros
	traits vec.Traits
}

// results lays a kernel's results out one after another.
type results struct {
	b  *vec.Builder
	at vec.Ptr
}

func (r *results) reserve(bytes int) vec.Ptr {
	p := r.at
	r.at = r.at.At(bytes)
	return p
}

func (r *results) vecs(vs ...vec.Vec) {
	for _, v := range vs {
		r.b.Store(r.reserve(4*r.b.Lanes), v)
	}
}

func (r *results) ints(xs ...vec.Int) {
	for _, x := range xs {
		r.b.StoreInt(vec.I32, r.reserve(4), x)
	}
}

func (c testCase) kernel() vec.Kernel {
	return vec.Kernel{Name: "test" + c.name, Doc: "A test.\n*/ with\r+build odd text", Pointers: 2, Ints: 2, Traits: c.traits, Body: func(b *vec.Builder) {
		c.body(b, &results{b, b.Pointer(0)}, b.Pointer(1))
	}}
}

// nibble is bits 4*i to 4*i+3 of each lane.
func nibble(b *vec.Builder, x vec.Vec, i int) vec.Vec {
	return b.And(b.ShiftRight(x, 4*i), b.SplatI32(15))
}

func bitsOf(xs ...float32) (words []uint32) {
	for _, x := range xs {
		words = append(words, math.Float32bits(x))
	}
	return words
}

func randomWords(n int) []uint32 {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]uint32, n)
	for i := range words {
		words[i] = uint32(random.Int32()-1<<30) >> (i % 4 * 8)
		if i%3 == 0 {
			words[i] = -words[i]
		}
	}
	return words
}

var (
	infinity   = float32(math.Inf(1))
	edgeFloats = bitsOf(0, float32(math.Copysign(0, -1)), 0.5, -0.5, 1.5, -2.5, 3, 1e-40,
		8388607.5, -8388609, 0.49999997, 3e38, infinity, -infinity, float32(math.NaN()), -7.75)
	plainFloats = bitsOf(0, 1, 0.5, -0.5, 1.5, -2.5, 3, 100, -64, 2.5, 0.25, -1, 7, -9, 255.5, -7.75)
	edgeInts    = []uint32{0, 1, 2, 31, 255, 256, 0x7fff, 0x8000, 0x80008000, 0x7fffffff, 0x80000000,
		0xffffffff, 0xffffff80, 0x12345678, 0xfedcba98, 0x01000001}
	shiftCounts = []uint32{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 24, 30, 31}
)

// pairs lays out every x against every y, and a third operand.
func pairs(xs, ys []uint32) []uint32 {
	words := make([]uint32, 3*256)
	for i := range 256 {
		words[i], words[256+i], words[512+i] = xs[i%16], ys[i/16], xs[i*7/5%16]
	}
	return words
}

// laneCases tries each method with its operands in registers, in memory and constant.
func laneCases() (cases []testCase) {
	add := func(c testCase, names ...string) {
		for _, name := range names {
			c.name = name
			c.body = func(b *vec.Builder, out *results, in vec.Ptr) {
				method := reflect.ValueOf(b).MethodByName(name)
				apply := func(args ...vec.Vec) vec.Vec {
					var values []reflect.Value
					for _, arg := range args[:method.Type().NumIn()] {
						values = append(values, reflect.ValueOf(arg))
					}
					return method.Call(values)[0].Interface().(vec.Vec)
				}
				b.For(vec.Const(0), vec.Const(256), b.Lanes, func(i vec.Int) {
					load := func(operand int) vec.Vec { return b.Load(in.Index(i, 4).At(1024 * operand)) }
					x, y, z := load(0), load(1), load(2)
					k := func(operand int) vec.Vec { return b.SplatBits(c.input[256*operand+3+16*3]) }
					for _, args := range []func() vec.Vec{
						func() vec.Vec { return apply(x, y, z) },
						func() vec.Vec { return apply(load(0), y, z) },
						func() vec.Vec { return apply(x, load(1), z) },
						func() vec.Vec { return apply(x, y, load(2)) },
						func() vec.Vec { return apply(load(0), load(1), load(2)) },
						func() vec.Vec { return apply(k(0), y, z) },
						func() vec.Vec { return apply(x, k(1), k(2)) },
						func() vec.Vec { return apply(k(0), k(1), k(2)) },
						func() vec.Vec { return apply(x, b.Zero(), z) },
						func() vec.Vec { return apply(b.Broadcast(in.At(12)), y, z) },
						func() vec.Vec { return apply(x, b.Broadcast(in.At(1024+192)), z) },
					} {
						b.Store(out.reserve(1024).Index(i, 4), args())
					}
				})
			}
			cases = append(cases, c)
		}
	}
	add(testCase{input: pairs(edgeFloats, edgeFloats), floats: true}, "Add", "Sub", "Mul", "Div", "Sqrt", "Abs", "Neg", "Floor", "Ceil", "Trunc", "Round")
	add(testCase{input: pairs(edgeFloats, edgeFloats), floats: true, zeros: true}, "Min", "Max")
	add(testCase{input: pairs(edgeFloats, plainFloats), floats: true, zeros: true}, "AtMost", "AtLeast", "AboveOr")
	add(testCase{input: pairs(edgeFloats, edgeFloats)}, "Equal", "NotEqual", "Less", "LessEqual", "Greater", "IsNaN")
	add(testCase{input: pairs(plainFloats, plainFloats)}, "FMA", "FNMA", "MinFast", "MaxFast", "TruncToInt", "RoundToInt")
	add(testCase{input: pairs(edgeInts, edgeInts)}, "And", "Or", "Xor", "AndNot", "Not", "AddI32", "SubI32", "MulI32",
		"MinI32", "MaxI32", "EqualI32", "GreaterI32", "LessI32", "ToFloat", "MulPairs", "AddPairs", "SubPairs")
	add(testCase{input: pairs(edgeInts, shiftCounts)}, "ShiftLeftBy", "ShiftRightBy")
	return cases
}

var (
	loadTypes  = []vec.Type{vec.F32, vec.U8, vec.I8, vec.U16, vec.I16, vec.F16, vec.BF16, vec.Bool, vec.U8Pair, vec.I8Pair}
	storeTypes = []vec.Type{vec.F32, vec.U8, vec.I8, vec.U16, vec.I16, vec.F16, vec.Bool}
	everyCount = [][2]int{{-1, 3}, {0, 3}, {1, -2}, {2, 3}, {3, 5}, {4, -1}, {5, 1}, {6, 3}, {7, 2}, {8, 3}, {9, 3}, {12, 1}, {15, -1}, {16, 2}, {17, 3}}
)

func counts(b *vec.Builder) []vec.Int {
	all := []vec.Int{b.Int(0)}
	for n := 1; n <= b.Lanes; n++ {
		all = append(all, vec.Const(n))
	}
	return all
}

func memoryCases() (cases []testCase) {
	const words = 256
	for _, t := range loadTypes {
		cases = append(cases, testCase{name: fmt.Sprint("Load", int(t)), input: randomWords(words), ints: everyCount, floats: t == vec.F16,
			body: func(b *vec.Builder, out *results, in vec.Ptr) {
				for _, n := range counts(b) { // Each ends where the buffer does.
					out.vecs(b.LoadAs(t, in.At(4*words).Index(n.Min(b.All()), -t.Size()), n))
				}
				out.vecs(b.BroadcastAs(t, in.At(4*words-t.Size())))
			}})
	}
	for _, t := range storeTypes {
		cases = append(cases, testCase{name: fmt.Sprint("Store", int(t)), input: randomWords(words), ints: everyCount,
			body: func(b *vec.Builder, out *results, in vec.Ptr) {
				for i, n := range counts(b) {
					b.StoreAs(t, out.reserve(64), b.Load(in.At(36*i)), n)
				}
			}})
	}
	for _, t := range []vec.Type{vec.F32, vec.I8} {
		cases = append(cases, testCase{name: fmt.Sprint("Strided", int(t)), input: randomWords(words), ints: everyCount,
			body: func(b *vec.Builder, out *results, in vec.Ptr) {
				for _, stride := range []vec.Int{vec.Const(-1), vec.Const(2), vec.Const(3), b.Int(1)} {
					for _, n := range counts(b) {
						v := b.LoadStrided(t, in.At(512), stride.Times(t.Size()), n)
						out.vecs(v)
						b.StoreStrided(t, out.reserve(512).At(192), stride.Times(t.Size()), v, n)
					}
				}
			}})
	}
	halves := slices.Concat(edgeFloats, bitsOf(65504, 65519.996, 65520, 6e-8, 2.9802322e-8, 2.981e-8, 6.1e-5, 6.1035156e-5,
		1.00048828125, 1.00146484375, -1.0004884, 1e-7, 0.1, -70000, 8.9406967e-8, 2047.9))
	return append(cases, testCase{name: "Halves", input: halves, floats: true, body: func(b *vec.Builder, out *results, in vec.Ptr) {
		local := b.Local(64)
		b.ForLanes(vec.Const(len(halves)), func(i, n vec.Int) {
			b.StoreAs(vec.F16, local, b.Load(in.Index(i, 4)), n)
			b.Store(out.at.Index(i, 4), b.LoadAs(vec.F16, local, n))
		})
	}})
}

func shuffleCase() testCase {
	return testCase{name: "Shuffles", input: randomWords(256), ints: everyCount, body: func(b *vec.Builder, out *results, in vec.Ptr) {
		var rows []vec.Vec
		for i := range b.Lanes {
			rows = append(rows, b.Load(in.At(64*i)))
		}
		x, y := b.Load(in.At(4)), b.Load(in.At(100))
		out.vecs(b.Transpose(rows)...)
		out.vecs(b.Interleave(x, y))
		out.vecs(b.Deinterleave(x, y))
		out.vecs(b.Reduce(x, b.AddI32), b.ReduceEach(rows, b.AddI32), b.KeepN(x, b.Int(0), y), b.Iota())
		out.vecs(b.ShiftLeft(x, 3), b.ShiftRight(x, 31), b.ShiftRightSigned(x, 9), nibble(b, x, 3), b.SplatInt(b.Int(1)))
		out.vecs(b.Gather(in.At(512), b.ShiftRightSigned(b.ShiftLeft(x, 25), 25)))
		less, odd := b.LessI32(x, y), b.EqualI32(nibble(b, y, 7), b.Zero())
		out.vecs(b.Select(b.And(less, odd), x, y), b.Select(b.AndNot(less, odd), x, b.Zero()), b.Or(less, odd), b.Xor(less, odd))
		out.ints(b.Any(less).Select(vec.Const(1), vec.Const(2)), b.Any(b.LessI32(x, x)).Select(vec.Const(1), vec.Const(2)))
		b.Prefetch(in.At(1 << 20))
		random := rand.New(rand.NewPCG(3, 4))
		for lane := range b.Lanes {
			small := b.ToFloat(nibble(b, x, 0))
			factor := b.BroadcastLane(b.ToFloat(nibble(b, y, 1)), lane)
			out.vecs(b.BroadcastLane(x, lane), b.FMA(small, factor, small), b.FNMA(factor, small, small), b.Mul(factor, small))
			window := make([]int, b.Lanes)
			for i := range window {
				window[i] = lane + i
			}
			out.vecs(b.Shuffle(x, y, window))
			for range 4 {
				from := random.Perm(2 * b.Lanes)[:b.Lanes]
				out.vecs(b.Shuffle(x, y, from), b.Shuffle(b.Load(in), b.Load(in.At(40)), from), b.Shuffle(x, x, from))
			}
		}
	}}
}

// selectCase has comparisons that serve one Select alone, which AVX-512 fuses.
func selectCase() testCase {
	return testCase{name: "Selects", input: pairs(edgeFloats, edgeFloats), body: func(b *vec.Builder, out *results, in vec.Ptr) {
		b.For(vec.Const(0), vec.Const(256), b.Lanes, func(i vec.Int) {
			load := func(operand int) vec.Vec { return b.Load(in.Index(i, 4).At(1024 * operand)) }
			x, y, z := load(0), load(1), load(2)
			for _, compare := range []func(x, y vec.Vec) vec.Vec{b.Equal, b.NotEqual, b.Less, b.LessEqual, b.EqualI32, b.GreaterI32} {
				b.Store(out.reserve(1024).Index(i, 4), b.Select(compare(x, y), z, x))
				b.Store(out.reserve(1024).Index(i, 4), b.Select(compare(load(0), load(1)), load(2), y))
				b.Store(out.reserve(1024).Index(i, 4), b.Select(compare(y, b.Splat(1.5)), b.Splat(7), z))
			}
		})
	}}
}

// dotCase keeps more sums than there are registers, so that every register is encoded.
func dotCase() testCase {
	input := slices.Concat(edgeInts, slices.Repeat([]uint32{0xffffffff, 0x80808080, 0x7f7f7f7f, 0x80808080}, 4), randomWords(256))
	return testCase{name: "Dots", input: input, traits: vec.Traits{Uses: target.Dots | target.Blocks}, body: func(b *vec.Builder, out *results, in vec.Ptr) {
		sums := make([]vec.Vec, 36)
		for i := range sums {
			sums[i] = b.Var(b.Load(in.At(4 * i)))
		}
		b.For(vec.Const(0), vec.Const(48), 1, func(step vec.Int) {
			x, y := b.Load(in.Index(step, 4)), b.Load(in.Index(step, 4).At(68))
			for i, sum := range sums {
				factor := []vec.Vec{y, b.Broadcast(in.Index(step, 4).At(4 * i)), b.BroadcastLane(y, i%b.Lanes)}[i%3]
				switch {
				case !b.Dots || i%4 == 0:
					b.DotPairs(sum, b.UnsignedBytes(x, i%8 == 0), b.SignedBytes(factor, i%5 == 0))
				case b.Blocks && i%5 < 2:
					b.DotBlocks(sum, x, factor, i%5 == 0)
				case i%4 == 1:
					b.DotBytes(sum, factor, x)
				default:
					b.DotBytes(sum, x, factor)
				}
			}
			if b.Family == target.X86 {
				b.Set(sums[0], b.Xor(sums[0], b.MulBytePairs(x, y)))
			}
		})
		out.vecs(sums...)
	}}
}

func scalarCase() testCase {
	ints := [][2]int{{0, 1}, {7, 7}, {123456789, 10}, {math.MaxInt32, 3}, {5, 30}}
	return testCase{name: "Scalars", input: randomWords(16), ints: ints, body: func(b *vec.Builder, out *results, in vec.Ptr) {
		x, y, aligned := b.Int(0), b.Int(1), results{b, out.reserve(128)}
		for _, z := range []vec.Int{y, vec.Const(3), vec.Const(7), vec.Const(16), vec.Const(4097), vec.Const(1 << 24), vec.Const(math.MaxInt32)} {
			out.ints(x.Add(z), x.Sub(z), z.Sub(x), x.Mul(z), x.Div(z), x.Mod(z), z.Div(y), x.And(z), x.Min(z), z.Max(x))
			for _, c := range []vec.Cond{x.Eq(z), x.Ne(z), z.Lt(x), x.Le(z), z.Gt(x), x.Ge(z), x.Plus(-6).Within(z), z.Within(x).Not()} {
				out.ints(c.Select(x, y))
			}
		}
		out.ints(x.Shl(y), x.Times(-1).Shr(y), x.Shr(vec.Const(3)))
		for _, t := range []vec.Type{vec.U8, vec.I8, vec.U16, vec.I16, vec.I32} {
			loaded := b.LoadInt(t, in.At(12))
			b.StoreInt(vec.I64, aligned.reserve(8), loaded)
			b.StoreInt(t, aligned.reserve(8), x)
			out.ints(loaded.Shr(vec.Const(8)))
		}
		wide := b.Local(8)
		b.StoreInt(vec.I64, wide, y.Times(-3))
		either := b.PtrVar(wide.At(4))
		b.If(x.Lt(y), func() { b.SetPtr(either, in.At(8)) })
		out.ints(b.LoadInt(vec.I64, wide), b.LoadInt(vec.I32, either))
	}}
}

func allCases() []testCase {
	cases := slices.Concat(laneCases(), memoryCases(), longCases(), []testCase{shuffleCase(), selectCase(), dotCase(), scalarCase()})
	for seed := range *randomPrograms {
		cases = append(cases, randomCase(seed))
	}
	return cases
}
