package onnx

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir"
)

// Listing returns the graph's nodes as text, a line for each, with small constants in place.
func (g *Graph) Listing() string {
	constants := map[string]*ir.Tensor{}
	var text strings.Builder
	var list func(g *Graph, indent string)
	list = func(g *Graph, indent string) {
		for _, init := range g.Initializers {
			constants[init.Name] = init.Tensor
		}
		operand := func(name string) string {
			if t := constants[name]; t != nil && t.Len() <= listedElements {
				return describeTensor(t)
			}
			return plain(name)
		}
		for _, n := range g.Nodes {
			fmt.Fprintf(&text, "%s%s = %s(%s)", indent, strings.Join(mapped(n.Outputs, plain), ", "),
				plain(strings.TrimPrefix(n.Domain+"."+n.OpType, ".")), strings.Join(mapped(n.Inputs, operand), ", "))
			for _, a := range n.Attrs {
				fmt.Fprintf(&text, " %s=", plain(a.Name))
				if a.Graph == nil {
					text.WriteString(a.Summary())
					continue
				}
				text.WriteString("{\n")
				list(a.Graph, indent+"\t")
				text.WriteString(indent + "}")
			}
			text.WriteString("\n")
		}
	}
	list(g, "")
	return text.String()
}

// listedElements is how many elements of a constant or a list are shown.
const listedElements = 8

var plainName = regexp.MustCompile(`^[\w./:-]+$`)

func plain(name string) string {
	switch {
	case name == "":
		return "_"
	case plainName.MatchString(name):
		return name
	}
	return strconv.Quote(name)
}

// Summary returns the attribute's value in a line, with long lists cut short.
func (a *Attr) Summary() string {
	switch {
	case a.Ref != "":
		return "@" + plain(a.Ref)
	case a.Kind == AttrFloat:
		return fmt.Sprint(a.Float)
	case a.Kind == AttrInt:
		return fmt.Sprint(a.Int)
	case a.Kind == AttrString:
		return fmt.Sprintf("%.80q", a.String)
	case a.Kind == AttrFloats:
		return describeList("%v", a.Floats)
	case a.Kind == AttrInts:
		return describeList("%v", a.Ints)
	case a.Kind == AttrStrings:
		return describeList("%.80q", a.Strings)
	case a.Kind == AttrTensor:
		return describeTensor(a.Tensor)
	}
	return a.Kind.String()
}

func describeList[T any](verb string, items []T) string {
	text := fmt.Sprintf(verb, items[:min(len(items), listedElements)])
	if len(items) > listedElements {
		return fmt.Sprintf("%s ... %d in all]", strings.TrimSuffix(text, "]"), len(items))
	}
	return text
}

func describeTensor(t *ir.Tensor) string {
	var text string
	switch {
	case t.Len() > listedElements:
		return TypeOf(t).String()
	case t.Elem == ir.String:
		text = describeList("%.80q", ir.Data[string](t))
	case t.Elem.IsFloat():
		values := make([]float64, t.Len())
		for i := range values {
			values[i] = t.Float(i)
		}
		text = describeList("%.6g", values)
	default:
		text = describeList("%v", t.Ints())
	}
	if len(t.Shape) == 0 {
		return text[1 : len(text)-1]
	}
	return text
}
