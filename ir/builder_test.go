package ir

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/onnxc/onnxc/ir/dim"
)

func counting(shape ...int) *Tensor {
	t := NewTensor(Int64, shape...)
	for i := range t.Len() {
		t.SetInt(i, int64(i))
	}
	return t
}

// run verifies the builder's program with these results, and evaluates it.
func run(t rapid.TB, b *Builder, results []*Value, inputs ...*Tensor) ([]*Tensor, error) {
	t.Helper()
	b.Region.Results = results
	if err := Verify(b.Program); err != nil {
		t.Fatalf("%v\n%v", err, b.Program)
	}
	return b.Program.Eval(inputs)
}

// A chain of views becomes one view; with a copy after each, it stays a chain.
func TestComposedViewsMatchCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 3).Draw(t, "shape")
		b := NewProgram()
		composed := b.Region.NewParam(TypeOf(Int64, dim.List(shape...)...))
		copied := composed
		for range 5 {
			axis := rapid.IntRange(0, composed.Rank()-1).Draw(t, "axis")
			size, _ := composed.Shape[axis].Const()
			part, last := rapid.IntRange(1, size).Draw(t, "part"), composed.Rank()-1
			apply := rapid.SampledFrom([]func(*Value) *Value{
				func(x *Value) *Value { return b.MoveAxis(x, axis, last) },
				func(x *Value) *Value { return b.SliceStep(x, axis, dim.Of(part-1), dim.Of((part+1)/2), dim.Of(-2)) },
				func(x *Value) *Value { return b.Windows(x, axis, dim.Of(size-part+1), dim.One, dim.Of(part), dim.One) },
				func(x *Value) *Value { return b.Broadcast(x, append(dim.List(2), x.Shape...)) },
				func(x *Value) *Value { return b.Flatten(x, axis, last+1) },
				func(x *Value) *Value { return b.Unsqueeze(x, axis) },
			}).Draw(t, "view")
			composed, copied = apply(composed), b.Apply(Abs, apply(copied))
		}
		got, err := run(t, b, []*Value{composed, copied}, counting(shape...))
		if err != nil || !got[0].Equal(got[1]) {
			t.Fatalf("error %v, or different results, in\n%v", err, b.Program)
		}
	})
}

func TestDynamicSizesBroadcastEitherWay(t *testing.T) {
	b := NewProgram()
	sum := b.Add(b.Region.NewParam(TypeOf(Int64, b.Program.NewSize())), b.Region.NewParam(TypeOf(Int64, b.Program.NewSize())))
	for sizes, want := range map[[2]int][]int64{{3, 3}: {0, 2, 4}, {1, 3}: {0, 1, 2}, {2, 1}: {0, 1}, {1, 0}: {}, {2, 3}: nil} {
		got, err := run(t, b, []*Value{sum}, counting(sizes[0]), counting(sizes[1]))
		if (err != nil) != (want == nil) || err == nil && !slices.Equal(got[0].Ints(), want) {
			t.Errorf("sizes %v: got %v, error %v; want %v", sizes, got, err, want)
		}
	}
}

func TestShapeArithmeticFolds(t *testing.T) {
	b := NewProgram()
	n := b.Program.NewSize()
	shape := b.Mul(b.DimVector(n, dim.Of(3)), b.DimScalar(dim.Of(4)))
	got, ok := b.Reduce(Mul, b.Div(shape, b.DimScalar(dim.Of(2))), 0).Symbolic()
	if !ok || got[0] != n.Times(12) {
		t.Errorf("got %v", got)
	}
}

func TestGuardsBecomeFacts(t *testing.T) {
	b := NewProgram()
	n := b.Program.NewSize()
	b.Require(dim.Less(dim.Of(4), n), "too short")
	b.Require(b.Facts().Less(dim.One, n), "implied")
	if len(b.Region.Nodes) != 1 || b.Facts().Min(n, dim.Of(5)) != dim.Of(5) || b.Facts().Min(n, dim.Of(6)).IsConst() {
		t.Errorf("got\n%v", b.Program)
	}
	err := Catch(func() { b.Require(b.Facts().Equal(n, dim.Of(2)), "%d is not 2", n) })
	if err == nil || !strings.Contains(err.Error(), "? is not 2") {
		t.Errorf("got %v", err)
	}
}

func TestLoopFindsSizesThatChange(t *testing.T) {
	b := NewProgram()
	x := b.Region.NewParam(TypeOf(Int64, dim.One, dim.Of(2)))
	// The second value's size changes only because the first one's does.
	outputs := b.Loop(b.DimScalar(dim.Of(3)), b.Scalar(Bool, 1), []*Value{x, x}, func(b *Builder, i *Value, carried []*Value) (*Value, []*Value, []*Value) {
		return b.Scalar(Bool, 1), []*Value{b.Concat(0, carried[0], x), carried[0]}, []*Value{i}
	})
	if outputs[1].Shape[0].IsConst() || outputs[1].Shape[1] != dim.Of(2) || outputs[2].Shape[0] != dim.Of(3) {
		t.Errorf("got\n%v", b.Program)
	}
	got, err := run(t, b, outputs, counting(1, 2))
	if err != nil || got[0].Shape[0] != 4 || got[1].Shape[0] != 3 || !got[2].Equal(counting(3)) {
		t.Errorf("got %v, error %v", got, err)
	}
}

// Passes drop axes that a view does not move along, so its start must be in range even if it is empty.
func TestViewOfASingleElementStartsAtIt(t *testing.T) {
	b := NewProgram()
	skipped := dim.Min(b.Program.NewSize(), dim.One)
	_, view := SplitView(b.Slice(b.Region.NewParam(TypeOf(Float32, dim.One)), 0, skipped, dim.One.Sub(skipped)))
	if view.String() != "[0]" {
		t.Errorf("got %v", view)
	}
}
