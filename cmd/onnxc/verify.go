package main

import (
	"context"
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
	addModelFlags(command)
	build := addBuildFlags(command)
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "fail a folder whose runs take longer than this")
	guard := command.Flags().Bool("guard", false, "run on memory that is poisoned with NaN and lies between guard pages")
	maxError := command.Flags().Float64("max-error", 0, "hold each float output to a relative L2 error of `E`, in place of data.json, and print the greatest")
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flagsOf(command).options(command)
		if err != nil {
			return err
		}
		measures := command.Flags().Changed("max-error")
		if measures && !(*maxError >= 0) {
			return usagef("--max-error %v: want a number that is not negative, such as 0.001", *maxError)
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
		finding := "" // of the folder that was run last
		if measures {
			verifier.Judge = func(ctx context.Context, t *harness.Test) (err error) {
				finding, err = measure(ctx, t, verifier.Threads, *maxError)
				return err
			}
		}
		var passed, failed, refused int
		err = verifier.Verify(ctx, folders, func(folder testfolder.Folder, err error) {
			status.set("")
			switch {
			case err == nil:
				passed++
				command.Printf("PASS %s%s\n", folder.Name, finding)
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
		if failed > 0 && !measures && options.Rounding() != 0 {
			command.PrintErrf("note: --precision %d rounds more than data.json may allow; --max-error measures by how much\n", options.Precision)
		}
		if _, err := fmt.Fprintf(command.OutOrStdout(), "%d passed, %d failed, %d skipped\n", passed, failed, refused); err != nil || passed == len(folders) {
			return err
		}
		return errReported
	}
	return command
}

// measure holds a test to a relative L2 error, and returns what to print after its name.
func measure(ctx context.Context, t *harness.Test, threads int, maxError float64) (string, error) {
	greatest, err := t.Measure(ctx, threads)
	if err != nil || greatest.Size == 0 {
		return ": no float differs", err
	}
	finding := fmt.Sprintf("the greatest relative L2 error is %.3g, in output %q of %s", greatest.Size, greatest.Output, greatest.Set)
	if greatest.Size > maxError {
		return "", fmt.Errorf("%s, which is above %g", finding, maxError)
	}
	return ": " + finding, nil
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
