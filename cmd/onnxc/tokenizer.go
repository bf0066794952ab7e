package main

import (
	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/compile"
)

func newTokenizerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tokenizer FILE",
		Short: "Write a tokenizer.json as a Go package",
		Long: `Tokenizer writes a Go package that turns text into the tokens that Hugging Face's tokenizers
library gives, and back. The package embeds its tables, and imports only the standard library.
It replaces only files that it generated, all or nothing, and needs no Go toolchain.`,
		Example: "  onnxc tokenizer tokenizer.json -o words",
		Args:    arguments(1, 1, "one tokenizer.json"),
	}
	var to compile.Destination
	command.Flags().StringVarP(&to.Dir, "out", "o", "", "write the package to `DIR` (default: a folder named after the file)")
	command.Flags().BoolVar(&to.Check, "check", false, "write nothing, and fail if the package on disk is stale")
	name := command.Flags().String("package", "", "the package's `NAME` (default: after the folder)")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := codegen.CheckPackageName(*name); err != nil && *name != "" {
			return usagef("--package: %w", err)
		}
		result, err := compile.Tokenizer(args[0], *name, to)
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
