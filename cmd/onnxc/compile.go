package main

import (
	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

func newCompileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "compile [NAME=]MODEL...",
		Short: "Write a model as a Go package",
		Long: `Compile writes a Go package that runs the model and imports only the standard library.
It replaces only files that it generated, all or nothing, and needs no Go toolchain.
Several models share the package's weights, kernels and memory. Each then needs a NAME,
which names its method and types, and picks it in a flag: --state NAME:IN=OUT.`,
		Example: "  onnxc compile gtcrn.onnx -o gtcrn\n  onnxc compile vad.onnx --const sr=16000 --state state=stateN\n" +
			"  onnxc compile encode=encoder.onnx decode=decoder.onnx -o whisper",
		Args: arguments(1, -1, "one model, or several with names"),
	}
	addModelFlags(command)
	var to compile.Destination
	command.Flags().StringVarP(&to.Dir, "out", "o", "", "write the package to `DIR` (default: a folder named after the model)")
	command.Flags().BoolVar(&to.Check, "check", false, "write nothing, and fail if the package on disk is stale")
	tests := command.Flags().StringArray("with-test", nil, "add a Go test and benchmark on the data sets of the test `FOLDER`")
	name := command.Flags().String("package", "", "the package's `NAME` (default: after the folder)")
	command.RunE = func(command *cobra.Command, args []string) error {
		sources, err := graphSources(command, args, *tests)
		if err != nil {
			return err
		}
		sources[0].Options.Package = *name
		if err := sources[0].Options.Validate(); err != nil {
			return usagef("--package: %w", err)
		}
		status := newProgress(command.ErrOrStderr())
		if !command.Flags().Changed("dump-ir") {
			for i := range sources {
				sources[i].Options.Progress = status.set
			}
		}
		result, err := compile.Files(sources, to)
		status.stop()
		if err != nil || to.Check {
			return err
		}
		for _, note := range result.Notes {
			command.PrintErrln("note:", note)
		}
		return nil
	}
	return command
}
