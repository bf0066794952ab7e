// Package report describes a model and the package that it compiles to, as text, as JSON
// and as a web page.
//
// It is part of the compiler's insides, not an API.
package report

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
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

	model    *onnx.Model // as loaded
	options  frontend.Options
	inlined  *onnx.Model // with the options applied
	compiled *Package
	steps    []step
}

// Port is an input or output.
type Port struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Field  string `json:"field"`
	GoType string `json:"go_type"`
}

// Package is what a model compiled to.
type Package struct {
	Plan            *plan.Plan
	Inputs, Outputs []Port // their fields and Go types, in the order of the program's ports
	Files           map[string][]byte
	Nanos           map[*plan.Step]float64 // each step's time in a run; nil unless measured
}

// New describes a model that compiled to p, or that did not because of failure.
func New(path string, m *onnx.Model, options frontend.Options, p *Package, failure error) (*Report, error) {
	inlined, err := Inlined(m, options)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Model: path, Producer: m.Producer, IRVersion: m.IRVersion, Opsets: map[string]int{}, Metadata: map[string]string{},
		Inputs: declaredPorts(inlined.Graph.RunInputs()), Outputs: declaredPorts(inlined.Graph.Outputs),
		Operators: Operators(inlined), Unsupported: []string{}, Parameters: parameters(inlined.Graph), Kernels: []*Kernel{},
		model: m, options: options, inlined: inlined, compiled: p, steps: []step{},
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
	for _, op := range r.Operators {
		if r.Nodes += op.Nodes; !op.Supported {
			r.Unsupported = append(r.Unsupported, op.FullName())
		}
	}
	if failure != nil {
		r.Error = failure.Error()
		return r, nil
	}
	return r, r.addPackage(p)
}

// Inlined returns the model with the options applied and its functions inlined.
func Inlined(m *onnx.Model, options frontend.Options) (*onnx.Model, error) {
	m, err := frontend.Specialize(m, options)
	if err != nil {
		return nil, err
	}
	return m.InlineFunctions()
}

func declaredPorts(values []*onnx.ValueInfo) []Port {
	ports := make([]Port, len(values))
	for i, v := range values {
		ports[i] = Port{Name: v.Name, Type: v.Type.String()}
	}
	return ports
}

// inferredPorts completes fields with the types that the compiler found, since declared ones may be wrong.
func inferredPorts(declared, fields []Port, ports []ir.Port, values []*ir.Value, names map[int]string) []Port {
	inferred := make([]Port, len(ports))
	for i, port := range ports {
		inferred[i] = Port{Name: port.Name, Field: fields[i].Field, GoType: fields[i].GoType}
		if port.Kind == ir.TensorPort && !port.Optional {
			inferred[i].Type = typeText(port.Elem, values[0].Shape, names)
		} else if at := slices.IndexFunc(declared, func(p Port) bool { return p.Name == port.Name }); at >= 0 {
			inferred[i].Type = declared[at].Type
		}
		values = values[port.Width():]
	}
	return inferred
}

// typeText writes a type with "?" for a size whose formula is long or has a symbol without a name.
func typeText(elem ir.DType, shape []dim.Dim, names map[int]string) string {
	isNameless := func(symbol dim.Dim) bool {
		id, _ := symbol.Symbol()
		return names[id] == ""
	}
	sizes := make([]string, len(shape))
	for i, d := range shape {
		if sizes[i] = d.Format(names); len(sizes[i]) > 40 || slices.ContainsFunc(d.Symbols(), isNameless) {
			sizes[i] = "?"
		}
	}
	return elem.String() + "[" + strings.Join(sizes, ", ") + "]"
}

func (r *Report) addPackage(p *Package) error {
	r.Compiles = true
	r.ArenaBytes, r.GrowingBuffers, r.WeightBytes = p.Plan.ArenaBytes, growingBuffers(p.Plan), p.Plan.WeightBytes
	r.Kernels, r.steps = kernelsOf(p)
	compiled := p.Plan.Program
	r.Inputs = inferredPorts(r.Inputs, p.Inputs, compiled.Inputs, compiled.Body.Params, compiled.SymbolNames)
	r.Outputs = inferredPorts(r.Outputs, p.Outputs, compiled.Outputs, compiled.Body.Results, compiled.SymbolNames)

	// Passes pad and fuse the arithmetic, so it is counted in a program that none has seen.
	program, err := frontend.Lower(r.model, r.options)
	if err != nil {
		return err
	}
	program.Sweep()
	count := multiplyAdds(program.Body)
	if n, ok := count.Const(); ok {
		r.MultiplyAdds = new(int64(n))
	} else {
		r.MultiplyAddsFormula = count.Format(program.SymbolNames)
	}
	return nil
}
