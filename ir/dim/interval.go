package dim

import (
	"math"
	"math/big"
	"slices"
)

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

// boundsOf bounds a sum of terms, in exact arithmetic.
func boundsOf(terms []Term) interval {
	var lo, hi, least, most, bound big.Int
	var corners [4]big.Int
	for _, t := range terms {
		least.SetInt64(t.Coef)
		most.SetInt64(t.Coef)
		for _, a := range t.Atoms {
			for i, limit := range []int64{a.bounds.lo, a.bounds.hi} {
				bound.SetInt64(limit)
				corners[2*i].Mul(&least, &bound)
				corners[2*i+1].Mul(&most, &bound)
			}
			all := []*big.Int{&corners[0], &corners[1], &corners[2], &corners[3]}
			least.Set(slices.MinFunc(all, (*big.Int).Cmp))
			most.Set(slices.MaxFunc(all, (*big.Int).Cmp))
		}
		lo.Add(&lo, &least)
		hi.Add(&hi, &most)
	}
	return interval{saturated(&lo), saturated(&hi)}
}

func saturated(x *big.Int) int64 {
	switch {
	case x.IsInt64():
		return x.Int64()
	case x.Sign() < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}

func saturatingAdd(a, b int64) int64 {
	switch {
	case !addOverflows(a, b):
		return a + b
	case a < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}

func addOverflows(a, b int64) bool { return (a+b < a) != (b < 0) }

func mulOverflows(a, b int64) bool { return a != 0 && (a*b/a != b || a == -1 && b == math.MinInt64) }

// isHuge reports whether x is beyond the size of any tensor.
func isHuge(x int64) bool { return x < -1<<48 || x > 1<<48 }

func (d Dim) isWide() bool { return isHuge(d.offset) || d.poly != nil && d.poly.wide }

// fits reports whether d, which a simplification has made up, is sure to fit in an int64.
// A polynomial in sizes with modest coefficients counts as such, since memory bounds it.
func (d Dim) fits() bool {
	bounds := d.interval()
	return d.poly == nil || !d.isWide() || bounds.lo != math.MinInt64 && bounds.hi != math.MaxInt64
}

// AtMost reports whether a <= b can be proved.
func AtMost(a, b Dim) bool { return (&proof{}).atMost(a, b) }

// maxProofSteps bounds a search through nested minima and maxima, which branches at each.
const maxProofSteps = 128

// proof counts the comparisons that one AtMost has made.
type proof struct{ steps int }

func (p *proof) atMost(a, b Dim) bool {
	p.steps++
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
	if !subtractable(a, b) || p.steps > maxProofSteps {
		return false
	}
	left, right := a.Variable().Atom(), b.Variable().Atom()
	return left != nil && p.atomAtMost(left, b.Plus(-int(a.offset))) || right != nil && p.atomAtLeast(right, a.Plus(-int(b.offset)))
}

// atomAtMost reports whether a <= limit follows from a's arguments.
func (p *proof) atomAtMost(a *Atom, limit Dim) bool {
	switch a.Kind {
	case KindMin:
		return p.atMost(a.Args[0], limit) || p.atMost(a.Args[1], limit)
	case KindMax:
		return !a.isOpaque() && p.atMost(a.Args[0], limit) && p.atMost(a.Args[1], limit)
	case KindDiv:
		return a.Args[0].interval().lo >= 0 && a.Args[1].interval().lo >= 0 && p.atMost(a.Args[0], limit)
	}
	return false
}

// atomAtLeast reports whether limit <= a follows from a's arguments.
func (p *proof) atomAtLeast(a *Atom, limit Dim) bool {
	switch a.Kind {
	case KindMin:
		return p.atMost(limit, a.Args[0]) && p.atMost(limit, a.Args[1])
	case KindMax:
		return !a.isOpaque() && (p.atMost(limit, a.Args[0]) || p.atMost(limit, a.Args[1]))
	}
	return false
}

// subtractable reports whether the constant terms of a and b can be subtracted without overflow.
func subtractable(a, b Dim) bool {
	const limit = 1 << 62
	return -limit < min(a.offset, b.offset) && max(a.offset, b.offset) < limit
}
