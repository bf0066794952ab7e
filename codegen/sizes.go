package codegen

import (
	"math"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/ir/dim"
)

// sizes turns dims into int64 arithmetic. Every atom has a field in the frame: symbols are
// assigned by steps, and the others are computed before their first use and again after a
// symbol in them has changed.
type sizes struct {
	names      map[int]string
	fields     map[*dim.Atom]string
	derived    []*dim.Atom
	symbols    []*dim.Atom
	dependents map[*dim.Atom][]*dim.Atom // the atoms that have this one in an argument

	current map[*dim.Atom]bool
	trail   []*dim.Atom // what has been made current, in order
	pending []jen.Code  // assignments that must come before the next statement
}

func newSizes(names map[int]string) *sizes {
	return &sizes{
		names: plainNames(names), fields: map[*dim.Atom]string{},
		dependents: map[*dim.Atom][]*dim.Atom{}, current: map[*dim.Atom]bool{},
	}
}

// field returns the atom's field, whatever it holds.
func (s *sizes) field(a *dim.Atom) *jen.Statement {
	switch {
	case s.fields[a] != "":
	case a.IsSymbol():
		s.fields[a], s.symbols = a.Dim().String(), append(s.symbols, a)
	default:
		s.fields[a], s.derived = "d"+strconv.Itoa(len(s.derived)), append(s.derived, a)
		for _, arg := range a.Args {
			for _, term := range arg.Terms() {
				for _, inner := range term.Atoms {
					s.dependents[inner] = append(s.dependents[inner], a)
				}
			}
		}
	}
	return frame(s.fields[a])
}

func (s *sizes) atom(a *dim.Atom) *jen.Statement {
	if !a.IsSymbol() && !s.current[a] {
		value := s.compute(a)
		s.pending = append(s.pending, s.field(a).Op("=").Add(value))
		s.current[a], s.trail = true, append(s.trail, a)
	}
	return s.field(a)
}

func (s *sizes) compute(a *dim.Atom) jen.Code {
	args := s.list(a.Args, s.wide)
	switch a.Kind {
	case dim.KindDiv:
		least, _ := a.Args[0].Bounds()
		if divisor, ok := a.Args[1].Const(); ok && divisor > 0 && least >= 0 && a.Args[0].Atom() != nil {
			return jen.Add(args[0]).Op("/").Add(args[1])
		}
		return runtimeName("SizeDiv").Call(args...)
	case dim.KindMin:
		return jen.Min(args...)
	case dim.KindMax:
		return jen.Max(args...)
	case dim.KindPositive:
		return runtimeName("OneIf").Call(jen.Add(args[0]).Op(">").Lit(0))
	case dim.KindIsZero:
		return runtimeName("OneIf").Call(jen.Add(args[0]).Op("==").Lit(0))
	default:
		return runtimeName("SizeBroadcast").Call(args...)
	}
}

func (*sizes) list(ds []dim.Dim, each func(dim.Dim) *jen.Statement) []jen.Code {
	codes := make([]jen.Code, len(ds))
	for i, d := range ds {
		codes[i] = each(d)
	}
	return codes
}

func number(n int64) *jen.Statement { return jen.Id(strconv.FormatInt(n, 10)) }

// wide returns d as an int64, or an untyped constant.
func (s *sizes) wide(d dim.Dim) *jen.Statement { return s.polynomial(d, false) }

// checked is wide for a size to reserve: an overflow in it makes the reservation fail.
func (s *sizes) checked(d dim.Dim) *jen.Statement { return s.polynomial(d, true) }

func (s *sizes) polynomial(d dim.Dim, check bool) *jen.Statement {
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
		if coef != 1 || len(term.Atoms) == 0 {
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
			magnitude, large = magnitude*bound, large+1
		}
	}
	return large > 1 && magnitude > 1<<60
}

// index returns d as an int. Where that has 32 bits, it is right if the true value fits,
// as every size, stride and offset within a buffer does.
func (s *sizes) index(d dim.Dim) *jen.Statement {
	switch n := d.Offset(); {
	case !d.IsConst():
		return jen.Int().Call(s.wide(d))
	case n < math.MinInt32 || n > math.MaxInt32:
		return runtimeName("Narrow").Call(number(n))
	default:
		return number(n)
	}
}

// saturated is index for a value that need not fit.
func (s *sizes) saturated(d dim.Dim) *jen.Statement {
	if lo, hi := d.Bounds(); lo < math.MinInt32 || hi > math.MaxInt32 {
		return runtimeName("Narrow").Call(s.wide(d))
	}
	return s.index(d)
}

// condition returns the test that d is nonzero, or that it is zero.
func (s *sizes) condition(d dim.Dim, nonzero bool) *jen.Statement {
	a := d.Atom()
	if a == nil {
		if a = dim.Not(d).Atom(); a != nil && (a.Kind == dim.KindIsZero || a.Kind == dim.KindPositive) {
			return s.condition(a.Dim(), !nonzero)
		}
		a = nil
	}
	operators := [2]string{"==", "!="}
	switch {
	case a != nil && a.Kind == dim.KindIsZero:
		d, operators = a.Args[0], [2]string{"!=", "=="}
	case a != nil && a.Kind == dim.KindPositive:
		d, operators = a.Args[0], [2]string{"<=", ">"}
	}
	if nonzero {
		return s.wide(d).Op(operators[1]).Lit(0)
	}
	return s.wide(d).Op(operators[0]).Lit(0)
}

// flush returns the assignments that the expressions made since the last flush need.
func (s *sizes) flush() []jen.Code {
	pending := s.pending
	s.pending = nil
	return pending
}

// changed notes that an atom has a new value.
func (s *sizes) changed(a *dim.Atom) {
	for _, dependent := range s.dependents[a] {
		if s.current[dependent] {
			s.current[dependent] = false
			s.changed(dependent)
		}
	}
}

// branch runs write, and then forgets what the code that it wrote computes, since that may not run.
func (s *sizes) branch(write func()) {
	mark := len(s.trail)
	write()
	for _, a := range s.trail[mark:] {
		s.current[a] = false
	}
	s.trail = s.trail[:mark]
}

// declaration returns the fields of every atom used.
func (s *sizes) declaration() []jen.Code {
	var fields []jen.Code
	slices.SortStableFunc(s.symbols, func(a, b *dim.Atom) int { return a.ID - b.ID })
	for _, symbol := range s.symbols {
		field := jen.Id(s.fields[symbol]).Int64()
		if name := s.names[symbol.ID]; name != "" {
			field.Add(comment(name))
		}
		fields = append(fields, field)
	}
	for row := range slices.Chunk(s.derived, 10) {
		fields = append(fields, jen.ListFunc(func(names *jen.Group) {
			for _, a := range row {
				names.Id(s.fields[a])
			}
		}).Int64())
	}
	return fields
}

// shapeText writes a shape for people. A size that is a long expression becomes "?".
func (s *sizes) shapeText(shape []dim.Dim) string {
	text := "["
	for i, d := range shape {
		if i > 0 {
			text += ", "
		}
		if budget := 6; isShort(d, &budget) {
			text += d.Format(s.names)
		} else {
			text += "?"
		}
	}
	return text + "]"
}

func isShort(d dim.Dim, budget *int) bool {
	for _, term := range d.Terms() {
		for _, a := range term.Atoms {
			if *budget--; *budget < 0 || slices.ContainsFunc(a.Args, func(arg dim.Dim) bool { return !isShort(arg, budget) }) {
				return false
			}
		}
	}
	return true
}
