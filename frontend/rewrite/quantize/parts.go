package quantize

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// An output may be joined from parts of very different sizes, as a detector's is from boxes and
// scores. An error in the small ones does not show in the whole's. To tell them apart, each is
// filled with a number of its own, and these labels are joined and moved as the parts are.

type labeller struct {
	builder
	flow   *flow
	labels map[labelKey]string
	count  int
}

type labelKey struct {
	name   string
	isPart bool
}

// labelParts adds the labels of the graph's outputs, and returns their names for those that have parts.
func labelParts(b builder, f *flow) map[string]string {
	l, parts := &labeller{builder: b, flow: f, labels: map[labelKey]string{}}, map[string]string{}
	for _, out := range b.graph.Outputs {
		if labels := l.of(out.Name, false); labels != "" {
			parts[out.Name] = l.apply("Identity", labels)
		}
	}
	return parts
}

// of returns the labels of a value, or "" if it was not joined. A value that is itself a part
// is divided further only if it was joined and no more than moved.
func (l *labeller) of(name string, isPart bool) string {
	key := labelKey{name, isPart}
	if _, known := l.labels[key]; !known {
		l.labels[key] = l.compose(name, isPart)
	}
	return l.labels[key]
}

func (l *labeller) compose(name string, isPart bool) string {
	n := l.flow.producers[name]
	switch {
	case n == nil:
		return ""
	case is(n, "Concat"):
		return l.like(n, name, ir.Iota(len(n.Inputs)), l.part)
	case is(n, "ScatterND", "ScatterElements") && n.TextOr("reduction", "none") == "none":
		return l.like(n, name, []int{0, 2}, l.part)
	case (moves(n) || is(n, "Compress")) && l.of(n.Inputs[0], isPart) != "":
		return l.like(n, name, []int{0}, func(x string) string { return l.of(x, isPart) })
	case isPart:
		return ""
	}
	if x := l.onlyOperand(n); x != "" && l.of(x, false) != "" {
		return l.apply("Expand", l.of(x, false), l.apply("Shape", name))
	}
	return ""
}

// onlyOperand returns the one result of layers that an elementwise node reads, or "".
func (l *labeller) onlyOperand(n *onnx.Node) string {
	operands := slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return !l.flow.follows[name] })
	if len(operands) == 1 && is(n, "Identity", "Cast", "Add", "Sub", "Mul", "Div", "Where", "Clip", "Relu", "Sigmoid", "Tanh", "Exp", "Softplus", "Neg", "Abs") {
		return operands[0]
	}
	return ""
}

// part returns the labels of an operand that is joined.
func (l *labeller) part(name string) string {
	if labels := l.of(name, true); labels != "" {
		return labels
	}
	l.count++
	return l.apply("Expand", l.constant(stepName, scalar(ir.Int32, float64(l.count))), l.apply("Shape", name))
}

// like adds a copy of n that reads labels for some inputs, and returns its counterpart of a result.
func (l *labeller) like(n *onnx.Node, result string, inputs []int, labelsOf func(name string) string) string {
	copied := n.Clone()
	copied.Name = ""
	for _, i := range inputs {
		copied.Inputs[i] = labelsOf(n.Inputs[i])
	}
	for i := range copied.Outputs {
		copied.Outputs[i] = l.names.Fresh(stepName)
	}
	l.graph.Nodes = append(l.graph.Nodes, copied)
	return copied.Outputs[slices.Index(n.Outputs, result)]
}
