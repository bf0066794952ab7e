package frontend

import (
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/frontend/ops/contrib"
	"github.com/onnxc/onnxc/frontend/ops/ml"
)

// domains holds the operator table.
var domains = map[string][]lowering.Operator{
	"":              ops.Operators,
	"ai.onnx.ml":    ml.Operators,
	"com.microsoft": contrib.Operators,
}

// tablesOf returns a domain's operators, to be lowered in s. If they are only listed, s may be nil.
func tablesOf(s *scope, domain string) [][]lowering.Operator {
	if domain == "" {
		return [][]lowering.Operator{domains[domain], s.controlOperators()}
	}
	return [][]lowering.Operator{domains[domain]}
}

func findOperator(s *scope, domain, name string) (lowering.Operator, bool) {
	for _, table := range tablesOf(s, domain) {
		if i := slices.IndexFunc(table, func(op lowering.Operator) bool { return op.Name == name }); i >= 0 {
			return table[i], true
		}
	}
	return lowering.Operator{}, false
}

// Supported lists the operators that can be compiled, each after its domain and a dot if it has one.
func Supported() []string {
	var names []string
	for domain := range domains {
		for _, op := range slices.Concat(tablesOf(nil, domain)...) {
			names = append(names, strings.TrimPrefix(domain+"."+op.Name, "."))
		}
	}
	slices.Sort(names)
	return names
}
