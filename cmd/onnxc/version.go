package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0, "no arguments"),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "onnxc %s (%s %s/%s)\n", compile.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
