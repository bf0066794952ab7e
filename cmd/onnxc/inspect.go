package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/report"
)

// inspection is one run of the inspect command.
type inspection struct {
	command                    *cobra.Command
	options                    compile.Options
	build                      *buildFlags
	inputs                     []string
	page                       string
	asJSON, opsConfig, profile bool
}

func newInspectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "inspect MODEL...",
		Short: "Show what a model is, whether it compiles, and what it will link",
		Long: `Inspect compiles a model in memory and lists its inputs and outputs with their Go fields, its
operators, its sizes and the kernels that its package will hold. It exits with 1 if a model
does not compile. Only --profile needs a Go toolchain; it chooses inputs as bench does.`,
		Example: "  onnxc inspect model.onnx --html model.html --profile\n  onnxc inspect a.onnx b.onnx --ops-config",
		Args:    arguments(1, -1, "a model"),
	}
	addModelFlags(command)
	in := &inspection{command: command, build: addBuildFlags(command)}
	command.Flags().BoolVar(&in.asJSON, "json", false, "print JSON: an object, or an array for several models")
	command.Flags().StringVar(&in.page, "html", "", "also write an offline web page to `FILE`")
	command.Flags().BoolVar(&in.opsConfig, "ops-config", false, "print ONNX Runtime's required_operators.config for the models instead")
	command.Flags().BoolVar(&in.profile, "profile", false, "build and run the package, and show where the time goes")
	command.Flags().StringArrayVar(&in.inputs, "input", nil, "for --profile, read an input from a .npy or .pb file: `NAME=FILE`")
	command.RunE = func(command *cobra.Command, paths []string) (err error) {
		in.options, err = flagsOf(command).options(command)
		switch {
		case err != nil:
			return err
		case in.opsConfig && (in.asJSON || in.profile || in.page != ""):
			return usagef("--ops-config does not go with --json, --html or --profile")
		case in.page != "" && len(paths) > 1:
			return usagef("--html takes one model, but got %d", len(paths))
		case len(in.inputs) > 0 && !in.profile:
			return usagef("--input goes with --profile")
		case in.opsConfig:
			return in.printOpsConfig(paths)
		case in.page != "" && outfile.IsAmong(in.page, paths):
			return usagef("--html %s would overwrite the model", in.page)
		case in.page != "" && !isStream(in.page):
			if err := report.PageKind.Check(in.page); err != nil {
				return fmt.Errorf("--html: %w", err)
			}
		}
		return in.printReports(paths)
	}
	return command
}

func (in *inspection) printOpsConfig(paths []string) error {
	var operators []report.Operator
	for _, path := range paths {
		model, err := onnx.Load(path)
		if err != nil {
			return err
		}
		model, err = report.Inlined(model, in.options.Options)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		operators = append(operators, report.RuntimeOperators(model)...)
	}
	config, err := report.OpsConfig(operators)
	if err == nil {
		_, err = io.WriteString(in.command.OutOrStdout(), config)
	}
	return err
}

// printReports goes on after a model that fails, and reports that at the end.
func (in *inspection) printReports(paths []string) (failure error) {
	out, objects := in.command.OutOrStdout(), []json.RawMessage{}
	for _, path := range paths {
		r, err := in.inspect(path)
		if errors.As(err, &usageError{}) {
			return err
		}
		if r != nil {
			// Encoding now lets go of the model's weights before the next is loaded.
			object, writeErr := json.Marshal(r)
			objects = append(objects, object)
			if writeErr == nil && !in.asJSON {
				writeErr = r.WriteText(out)
			}
			if writeErr != nil {
				return writeErr
			}
			if err == nil && !r.Compiles {
				err = fmt.Errorf("%s: %s", path, r.Error)
			}
		}
		if err != nil {
			in.command.PrintErrln("onnxc:", err)
			failure = errReported
		}
	}
	var err error
	if in.asJSON && len(paths) > 1 {
		err = writeJSON(out, objects)
	} else if in.asJSON && len(objects) > 0 {
		err = writeJSON(out, objects[0])
	}
	if err != nil {
		return err
	}
	return failure
}

func (in *inspection) inspect(path string) (*report.Report, error) {
	model, err := onnx.Load(path)
	if err != nil {
		return nil, err
	}
	r, err := report.New(path, model, in.options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if in.profile && r.Compiles {
		if err := in.measure(r); err != nil {
			return nil, err
		}
	}
	if in.page == "" {
		return r, nil
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return nil, err
	}
	return r, writePage(in.page, &page)
}

// isStream reports whether path leads to a pipe or a terminal, such as /dev/stdout, where there is nothing to lose.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0
}

func writePage(path string, page *bytes.Buffer) error {
	if isStream(path) {
		return os.WriteFile(path, page.Bytes(), 0o666)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // as /dev/stdout is, when it goes to a file
		path = target
	}
	return outfile.Write(outfile.File{Path: path, Kind: report.PageKind, Contents: page})
}

// measure adds the time of each step to the report.
func (in *inspection) measure(r *report.Report) error {
	files, err := inputFiles(in.inputs)
	if err != nil {
		return err
	}
	return in.build.inWorkspace(in.command, func(w *harness.Workspace, status *progress) error {
		options := in.options
		options.Progress, options.Profile, options.DumpIR = status.set, true, nil
		p, values, err := addModel(w, r.Model, options, files)
		if err != nil {
			return err
		}
		timing, err := timePackage(in.command, w, status, p, values, int(in.build.threads), 0, time.Second)
		if err == nil {
			err = r.SetTimes(p.Steps, timing.Steps)
		}
		if err != nil {
			return fmt.Errorf("%s: --profile: %w", r.Model, err)
		}
		return nil
	})
}
