package main

import (
	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

func newCompileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "compile MODEL",
		Short: "Write a model as a Go package",
		Long: `Compile writes a Go package that runs the model and imports only the standard library.
It replaces only files that it generated, all or nothing, and needs no Go toolchain.`,
		Example: "  onnxc compile gtcrn.onnx -o gtcrn\n  onnxc compile vad.onnx --const sr=16000 --state state=stateN",
		Args:    arguments(1, 1, "one model"),
	}
	flags := addModelFlags(command)
	var to compile.Destination
	command.Flags().StringVarP(&to.Dir, "out", "o", "", "write the package to `DIR` (default: a folder named after the model)")
	command.Flags().BoolVar(&to.Check, "check", false, "write nothing, and fail if the package on disk is stale")
	command.Flags().StringVar(&to.WithTest, "with-test", "", "add a Go test and benchmark on the data sets of the test `FOLDER`")
	name := command.Flags().String("package", "", "the package's `NAME` (default: after the folder)")
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flags.options(command)
		if err != nil {
			return err
		}
		options.Package = *name
		if err := options.Validate(); err != nil {
			return usagef("--package: %w", err)
		}
		status := newProgress(command.ErrOrStderr())
		if len(options.DumpIR) == 0 {
			options.Progress = status.set
		}
		result, err := compile.File(args[0], to, options)
		if status.stop(); err != nil || to.Check {
			return err
		}
		for _, note := range result.Notes {
			command.PrintErrln("note:", note)
		}
		return nil
	}
	return command
}
