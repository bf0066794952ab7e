// Package api uses generated packages as a program would. The models are in api_test.go, two folders up.
package api

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"harness/dense"
	"harness/hostile"
	"harness/lookup"
	"harness/loop"
	"harness/swap"
	"harness/text"
)

type floats = struct {
	Shape []int
	Data  []float32
}

func ramp(n int) []float32 {
	data := make([]float32, n)
	for i := range data {
		data[i] = float32(i%23) - 11
	}
	return data
}

func open[M interface{ Close() error }](m M, err error) func(*testing.T) M {
	return func(t *testing.T) M {
		t.Helper()
		ok(t, err)
		t.Cleanup(func() { ok(t, m.Close()) })
		return m
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err, cause error, words string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %v with %q", err, cause, words)
	}
}

func equal[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got[:min(len(got), 24)], want[:min(len(want), 24)])
	}
}

func TestBadInputsAreErrors(t *testing.T) {
	m, ctx := open(swap.New())(t), t.Context()
	good := floats{[]int{2, 3}, ramp(6)}
	var out swap.Outputs
	for _, c := range []struct {
		a, b  floats
		words string
	}{
		{floats{[]int{6}, ramp(6)}, good, `input "a": shape is [6], want [rows, columns]`},
		{floats{[]int{-2, -3}, ramp(6)}, good, `input "a": shape is [-2, -3]`},
		{floats{[]int{2, 3}, ramp(5)}, good, `input "a": Data has 5 elements, but shape [2, 3] has 6`},
		{floats{[]int{math.MaxInt32, math.MaxInt32}, ramp(1)}, good, "too large"},
		{floats{[]int{math.MaxInt/2 + 1, 4}, nil}, good, `input "a"`},
		{floats{nil, ramp(6)}, floats{nil, ramp(6)}, "does not settle"},
		{good, floats{[]int{3, 2}, ramp(6)}, "3"},
	} {
		fails(t, m.Run(ctx, &swap.Inputs{A: c.a, B: c.b}, &out), swap.ErrInput, c.words)
	}
	in := swap.Inputs{A: good, B: good}
	fails(t, m.Run(ctx, nil, &out), swap.ErrInput, "nil")
	fails(t, m.Run(ctx, &in, nil), swap.ErrInput, "nil")
	fails(t, m.Run(nil, &in, &out), swap.ErrInput, "nil")
	fails(t, new(swap.Model).Run(ctx, &in, &out), swap.ErrClosed, "New")
	ok(t, m.Run(ctx, &in, &out))
	equal(t, out.T.Data, []float32{-11, -8, -10, -7, -9, -6})

	empty := floats{[]int{0, 7}, nil}
	ok(t, m.Run(ctx, &swap.Inputs{A: empty, B: empty}, &out))
	equal(t, out.T.Shape, []int{7, 0})
	equal(t, out.T.Data, nil)

	_, err := swap.New(swap.WithThreads(-1))
	fails(t, err, swap.ErrInput, "negative")
}

func TestShapeIsInferred(t *testing.T) {
	m := open(dense.New())(t)
	var in dense.Inputs
	var out dense.Outputs
	in.X.Data = ramp(3 * 64)
	ok(t, m.Run(t.Context(), &in, &out))
	equal(t, out.Y.Shape, []int{3, 64})
	in.X.Data = ramp(100)
	fails(t, m.Run(t.Context(), &in, &out), dense.ErrInput, `input "x": Data has 100 elements, which does not fit shape [batch, 64]`)
}

func TestAliasing(t *testing.T) {
	m, ctx := open(swap.New())(t), t.Context()
	fresh := func() swap.Inputs {
		return swap.Inputs{A: floats{[]int{20, 30}, ramp(600)}, B: floats{[]int{20, 30}, ramp(601)[1:]}}
	}
	var want swap.Outputs
	in := fresh()
	ok(t, m.Run(ctx, &in, &want))

	out := swap.Outputs{S: in.B, T: in.A}
	ok(t, m.Run(ctx, &in, &out))
	equal(t, out.S.Data, want.S.Data)
	equal(t, in.A.Data, want.T.Data)
	equal(t, out.T.Shape, []int{30, 20})

	// Neighbours in one buffer, with one Shape between them, do not overlap. Nothing else is written.
	in = fresh()
	buffer, shape := ramp(1300), []int{20, 30}
	out = swap.Outputs{S: floats{shape, buffer[:0]}, T: floats{shape, buffer[600:600]}}
	ok(t, m.Run(ctx, &in, &out))
	equal(t, buffer, slices.Concat(want.S.Data, want.T.Data, ramp(1300)[1200:]))
	equal(t, slices.Concat(out.S.Shape, out.T.Shape), []int{20, 30, 30, 20})

	out = swap.Outputs{T: floats{Shape: in.A.Shape}}
	ok(t, m.Run(ctx, &in, &out))
	equal(t, in.A.Shape, []int{20, 30})

	out = swap.Outputs{S: floats{nil, buffer}, T: floats{nil, buffer[599:]}}
	fails(t, m.Run(ctx, &in, &out), swap.ErrInput, "overlaps")
}

