package frontend

import "slices"

// operator is a row of the operator table.
type operator struct {
	name  string
	since int // the first opset that has it
	lower func(n *node)
}

// domains holds the operator table, family by family.
var domains = map[string][]operator{
	"": slices.Concat(
		mathOperators,
		activationOperators,
		castOperators,
		constantOperators,
		indexOperators,
		reduceOperators,
		shapeOperators,
		searchOperators,
		algebraOperators,
		stringOperators,
		sequenceOperators,
		recurrentOperators,
		fourierOperators,
		attentionOperators,
		linearOperators,
		lossOperators,
		normOperators,
		poolOperators,
		quantizeOperators,
		resizeOperators,
		sampleOperators,
	),

	"ai.onnx.ml": slices.Concat(featureOperators, predictorOperators),

	"com.microsoft": slices.Concat(fusedOperators, contribAttentionOperators, contribQuantizedOperators, contribStringOperators),
}

func tablesOf(domain string) [][]operator {
	if domain == "" {
		return [][]operator{domains[domain], controlOperators()}
	}
	return [][]operator{domains[domain]}
}

func findOperator(domain, name string) (operator, bool) {
	for _, table := range tablesOf(domain) {
		if i := slices.IndexFunc(table, func(op operator) bool { return op.name == name }); i >= 0 {
			return table[i], true
		}
	}
	return operator{}, false
}
