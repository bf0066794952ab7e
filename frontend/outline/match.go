package outline

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strconv"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// side is one of the two graphs that are compared.
type side struct {
	*onnx.Graph
	producers map[string]*onnx.Node
	constants map[string]*onnx.Initializer
}

func newSide(g *onnx.Graph) side {
	s := side{g, map[string]*onnx.Node{}, map[string]*onnx.Initializer{}}
	for n := range g.AllNodes() {
		for _, name := range n.Outputs {
			s.producers[name] = n
		}
	}
	delete(s.producers, "")
	for _, init := range g.Initializers {
		s.constants[init.Name] = init
	}
	return s
}

// origin follows a value back through Identity nodes.
func (s side) origin(name string) string {
	for n := s.producers[name]; n != nil && isIdentity(n); n = s.producers[name] {
		name = n.Inputs[0]
	}
	return name
}

func (s side) describe(name string) string {
	switch n := s.producers[name]; {
	case name == "":
		return "nothing"
	case s.constants[name] != nil:
		return fmt.Sprintf("the constant %q", name)
	case n == nil:
		return fmt.Sprintf("the input %q", name)
	case len(n.Outputs) > 1:
		return fmt.Sprintf("output %d of %v", slices.Index(n.Outputs, name), n)
	default:
		return n.String()
	}
}

// matcher walks an outline and a given graph together, back from their outputs, so that neither
// names nor the order of nodes matter. It gives the outline's weights their tensors as it goes.
type matcher struct {
	own, given side
	owner      string

	inputs   map[string]string         // the given input for each of the outline's, in subgraphs too
	nodes    map[*onnx.Node]*onnx.Node // the given node for each of the outline's
	taken    map[*onnx.Node]bool       // those given nodes
	supplied map[string]string         // the given constant for each of the outline's

	digest  hash.Hash
	numbers map[string]int // of the outline's values, in the order in which they are met
}

func newMatcher(own, given *onnx.Graph, owner string) *matcher {
	return &matcher{
		own: newSide(own), given: newSide(given), owner: owner,
		inputs: map[string]string{}, nodes: map[*onnx.Node]*onnx.Node{}, taken: map[*onnx.Node]bool{}, supplied: map[string]string{},
		digest: sha256.New(), numbers: map[string]int{"": 0},
	}
}

// differs returns the error for a difference. What it says of the given model comes first.
func differs(format string, args ...any) error {
	return fmt.Errorf("its graph is not the package's: "+format+"; another graph needs onnxc compile", args...)
}

// note numbers a value of the outline, and adds what it is to the digest.
func (m *matcher) note(name, description string) {
	if name != "" {
		m.numbers[name] = len(m.numbers)
	}
	_, _ = fmt.Fprintln(m.digest, description) // a hash never fails
}

// match compares the graphs. kept names the values that flags make outputs of.
func (m *matcher) match(kept []string) error {
	inputs, err := pairPorts("input", m.own.RunInputs(), m.given.RunInputs())
	if err != nil {
		return err
	}
	for i, input := range m.own.RunInputs() {
		if typeText(input.Type) != typeText(inputs[i].Type) {
			return differs("the input %q is %v, and the package's %v", inputs[i].Name, inputs[i].Type, input.Type)
		}
		m.inputs[input.Name] = inputs[i].Name
		m.note(input.Name, "input "+typeText(input.Type))
	}
	outputs, err := pairPorts("output", m.own.Outputs, m.given.Outputs)
	if err != nil {
		return err
	}
	if err := m.results(m.own.Outputs, outputs); err != nil {
		return err
	}
	for _, name := range kept {
		if _, met := m.numbers[m.own.origin(name)]; met || !m.own.Defined()[name] {
			continue
		}
		if err := m.value(name, name, fmt.Sprintf("the value %q", name)); err != nil {
			return err
		}
	}
	return nil
}

// pairPorts returns the given port for each of the outline's: that of the same name or else,
// among those that are left, in the same place.
func pairPorts(kind string, own, given []*onnx.ValueInfo) ([]*onnx.ValueInfo, error) {
	find := func(ports []*onnx.ValueInfo, name string) int {
		return slices.IndexFunc(ports, func(v *onnx.ValueInfo) bool { return v.Name == name })
	}
	renamed := slices.DeleteFunc(slices.Clone(given), func(v *onnx.ValueInfo) bool { return find(own, v.Name) >= 0 })
	var paired []*onnx.ValueInfo
	for _, port := range own {
		switch at := find(given, port.Name); {
		case at >= 0:
			paired = append(paired, given[at])
		case len(given) < len(own) || len(renamed) == 0:
			return nil, differs("it has no %s %q", kind, port.Name)
		default:
			paired, renamed = append(paired, renamed[0]), renamed[1:]
		}
	}
	if len(renamed) > 0 {
		return nil, differs("it has a further %s, %q", kind, renamed[0].Name)
	}
	return paired, nil
}

