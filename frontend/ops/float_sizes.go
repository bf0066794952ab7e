package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Exporters compute sizes in floating point too, as in int(height * 0.5) or ceil(length / 4).
// Where no step of that rounds, it is followed here in dims, so that shapes stay symbolic.

const (
	maxTracedElements = 64
	maxTracedSteps    = 64
	maxExact          = 1 << 24 // up to here, a float32 holds every whole number
	finestConstant    = 256     // a constant is followed if it is a multiple of one over this
)

// fraction is the number top / bottom, where bottom is positive.
type fraction struct {
	top    dim.Dim
	bottom int
}

// isExact reports whether a float holds the fraction exactly, provided that top is small.
func (f fraction) isExact() bool { return f.bottom&(f.bottom-1) == 0 }

// sizeTracer follows floating-point arithmetic on sizes.
type sizeTracer struct {
	*lowering.Node
	steps int
	small []dim.Dim // what must be small for the arithmetic to be exact
}

// knownIntegers returns the elements of a floating-point tensor, if they are known to be these integers.
func knownIntegers(n *lowering.Node, v *ir.Value) ([]dim.Dim, bool) {
	return traceSizes(n, v, func(f fraction) (dim.Dim, bool) { return f.top, f.bottom == 1 })
}

// truncatedNumbers returns the integer parts of a floating-point tensor's elements, if they are known.
func truncatedNumbers(n *lowering.Node, v *ir.Value) ([]dim.Dim, bool) {
	return traceSizes(n, v, func(f fraction) (dim.Dim, bool) {
		negative := n.Facts().Less(f.top, dim.Zero)
		return f.top.Add(negative.Times(f.bottom - 1)).Div(dim.Of(f.bottom)), true
	})
}

func traceSizes(n *lowering.Node, v *ir.Value, finish func(fraction) (dim.Dim, bool)) ([]dim.Dim, bool) {
	t := &sizeTracer{Node: n}
	fractions := t.trace(v)
	if fractions == nil {
		return nil, false
	}
	ds := make([]dim.Dim, len(fractions))
	for i, f := range fractions {
		d, ok := finish(f)
		if !ok {
			return nil, false
		}
		ds[i] = d
	}
	for _, d := range t.small {
		const message = "the model computes a size in floating point, where %d is too large to be exact"
		n.Require(n.Facts().LessEqual(d, dim.Of(maxExact)), message, d)
		n.Require(n.Facts().LessEqual(dim.Of(-maxExact), d), message, d)
	}
	return ds, true
}

// trace returns the elements of v, or nil if they are not known.
func (t *sizeTracer) trace(v *ir.Value) []fraction {
	count, static := v.StaticCount()
	t.steps++
	if !static || count == 0 || count > maxTracedElements || t.steps > maxTracedSteps || v.Node == nil {
		return nil
	}
	fractions := make([]fraction, count)
	if ds, ok := v.Symbolic(); ok {
		for i, d := range ds {
			if !t.keepSmall(d) {
				return nil
			}
			fractions[i] = fraction{d, 1}
		}
		return fractions
	}
	if v.Elem != ir.Float32 && v.Elem != ir.Float64 {
		return nil
	}
	if c := v.Constant(); c != nil {
		for i := range fractions {
			x, bottom := c.Float(i), 1
			for ; x != math.Trunc(x) && bottom < finestConstant; bottom *= 2 {
				x *= 2
			}
			if x != math.Trunc(x) || math.Abs(x) > maxExact {
				return nil
			}
			fractions[i] = fraction{dim.Of(int(x)), bottom}
		}
		return fractions
	}
	switch op := v.Node.Op.(type) {
	case *ir.Elementwise:
		return t.traceArithmetic(op.Fn, v.Node.Inputs)
	case *ir.View, *ir.Reshape, *ir.Concat:
		return t.traceMove(v)
	}
	return nil
}

// keepSmall reports whether d is within maxExact, or can be required to be once tracing succeeds.
func (t *sizeTracer) keepSmall(d dim.Dim) bool {
	if n, ok := d.Const(); ok {
		return -maxExact <= n && n <= maxExact
	}
	t.small = append(t.small, d)
	return !d.HasSigned()
}

// traceMove follows a node that only moves elements, by applying it to their positions.
func (t *sizeTracer) traceMove(v *ir.Value) []fraction {
	scratch := ir.NewProgram()
	var all []fraction
	var inputs []*ir.Value
	for _, input := range v.Node.Inputs {
		fractions := t.trace(input)
		if fractions == nil {
			return nil
		}
		shape, _ := dim.Consts(input.Shape)
		first := len(all)
		all = append(all, fractions...)
		inputs = append(inputs, scratch.DimTensor(ir.Int64, dim.List(ir.Iota(len(all))[first:]...), shape...))
	}
	positions := scratch.Emit1(v.Node.Op, ir.TypeOf(ir.Int64, v.Shape...), inputs...).Constant()
	if positions == nil {
		return nil
	}
	var moved []fraction
	for _, at := range positions.Ints() {
		moved = append(moved, all[at])
	}
	return moved
}

func (t *sizeTracer) traceArithmetic(fn ir.Fn, inputs []*ir.Value) []fraction {
	xs := t.trace(inputs[0])
	ys := xs
	if xs != nil && len(inputs) > 1 {
		ys = t.trace(inputs[1])
	}
	if ys == nil {
		return nil
	}
	results := make([]fraction, len(xs))
	for i, x := range xs {
		f, ok := applyToFractions(fn, x, ys[i])
		if !ok || f.bottom > maxExact || !t.keepSmall(f.top) {
			return nil
		}
		if whole, ok := f.top.DivExact(dim.Of(f.bottom)); ok {
			f = fraction{whole, 1}
		}
		results[i] = f
	}
	return results
}

// applyToFractions computes fn. A quotient that a float rounds may still be rounded to an
// integer, since for a small numerator the float lies between the same two integers.
func applyToFractions(fn ir.Fn, x, y fraction) (fraction, bool) {
	exact := x.isExact() && y.isExact()
	switch fn {
	case ir.Convert:
		return x, true
	case ir.Floor:
		return fraction{x.top.Div(dim.Of(x.bottom)), 1}, true
	case ir.Ceil:
		return fraction{x.top.CeilDiv(dim.Of(x.bottom)), 1}, true
	case ir.Add:
		return fraction{x.top.Times(y.bottom).Add(y.top.Times(x.bottom)), x.bottom * y.bottom}, exact
	case ir.Sub:
		return fraction{x.top.Times(y.bottom).Sub(y.top.Times(x.bottom)), x.bottom * y.bottom}, exact
	case ir.Mul:
		return fraction{x.top.Mul(y.top), x.bottom * y.bottom}, exact
	case ir.Div:
		divisor, constant := y.top.Const()
		return fraction{x.top.Times(y.bottom), x.bottom * divisor}, exact && constant && divisor > 0
	}
	return fraction{}, false
}
