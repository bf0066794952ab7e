// Package ml lowers the operators of ai.onnx.ml: features, linear models and trees.
package ml

import "slices"

// Operators lists the operators of ai.onnx.ml.
var Operators = slices.Concat(featureOperators, predictorOperators)
