package ir

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// maxPrinted is the most elements of a constant that the text form spells out.
	maxPrinted = 32
	// summaryLength is how many elements it shows of a longer one.
	summaryLength = 3
)

var portKindNames = [...]string{TensorPort: "tensor", SequencePort: "sequence", ZipMapPort: "zipmap", MapPort: "map"}

// String returns the program's text form, which Parse reads:
//
//	input "x" tensor float32
//	output "y" tensor float32
//	(%0 float32[n0, 3]) {
//	  %1 float32[3] = const {1, 2, 3}
//	  %2 float32[n0, 3] = view %1[i1]  // Add "bias"
//	  %3 float32[n0, 3] = Add %0, %2  // Add "bias"
//	  %4 float32[n0, 1] = reduce %3 Fn=Max Axes=[1]
//	  return %4
//	}
//
// A view gives its input's indices in terms of its own, i0, i1 and so on. Attributes that
// are zero are left out, and of a long constant only the first elements are shown. A general
// program follows after "unless" and its condition.
func (p *Program) String() string {
	w := &printer{numbers: map[*Value]int{}, shared: p.SharedWeights}
	for _, id := range slices.Sorted(maps.Keys(p.SymbolNames)) {
		w.printf("name n%d %q\n", id, p.SymbolNames[id])
	}
	w.ports("input", p.Inputs)
	w.ports("output", p.Outputs)
	for _, s := range p.States {
		word := "state"
		if s.Once {
			word = "once"
		}
		w.printf("%s %d %d\n", word, s.Input, s.Output)
	}
	if p.Randomness != nil {
		w.printf("random\n")
	}
	w.region(p.Body, "")
	w.printf("\n")
	if p.General != nil {
		w.printf("unless %v\n%v", p.General.Unless, p.General.Program)
	}
	return w.text.String()
}

// String returns the node's text form, numbering values from its inputs on.
func (n *Node) String() string {
	w := &printer{numbers: map[*Value]int{}}
	w.printf("(%s) ", joined(n.Inputs, w.declaration))
	w.node(n, "")
	return w.text.String()
}

type printer struct {
	text    strings.Builder
	numbers map[*Value]int
	shared  map[*Tensor]int // as in Program
}

func (w *printer) printf(format string, args ...any) {
	fmt.Fprintf(&w.text, format, args...)
}

func (w *printer) ports(word string, ports []Port) {
	for _, port := range ports {
		w.printf("%s %q ", word, port.Name)
		if port.Optional {
			w.printf("optional ")
		}
		if port.VariesInRank {
			w.printf("anyrank ")
		}
		w.printf("%s %v", portKindNames[port.Kind], port.Elem)
		if port.Keys != nil {
			w.printf(" keys %s", formatAttribute(reflect.ValueOf(port.Keys)))
		}
		w.printf("\n")
	}
}

func (w *printer) name(v *Value) string {
	if _, seen := w.numbers[v]; !seen {
		w.numbers[v] = len(w.numbers)
	}
	return "%" + strconv.Itoa(w.numbers[v])
}

func (w *printer) declaration(v *Value) string { return w.name(v) + " " + v.String() }

func (w *printer) region(r *Region, indent string) {
	if len(r.Params) > 0 {
		w.printf("(%s) ", joined(r.Params, w.declaration))
	}
	w.printf("{\n")
	for _, n := range r.Nodes {
		w.printf("%s  ", indent)
		w.node(n, indent+"  ")
		w.printf("\n")
	}
	w.printf("%s  %s\n%s}", indent, strings.TrimSpace("return "+joined(r.Results, w.name)), indent)
}

func (w *printer) node(n *Node, indent string) {
	if len(n.Outputs) > 0 {
		w.printf("%s = ", joined(n.Outputs, w.declaration))
	}
	w.printf("%s", strings.Join(slices.DeleteFunc(w.operation(n), func(word string) bool { return word == "" }), " "))
	if len(n.Defines) > 0 {
		w.printf(" defines %s", dim.FormatShape(n.Defines, nil))
	}
	for _, r := range n.Regions {
		w.printf(" ")
		w.region(r, indent)
	}
	if c, ok := n.Op.(*Const); ok && w.shared[c.Tensor] != 0 {
		w.printf("  // shared in group %d", w.shared[c.Tensor])
	}
	if len(n.Origins) > 0 {
		w.printf("  // %s %q", formatWord(n.Origins[0].OpType), n.Origins[0].Name)
	}
	if len(n.Origins) > 1 {
		w.printf(" and %d more", len(n.Origins)-1)
	}
}

// operation returns the words between a node's outputs and its regions.
func (w *printer) operation(n *Node) []string {
	inputs := joined(n.Inputs, w.name)
	switch op := n.Op.(type) {
	case *Const:
		return []string{"const", formatElements(op.Tensor)}
	case *View:
		return []string{"view", inputs + op.String()}
	case *Elementwise:
		return []string{string(op.Fn), inputs}
	case *Call:
		return []string{"call", string(op.Func) + "(" + joined(op.Params, Param.String) + ")", inputs}
	}
	return []string{n.Op.Name(), inputs, formatFields(reflect.ValueOf(n.Op).Elem())}
}

