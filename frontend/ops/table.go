// Package ops lowers the operators of ai.onnx to primitives, in a file for each family.
// It exports what the other domains, in the folders below, build on.
package ops

import "slices"

// Operators lists the operators of ai.onnx, but for those that hold graphs.
var Operators = slices.Concat(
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
	randomOperators,
	resizeOperators,
	sampleOperators,
	withdrawnOperators,
)
