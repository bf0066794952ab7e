// Package contrib lowers the operators of com.microsoft, which ONNX Runtime and its tools write.
package contrib

import "slices"

// Operators lists the operators of com.microsoft.
var Operators = slices.Concat(
	fusedOperators,
	attentionOperators,
	rotaryOperators,
	gatedOperators,
	expertOperators,
	quantizedOperators,
	featureOperators,
	textOperators,
	twinOperators,
	exportedOperators,
)