// String gives the index along each input axis, such as "[i1, 2 + i0*3]".
func (v *View) String() string {
	return "[" + joined(Iota(len(v.Start)), func(axis int) string {
		var parts []string
		for j, a := range v.Axes {
			switch {
			case a.From != axis:
			case a.Step == dim.One:
				parts = append(parts, fmt.Sprintf("i%d", j))
			case a.Step.IsConst() || a.Step.Atom() != nil:
				parts = append(parts, fmt.Sprintf("i%d*%v", j, a.Step))
			default:
				parts = append(parts, fmt.Sprintf("i%d*(%v)", j, a.Step))
			}
		}
		if v.Start[axis] != dim.Zero || len(parts) == 0 {
			parts = slices.Insert(parts, 0, v.Start[axis].String())
		}
		return strings.Join(parts, " + ")
	}) + "]"
}

// String lists the terms and then the results, such as "{t0=in0 t1=0 t2=Less(t0, t1):bool return t2}".
// A term without a type is a float32.
func (e Expr) String() string {
	name := func(term int) string { return "t" + strconv.Itoa(term) }
	var words []string
	for i, t := range e.Terms {
		word := name(i) + "="
		switch t.Kind {
		case InputTerm:
			word += "in" + strconv.Itoa(t.Input)
		case ConstTerm:
			word += formatFloat(t.Value, t.Elem)
		case ApplyTerm:
			if t.Exact {
				word += "exact."
			}
			word += string(t.Fn) + "(" + joined(t.Args, name) + ")"
		case ReduceTerm:
			word += "reduce." + string(t.Fn) + "(" + joined(t.Args, name) + ")"
		}
		if t.Elem != Float32 {
			word += ":" + t.Elem.String()
		}
		words = append(words, word)
	}
	return "{" + strings.Join(append(words, "return", joined(e.Results, name)), " ") + "}"
}

// String writes the parameter in a form that tells its kind.
func (p Param) String() string {
	switch p.Kind {
	case KindInt:
		return p.Ints[0].String()
	case KindInts:
		return dim.FormatShape(p.Ints, nil)
	case KindBool:
		return "bool " + p.Ints[0].String()
	case KindFloat:
		return "float " + formatFloat(p.Float, Float64)
	default:
		return strconv.Quote(p.Text)
	}
}

// formatFields writes the exported fields of a struct that are not zero.
func formatFields(v reflect.Value) string {
	var words []string
	for i := range v.NumField() {
		field := v.Field(i)
		if v.Type().Field(i).IsExported() && !field.IsZero() && (field.Kind() != reflect.Slice || field.Len() > 0) {
			words = append(words, v.Type().Field(i).Name+"="+formatAttribute(field))
		}
	}
	return strings.Join(words, " ")
}

func formatAttribute(v reflect.Value) string {
	if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return "nil"
	}
	switch x := v.Interface().(type) {
	case dim.Dim, DType, Expr:
		return fmt.Sprint(x)
	case *Tensor:
		return TypeOf(x.Elem, dim.List(x.Shape...)...).String() + formatElements(x)
	}
	switch {
	case v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface:
		return formatAttribute(v.Elem())
	case v.Kind() == reflect.Struct:
		return "{" + formatFields(v) + "}"
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return "[" + joined(Iota(v.Len()), func(i int) string { return formatAttribute(v.Index(i)) }) + "]"
	case v.Kind() == reflect.String:
		return formatWord(v.String())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	}
	return fmt.Sprint(v.Interface())
}

func formatElements(t *Tensor) string {
	element := func(i int) string {
		switch {
		case t.Elem == String:
			return strconv.Quote(Data[string](t)[i])
		case t.Elem.IsFloat():
			return formatFloat(t.Float(i), t.Elem)
		case t.Elem == Uint64:
			return strconv.FormatUint(Data[uint64](t)[i], 10)
		}
		return strconv.FormatInt(t.Int(i), 10)
	}
	if t.IsSealed() {
		return "swappable"
	}
	if t.Len() > maxPrinted {
		return "{" + joined(Iota(summaryLength), element) + ", ...}"
	}
	return "{" + joined(Iota(t.Len()), element) + "}"
}

// formatFloat writes the fewest digits that tell x from other values of its type.
func formatFloat(x float64, elem DType) string {
	return strconv.FormatFloat(x, 'g', -1, floatBits(elem))
}

// floatBits returns the width of a float that holds the values of a type.
func floatBits(elem DType) int {
	if elem.Storage() == Float32 {
		return 32
	}
	return 64
}

// formatWord quotes all but plain words.
func formatWord(s string) string {
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return !isWordRune(r) }) {
		return strconv.Quote(s)
	}
	return s
}

func isWordRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_'
}

func joined[T any](items []T, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, ", ")
}
