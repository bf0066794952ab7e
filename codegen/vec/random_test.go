package vec_test

import (
	"flag"
	"fmt"
	"math/rand/v2"

	"github.com/onnxc/onnxc/codegen/vec"
)

var randomPrograms = flag.Int("programs", 12, "how many random programs to run on each back end")

// scope is what a random program may use at some point. Slices are clipped on
// entering a block, so that its own values are forgotten with it.
type scope struct {
	vecs, vecVars, sums []vec.Vec
	ints, intVars       []vec.Int
	ptrs, ptrVars       []vec.Ptr
}

// generator writes programs with far more live values than registers.
type generator struct {
	*rand.Rand
	b   *vec.Builder
	out *results
	in  vec.Ptr
}

func pick[T any](g *generator, from []T) T {
	if g.IntN(2) == 0 {
		return from[len(from)-1-g.IntN(min(3, len(from)))]
	}
	return from[g.IntN(len(from))]
}

func randomCase(seed int) testCase {
	return testCase{name: fmt.Sprint("Random", seed), input: randomWords(1024), ints: [][2]int{{3, 5}, {0, 1}, {14, 2}},
		body: func(b *vec.Builder, out *results, in vec.Ptr) {
			g := &generator{rand.New(rand.NewPCG(uint64(seed), 0)), b, out, in}
			s := scope{ints: []vec.Int{b.Int(0), b.Int(1)}, ptrs: []vec.Ptr{in}}
			for i := range 1 + seed%6*4 {
				s.vecVars = append(s.vecVars, b.Var(b.Load(in.At(4*i))))
				s.sums = append(s.sums, b.Var(b.Zero()))
				s.intVars = append(s.intVars, b.IntVar(b.Int(i%2).Plus(i)))
				s.ptrVars = append(s.ptrVars, b.PtrVar(in.At(8*i)))
			}
			s.vecs, s.ints, s.ptrs = append(s.vecs, s.vecVars...), append(s.ints, s.intVars...), append(s.ptrs, s.ptrVars...)
			g.block(s, 60, 0)
			out.vecs(s.vecVars...)
			out.vecs(s.sums...)
			out.ints(s.intVars...)
		}}
}

// small keeps integers alike on machines of 32 and 64 bits.
func small(x vec.Int, below int) vec.Int { return x.And(vec.Const(below - 1)) }

func (g *generator) block(s scope, statements, depth int) {
	b := g.b
	v := func() vec.Vec { return pick(g, s.vecs) }
	n := func() vec.Int { return pick(g, s.ints) }
	factor := func() vec.Vec { return b.ToFloat(nibble(b, v(), 0)) }
	inner := func(more ...vec.Int) {
		t := s
		t.ints = append(t.ints[:len(t.ints):len(t.ints)], more...)
		t.vecs, t.ptrs = t.vecs[:len(t.vecs):len(t.vecs)], t.ptrs[:len(t.ptrs):len(t.ptrs)]
		g.block(t, 3+g.IntN(12), depth+1)
	}
	for range statements {
		switch choice := g.IntN(20); {
		case choice < 3:
			op := pick(g, []func(x, y vec.Vec) vec.Vec{b.AddI32, b.SubI32, b.MulI32, b.AndNot, b.MulPairs, b.Xor})
			s.vecs = append(s.vecs, op(v(), v()))
		case choice == 3:
			s.vecs = append(s.vecs, b.SplatI32(g.Int32()), b.Value(v()), b.SplatInt(n()))
		case choice == 4:
			s.vecs = append(s.vecs, b.Load(pick(g, s.ptrs).Index(small(n(), 16), 4)), b.Broadcast(pick(g, s.ptrs)))
		case choice == 5:
			s.vecs = append(s.vecs, b.Select(b.LessI32(v(), v()), v(), v()), b.Shuffle(v(), v(), g.Perm(2 * b.Lanes)[:b.Lanes]))
		case choice < 8:
			op := pick(g, []func(x, y vec.Int) vec.Int{vec.Int.Add, vec.Int.Sub, vec.Int.Mul, vec.Int.And})
			s.ints = append(s.ints, op(n(), n()), n().Value(), n().Plus(g.IntN(9)))
		case choice == 8:
			s.ints = append(s.ints, small(n(), 1024).Div(small(n(), 8).Plus(1)), small(n(), 1024).Mod(vec.Const(7)),
				small(n(), 8).Lt(small(n(), 8)).Select(n(), n()))
		case choice == 9:
			b.Set(pick(g, s.vecVars), v())
		case choice == 10:
			b.SetInt(pick(g, s.intVars), n())
		case choice == 11:
			b.SetPtr(pick(g, s.ptrVars), g.in.Index(small(n(), 64), 4))
			s.ptrs = append(s.ptrs, pick(g, s.ptrs).Add(vec.Const(0)))
		case choice == 12:
			sum := pick(g, s.sums)
			b.Set(sum, b.FMA(factor(), factor(), b.FNMA(factor(), b.Splat(3), pick(g, s.sums))))
		case choice == 13:
			b.Accumulate(pick(g, s.sums), factor(), factor())
			b.DotPairs(pick(g, s.vecVars), v(), v())
		case choice == 14:
			g.out.vecs(v())
			g.out.ints(n())
		case choice == 15:
			b.StoreN(g.in.Index(small(n(), 64), 4), v(), small(n(), 8))
		case depth >= 3:
		case choice == 16:
			b.IfElse(small(n(), 4).Lt(small(n(), 4)), func() { inner() }, func() { inner() })
		case choice == 17:
			b.For(vec.Const(0), small(n(), 4), 1, func(i vec.Int) { inner(i) })
		case choice == 18:
			b.Repeat(vec.Const(2), func() { inner() })
		}
	}
	for range statements / 3 {
		g.out.vecs(v())
		g.out.ints(n())
	}
}
