package ir

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

// scanner reads the words, types and attributes of the text form. It fails with Failf.
type scanner struct {
	rest     string
	program  *Program
	elements int // of the constants so far
}

// sees skips blanks and comments within a line, and reports whether a token comes next.
func (s *scanner) sees(token string) bool {
	s.rest = strings.TrimLeft(s.rest, " \t\r")
	if strings.HasPrefix(s.rest, "//") {
		line, _, _ := strings.Cut(s.rest, "\n")
		s.rest = s.rest[len(line):]
	}
	return strings.HasPrefix(s.rest, token)
}

func (s *scanner) accept(token string) bool {
	if !s.sees(token) {
		return false
	}
	s.rest = s.rest[len(token):]
	return true
}

func (s *scanner) need(token string) { expect(s.accept(token), "expected %q", token) }

func (s *scanner) skipLines() {
	for s.accept("\n") {
		continue
	}
}

// list reads items with commas between them, and the token that ends them.
func (s *scanner) list(end string, item func()) {
	for more := !s.sees(end); more; more = s.accept(",") {
		item()
	}
	s.need(end)
}

func (s *scanner) span(what string, belongs func(rune) bool) string {
	s.sees("")
	text := s.rest[:len(s.rest)-len(strings.TrimLeftFunc(s.rest, belongs))]
	expect(text != "", "expected %s", what)
	s.rest = s.rest[len(text):]
	return text
}

func (s *scanner) word() string { return s.span("a word", isWordRune) }

func (s *scanner) number() string {
	return s.span("a number", func(r rune) bool { return isWordRune(r) || strings.ContainsRune("+-.", r) })
}

func must[T any](value T, err error) T {
	expect(err == nil, "%v", err)
	return value
}

func (s *scanner) int() int { return must(strconv.Atoi(s.number())) }

func (s *scanner) quoted() string {
	expect(s.sees(`"`), "expected a quoted string")
	text := must(strconv.QuotedPrefix(s.rest))
	s.rest = s.rest[len(text):]
	return must(strconv.Unquote(text))
}

func (s *scanner) dim() dim.Dim {
	s.sees("")
	d, rest, err := dim.Parse(s.rest)
	s.rest = rest
	s.program.Symbols = max(s.program.Symbols, d.LastSymbol()+1)
	return must(d, err)
}

func (s *scanner) dims() []dim.Dim {
	var ds []dim.Dim
	s.need("[")
	s.list("]", func() { ds = append(ds, s.dim()) })
	return ds
}

func (s *scanner) elem() DType {
	name := s.word()
	elem, _ := ParseDType(name)
	expect(elem.Storage() != Invalid, "%q is not an element type", name)
	return elem
}

func (s *scanner) valueType() Type {
	t := Type{s.elem(), s.dims()}
	expect(t.Rank() <= MaxRank, "the rank is beyond the limit")
	return t
}

func (s *scanner) tensor(t Type) *Tensor {
	shape, _ := dim.Consts(t.Shape)
	count, static := t.StaticCount()
	expect(static && !slices.ContainsFunc(shape, isNegative) && count <= maxParsedElements-s.elements, "a constant cannot have shape %v", t.Shape)
	s.elements += count
	tensor, given := NewTensor(t.Elem, shape...), 0
	s.need("{")
	s.list("}", func() {
		expect(given < count, "there are more than %d elements", count)
		switch {
		case s.accept("..."):
			for ; given < count; given++ {
				fillPattern(tensor, given)
			}
			return
		case t.Elem == String:
			Data[string](tensor)[given] = s.quoted()
		case t.Elem.IsFloat():
			tensor.SetFloat(given, must(strconv.ParseFloat(s.number(), t.Elem.Storage().Bits())))
		case t.Elem.IsSigned():
			tensor.SetInt(given, must(strconv.ParseInt(s.number(), 10, t.Elem.Storage().Bits())))
		default:
			tensor.SetInt(given, int64(must(strconv.ParseUint(s.number(), 10, t.Elem.Storage().Bits()))))
		}
		given++
	})
	expect(given == count, "there are %d elements, not %d", given, count)
	return tensor
}

// fillPattern sets an element to a small value that differs from its neighbours.
func fillPattern(t *Tensor, i int) {
	switch step := (i*7 + 3) % 17; {
	case t.Elem.IsFloat():
		t.SetFloat(i, float64((i*29+3)%67-33)/32) // as many values as trained weights seem to have
	case t.Elem != String:
		t.SetInt(i, int64(step))
	}
}

