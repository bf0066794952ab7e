package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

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
		counts[Operator{Domain: domainName(n.Domain), Name: n.OpType, Opset: n.Opset, Supported: frontend.Supports(n)}]++
	}
	operators := []Operator{}
	for _, op := range slices.SortedFunc(maps.Keys(counts), compareOperators) {
		op.Nodes = counts[op]
		operators = append(operators, op)
	}
	return operators
}

func compareOperators(a, b Operator) int {
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Opset, b.Opset), cmp.Compare(a.Name, b.Name))
}

var configName = regexp.MustCompile(`^[\w.:-]+$`)

// OpsConfig returns ONNX Runtime's required_operators.config for the operators of some models.
func OpsConfig(operators []Operator) (string, error) {
	var text strings.Builder
	text.WriteString("# A runtime built from this list must run at ORT_ENABLE_EXTENDED or below: its layout optimiser adds operators.")
	var last Operator
	for _, op := range slices.SortedFunc(slices.Values(operators), compareOperators) {
		switch {
		case !configName.MatchString(op.Domain) || !configName.MatchString(op.Name):
			return "", fmt.Errorf("operator %q has characters that the file's format cannot hold", op.FullName())
		case op.Domain != last.Domain || op.Opset != last.Opset:
			fmt.Fprintf(&text, "\n%s;%d;%s", op.Domain, op.Opset, op.Name)
		case op.Name != last.Name:
			text.WriteString("," + op.Name)
		}
		last = op
	}
	return text.String() + "\n", nil
}

func domainName(domain string) string { return cmp.Or(domain, "ai.onnx") }
