package codegen

import (
	"fmt"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/ir"
)

// Field is a port as a field of Inputs or Outputs.
type Field struct {
	ir.Port
	GoName  string
	Buffers []*kernel.Buffer // the port's tensors, the flag of an optional first
	IsState bool
	// Unsettled lists the axes of a state input whose first size a stream cannot work out.
	Unsettled []int
	Shape     string      // of a tensor port, on one line for people
	image     *imageInput // nil unless the field holds pictures
	Rules     []string    // what the model demands of an input's sizes, in words
	// MayVanish is set for an output that one branch of the model always leaves empty.
	MayVanish bool

	graph string // as in generator
}

// Tensors returns the port's tensors without the flag of an optional.
func (f Field) Tensors() []*kernel.Buffer {
	if f.Optional {
		return f.Buffers[1:]
	}
	return f.Buffers
}

func fieldsOf(p *plan.Plan, renames map[string]string) (inputs, outputs []Field, err error) {
	var ports []string
	for _, port := range slices.Concat(p.Program.Inputs, p.Program.Outputs) {
		ports = append(ports, port.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(renames)) {
		if !slices.Contains(ports, name) {
			return nil, nil, fmt.Errorf("--rename: the model has no input or output %q; it has %q", name, ports)
		}
		if field := renames[name]; !token.IsIdentifier(field) || !token.IsExported(field) {
			return nil, nil, fmt.Errorf("--rename: %q is not an exported Go name", field)
		}
	}
	var taken []string
	if p.Program.Randomness != nil {
		taken = append(taken, RandField)
	}
	inputs, err = nameFields(p.Program.Inputs, p.Inputs, renames, taken...)
	if err != nil {
		return nil, nil, err
	}
	outputs, err = nameFields(p.Program.Outputs, p.Outputs, renames)
	if err != nil {
		return nil, nil, err
	}
	for i, output := range outputs {
		outputs[i].MayVanish = p.Program.Body.Results[output.Buffers[0].Place].MayVanish()
	}
	for k, state := range p.Program.States {
		inputs[state.Input].Unsettled = p.States[k].Unsettled
		inputs[state.Input].IsState, outputs[state.Output].IsState = true, true
	}
	return inputs, outputs, nil
}

// nameFields gives each port a name that neither another has nor the package reserves.
func nameFields(ports []ir.Port, buffers []*kernel.Buffer, renames map[string]string, reserved ...string) ([]Field, error) {
	fields := make([]Field, len(ports))
	owner := map[string]string{}
	for i, port := range ports {
		fields[i] = Field{Port: port, Buffers: buffers[:port.Width()]}
		buffers = buffers[port.Width():]
		name, renamed := renames[port.Name]
		if slices.Contains(reserved, name) {
			return nil, fmt.Errorf("--rename: this model's package has a field %s of its own", name)
		}
		if other, taken := owner[name]; taken && other != port.Name {
			return nil, fmt.Errorf("--rename: both %q and %q would be %s", other, port.Name, name)
		} else if renamed && !taken {
			fields[i].GoName, owner[name] = name, port.Name
		}
	}
	for i, port := range ports {
		if fields[i].GoName != "" {
			continue
		}
		fields[i].GoName = freeName(FieldName(port.Name), func(name string) bool {
			_, taken := owner[name]
			return taken || slices.Contains(reserved, name)
		})
		owner[fields[i].GoName] = port.Name
	}
	return fields, nil
}

// freeName returns the first of base, base_2, base_3 and so on that is not taken.
func freeName(base string, isTaken func(name string) bool) string {
	name := base
	for n := 2; isTaken(name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// FieldNames returns the Go names of the inputs, or of the outputs, that have these ONNX names.
func FieldNames(onnxNames []string, renames map[string]string) ([]string, error) {
	ports := make([]ir.Port, len(onnxNames))
	for i, name := range onnxNames {
		ports[i].Name = name
	}
	fields, err := nameFields(ports, make([]*kernel.Buffer, len(ports)), renames)
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.GoName
	}
	return names, err
}

// FieldName returns the Go name for an ONNX name, before any suffix that a collision adds.
func FieldName(onnxName string) string {
	name := ""
	for _, part := range strings.FieldsFunc(onnxName, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		switch first, size := utf8.DecodeRuneInString(part); part {
		case "id":
			name += "ID"
		case "ids":
			name += "IDs"
		default:
			name += string(unicode.ToUpper(first)) + part[size:]
		}
	}
	if !token.IsExported(name) {
		return "X" + name
	}
	return name
}

// PackageName turns the name of a file or folder into that of a package.
func PackageName(base string) string {
	parts := strings.FieldsFunc(strings.ToLower(base), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	switch name := strings.Join(parts, "_"); {
	case name == "":
		return "model"
	case name[0] <= '9':
		return "model_" + name
	case CheckPackageName(name) != nil || pkgdir.CheckElement(name) != nil || slices.Contains([]string{"main", "internal", "vendor", "testdata"}, name):
		return name + "_model"
	default:
		return name
	}
}

// CheckPackageName returns an error unless a package can have this name.
func CheckPackageName(name string) error {
	if !token.IsIdentifier(name) || slices.Contains([]string{"_", "init", "documentation"}, name) || strings.HasSuffix(name, "_test") {
		return fmt.Errorf("%q cannot be the name of a Go package", name)
	}
	return nil
}

// quoted returns a model's text, cut short if it is long, as one line that is safe in a comment.
func quoted(text string) string {
	const most = 200
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// plainLabel matches the names that need no quotes: identifiers, perhaps with the number of an axis.
var plainLabel = regexp.MustCompile(`^([\pL_][\pL\p{Nd}_]*(\[\d+\])?)?$`)

// plainName returns the name of a size, in quotes unless it is plain.
func plainName(name string) string {
	if !plainLabel.MatchString(name) || len(name) > 64 {
		return quoted(name)
	}
	return name
}

// stringLiteral prefers back quotes for text that has double ones.
func stringLiteral(text string) *jen.Statement {
	if strings.Contains(text, `"`) && strconv.CanBackquote(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return jen.Id("`" + text + "`")
	}
	return jen.Lit(text)
}

// comment returns a comment of several lines, which must hold no text of a model's but what is quoted.
func comment(text ...string) *jen.Statement {
	return jen.Comment("// " + strings.ReplaceAll(strings.Join(text, "\n"), "\n", "\n// "))
}

func originText(o ir.Origin) string {
	opType := o.OpType
	if !token.IsIdentifier(opType) {
		opType = quoted(opType)
	}
	if o.Name == "" {
		return "(" + opType + ")"
	}
	return quoted(o.Name) + " (" + opType + ")"
}

// culprit names the node that errors in a step are about.
func culprit(origins []ir.Origin) jen.Code {
	switch {
	case len(origins) == 0:
		return jen.Lit("the model")
	case origins[0].OpType == "input" || origins[0].OpType == "output":
		return stringLiteral(origins[0].OpType + " " + quoted(origins[0].Name))
	}
	return stringLiteral("node " + originText(origins[0]))
}
