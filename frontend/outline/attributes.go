package outline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

func (m *matcher) attributes(own, given *onnx.Node) error {
	for _, a := range given.Attrs {
		if own.Attr(a.Name) == nil {
			return differs("%v has the attribute %q, and the package's does not", given, a.Name)
		}
	}
	for _, a := range slices.SortedFunc(slices.Values(own.Attrs), func(a, b *onnx.Attr) int { return cmp.Compare(a.Name, b.Name) }) {
		other := given.Attr(a.Name)
		if other == nil {
			return differs("%v lacks the attribute %q", given, a.Name)
		}
		m.note("", fmt.Sprintf("attribute %q", a.Name))
		if err := m.attribute(a, other, given); err != nil {
			return err
		}
	}
	return nil
}

// attribute compares two attributes of one name. The given one belongs to n.
func (m *matcher) attribute(own, given *onnx.Attr, n *onnx.Node) error {
	what := fmt.Sprintf("the attribute %q of %v", given.Name, n)
	if weights := attributeWeights(n, given); own.Doc == weightMark && own.Tensor != nil && weights != nil {
		sealed, err := m.weight(own.Tensor, weights, what)
		own.Tensor = sealed
		return err
	}
	ownText, givenText := attributeText(own, tensorDigest), attributeText(given, tensorDigest)
	if own.Kind != given.Kind || ownText != givenText {
		return differs("%s is %s, and in the package %s", what, shortened(attributeText(given, tensorText)), shortened(attributeText(own, tensorText)))
	}
	m.note("", ownText)
	givenGraphs := graphsOf(given)
	for i, g := range graphsOf(own) {
		if err := m.subgraph(g, givenGraphs[i], what); err != nil {
			return err
		}
	}
	return nil
}

func graphsOf(a *onnx.Attr) []*onnx.Graph { return (&onnx.Node{Attrs: []*onnx.Attr{a}}).Subgraphs() }

func (m *matcher) subgraph(own, given *onnx.Graph, what string) error {
	if len(own.Inputs) != len(given.Inputs) || len(own.Outputs) != len(given.Outputs) {
		return differs("%s has %d inputs and %d outputs, and in the package %d and %d", what, len(given.Inputs), len(given.Outputs), len(own.Inputs), len(own.Outputs))
	}
	for i, input := range own.Inputs {
		m.inputs[input.Name] = given.Inputs[i].Name
		m.note(input.Name, "parameter")
	}
	return m.results(own.Outputs, given.Outputs)
}

// attributeText spells out an attribute's value, but for the contents of graphs.
func attributeText(a *onnx.Attr, describe func(*ir.Tensor) string) string {
	var items []string
	switch a.Kind {
	case onnx.AttrFloat:
		return fmt.Sprint(a.Float)
	case onnx.AttrInt:
		return fmt.Sprint(a.Int)
	case onnx.AttrString:
		return fmt.Sprintf("%q", a.String)
	case onnx.AttrFloats:
		return fmt.Sprint(a.Floats)
	case onnx.AttrInts:
		return fmt.Sprint(a.Ints)
	case onnx.AttrStrings:
		return fmt.Sprintf("%q", a.Strings)
	case onnx.AttrTensor, onnx.AttrTensors:
		for _, t := range append(slices.Clone(a.Tensors), a.Tensor) {
			if t != nil {
				items = append(items, describe(t))
			}
		}
	case onnx.AttrType, onnx.AttrTypes:
		for _, t := range append(slices.Clone(a.Types), a.Type) {
			items = append(items, typeText(t))
		}
	default:
		return fmt.Sprintf("%d graphs", len(graphsOf(a)))
	}
	return strings.Join(items, ", ")
}

// typeText spells out a type without the names of its axes, which exporters may number afresh.
func typeText(t *onnx.Type) string {
	if t == nil {
		return ""
	}
	sizes := make([]int64, len(t.Shape))
	for i, d := range t.Shape {
		sizes[i] = max(d.Size, -1)
	}
	return fmt.Sprint(t.Kind, t.Key, t.Elem, t.HasShape, sizes, " ", typeText(t.Inner))
}

func tensorDigest(t *ir.Tensor) string {
	if t.Elem == ir.String {
		return fmt.Sprintf("%v%q", t.Shape, ir.Data[string](t))
	}
	return fmt.Sprintf("%v%v %x", t.Elem, t.Shape, t.Digest())
}

// tensorText describes a tensor for a message.
func tensorText(t *ir.Tensor) string {
	if t.Elem == ir.String {
		return shortened(fmt.Sprintf("%q", ir.Data[string](t)))
	}
	var numbers []string
	for i := range min(t.Len(), mostSizes) {
		if t.Elem.IsFloat() {
			numbers = append(numbers, fmt.Sprint(float32(t.Float(i))))
		} else {
			numbers = append(numbers, fmt.Sprint(t.Int(i)))
		}
	}
	if t.Len() > mostSizes {
		numbers = append(numbers, "...")
	}
	return fmt.Sprintf("%v%v{%s}", t.Elem, t.Shape, strings.Join(numbers, ", "))
}

func shortened(text string) string {
	const most = 120
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
