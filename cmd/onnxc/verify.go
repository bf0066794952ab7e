package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
)

func newVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify FOLDER...",
		Short: "Check generated code against test folders",
		Long: `Verify compiles, builds and runs test folders, or folders of them. A test folder holds
model.onnx, test_data_set_N/input_K.pb and output_K.pb, and perhaps a tolerance in data.json.`,
		Args: arguments(1, -1, "at least one test folder"),
	}
	flags, build := addModelFlags(command), addBuildFlags(command)
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "fail a folder whose runs take longer than this")
	guard := command.Flags().Bool("guard", false, "run on memory that is poisoned with NaN and lies between guard pages")
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flags.options(command)
		if err != nil {
			return err
		}
		folders, err := testfolder.Find(args...)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(command)
		defer stop()
		status := newProgress(command.ErrOrStderr())
		defer status.stop()
		options.Instrument = *guard
		verifier := harness.Verifier{Options: build.options(), Compile: options, Threads: int(build.threads), Timeout: *timeout, Progress: status.set}
		var passed, failed, refused int
		err = verifier.Verify(ctx, folders, func(folder testfolder.Folder, err error) {
			status.set("")
			switch {
			case err == nil:
				passed++
				command.Printf("PASS %s\n", folder.Name)
			case errors.As(err, &harness.Refusal{}):
				refused++
				command.Printf("REFUSED %s: %s\n", folder.Name, oneLine(err))
			default:
				failed++
				command.Printf("FAIL %s: %s\n", folder.Name, oneLine(err))
			}
		})
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(command.OutOrStdout(), "%d passed, %d failed, %d skipped\n", passed, failed, refused); err != nil || passed == len(folders) {
			return err
		}
		return errReported
	}
	return command
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
