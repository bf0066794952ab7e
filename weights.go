package onnxc

import (
	"errors"
	"fmt"

	"github.com/onnxc/onnxc/internal/compile"
)

// WeightsOptions holds the flags of "onnxc weights".
type WeightsOptions struct {
	For string // the folder of a package that was compiled with SwappableWeights
	Out string // the file to write
	// Graphs has a Name and a Path for each graph of a package that has several, in place of
	// WriteWeights's path. Their Options must be zero: the package has its own.
	Graphs   []Graph
	Progress func(stage string) // if set, told of each stage as it starts
}

// WriteWeights writes the weights of the ONNX model at path to a file that a generated package's
// New takes by WithWeightsFile. The model must have the graph that the package was compiled from.
// It replaces only a file of weights, and after an error leaves that as it was. It does not panic.
func WriteWeights(path string, options WeightsOptions) error {
	if options.For == "" || options.Out == "" {
		return errors.New("WeightsOptions needs For and Out")
	}
	if (path == "") == (len(options.Graphs) == 0) {
		return errors.New("WriteWeights needs either a path or WeightsOptions.Graphs")
	}
	var models []compile.Retrained
	if path != "" {
		models = append(models, compile.Retrained{Path: path})
	}
	for _, graph := range options.Graphs {
		if field := graph.Options.firstSet(compile.ForPackage, compile.ForGraph, compile.ForEither); field != "" {
			return fmt.Errorf("graph %s: %s is taken from the package, so it must be zero", graph.Name, field)
		}
		models = append(models, compile.Retrained{Graph: graph.Name, Path: graph.Path})
	}
	return compile.Weights(models, options.For, options.Out, options.Progress)
}
