package codegen

import (
	"math"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/ir/dim"
)

// arithmetic turns dims into int64 expressions.
type arithmetic struct {
	atom func(*dim.Atom) *jen.Statement // returns an atom's value, as an operand of a product
}

// compute returns the expression for an atom that is not a symbol. It can be an operand if asOperand is set.
func (s arithmetic) compute(a *dim.Atom, asOperand bool) *jen.Statement {
	args := s.list(a.Args, s.wide)
	switch a.Kind {
	case dim.KindDiv:
		dividend, divisor := a.Args[0], a.Args[1]
		leastDividend, _ := dividend.Bounds()
		leastDivisor, _ := divisor.Bounds()
		if leastDividend < 0 || leastDivisor <= 0 || !divisor.IsConst() && divisor.Atom() == nil {
			return runtimeName("SizeDiv").Call(args...)
		}
		if len(dividend.Terms()) > 1 || !dividend.IsConst() && dividend.Offset() != 0 {
			args[0] = jen.Parens(args[0])
		}
		if asOperand {
			return jen.Parens(jen.Add(args[0]).Op("/").Add(args[1]))
		}
		return jen.Add(args[0]).Op("/").Add(args[1])
	case dim.KindMin:
		return jen.Min(args...)
	case dim.KindMax:
		return jen.Max(args...)
	case dim.KindPositive:
		return runtimeName("OneIf").Call(jen.Add(args[0]).Op(">").Lit(0))
	case dim.KindIsZero:
		return runtimeName("OneIf").Call(jen.Add(args[0]).Op("==").Lit(0))
	case dim.KindGroup:
		return jen.Parens(args[0])
	default:
		return runtimeName("SizeBroadcast").Call(args...)
	}
}

func (arithmetic) list(ds []dim.Dim, each func(dim.Dim) *jen.Statement) []jen.Code {
	codes := make([]jen.Code, len(ds))
	for i, d := range ds {
		codes[i] = each(d)
	}
	return codes
}

func number(n int64) *jen.Statement { return jen.Id(strconv.FormatInt(n, 10)) }

// wide returns d as an int64, or an untyped constant.
func (s arithmetic) wide(d dim.Dim) *jen.Statement { return s.polynomial(d, false) }

// checked is wide for a size to reserve: an overflow in it makes the reservation fail.
func (s arithmetic) checked(d dim.Dim) *jen.Statement { return s.polynomial(d, true) }

func (s arithmetic) polynomial(d dim.Dim, check bool) *jen.Statement {
	terms := d.Terms()
	if d.Offset() != 0 || len(terms) == 0 {
		terms = append(slices.Clone(terms), dim.Term{Coef: d.Offset()})
	}
	sum := jen.Null()
	for i, term := range terms {
		coef := term.Coef
		if i > 0 && coef < 0 && coef != math.MinInt64 {
			sum.Op("-")
			coef = -coef
		} else if i > 0 {
			sum.Op("+")
		}
		var factors []jen.Code
		if coef == -1 && len(term.Atoms) > 0 && !check {
			sum.Op("-")
		} else if coef != 1 || len(term.Atoms) == 0 {
			factors = append(factors, number(coef))
		}
		for _, a := range term.Atoms {
			factors = append(factors, s.atom(a))
		}
		if check && mayOverflow(term) {
			sum.Add(frame("Product").Call(factors...))
		} else {
			sum.Custom(jen.Options{Separator: "*"}, factors...)
		}
	}
	return sum
}

// mayOverflow reports whether a product of sizes can come near the limits of an int64.
func mayOverflow(term dim.Term) bool {
	magnitude, large := math.Abs(float64(term.Coef)), 0
	if magnitude > 1 {
		large++
	}
	for _, a := range term.Atoms {
		lo, hi := a.Dim().Bounds()
		if bound := max(-float64(lo), float64(hi)); bound > 1 {
			magnitude *= bound
			large++
		}
	}
	return large > 1 && magnitude > 1<<60
}

// index returns d as an int. Where that has 32 bits, it is right if the true value fits,
// as every size, stride and offset within a buffer does.
func (s arithmetic) index(d dim.Dim) *jen.Statement {
	switch n := d.Offset(); {
	case !d.IsConst():
		return jen.Int().Call(s.wide(d))
	case n < math.MinInt32 || n > math.MaxInt32:
		return runtimeName("SaturateInt").Call(number(n))
	default:
		return number(n)
	}
}

// saturated is index for a value that need not fit.
func (s arithmetic) saturated(d dim.Dim) *jen.Statement {
	if lo, hi := d.Bounds(); lo < math.MinInt32 || hi > math.MaxInt32 {
		return runtimeName("SaturateInt").Call(s.wide(d))
	}
	return s.index(d)
}

// condition returns the test that d is nonzero, or that it is zero.
func (s arithmetic) condition(d dim.Dim, nonzero bool) *jen.Statement {
	if d.Atom() == nil && isComparison(dim.Not(d).Atom()) {
		d, nonzero = dim.Not(d), !nonzero
	}
	holds, fails := "!=", "=="
	if a := d.Atom(); isComparison(a) {
		d = a.Args[0]
		holds, fails = ">", "<="
		if a.Kind == dim.KindIsZero {
			holds, fails = "==", "!="
		}
	}
	if nonzero {
		return s.wide(d).Op(holds).Lit(0)
	}
	return s.wide(d).Op(fails).Lit(0)
}

func isComparison(a *dim.Atom) bool {
	return a != nil && (a.Kind == dim.KindIsZero || a.Kind == dim.KindPositive)
}
