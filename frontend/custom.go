package frontend

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// customOutput is an output of a custom operator, as its flag declares it.
type customOutput struct {
	elem  string   // an element type or an input
	sizes []string // each a number, an input, an input's axis, a name or "?"
}

// customOperators holds the outputs of each custom operator, by its OperatorName.
type customOperators map[string][]customOutput

var (
	outputForm = regexp.MustCompile(`^(\w+)(\[([^\[\]]*)\])?(,|$)`)
	inputForm  = regexp.MustCompile(`^in(\d{1,4})(\.(-?\d{1,2}))?$`)
	sizeForm   = regexp.MustCompile(`^(\d{1,9}|\?|[A-Za-z_]\w*)$`)
)

// OperatorName returns the name of a node's operator, after its domain unless that is ai.onnx.
func OperatorName(n *onnx.Node) string { return strings.TrimPrefix(n.Domain+"."+n.OpType, ".") }

// CheckCustomOps returns an error if a declaration in CustomOps is malformed.
func (o Options) CheckCustomOps() error {
	_, err := o.customOperators()
	return err
}

func (o Options) customOperators() (customOperators, error) {
	operators := customOperators{}
	for _, name := range slices.Sorted(maps.Keys(o.CustomOps)) {
		outputs, err := parseCustomOutputs(o.CustomOps[name])
		if err != nil {
			return nil, fmt.Errorf("--custom-op %s: %w", name, err)
		}
		operators[name] = outputs
	}
	return operators, nil
}

func parseCustomOutputs(text string) ([]customOutput, error) {
	var outputs []customOutput
	for text = strings.ReplaceAll(text, " ", ""); text != "" || outputs == nil; {
		match := outputForm.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%q is not an output, such as in0 or float32[in0.0,count,4]", text)
		}
		output := customOutput{elem: match[1]}
		elem, _ := ir.ParseDType(output.elem)
		switch isInput := inputForm.MatchString(output.elem); {
		case !isInput && elem.Storage() == ir.Invalid:
			return nil, fmt.Errorf("%q is neither an element type, such as float32, nor an input, such as in0", output.elem)
		case match[2] == "" && !isInput:
			return nil, fmt.Errorf("%s needs a shape, such as %[1]s[in0], or %[1]s[] for a scalar", output.elem)
		case match[2] == "":
			output.sizes = []string{output.elem}
		case match[3] != "":
			output.sizes = strings.Split(match[3], ",")
		}
		for _, size := range output.sizes {
			if !inputForm.MatchString(size) && !sizeForm.MatchString(size) {
				return nil, fmt.Errorf("%q is not a size: a number, an input's axis such as in0.1, all its axes as in0, a name or ?", size)
			}
		}
		outputs, text = append(outputs, output), text[len(match[0]):]
	}
	return outputs, nil
}

// checkUsed returns an error if the graph has no node of a declared operator.
func (c customOperators) checkUsed(g *onnx.Graph) error {
	used := map[string]bool{}
	var unknown []string
	for n := range g.AllNodes() {
		name := OperatorName(n)
		if !used[name] && !Supports(n) {
			unknown = append(unknown, name)
		}
		used[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if !used[name] {
			return fmt.Errorf("--custom-op %s: the outputs need no such operator; those that onnxc does not know are %s", name, listNames(unknown))
		}
	}
	return nil
}

// lowerCustom builds a call of the user's function.
func lowerCustom(n *lowering.Node, outputs []customOutput) {
	op := &ir.Custom{Operator: OperatorName(n.Source)}
	var inputs []*ir.Value
	for i := range n.Inputs {
		if n.Has(i) {
			op.Positions, inputs = append(op.Positions, i), append(inputs, n.In(i))
		}
	}
	for _, a := range n.Source.Attrs {
		n.Ignore(a.Name)
		op.Attributes = append(op.Attributes, customAttribute(a))
	}
	for i := len(outputs); i < len(n.Outputs); i++ {
		if n.Wants(i) {
			ir.Failf("the node has %d outputs, but --custom-op declares %d", len(n.Outputs), len(outputs))
		}
	}
	sizes := customSizes{node: n, named: map[string]dim.Dim{}}
	var types []ir.Type
	for _, output := range outputs {
		elem, _ := ir.ParseDType(output.elem)
		if match := inputForm.FindStringSubmatch(output.elem); match != nil {
			elem = declaredInput(n, match[1]).Elem
		}
		t := ir.Type{Elem: elem}
		for _, size := range output.sizes {
			t.Shape = append(t.Shape, sizes.resolve(size)...)
		}
		types = append(types, t)
	}
	call := n.NewNode(op, inputs, types...)
	call.Defines = sizes.fresh
	n.Append(call)
	n.Out(call.Outputs...)
}

func declaredInput(n *lowering.Node, digits string) *ir.Value {
	i, _ := strconv.Atoi(digits)
	if !n.Has(i) {
		ir.Failf("--custom-op refers to in%d, which the node does not have; inputs count from 0", i)
	}
	return n.In(i)
}

// customSizes turns the declared sizes of one node into dims.
type customSizes struct {
	node  *lowering.Node
	named map[string]dim.Dim
	fresh []dim.Dim // the sizes that the function chooses
}

func (s *customSizes) resolve(size string) []dim.Dim {
	if match := inputForm.FindStringSubmatch(size); match != nil {
		x := declaredInput(s.node, match[1])
		if axis, err := strconv.Atoi(match[3]); err == nil {
			return []dim.Dim{x.Shape[ir.Axis(axis, x.Rank())]}
		}
		return x.Shape
	}
	if number, err := strconv.Atoi(size); err == nil {
		return dim.List(number)
	}
	if _, seen := s.named[size]; !seen || size == "?" {
		s.named[size] = s.node.Program.NewSize()
		s.fresh = append(s.fresh, s.named[size])
	}
	return []dim.Dim{s.named[size]}
}

func customAttribute(a *onnx.Attr) ir.Attribute {
	attribute := ir.Attribute{Name: a.Name}
	switch a.Kind {
	case onnx.AttrFloat:
		attribute.Value = ir.VectorOf(a.Float)
	case onnx.AttrInt:
		attribute.Value = ir.VectorOf(a.Int)
	case onnx.AttrString:
		attribute.Value = ir.VectorOf(a.String)
	case onnx.AttrFloats:
		attribute.Form, attribute.Value = ir.ListAttribute, ir.VectorOf(a.Floats...)
	case onnx.AttrInts:
		attribute.Form, attribute.Value = ir.ListAttribute, ir.VectorOf(a.Ints...)
	case onnx.AttrStrings:
		attribute.Form, attribute.Value = ir.ListAttribute, ir.VectorOf(a.Strings...)
	case onnx.AttrTensor:
		attribute.Form, attribute.Value = ir.TensorAttribute, a.Tensor
	}
	if attribute.Value == nil {
		lowering.Refusef("attribute %q is of kind %v, which a custom operator cannot be given", a.Name, a.Kind)
	}
	return attribute
}