func (s *scanner) view(rank int) *View {
	view := &View{Axes: slices.Repeat([]ViewAxis{Stay}, rank)}
	s.need("[")
	s.list("]", func() {
		start := dim.Zero
		for more := true; more; more = s.accept("+") {
			if s.sees("iszero") || !s.accept("i") {
				start = start.Add(s.dim())
				continue
			}
			axis, step := must(strconv.Atoi(s.word())), dim.One
			expect(axis < rank && view.Axes[axis] == Stay, "i%d is out of range or repeated", axis)
			if s.accept("*(") {
				step = s.dim()
				s.need(")")
			} else if s.accept("*") {
				step = s.dim()
			}
			view.Axes[axis] = ViewAxis{len(view.Start), step}
		}
		view.Start = append(view.Start, start)
	})
	return view
}

func (s *scanner) param() Param {
	switch {
	case s.sees("["):
		return DimsParam(s.dims())
	case s.sees(`"`):
		return TextParam(s.quoted())
	case s.accept("bool"):
		return Param{Kind: KindBool, Ints: []dim.Dim{s.dim()}}
	case s.accept("float"):
		return FloatParam(must(strconv.ParseFloat(s.number(), 64)))
	}
	return DimParam(s.dim())
}

func (s *scanner) expr() Expr {
	var e Expr
	terms := func(end string) (list []int) {
		s.list(end, func() {
			s.need("t")
			term := s.int()
			expect(0 <= term && term < len(e.Terms), "t%d is not defined", term)
			list = append(list, term)
		})
		return list
	}
	s.need("{")
	for !s.accept("return") {
		s.need("t" + strconv.Itoa(len(e.Terms)) + "=")
		t := Term{Kind: ApplyTerm, Elem: Float32}
		if s.accept("reduce.") {
			t.Kind = ReduceTerm
		}
		t.Exact = s.accept("exact.")
		word := s.number()
		switch {
		case s.accept("("):
			t.Fn, t.Args = Fn(word), terms(")")
			expect(formatWord(word) == word, "%q is not a function", word)
		case strings.HasPrefix(word, "in"):
			t.Kind, t.Input = InputTerm, int(must(strconv.ParseUint(word[2:], 10, 16)))
		default:
			t.Kind = ConstTerm
		}
		if s.accept(":") {
			t.Elem = s.elem()
		}
		if t.Kind == ConstTerm {
			t.Value = must(strconv.ParseFloat(word, floatBits(t.Elem)))
		}
		e.Terms = append(e.Terms, t)
	}
	e.Results = terms("}")
	return e
}

// fields reads "Name=value" for as long as a capital comes next.
func (s *scanner) fields(v reflect.Value) {
	for s.sees("") && s.rest != "" && 'A' <= s.rest[0] && s.rest[0] <= 'Z' {
		name := s.word()
		field := v.FieldByName(name)
		expect(field.IsValid(), "%s has no attribute %s", v.Type().Name(), name)
		s.need("=")
		field.SetZero()
		s.attribute(field)
	}
}

func (s *scanner) attribute(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[dim.Dim]():
		v.Set(reflect.ValueOf(s.dim()))
	case t == reflect.TypeFor[DType]():
		v.Set(reflect.ValueOf(s.elem()))
	case t == reflect.TypeFor[Expr]():
		v.Set(reflect.ValueOf(s.expr()))
	case v.Kind() == reflect.Pointer && s.accept("nil"):
	case t == reflect.TypeFor[*Tensor]():
		v.Set(reflect.ValueOf(s.tensor(s.valueType())))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		s.attribute(v.Elem())
	case v.Kind() == reflect.Struct:
		s.need("{")
		s.fields(v)
		s.need("}")
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		s.need("[")
		i := 0
		s.list("]", func() {
			if v.Kind() == reflect.Slice {
				v.Set(reflect.Append(v, reflect.Zero(t.Elem())))
			}
			expect(i < v.Len(), "there are more than %d entries", v.Len())
			s.attribute(v.Index(i))
			i++
		})
	case v.Kind() == reflect.String && s.sees(`"`):
		v.SetString(s.quoted())
	case v.Kind() == reflect.String:
		v.SetString(s.word())
	case v.Kind() == reflect.Bool:
		v.SetBool(must(strconv.ParseBool(s.word())))
	case v.CanInt():
		v.SetInt(must(strconv.ParseInt(s.number(), 10, t.Bits())))
	case v.CanUint():
		v.SetUint(must(strconv.ParseUint(s.number(), 10, t.Bits())))
	case v.CanFloat():
		v.SetFloat(must(strconv.ParseFloat(s.number(), t.Bits())))
	default:
		Failf("an attribute of type %v has no text form", t)
	}
}
