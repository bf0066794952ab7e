package main

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/calibrate"
	"github.com/onnxc/onnxc/internal/outfile"
)

// quantizeJob is what the command line asks of quantize.
type quantizeJob struct {
	quantize.Options
	model, out string
	data       []string
	images     map[string]string
	maxError   float64
	threads    uint
	external   bool
}

var formats = []string{string(quantize.Int8), string(quantize.Int4), string(quantize.Float16)}

var accelerators = []string{string(quantize.QNN), string(quantize.TensorRT)}

func newQuantizeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "quantize MODEL -o OUT.onnx --to int8|int4|float16",
		Short: "Save a smaller, faster model as standard ONNX",
		Long: `Quantize optimises a model and stores its weights and embedding tables in fewer bits.

  --to int8           weights by channel; activations are scaled in each run
  --to int8 --static  activations have fixed ranges, from --data (the QDQ form)
  --static --for qnn|tensorrt
                      the same, in the form that this runtime takes
  --to int4           weights only, in blocks of 32
  --to float16        weights only

--data is a test folder, a folder with a folder of NAME.npy files for each sample or, with --image,
a folder of pictures. With it, weights are rounded to suit the data and each output's error is
printed. It needs the go command.`,
		Example: "  onnxc quantize model.onnx -o small.onnx --to int8 --static --data samples --max-error 0.02",
		Args:    arguments(1, 1, "one model"),
	}
	addModelFlagsFor(command, rewrite.Names())
	job, flags := &quantizeJob{}, command.Flags()
	flags.StringVarP(&job.out, "out", "o", "", "write the model to `FILE`")
	flags.StringVar((*string)(&job.To), "to", "", "store weights in this `FORMAT`: "+strings.Join(formats, ", "))
	flags.StringArrayVar(&job.data, "data", nil, "calibrate and measure on the samples in `FOLDER`")
	flags.BoolVar(&job.Static, "static", false, "fix the ranges of int8 activations by --data")
	flags.StringVar((*string)(&job.For), "for", "", "write the static form that this `RUNTIME` takes: "+strings.Join(accelerators, ", "))
	flags.Float64Var(&job.maxError, "max-error", 0, "leave the most sensitive layers in float32, until each output's relative L2 error is at most `E` in each sample")
	flags.StringArrayVar(&job.Exclude, "exclude", nil, "leave the layer `NODE` in float32")
	flags.BoolVar(&job.Symmetric, "symmetric", false, "use int8 with zero point 0 for weights and static activations, and float32 biases")
	flags.BoolVar(&job.ReduceRange, "reduce-range", false, "use int8 weights of 7 bits, whose products saturate in no order of summing")
	flags.UintVar(&job.threads, "threads", 0, "run the model on at most `N` threads (default: GOMAXPROCS)")
	flags.BoolVar(&job.external, "external-data", false, "store large tensors in FILE.data, as happens anyway above 2 GiB")
	opset := flags.Uint16("opset", 0, "raise the ai.onnx opset to `N` (default: only as far as the format needs)")
	asJSON := flags.Bool("json", false, "print JSON")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("to", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(command.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(accelerators, cobra.ShellCompDirectiveNoFileComp)))
	command.RunE = func(command *cobra.Command, args []string) error {
		if job.For != "" && job.To == "" {
			job.To = quantize.Int8
		}
		if err := job.checkUsage(flags.Changed("max-error")); err != nil {
			return err
		}
		passes, shared, err := graphOptions(command)
		if err != nil {
			return err
		}
		job.model, job.images, job.external = args[0], shared.Images, job.external || shared.External
		if len(job.images) > 0 && len(job.data) == 0 {
			return usagef("--image says how to read the pictures in --data FOLDER, and leaves the model's inputs as they are")
		}
		job.Optimize = passes
		job.Optimize.Opset = int(*opset)
		ctx, stop := interruptible(command)
		defer stop()
		status := newProgress(command.ErrOrStderr())
		report, err := job.run(ctx, status)
		status.stop()
		if err != nil {
			return err
		}
		for _, note := range report.Notes {
			command.PrintErrln("note:", note)
		}
		return report.print(command.OutOrStdout(), *asJSON)
	}
	return command
}

