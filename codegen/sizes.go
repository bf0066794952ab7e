package codegen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir/dim"
)

// sizes gives every atom of a graph a field in the frame. Symbols are assigned by steps. An atom
// that follows from the inputs' shapes alone is settled: it is computed once, before the first
// step. Any other is computed before its first use, and again after a symbol in it has changed.
type sizes struct {
	arithmetic
	plan       *plan.Plan
	given      map[dim.Dim]bool // the sizes of the inputs
	unsettled  dim.Ranking      // 0 for those, and 1 for any other symbol
	fields     map[*dim.Atom]string
	atoms      []*dim.Atom               // the keys of fields, in order
	symbolic   plan.Namer                // of the symbols' fields
	derived    map[string]int            // how many fields are numbered after each name
	dependents map[*dim.Atom][]*dim.Atom // the atoms that have this one in an argument

	current map[*dim.Atom]bool
	trail   []*dim.Atom // what has been made current and is not settled, in order
	pending []jen.Code  // assignments that must come before the next statement
	settled []jen.Code  // assignments that must come before the first step
}

func newSizes(p *plan.Plan) *sizes {
	s := &sizes{
		plan: p, given: map[dim.Dim]bool{}, fields: map[*dim.Atom]string{}, derived: map[string]int{},
		dependents: map[*dim.Atom][]*dim.Atom{}, current: map[*dim.Atom]bool{},
	}
	for _, size := range inputSymbols(p).axes {
		s.given[size] = true
	}
	s.unsettled = dim.Outside(func(symbol dim.Dim) bool { return s.given[symbol] })
	s.atom = s.value
	return s
}

// field returns the atom's field, whatever it holds.
func (s *sizes) field(a *dim.Atom) *jen.Statement {
	if s.fields[a] == "" {
		s.fields[a] = s.newName(a)
		s.atoms = append(s.atoms, a)
		for _, inner := range atomsOf(a.Args...) {
			s.dependents[inner] = append(s.dependents[inner], a)
		}
	}
	return frame("size").Dot(s.fields[a])
}

func (s *sizes) newName(a *dim.Atom) string {
	name := s.plan.Identifier(a.Dim())
	if a.IsSymbol() {
		return s.symbolic.Unique(name)
	}
	s.derived[name]++
	return name + "_" + strconv.Itoa(s.derived[name])
}

// atomsOf lists the factors of every term of some dims.
func atomsOf(ds ...dim.Dim) (atoms []*dim.Atom) {
	for _, d := range ds {
		for _, term := range d.Terms() {
			atoms = append(atoms, term.Atoms...)
		}
	}
	return atoms
}

// value returns the atom's field, and sees to it that the field is up to date.
func (s *sizes) value(a *dim.Atom) *jen.Statement {
	if a.IsSymbol() || s.current[a] {
		return s.field(a)
	}
	var value *jen.Statement
	if a.Kind == dim.KindGroup {
		value = s.checked(a.Args[0]) // it may be part of a size to reserve
	} else {
		value = s.compute(a, false)
	}
	assignment := s.field(a).Op("=").Add(value)
	s.current[a] = true
	if s.areSettled(a.Dim()) {
		s.settled = append(s.settled, assignment)
	} else {
		s.pending = append(s.pending, assignment)
		s.trail = append(s.trail, a)
	}
	return s.field(a)
}

// flush returns the assignments that the expressions made since the last flush need, but for settled ones.
func (s *sizes) flush() []jen.Code {
	pending := s.pending
	s.pending = nil
	return pending
}

// takeSettled returns the assignments of the atoms that have been settled since its last call.
func (s *sizes) takeSettled() []jen.Code {
	settled := s.settled
	s.settled = nil
	return settled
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

// declaration returns the fields of every atom used, but for those that are declared already.
func (s *sizes) declaration(declared map[string]bool) []jen.Code {
	var symbols, derived []jen.Code
	for _, a := range s.atoms {
		name := s.fields[a]
		switch label := plainName(s.plan.Labels[a.ID]); {
		case declared[name]:
		case !a.IsSymbol():
			derived = append(derived, jen.Id(name).Int64())
		case label != name && s.given[a.Dim()]:
			symbols = append(symbols, jen.Id(name).Int64().Add(comment(label)))
		default:
			symbols = append(symbols, jen.Id(name).Int64())
		}
		declared[name] = true
	}
	if derived == nil {
		return symbols
	}
	return slices.Concat(symbols, []jen.Code{jen.Empty()}, derived)
}

// shapeText writes a shape for people. A size that is a long expression becomes "?".
func (s *sizes) shapeText(shape []dim.Dim) string {
	return formatShape(shape, func(a *dim.Atom) string {
		if a.IsSymbol() {
			return plainName(s.plan.Labels[a.ID])
		}
		return ""
	})
}

// fieldsText is shapeText for readers of the steps, who know a size by its field.
func (s *sizes) fieldsText(shape []dim.Dim) string {
	return formatShape(shape, func(a *dim.Atom) string {
		if a.IsSymbol() && (s.fields[a] == "" || s.given[a.Dim()]) {
			return plainName(s.plan.Labels[a.ID])
		}
		return s.fields[a]
	})
}

func formatShape(shape []dim.Dim, name func(*dim.Atom) string) string {
	const mostAtoms = 6
	texts := make([]string, len(shape))
	for i, d := range shape {
		texts[i] = "?"
		if budget := mostAtoms; isShort(d, &budget, name) {
			texts[i] = d.FormatWith(name)
		}
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// isShort reports whether d has no more atoms than a budget, not counting those inside one that has a name.
func isShort(d dim.Dim, budget *int, name func(*dim.Atom) string) bool {
	for _, a := range atomsOf(d) {
		*budget--
		if *budget < 0 || name(a) == "" && slices.ContainsFunc(a.Args, func(arg dim.Dim) bool { return !isShort(arg, budget, name) }) {
			return false
		}
	}
	return true
}
