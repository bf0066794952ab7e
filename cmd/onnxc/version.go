package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

// The version covers generated source, and the examples' packages hold the version. "go generate ./..."
// comes here before the examples, so one run brings all three up to date.
//go:generate go generate ../../ir/internal/instances
//go:generate go run ../../internal/version/gen ../../internal/version/digest.go . ../..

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
