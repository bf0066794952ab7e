package dim

import "math"

// interval is a closed range. The extreme int64 values stand for no bound.
type interval struct{ lo, hi int64 }

var everything = interval{math.MinInt64, math.MaxInt64}

// Bounds returns limits that d cannot exceed; they need not be tight.
func (d Dim) Bounds() (lo, hi int64) {
	b := d.interval()
	return b.lo, b.hi
}

func (d Dim) interval() interval {
	constant := interval{d.offset, d.offset}
	if d.poly == nil {
		return constant
	}
	return d.poly.bounds.add(constant)
}

func (a interval) add(b interval) interval {
	sum := everything
	if a.lo != math.MinInt64 && b.lo != math.MinInt64 {
		sum.lo = saturatingAdd(a.lo, b.lo)
	}
	if a.hi != math.MaxInt64 && b.hi != math.MaxInt64 {
		sum.hi = saturatingAdd(a.hi, b.hi)
	}
	return sum
}

func (a interval) mul(b interval) interval {
	p, q := saturatingMul(a.lo, b.lo), saturatingMul(a.lo, b.hi)
	r, s := saturatingMul(a.hi, b.lo), saturatingMul(a.hi, b.hi)
	return interval{min(p, q, r, s), max(p, q, r, s)}
}

func saturatingAdd(a, b int64) int64 {
	switch sum := a + b; {
	case a > 0 && b > 0 && sum < 0:
		return math.MaxInt64
	case a < 0 && b < 0 && sum >= 0:
		return math.MinInt64
	default:
		return sum
	}
}

func saturatingMul(a, b int64) int64 {
	switch product := float64(a) * float64(b); {
	case product >= math.MaxInt64:
		return math.MaxInt64
	case product <= math.MinInt64:
		return math.MinInt64
	default:
		return a * b
	}
}

// AtMost reports whether a <= b can be proved.
func AtMost(a, b Dim) bool {
	x, y := a.interval(), b.interval()
	switch {
	case a.poly == b.poly:
		return a.offset <= b.offset
	case x.hi <= y.lo:
		return true
	case x.lo > y.hi:
		return false
	case subtractable(a, b) && b.Sub(a).interval().lo >= 0:
		return true
	}
	if at := a.Variable().Atom(); at != nil && subtractable(a, b) {
		rest := b.Plus(-int(a.offset))
		if at.Kind == KindMin && (AtMost(at.Args[0], rest) || AtMost(at.Args[1], rest)) ||
			at.Kind == KindMax && AtMost(at.Args[0], rest) && AtMost(at.Args[1], rest) ||
			at.Kind == KindDiv && at.Args[0].interval().lo >= 0 && at.Args[1].interval().lo >= 0 && AtMost(at.Args[0], rest) {
			return true
		}
	}
	if at := b.Variable().Atom(); at != nil && subtractable(a, b) {
		rest := a.Plus(-int(b.offset))
		return at.Kind == KindMax && (AtMost(rest, at.Args[0]) || AtMost(rest, at.Args[1])) ||
			at.Kind == KindMin && AtMost(rest, at.Args[0]) && AtMost(rest, at.Args[1])
	}
	return false
}

// subtractable reports whether the constant terms of a and b can be subtracted without overflow.
func subtractable(a, b Dim) bool {
	const limit = 1 << 62
	return -limit < min(a.offset, b.offset) && max(a.offset, b.offset) < limit
}
