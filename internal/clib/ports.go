package clib

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/ir"
)

// port is an input or output as the templates need it.
type port struct {
	GoName, GoType string
	CName, CType   string
	Who            string // a Go string literal
	Comment        string
	isState        bool
}

// reserved holds the lower-case keywords of C and C++, and common macros.
var reserved = strings.Fields(`alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t char16_t
	char32_t class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default
	delete do double dynamic_cast else enum errno explicit export extern false far float for friend goto i386 if imaginary inline int interface linux long
	mutable namespace near new noexcept noreturn not not_eq nullptr onnxc_tensor operator or or_eq private protected public register reinterpret_cast
	requires restrict return short signed sizeof small static static_assert static_cast stderr stdin stdout struct switch template this
	thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile wchar_t while xor xor_eq`)

var (
	wordStart   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notWordly   = regexp.MustCompile(`[^a-z0-9]+`)
	validPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
)

// CheckName returns an error unless name can prefix a model's symbols.
func CheckName(name string) error {
	if !validPrefix.MatchString(name) {
		return fmt.Errorf("%q cannot start a C name: want a letter, then letters, digits and underscores", name)
	}
	return nil
}

// memberName returns a Go field's name in snake case.
func memberName(goName string) string {
	words := strings.ToLower(wordStart.ReplaceAllString(goName, "${1}_${2}"))
	name := strings.Trim(notWordly.ReplaceAllString(words, "_"), "_")
	switch {
	case name == "" || unicode.IsDigit(rune(name[0])):
		return "x" + name
	case slices.Contains(reserved, name):
		return name + "_"
	}
	return name
}

func cType(elem ir.DType) string {
	switch elem {
	case ir.Float32:
		return "float"
	case ir.Float64:
		return "double"
	case ir.Bool:
		return "uint8_t, 0 or 1,"
	}
	return elem.String() + "_t"
}

// portsOf describes the inputs or the outputs, as role says, by names that are not yet taken.
func portsOf(role string, fields []codegen.Field, taken map[string]bool) ([]port, error) {
	var ports []port
	for _, f := range fields {
		elem := f.Buffers[0].Elem.Storage()
		if f.Kind != ir.TensorPort || f.Optional || elem == ir.String {
			return nil, fmt.Errorf("%s %q is not a tensor of numbers, which is all that a C library passes; %s", role, f.Name, howToLeaveOut(role, f))
		}
		name := memberName(f.GoName)
		for base, n := name, 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		taken[name] = true
		ports = append(ports, port{
			GoName: f.GoName, GoType: elem.String(), CName: name, CType: cType(elem), isState: f.IsState,
			Who: strconv.Quote(role + " " + strconv.Quote(f.Name)),
			// The line ends in a quote, so nothing in a name can continue it.
			Comment: strings.ReplaceAll(f.Shape+" "+strconv.QuoteToASCII(f.Name), "??", "?\\?"),
		})
	}
	return ports, nil
}

// howToLeaveOut names the flags that remove a port.
func howToLeaveOut(role string, f codegen.Field) string {
	const prune = "keep only outputs that do not need it with --output"
	switch {
	case role == "output":
		return "name the other outputs with --output"
	case f.Kind == ir.TensorPort && !f.Optional:
		return "fix it with --const, or " + prune
	}
	return prune
}

// splitState separates the ports that a step takes from those that its stream carries.
func splitState(ports []port) (step, state []port) {
	for _, p := range ports {
		if p.isState {
			state = append(state, p)
		} else {
			step = append(step, p)
		}
	}
	return step, state
}
