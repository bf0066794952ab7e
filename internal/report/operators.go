package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
)

// Operator is an operator that a model uses, in its subgraphs and functions too.
type Operator struct {
	Domain    string `json:"domain"`
	Name      string `json:"name"`
	Opset     int    `json:"opset"`
	Nodes     int    `json:"nodes"`
	Supported bool   `json:"supported"`
}

// FullName is the operator's name, after its domain unless that is ai.onnx.
func (op Operator) FullName() string {
	if op.Domain == "ai.onnx" {
		return op.Name
	}
	return op.Domain + "." + op.Name
}

// Operators lists those of a model whose functions are inlined, by domain, opset and name.
func Operators(m *onnx.Model) []Operator {
	counts := map[Operator]int{}
	for n := range m.Graph.AllNodes() {
		counts[operatorOf(n)]++
	}
	operators := []Operator{}
	for _, op := range slices.SortedFunc(maps.Keys(counts), compareOperators) {
		op.Nodes = counts[op]
		operators = append(operators, op)
	}
	return operators
}

func operatorOf(n *onnx.Node) Operator {
	return Operator{Domain: domainName(n.Domain), Name: n.OpType, Opset: n.Opset, Supported: frontend.Supports(n)}
}

func compareOperators(a, b Operator) int {
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Opset, b.Opset), cmp.Compare(a.Name, b.Name))
}

func domainName(domain string) string { return cmp.Or(domain, "ai.onnx") }