func (job *quantizeJob) checkUsage(bounded bool) error {
	switch {
	case job.out == "":
		return usagef("quantize needs -o OUT.onnx")
	case job.To == "":
		return usagef("quantize needs --to int8, int4 or float16")
	case !slices.Contains(formats, string(job.To)):
		return usagef("--to %s: the choices are int8, int4 and float16", job.To)
	case job.For != "" && !slices.Contains(accelerators, string(job.For)):
		return usagef("--for %s: the choices are qnn and tensorrt", job.For)
	case job.For != "" && !job.Static:
		return usagef("--for %s goes with --static and --data FOLDER", job.For)
	case job.For == quantize.QNN && job.Symmetric:
		return usagef("--symmetric does not go with --for qnn, whose activations are uint16")
	case job.Static && job.To != quantize.Int8:
		return usagef("--static goes with --to int8; %s is for weights only", job.To)
	case job.Static && len(job.data) == 0:
		return usagef("--static needs --data FOLDER, to find the activations' ranges")
	case job.To != quantize.Int8 && (job.Symmetric || job.ReduceRange):
		return usagef("--symmetric and --reduce-range go with --to int8")
	case bounded && (!(job.maxError > 0) || math.IsInf(job.maxError, 0)):
		return usagef("--max-error %g: want a number above 0, such as 0.01 for one per cent", job.maxError)
	case bounded && len(job.data) == 0:
		return usagef("--max-error needs --data FOLDER, to measure the error on")
	}
	return nil
}

func (job *quantizeJob) run(ctx context.Context, status *progress) (*quantizeReport, error) {
	if outfile.IsAmong(job.out, []string{job.model}) {
		return nil, fmt.Errorf("writing %s: it is the model itself, which quantising cannot give back; name another file", job.out)
	}
	status.set("optimising")
	model, err := onnx.Load(job.model)
	if err != nil {
		return nil, err
	}
	// Only these outlive the model as loaded, whose weights the passes may replace.
	declared := model.Graph.RunInputs()
	report := &quantizeReport{Model: job.model, Out: job.out, To: job.To, Static: job.Static, For: job.For, OpsetBefore: model.Opsets[""]}
	report.BytesBefore = filesSize(append([]string{job.model}, model.DataFiles...)...)
	defer debug.SetGCPercent(debug.SetGCPercent(garbagePercent(report.BytesBefore)))
	q, err := quantize.New(model, job.Options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", job.model, err)
	}
	result := &calibrate.Result{Choice: quantize.Choose(q.Layers...)}
	if len(job.data) == 0 {
		status.set("rounding weights")
		result.Model = q.Quantize(result.Choice)
	} else {
		status.set("reading the data")
		data, err := calibrate.FindData(job.data, q, declared, job.images)
		if err != nil {
			return nil, err
		}
		report.Samples = data.Len()
		result, err = calibrate.Run(ctx, q, calibrate.Options{
			Data: data, MaxError: job.maxError, Threads: int(job.threads),
			Progress: func(stage string, done, total int) { status.set(withBar(stage, done, total)) },
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", job.model, err)
		}
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("stopped: %w", context.Cause(ctx))
	}
	status.set("saving")
	report.Data, err = onnx.Save(result.Model, job.out, job.external)
	if err != nil {
		return nil, err
	}
	report.describe(q, result)
	return report, nil
}

// garbagePercent returns the setting of the collector for a model of this size. A large one's
// heap is mostly weights, which cost the collector little and would otherwise be doubled.
func garbagePercent(modelBytes int64) int {
	const least, most, slackBytes = 30, 300, 32 << 20
	return int(min(max(100*slackBytes/max(modelBytes, 1), least), most))
}

// withBar adds to a stage how much of it is done, unless total is 0.
func withBar(stage string, done, total int) string {
	const width = 24
	if total == 0 {
		return stage
	}
	filled := done * width / total
	return fmt.Sprintf("%s [%s%s] %d/%d", stage, strings.Repeat("#", filled), strings.Repeat(".", width-filled), done, total)
}
