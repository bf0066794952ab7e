package main

import (
	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/clib"
	"github.com/onnxc/onnxc/internal/compile"
)

func newWeightsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "weights [NAME=]MODEL... --for DIR -o FILE",
		Short: "Write a retrained model's weights for a package that is already compiled",
		Long: `Weights writes a file that New takes, by WithWeightsFile, in place of weights.bin. The package
must have been compiled with --weights swappable, and supplies the other flags. The model must
have the package's graph, under any names; if not, the first difference is named.
A package of several graphs needs NAME=MODEL for each. It needs no Go toolchain.`,
		Example: "  onnxc weights retrained.onnx --for emb -o retrained.bin\n  onnxc weights vad=retrained.onnx --for libspeech.so -o vad.weights",
		Args:    arguments(1, -1, "one model, or several with names"),
	}
	target := command.Flags().String("for", "", "the package's `DIR`, or a C library")
	out := command.Flags().StringP("out", "o", "", "write the weights to `FILE`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *target == "" || *out == "" {
			return usagef("weights needs --for DIR and -o FILE")
		}
		models, err := retrainedModels(args)
		if err != nil {
			return err
		}
		record := *target
		if clib.IsLibrary(record) {
			if len(models) > 1 {
				return usagef("each model of a library has a file of its own, so give one at a time")
			}
			record, err = clib.GraphFile(record, models[0].Graph)
			if err != nil {
				return err
			}
			models[0].Graph = ""
		}
		status := newProgress(command.ErrOrStderr())
		defer status.stop()
		return compile.Weights(models, record, *out, status.set)
	}
	return command
}

func retrainedModels(args []string) ([]compile.Retrained, error) {
	var models []compile.Retrained
	for _, arg := range args {
		name, path, named := namedModel(arg)
		switch {
		case !named:
			name = ""
		case name == "" || path == "":
			return nil, usagef("%s: want NAME=MODEL", arg)
		}
		models = append(models, compile.Retrained{Graph: name, Path: path})
	}
	return models, nil
}
