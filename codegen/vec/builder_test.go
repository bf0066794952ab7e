package vec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

// These tests hold what the builder composes from simpler operations to plain Go.

func forMachines(t *testing.T, test func(t *testing.T, m target.Machine)) {
	for _, m := range vectest.Machines {
		t.Run(m.Name, func(t *testing.T) { test(t, m) })
	}
}

func ramp[T int8 | int32](n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = T(i + 1)
	}
	return s
}

func run(t *testing.T, m target.Machine, buffers []vectest.Buffer, ints []int, body func(b *vec.Builder)) {
	t.Helper()
	if err := vectest.Run(vec.Kernel{Name: "test", Pointers: len(buffers), Ints: len(ints), Body: body}, m, buffers, ints...); err != nil {
		t.Fatal(err)
	}
}

func testStrided[T int8 | int32](t *testing.T, m target.Machine, typ vec.Type) {
	for stride := -3; stride <= 3; stride++ {
		for n := -1; n <= m.Lanes+1; n++ {
			count := min(max(n, 0), m.Lanes)
			span := max((count-1)*max(stride, -stride)+1, 0) * min(count, 1)
			first := 0
			if stride < 0 {
				first = span - 1
			}
			source, wantLanes, wantCopy := ramp[T](span), make([]int32, m.Lanes), make([]T, span)
			for i := range count {
				wantLanes[i], wantCopy[first+i*stride] = int32(source[first+i*stride]), source[first+i*stride]
			}
			for variant := range 4 {
				lanes, copied := ramp[int32](m.Lanes), make([]T, span)
				buffers := []vectest.Buffer{vectest.Slice(lanes), vectest.SliceAt(copied, first), vectest.SliceAt(source, first)}
				run(t, m, buffers, []int{stride, n}, func(b *vec.Builder) {
					step := []vec.Int{vec.Const(stride), b.Int(0)}[variant%2].Times(typ.Size())
					count := []vec.Int{vec.Const(n), b.Int(1)}[variant/2]
					v := b.LoadStrided(typ, b.Pointer(2), step, count)
					b.Store(b.Pointer(0), v)
					b.StoreStrided(typ, b.Pointer(1), step, v, count)
				})
				if !slices.Equal(lanes, wantLanes) || !slices.Equal(copied, wantCopy) {
					t.Fatalf("stride %d, count %d, variant %d: loaded %v and stored %v, want %v and %v", stride, n, variant, lanes, copied, wantLanes, wantCopy)
				}
			}
		}
	}
}

func TestPartialAndStridedAccess(t *testing.T) {
	forMachines(t, func(t *testing.T, m target.Machine) {
		testStrided[int32](t, m, vec.I32)
		testStrided[int8](t, m, vec.I8)
	})
}

func TestLaneMovement(t *testing.T) {
	forMachines(t, func(t *testing.T, m target.Machine) {
		n := m.Lanes
		rowSum := func(row int) int { return row*n*n + n*(n+1)/2 }
		two := func(x, y vec.Vec) []vec.Vec { return []vec.Vec{x, y} }
		// The input counts from 1; want gives each output's place in it, or a sum.
		for name, test := range map[string]struct {
			apply func(b *vec.Builder, rows []vec.Vec) []vec.Vec
			want  func(i int) int
		}{
			"Transpose": {func(b *vec.Builder, rows []vec.Vec) []vec.Vec { return b.Transpose(rows[:n]) },
				func(i int) int { return i%n*n + i/n + 1 }},
			"Interleave": {func(b *vec.Builder, rows []vec.Vec) []vec.Vec { return two(b.Interleave(rows[0], rows[1])) },
				func(i int) int { return i%2*n + i/2 + 1 }},
			"Deinterleave": {func(b *vec.Builder, rows []vec.Vec) []vec.Vec { return two(b.Deinterleave(rows[0], rows[1])) },
				func(i int) int { return i%n*2 + i/n + 1 }},
			"Reduce": {func(b *vec.Builder, rows []vec.Vec) []vec.Vec {
				return two(b.Reduce(rows[0], b.AddI32), b.Reduce(rows[1], b.AddI32))
			}, func(i int) int { return rowSum(i / n) }},
			"ReduceEach": {func(b *vec.Builder, rows []vec.Vec) (sums []vec.Vec) {
				all := b.ReduceEach(rows[:n], b.AddI32)
				for count := 1; count <= n; count++ {
					sums = append(sums, b.KeepN(b.ReduceEach(rows[:count], b.AddI32), vec.Const(count), all))
				}
				return sums
			}, func(i int) int { return rowSum(i % n) }},
		} {
			out, size := make([]int32, n*n+n), 0
			run(t, m, []vectest.Buffer{vectest.Slice(out), vectest.Slice(ramp[int32](n*n + n))}, nil, func(b *vec.Builder) {
				var rows []vec.Vec
				for i := range n + 1 {
					rows = append(rows, b.Load(b.Pointer(1).At(4*n*i)))
				}
				for _, v := range test.apply(b, rows) {
					b.Store(b.Pointer(0).At(4*size), v)
					size += n
				}
			})
			for i, got := range out[:size] {
				if int(got) != test.want(i) {
					t.Fatalf("%s: element %d is %d, want %d", name, i, got, test.want(i))
				}
			}
		}
	})
}

