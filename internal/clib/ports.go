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

// Port is an input or output, which crosses as an onnxc_tensor.
type Port struct {
	Name     string   // ONNX's, which may be any text
	Elem     ir.DType // of the tensor that crosses
	Declared ir.DType // by the model, so perhaps narrower
	Rank     int
	Shape    string     // on one line for people, with any odd names quoted
	Keys     *ir.Tensor // of a ZipMap output, which crosses as a matrix with a column for each; otherwise nil
	// Placement and SizeField are the codegen.Field's PictureNames.
	Placement, SizeField string

	GoName, CName string
	role          string
	isState       bool
}

// IsString reports whether the elements are onnxc_string.
func (p Port) IsString() bool { return p.Elem == ir.String }

// IsPictures reports whether the elements are onnxc_frame.
func (p Port) IsPictures() bool { return p.Placement != "" }

// Who returns a Go literal that names the port in errors.
func (p Port) Who() string { return strconv.Quote(p.role + " " + strconv.Quote(p.Name)) }

// KeyLiterals returns the Keys as Go literals in ASCII.
func (p Port) KeyLiterals() (literals []string) {
	for i := 0; p.Keys != nil && i < p.Keys.Len(); i++ {
		if p.Keys.Elem == ir.String {
			literals = append(literals, strconv.QuoteToASCII(ir.Data[string](p.Keys)[i]))
		} else {
			literals = append(literals, strconv.FormatInt(p.Keys.Int(i), 10))
		}
	}
	return literals
}

// GoKeys returns the Keys as a Go slice.
func (p Port) GoKeys() string {
	return "[]" + p.Keys.Elem.String() + "{" + strings.Join(p.KeyLiterals(), ", ") + "}"
}

// KeyComments returns lines for the header that list any Keys.
func (p Port) KeyComments() (lines []string) {
	const perLine = 8
	for keys := range slices.Chunk(p.KeyLiterals(), perLine) {
		lines = append(lines, cComment("  "+strings.Join(keys, ", ")))
	}
	if lines == nil {
		return nil
	}
	return slices.Insert(lines, 0, "A ZipMap, with a row for each map. The keys of its columns are:")
}

// Comment describes the port for the header.
func (p Port) Comment() string { return cComment(p.Shape + " " + strconv.QuoteToASCII(p.Name)) }

// cComment spoils trigraphs. The text ends in a quote or a digit, so nothing in it can continue the line.
func cComment(text string) string { return strings.ReplaceAll(text, "??", "?\\?") }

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

// CType names the elements in C.
func (p Port) CType() string {
	if p.IsPictures() {
		return "onnxc_frame, resized to"
	}
	switch p.Elem {
	case ir.String:
		return "onnxc_string"
	case ir.Float32:
		return "float"
	case ir.Float64:
		return "double"
	case ir.Bool:
		return "uint8_t, 0 or 1,"
	}
	return p.Elem.String() + "_t"
}

// portsOf describes the inputs or the outputs, as role says, by names that are not yet taken.
func portsOf(role string, fields []codegen.Field, taken map[string]bool) ([]Port, error) {
	var ports []Port
	for _, f := range fields {
		if f.Kind != ir.TensorPort && f.Kind != ir.ZipMapPort || f.Optional {
			return nil, fmt.Errorf("%s %q is not a tensor or a ZipMap, which are all that a library passes; %s", role, f.Name, howToLeaveOut[role])
		}
		name := memberName(f.GoName)
		for base, n := name, 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		taken[name] = true
		tensor := f.Buffers[0]
		placement, sizeField := f.PictureNames()
		ports = append(ports, Port{
			Name: f.Name, Elem: tensor.Elem.Storage(), Declared: f.Elem, Rank: len(tensor.Shape), Shape: f.Shape, Keys: f.Keys,
			GoName: f.GoName, CName: name, role: role, isState: f.IsState, Placement: placement, SizeField: sizeField,
		})
	}
	return ports, nil
}

var howToLeaveOut = map[string]string{
	"input":  "keep only outputs that do not need it with --output",
	"output": "name the other outputs with --output",
}

// splitState separates the ports that a step takes from those that its stream carries.
func splitState(ports []Port) (step, state []Port) {
	for _, p := range ports {
		if p.isState {
			state = append(state, p)
		} else {
			step = append(step, p)
		}
	}
	return step, state
}