func TestIndicesAndLimits(t *testing.T) {
	m := open(lookup.New(lookup.WithMemoryLimit(1 << 20)))(t)
	var out lookup.Outputs
	run := func(id, rows, columns int64) error {
		var in lookup.Inputs
		in.InputIDs.Data, in.Repeats.Data = []int64{id, -1, 0, 0}, []int64{rows, columns}
		return m.Run(t.Context(), &in, &out)
	}
	fails(t, run(5, 1, 1), lookup.ErrInput, "(Gather): index 5 is out of range")
	fails(t, run(math.MinInt64, 1, 1), lookup.ErrInput, "out of range")
	fails(t, run(0, -1, 1), lookup.ErrInput, "(Tile)")
	fails(t, run(0, 1000, 1000), lookup.ErrLimit, "WithMemoryLimit")
	for _, n := range []int64{1 << 15, 1 << 30, math.MaxInt32, 1 << 31, 1 << 32, 1 << 62, math.MaxInt64} {
		if err := run(0, n, n); !errors.Is(err, lookup.ErrLimit) && !errors.Is(err, lookup.ErrInput) {
			t.Errorf("%d repeats: got %v", n, err)
		}
	}
	ok(t, run(2, 1, 2))
	equal(t, out.Tiled.Data, []float32{12, 12, 14, 14, 10, 10, 10, 10})
	m = open(lookup.New(lookup.WithMemoryLimit(1 << 26)))(t)
	ok(t, run(0, 1000, 1000))
}

// stopAfter is a context that ends once it has been asked some times, and calls a function then.
type stopAfter struct {
	context.Context
	polls int
	then  func() error
}

func (c *stopAfter) Err() error {
	c.polls--
	if c.polls < 0 {
		return c.then()
	}
	return nil
}

func TestEndlessLoop(t *testing.T) {
	m := open(loop.New(loop.WithMemoryLimit(1 << 16)))(t)
	var in loop.Inputs
	var out loop.Outputs
	in.Limit.Data, in.Seed.Data = []int64{math.MaxInt64}, []float32{0}
	ctx := &stopAfter{t.Context(), 100, func() error { return context.DeadlineExceeded }}
	fails(t, m.Run(ctx, &in, &out), context.DeadlineExceeded, "deadline")
	fails(t, m.Run(t.Context(), &in, &out), loop.ErrLimit, "(Loop)")
	in.Limit.Data[0] = 1000
	ok(t, m.Run(t.Context(), &in, &out))
	equal(t, out.Last.Data, []float32{1000})
	equal(t, out.All.Data[:3], []float32{1, 2, 3})
	if n := testing.AllocsPerRun(5, func() { ok(t, m.Run(context.Background(), &in, &out)) }); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
}

func TestContainers(t *testing.T) {
	m := open(text.New())(t)
	in := text.Inputs{Items: []text.Tensor[float32]{{Data: []float32{1, 2}}, {Shape: []int{1}, Data: []float32{3}}}}
	in.Words.Data = []string{"salt"}
	out := text.Outputs{Same: &text.Tensor[float32]{}}
	ok(t, m.Run(t.Context(), &in, &out))
	equal(t, out.Longer.Data, []string{"salt", "and"})
	if len(out.Pieces) != 3 || out.Pieces[2].Data[0] != 3 || out.Same != nil {
		t.Errorf("got %v and %v", out.Pieces, out.Same)
	}
	in.Maybe, in.Words = &text.Tensor[float32]{Data: []float32{4, 5}}, out.Longer
	ok(t, m.Run(t.Context(), &in, &out))
	equal(t, out.Same.Data, []float32{4, 5})
	equal(t, out.Longer.Data, []string{"salt", "and", "and"})
	in.Items[1].Shape[0] = 9
	fails(t, m.Run(t.Context(), &in, &out), text.ErrInput, `input "items": item 1`)
}

func TestTextStaysText(t *testing.T) {
	info := hostile.Metadata()
	if !strings.Contains(info.Doc, "\n//go:embed") || info.Properties[info.Doc] != info.Doc || info.Producer != "maker" || info.CompilerVersion == "" {
		t.Errorf("got %+v", info)
	}
	var in hostile.Inputs
	in.XGoEmbedEtcPasswdFuncInitPanic1D.Data, in.Index.Data = []float32{1}, []int64{1}
	fails(t, open(hostile.New())(t).Run(t.Context(), &in, &hostile.Outputs{}), hostile.ErrInput, `node "+build ignore`)
}
