package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/outfile"
)

var modelKind = outfile.Kind{Name: "an ONNX model", Matches: onnx.IsModel}

// savingModel has a command whose -o is an ONNX model check that destination before any long work.
func savingModel(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := checkModelDestination(command.Flag("out").Value.String()); err != nil {
			return err
		}
		return run(command, args)
	}
	return command
}

func checkModelDestination(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("writing %s: there is no folder %s", path, filepath.Dir(path))
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("writing %s: it is not a regular file; name the .onnx file to write", path)
	}
	return modelKind.Check(path)
}
