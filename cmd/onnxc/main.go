// Command onnxc compiles ONNX models to Go packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

func main() { os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr)) }

// usageError is a mistake in the command line, for exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported is a failure that the command has already described.
var errReported = errors.New("failed")

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "onnxc",
		Short:         "onnxc compiles ONNX models to small, fast, pure-Go packages",
		Version:       compile.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("onnxc {{.Version}}\n")
	root.AddCommand(
		newCompileCommand(),
		newWeightsCommand(),
		newTokenizerCommand(),
		newRunCommand(),
		newVerifyCommand(),
		newBenchCommand(),
		newInspectCommand(),
		savingModel(newOptimizeCommand()),
		savingModel(newQuantizeCommand()),
		newBuildCommand(),
		newVersionCommand(),
	)
	return root
}

// execute runs the command line and returns the exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	root, started := newRoot(), false
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if len(args) == 0 {
		_, _ = fmt.Fprint(stderr, root.UsageString())
		return 2
	}
	for _, command := range root.Commands() {
		run := command.RunE
		command.RunE = func(command *cobra.Command, args []string) (err error) {
			defer compile.Recover(&err)
			started = true
			return run(command, args)
		}
	}
	requireShell(root)
	command, err := root.ExecuteC()
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, &usageError{}):
		_, _ = fmt.Fprintf(stderr, "onnxc: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return 2
	case !errors.Is(err, errReported):
		_, _ = fmt.Fprintln(stderr, "onnxc:", err)
	}
	return 1
}

// requireShell adds the completion command, and makes a missing or unknown shell wrong usage.
// Cobra would print its help where the script belongs, and succeed.
func requireShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.Name() == "completion" {
			command.Args = cobra.ArbitraryArgs
			command.RunE = func(*cobra.Command, []string) error {
				return usagef("completion needs one of bash, fish, powershell and zsh")
			}
		}
	}
}

// interruptible returns a context that an interrupt ends, for a command that has a workspace
// to clear away. A second interrupt kills the process.
func interruptible(command *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// arguments accepts from least to most arguments; a negative most is no limit.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("%s needs %s", command.Name(), what)
		case most >= 0 && len(args) > most:
			return usagef("%s takes %s, but got %d arguments", command.Name(), what, len(args))
		}
		return nil
	}
}
