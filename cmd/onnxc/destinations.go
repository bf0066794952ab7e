package main

import (
	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/outfile"
)

var modelKind = outfile.Kind{Name: "an ONNX model", Matches: onnx.IsModel}

// savingModel has a command whose -o is an ONNX model first refuse a file of another kind there.
func savingModel(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := modelKind.Check(command.Flag("out").Value.String()); err != nil {
			return err
		}
		return run(command, args)
	}
	return command
}
