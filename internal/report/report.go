// Package report describes a model and the package that it compiles to, as text, as JSON
// and as a web page.
package report

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Report is what is known of one model. Its JSON form is that of `onnxc inspect --json`.
type Report struct {
	Model     string            `json:"model"`
	Producer  string            `json:"producer"`
	IRVersion int64             `json:"ir_version"`
	Opsets    map[string]int    `json:"opsets"`
	Metadata  map[string]string `json:"metadata"`

	Compiles bool   `json:"compiles"`
	Error    string `json:"error,omitempty"` // why not

	Inputs      []Port     `json:"inputs"`
	Outputs     []Port     `json:"outputs"`
	Nodes       int        `json:"nodes"`
	Operators   []Operator `json:"operators"`
	Unsupported []string   `json:"unsupported"`
	Parameters  int64      `json:"parameters"`

	// The rest is zero for a model that does not compile.

	// MultiplyAdds is nil if the count depends on sizes, and MultiplyAddsFormula then gives it.
	MultiplyAdds        *int64    `json:"multiply_adds"`
	MultiplyAddsFormula string    `json:"multiply_adds_formula,omitempty"`
	ArenaBytes          int       `json:"arena_bytes"`
	GrowingBuffers      int       `json:"growing_buffers"` // outside the arena, with sizes that follow the inputs
	WeightBytes         int       `json:"weight_bytes"`
	Kernels             []*Kernel `json:"kernels"`

	model   *onnx.Model // as loaded
	options frontend.Options
	inlined *onnx.Model // with the options applied
	plan    *plan.Plan
	steps   []step
}

// Port is an input or output.
type Port struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Field  string `json:"field"`
	GoType string `json:"go_type"`
}

// New compiles a model in memory and describes it. That it does not compile is no error, but
// part of the report.
func New(path string, m *onnx.Model, options compile.Options) (*Report, error) {
	inlined, err := Inlined(m, options.Options)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Model: path, Producer: m.Producer, IRVersion: m.IRVersion, Opsets: map[string]int{}, Metadata: map[string]string{},
		Operators: Operators(inlined), Unsupported: []string{}, Parameters: parameters(inlined.Graph), Kernels: []*Kernel{},
		model: m, options: options.Options, inlined: inlined, steps: []step{},
	}
	r.Inputs, err = declaredPorts(inlined.Graph.RunInputs(), options.Renames)
	if err != nil {
		return nil, err
	}
	r.Outputs, err = declaredPorts(inlined.Graph.Outputs, options.Renames)
	if err != nil {
		return nil, err
	}
	if m.ProducerVersion != "" {
		r.Producer += " " + m.ProducerVersion
	}
	for domain, version := range m.Opsets {
		r.Opsets[domainName(domain)] = version
	}
	for _, property := range m.Metadata {
		r.Metadata[property.Key] = property.Value
	}
	for i, op := range r.Operators {
		r.Nodes += op.Nodes
		if options.CustomOps[op.FullName()] != "" {
			r.Operators[i].Supported = true
		} else if !op.Supported {
			r.Unsupported = append(r.Unsupported, op.FullName())
		}
	}
	p, generated, err := compile.Planned(m, options)
	if err != nil {
		r.Error = err.Error()
		return r, nil
	}
	return r, r.addPackage(p, generated)
}

// Inlined returns the model with the options applied and its functions inlined.
func Inlined(m *onnx.Model, options frontend.Options) (*onnx.Model, error) {
	options, err := compile.ExpandStates(options, m.Graph)
	if err != nil {
		return nil, err
	}
	m, err = frontend.Specialize(m, options)
	if err != nil {
		return nil, err
	}
	return m.InlineFunctions()
}

func declaredPorts(values []*onnx.ValueInfo, renames map[string]string) ([]Port, error) {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = v.Name
	}
	fields, err := codegen.FieldNames(names, renames)
	ports := make([]Port, len(fields))
	for i, field := range fields {
		ports[i] = Port{Name: names[i], Type: values[i].Type.String(), Field: field}
	}
	return ports, err
}

// compiledPorts has the types that the compiler found, since declared ones may be wrong.
func compiledPorts(declared []Port, fields []codegen.Field, names map[int]string) []Port {
	ports := make([]Port, len(fields))
	for i, f := range fields {
		ports[i] = Port{Name: f.Name, Field: f.GoName, GoType: f.GoType()}
		if f.Kind == ir.TensorPort && !f.Optional && !f.VariesInRank {
			ports[i].Type = typeText(f.Elem, f.Buffers[0].Shape, names)
		} else {
			ports[i].Type = typeOfPort(declared, f.Name)
		}
	}
	return ports
}

func typeOfPort(ports []Port, name string) string {
	for _, port := range ports {
		if port.Name == name {
			return port.Type
		}
	}
	return ""
}

// typeText writes a type with "?" for a size whose formula is long or has a symbol without a name.
func typeText(elem ir.DType, shape []dim.Dim, names map[int]string) string {
	const longestSize = 40
	isNameless := func(symbol dim.Dim) bool {
		id, _ := symbol.Symbol()
		return names[id] == ""
	}
	sizes := make([]string, len(shape))
	for i, d := range shape {
		sizes[i] = d.Format(names)
		if len(sizes[i]) > longestSize || slices.ContainsFunc(d.Symbols(), isNameless) {
			sizes[i] = "?"
		}
	}
	return elem.String() + "[" + strings.Join(sizes, ", ") + "]"
}

func (r *Report) addPackage(p *plan.Plan, generated *codegen.Package) error {
	r.Compiles, r.plan = true, p
	r.ArenaBytes, r.GrowingBuffers, r.WeightBytes = p.ArenaBytes, growingBuffers(p), p.WeightBytes
	r.Kernels, r.steps = kernelsOf(p, generated.Files)
	r.Inputs = compiledPorts(r.Inputs, generated.Inputs, p.Program.SymbolNames)
	r.Outputs = compiledPorts(r.Outputs, generated.Outputs, p.Program.SymbolNames)

	// Passes pad and fuse the arithmetic, so it is counted in a program that none has seen.
	options, err := compile.ExpandStates(r.options, r.model.Graph)
	if err != nil {
		return err
	}
	program, err := frontend.Lower(r.model, options)
	if err != nil {
		return err
	}
	program.Sweep()
	count := multiplyAdds(program.Body)
	if n, ok := count.Const(); ok {
		r.MultiplyAdds = new(int64(n))
	} else {
		r.MultiplyAddsFormula = count.Format(symbolNames(program))
	}
	return nil
}
