package vec

import (
	"cmp"
	"go/token"

	"github.com/onnxc/onnxc/codegen/vec/program"
)

// Cond is a comparison of two Ints, made where it is used.
type Cond struct {
	relation program.Relation
	x, y     Int
}

// Eq is x == y.
func (x Int) Eq(y Int) Cond { return Cond{program.Equal, x, y} }

// Ne is x != y.
func (x Int) Ne(y Int) Cond { return Cond{program.NotEqual, x, y} }

// Lt is x < y.
func (x Int) Lt(y Int) Cond { return Cond{program.Less, x, y} }

// Le is x <= y.
func (x Int) Le(y Int) Cond { return Cond{program.LessEqual, x, y} }

// Gt is x > y.
func (x Int) Gt(y Int) Cond { return Cond{program.Greater, x, y} }

// Ge is x >= y.
func (x Int) Ge(y Int) Cond { return Cond{program.GreaterEqual, x, y} }

// Within is 0 <= x && x < n, in one comparison. n must not be negative.
func (x Int) Within(n Int) Cond { return Cond{program.Below, x, n} }

// Not is the opposite condition.
func (c Cond) Not() Cond { return Cond{c.relation.Not(), c.x, c.y} }

// Known reports the outcome, if both sides are constants.
func (c Cond) Known() (holds, known bool) {
	known = c.x.reg == 0 && c.y.reg == 0
	return known && c.relation.Holds(c.x.value, c.y.value), known
}

func (b *Builder) compare(op program.Op, c Cond) program.Instr {
	if c.x.reg == 0 && c.y.reg != 0 && c.relation < program.Below {
		mirrored := [...]program.Relation{program.Equal, program.NotEqual,
			program.Greater, program.LessEqual, program.Less, program.GreaterEqual}
		c = Cond{mirrored[c.relation], c.y, c.x}
	}
	in := b.intInstr(op, c.x, c.y)
	in.Relation = c.relation
	return in
}

// If runs then when c holds. A known condition costs nothing.
func (b *Builder) If(c Cond, then func()) { b.IfElse(c, then, func() {}) }

// IfElse runs then when c holds, and otherwise otherwise.
func (b *Builder) IfElse(c Cond, then, otherwise func()) {
	switch holds, known := c.Known(); {
	case holds:
		then()
	case known:
		otherwise()
	default:
		first := b.nested(b.compare(program.If, c), then)
		second := b.nested(program.Instr{Op: program.Else}, otherwise)
		b.place(first)
		b.place(second)
		b.emit(program.Instr{Op: program.End})
	}
}

// usualTrips is the guess at a run-time trip count that ranks values for spilling.
const usualTrips = 16

// Over says what the next loop is for, in a word that labels it in assembly:
//
//	b.Over("rows").For(from, to, 1, body)
func (b *Builder) Over(name string) *Builder {
	b.require(token.IsIdentifier(name), "a loop's name must be an identifier")
	b.loopName = name
	return b
}

// takeLoopName returns the name of the loop that is about to be described.
func (b *Builder) takeLoopName() string {
	name := cmp.Or(b.loopName, "loop")
	b.loopName = ""
	return name
}

func (b *Builder) loop(name string, trips int64, body func() Cond) {
	b.place(b.nested(program.Instr{Op: program.Loop, Imm: trips, Table: name}, func() {
		b.emit(b.compare(program.Repeat, body()))
	}))
}

// DoWhile runs body, and again for as long as the condition that it returns holds.
func (b *Builder) DoWhile(body func() Cond) { b.loop(b.takeLoopName(), usualTrips, body) }

// For is "for i := from; i < to; i += step", with a positive step and with the
// bounds read once. If constant bounds allow one trip, i is a constant; if
// none, body is not called. Nothing is unrolled: use a Go loop for that.
func (b *Builder) For(from, to Int, step int, body func(i Int)) {
	b.require(step > 0, "a loop's step must be positive")
	b.ForStep(from, to, Const(step), body)
}

// ForStep is For with a step that may be known only at run time.
func (b *Builder) ForStep(from, to, step Int, body func(i Int)) {
	to, step = to.Value(), step.Value()
	name, trips := b.takeLoopName(), int64(usualTrips)
	if from.reg == 0 && to.reg == 0 && step.reg == 0 {
		trips = (to.value - from.value + step.value - 1) / step.value
	}
	b.If(from.Lt(to), func() {
		if trips == 1 {
			body(from)
			return
		}
		i := b.IntVar(from)
		b.loop(name, trips, func() Cond {
			// The body sees a value of its own block, so that what it computes
			// from the counter is shared and leaves inner loops.
			body(i.Value())
			b.SetInt(i, i.Add(step))
			return i.Lt(to)
		})
	})
}

// Repeat runs body n times, or not at all if n <= 0. It is the cheapest loop.
func (b *Builder) Repeat(n Int, body func()) {
	name, trips := b.takeLoopName(), int64(usualTrips)
	if n.reg == 0 {
		trips = n.value
	}
	b.If(n.Gt(Const(0)), func() {
		if trips == 1 {
			body()
			return
		}
		left := b.IntVar(n)
		b.loop(name, trips, func() Cond {
			body()
			b.SetInt(left, left.Plus(-1))
			return left.Ne(Const(0))
		})
	})
}

// ForLanes covers elements 0 to n >= 0 a vector at a time. It describes body
// for whole vectors, where count is the constant Lanes, and again for the
// remainder if there can be one.
func (b *Builder) ForLanes(n Int, body func(i, count Int)) {
	n = n.Value()
	whole := n.And(Const(-b.Lanes))
	b.For(Const(0), whole, b.Lanes, func(i Int) { body(i, Const(b.Lanes)) })
	rest := n.And(Const(b.Lanes - 1))
	b.If(rest.Ne(Const(0)), func() { body(whole, rest) })
}