func TestValuesOutliveAssignments(t *testing.T) {
	out := make([]int32, 4)
	run(t, target.AVX2, []vectest.Buffer{vectest.Slice(out)}, []int{10}, func(b *vec.Builder) {
		x, y, limit := b.IntVar(vec.Const(0)), b.IntVar(vec.Const(1)), b.IntVar(b.Int(0))
		first := y.Plus(0)
		b.For(vec.Const(0), limit, 1, func(vec.Int) {
			sum, old := x.Add(y), y.Value()
			b.SetInt(y, sum)
			b.SetInt(x, old)
			b.SetInt(limit, limit.Plus(-1))
		})
		b.DoWhile(func() vec.Cond {
			b.SetInt(limit, limit.Plus(5))
			return limit.Plus(3).Lt(x)
		})
		for i, value := range []vec.Int{x, y, first, limit} {
			b.StoreInt(vec.I32, b.Pointer(0).At(4*i), value)
		}
	})
	if want := []int32{55, 89, 1, 55}; !slices.Equal(out, want) {
		t.Errorf("got %v, want %v", out, want)
	}
}

func TestKeyIgnoresNamesAndDeadCode(t *testing.T) {
	fill := func(name string, value float32, dead bool) vec.Key {
		return vec.Kernel{Name: name, Pointers: 1, Body: func(b *vec.Builder) {
			if dead {
				b.Sqrt(b.Splat(7))
			}
			b.Store(b.Pointer(0), b.Splat(value))
		}}.Key()
	}
	if fill("a", 1, false) != fill("b", 1, true) || fill("a", 1, false) == fill("a", 2, false) {
		t.Error("keys must be equal exactly when the code is")
	}
}

func TestInterpreterRefusesStrayAccess(t *testing.T) {
	k := vec.Kernel{Name: "stray", Pointers: 1, Body: func(b *vec.Builder) { b.Store(b.Pointer(0), b.Zero()) }}
	err := vectest.Run(k, target.AVX2, []vectest.Buffer{vectest.Slice(make([]float32, 7))})
	if err == nil || !strings.Contains(err.Error(), "store of 4 bytes at byte 28 of p0") {
		t.Errorf("got %v", err)
	}
}

func TestValueUsedOutsideItsBlockPanics(t *testing.T) {
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "after its block") {
			t.Errorf("got %q", message)
		}
	}()
	vec.Kernel{Name: "escape", Pointers: 1, Ints: 1, Body: func(b *vec.Builder) {
		var v vec.Vec
		b.Repeat(b.Int(0), func() { v = b.Load(b.Pointer(0)) })
		b.Store(b.Pointer(0), v)
	}}.Build(target.NEON)
}

func TestDotPairs(t *testing.T) {
	forMachines(t, func(t *testing.T, m target.Machine) {
		x, y, sums := make([]int16, 2*m.Lanes), make([]int8, 2*m.Lanes), ramp[int32](m.Lanes)
		want := slices.Clone(sums)
		for i := range x {
			x[i], y[i] = int16(-32768+7919*i), int8(-128+37*i)
			want[i/2] += int32(x[i]) * int32(y[i])
		}
		run(t, m, []vectest.Buffer{vectest.Slice(sums), vectest.Slice(x), vectest.Slice(y)}, nil, func(b *vec.Builder) {
			sum := b.Var(b.Load(b.Pointer(0)))
			b.DotPairs(sum, b.Load(b.Pointer(1)), b.LoadAs(vec.I8Pair, b.Pointer(2), b.All()))
			b.Store(b.Pointer(0), sum)
		})
		if !slices.Equal(sums, want) {
			t.Errorf("got %v, want %v", sums, want)
		}
	})
}
