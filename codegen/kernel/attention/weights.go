package attention

import (
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// Weights are raised (see vmath.Raise), so that none is denormal and none is lost, and their sum of
// the values is divided by their total only at the end. That sum can overflow where the result does
// not. So one that is not finite is taken again, with the weights divided first, as in the formula.

// untilFinite runs attempt, and once again if it has checked a sum that is not finite.
func (t share) untilFinite(attempt func(again vec.Cond, check func(sum vec.Vec))) {
	b := t.b
	const first, second, done = 0, 1, 2
	state := b.IntVar(vec.Const(first))
	b.Over("attempts").DoWhile(func() vec.Cond {
		differences, this := b.Var(b.Zero()), state.Value()
		attempt(this.Eq(vec.Const(second)), func(sum vec.Vec) { b.Set(differences, b.Or(differences, b.Sub(sum, sum))) })
		b.SetInt(state, vec.Const(done))
		b.If(b.Any(b.IsNaN(differences)), func() { b.SetInt(state, this.Plus(1)) })
		return state.Lt(vec.Const(done))
	})
}

// inverseOf returns the reciprocal of a total weight, or 0 for a query that gives no weight to any key.
func (t share) inverseOf(total vec.Vec) vec.Vec {
	b := t.b
	inverse := b.Div(b.Splat(1), total)
	switch {
	case t.ZeroUndefined:
		return b.And(b.Greater(total, b.Zero()), inverse)
	case dim.AtMost(dim.One, t.keyCount):
		return inverse
	}
	return b.And(b.LessI32(b.Zero(), b.SplatInt(t.keys)), inverse)
}

// normalise multiplies a vector of weights by the inverse of their total. If that is 0, a NaN becomes 0 too.
func (t share) normalise(weights vec.Ptr, inverse vec.Vec) {
	b := t.b
	b.Store(weights, b.And(b.NotEqual(inverse, b.Zero()), b.Mul(b.Load(weights), inverse)))
}