func (m *matcher) results(own, given []*onnx.ValueInfo) error {
	for i, output := range own {
		if err := m.value(output.Name, given[i].Name, fmt.Sprintf("the output %q", given[i].Name)); err != nil {
			return err
		}
		m.note("", "output "+strconv.Itoa(m.numbers[m.own.origin(output.Name)]))
	}
	return nil
}

// value compares two values, and all that they are computed from. place says what reads the given one.
func (m *matcher) value(own, given, place string) error {
	own, given = m.own.origin(own), m.given.origin(given)
	ownNode, givenNode := m.own.producers[own], m.given.producers[given]
	switch {
	case own == "" && given == "" || given != "" && m.inputs[own] == given:
		return nil
	case m.own.constants[own] != nil && m.given.constants[given] != nil:
		return m.constant(m.own.constants[own], m.given.constants[given], place)
	case ownNode == nil || givenNode == nil || ownNode.OpType != givenNode.OpType || ownNode.Domain != givenNode.Domain:
	case slices.Index(ownNode.Outputs, own) != slices.Index(givenNode.Outputs, given):
	case m.nodes[ownNode] == givenNode:
		return nil
	case m.nodes[ownNode] == nil && !m.taken[givenNode]:
		m.nodes[ownNode], m.taken[givenNode] = givenNode, true
		return m.node(ownNode, givenNode)
	default:
		return differs("%s comes from %s, which is connected otherwise than the package's %s", place, m.given.describe(given), m.own.describe(own))
	}
	return differs("%s comes from %s, and in the package from %s", place, m.given.describe(given), m.own.describe(own))
}

func (m *matcher) constant(own, given *onnx.Initializer, place string) error {
	first, met := m.supplied[own.Name]
	switch {
	case own.Doc != weightMark:
		if !own.Tensor.Equal(given.Tensor) {
			return differs("%s, %q, is %s, and in the package %s, which is part of its graph and not a weight",
				place, given.Name, tensorText(given.Tensor), tensorText(own.Tensor))
		}
		if !met {
			m.note(own.Name, "constant "+tensorDigest(own.Tensor))
		}
	case met:
		if !m.given.constants[first].Tensor.Equal(given.Tensor) {
			return differs("%q and %q differ, and in the package they are one weight, %q", first, given.Name, own.Name)
		}
	default:
		sealed, err := m.weight(own.Tensor, given.Tensor, fmt.Sprintf("%s, %q,", place, given.Name))
		if err != nil {
			return err
		}
		own.Tensor = sealed
		m.note(own.Name, "")
	}
	m.supplied[own.Name] = given.Name
	return nil
}

// weight returns the given tensor, sealed, if it has the type that a placeholder stands for.
func (m *matcher) weight(placeholder, given *ir.Tensor, what string) (*ir.Tensor, error) {
	shape := placeholder.Shape[min(1, len(placeholder.Shape)):]
	if given.Elem != placeholder.Elem || !slices.Equal(given.Shape, shape) {
		return nil, differs("%s is %v%v, and in the package %v%v", what, given.Elem, given.Shape, placeholder.Elem, shape)
	}
	m.note("", fmt.Sprint("weight ", given.Elem, shape))
	// The digest so far tells this weight from all others, and does not depend on names.
	return given.Sealed(fmt.Sprintf("%s %x", m.owner, m.digest.Sum(nil))), nil
}

// node compares two nodes of one operator, after their inputs, so that an earlier difference is found first.
func (m *matcher) node(own, given *onnx.Node) error {
	var operands []int
	for i := range max(countNamed(own.Inputs), countNamed(given.Inputs)) {
		name := nameAt(own.Inputs, i)
		if err := m.value(name, nameAt(given.Inputs, i), fmt.Sprintf("input %d of %v", i, given)); err != nil {
			return err
		}
		operands = append(operands, m.numbers[m.own.origin(name)])
	}
	if own.Opset != given.Opset {
		return differs("%v has opset %d, and the package's %d", given, given.Opset, own.Opset)
	}
	if countNamed(own.Outputs) != countNamed(given.Outputs) {
		return differs("%v has %d outputs, and the package's %d", given, countNamed(given.Outputs), countNamed(own.Outputs))
	}
	if err := m.attributes(own, given); err != nil {
		return err
	}
	for i, name := range own.Outputs {
		m.note(name, fmt.Sprintf("%q %q %d %v %d", own.Domain, own.OpType, own.Opset, operands, i))
	}
	return nil
}

// countNamed counts names up to the last that is not left out.
func countNamed(names []string) int {
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return len(names)
}

func nameAt(names []string, i int) string {
	if i < len(names) {
		return names[i]
	}
	return ""
}
