package main

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// benchReport is what bench prints.
type benchReport struct {
	Name      string        `json:"name"`
	Hardware  string        `json:"hardware"`
	Backend   string        `json:"backend"`
	Threads   int           `json:"threads"`
	Runs      int           `json:"runs"`
	Median    time.Duration `json:"median_ns"`
	P99       time.Duration `json:"p99_ns"`
	Min       time.Duration `json:"min_ns"`
	Allocs    int           `json:"allocs"`
	New       time.Duration `json:"new_ns"`
	Stream    bool          `json:"stream,omitempty"` // the runs are a stream's steps
	Callers   int           `json:"callers,omitempty"`
	PerSecond float64       `json:"runs_per_second,omitempty"` // of all callers
	Profile   []benchStep   `json:"profile,omitempty"`
}

type benchStep struct {
	Step   int           `json:"step"`
	Time   time.Duration `json:"ns"`
	Share  float64       `json:"share"`
	Kernel string        `json:"kernel"`
	Shapes string        `json:"shapes"`
	Nodes  []string      `json:"nodes"`
}

const mostCallers = 1 << 16

func newBenchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bench FOLDER|MODEL",
		Short: "Time the generated code",
		Long: `Bench times runs on a test folder's first data set. For a model file, an input that --input
does not give is made up, with a size of 1 for each dimension that --dim and --shape leave open.

With --state it times a step of a stream, always from the state among those inputs.

With --callers, so many goroutines run at once, each with a stream of its own. The times are then
those that a caller sees, waiting included. Compare the runs per second with and without --batch.`,
		Args: arguments(1, 1, "one test folder or model"),
	}
	addModelFlags(command)
	build := addBuildFlags(command)
	inputs := command.Flags().StringArray("input", nil, "read a model's input from a .npy or .pb file, or with --image from a picture: `NAME=FILE`")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	profile := command.Flags().Bool("profile", false, "time each step too, which adds about 40 ns to each")
	duration := command.Flags().Duration("time", time.Second, "how long to measure for")
	callers := command.Flags().Int("callers", 0, "measure the throughput of `N` goroutines that call at once")
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flagsOf(command).options(command)
		if err != nil {
			return err
		}
		if command.Flags().Changed("callers") && (*callers < 1 || *callers > mostCallers) {
			return usagef("--callers %d: want from 1 to %d", *callers, mostCallers)
		}
		if *callers > 0 && *profile {
			return usagef("--profile times the steps of one run at a time, so it does not go with --callers")
		}
		files, err := inputFiles(*inputs)
		if err != nil {
			return err
		}
		return build.inWorkspace(command, func(w *harness.Workspace, status *progress) error {
			options.Progress, options.Profile = status.set, *profile
			name, p, values, err := addSubject(w, args[0], options, files)
			if err != nil {
				return err
			}
			timing, err := timePackage(command, w, status, p, values, int(build.threads), *callers, *duration)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			report := newBenchReport(name, p, timing, int(build.threads))
			report.Callers, report.PerSecond = *callers, timing.PerSecond
			if !*asJSON {
				return report.print(command.OutOrStdout())
			}
			return writeJSON(command.OutOrStdout(), report)
		})
	}
	return command
}

// timePackage builds the workspace and times runs of p, making up the inputs that values lacks.
func timePackage(command *cobra.Command, w *harness.Workspace, status *progress, p *harness.Package, values map[string]onnx.Value, threads, callers int, duration time.Duration) (harness.Timing, error) {
	status.set("")
	defer status.set("")
	for _, note := range inventInputs(p, values) {
		command.PrintErrln(note)
	}
	status.set("building")
	if err := w.Build(command.Context()); err != nil {
		return harness.Timing{}, err
	}
	status.set("timing")
	return p.BenchCallers(command.Context(), values, threads, callers, duration)
}

// addSubject compiles a test folder's model or a model file, and returns the inputs that it has.
func addSubject(w *harness.Workspace, path string, options compile.Options, files map[string]string) (string, *harness.Package, map[string]onnx.Value, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		p, values, err := addModel(w, path, options, files)
		return path, p, values, err
	}
	folders, err := testfolder.Find(path)
	switch {
	case err != nil:
		return "", nil, nil, err
	case len(folders) > 1:
		return "", nil, nil, usagef("%s holds %d test folders; name one", path, len(folders))
	case len(files) > 0:
		return "", nil, nil, usagef("--input goes with a model file, not a test folder")
	case len(options.Images) > 0:
		return "", nil, nil, usagef("--image goes with a model file, not a test folder")
	}
	test, err := w.AddFolder(folders[0], options)
	if err != nil {
		return "", nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return folders[0].Name, test.Package, test.Sets[0].Inputs, nil
}

// inventInputs adds the tensors that are missing: floats in [0, 1), and otherwise ones. It
// returns a note on each whose shape it had to choose.
func inventInputs(p *harness.Package, values map[string]onnx.Value) (notes []string) {
	sizeOf := symbolSizes(p, values)
	random := rand.New(rand.NewPCG(1, 1))
	for _, input := range p.Inputs {
		if input.Pictures() > 0 && p.Pictures[input.Name] == nil {
			p.Pictures[input.Name] = inventPicture(random)
			notes = append(notes, fmt.Sprintf("input %q is a picture of %v pixels; --input gives it another", input.Name, p.Pictures[input.Name].Bounds().Size()))
		}
		if _, given := values[input.Name]; given || input.Optional || input.Kind != ir.TensorPort || input.Pictures() > 0 {
			continue
		}
		buffer, shape := input.Buffers[0], []int{}
		for _, d := range buffer.Shape {
			shape = append(shape, int(max(d.Eval(sizeOf), 0)))
		}
		if count, _ := ir.TypeOf(buffer.Elem, dim.List(shape...)...).StaticCount(); count > dim.MaxSize {
			continue
		}
		t := ir.NewTensor(buffer.Elem, shape...)
		for i := 0; i < t.Len() && t.Elem != ir.String; i++ {
			if t.Elem.IsFloat() {
				t.SetFloat(i, random.Float64())
			} else {
				t.SetInt(i, 1)
			}
		}
		values[input.Name] = onnx.Value{Tensor: t}
		if _, static := dim.Consts(buffer.Shape); !static {
			notes = append(notes, fmt.Sprintf("input %q has shape %v; --dim, --shape or --input gives it another", input.Name, shape))
		}
	}
	return notes
}

// inventPicture returns gray noise, in the form that a JPEG decodes to.
func inventPicture(random *rand.Rand) image.Image {
	picture := image.NewYCbCr(image.Rect(0, 0, 640, 480), image.YCbCrSubsampleRatio420)
	for i := range picture.Y {
		picture.Y[i], picture.Cb[i/4], picture.Cr[i/4] = uint8(random.Uint32()), 128, 128
	}
	return picture
}

// symbolSizes returns the size that the given inputs have for a symbol, or else 1.
func symbolSizes(p *harness.Package, values map[string]onnx.Value) func(id int) int64 {
	sizes := map[int]int64{}
	for _, input := range p.Inputs {
		given := values[input.Name].Tensor
		for axis, d := range input.Buffers[0].Shape {
			if id, ok := d.Symbol(); ok && given != nil && axis < len(given.Shape) {
				sizes[id] = int64(given.Shape[axis])
			}
		}
	}
	return func(id int) int64 {
		if size, ok := sizes[id]; ok {
			return size
		}
		return 1
	}
}

func newBenchReport(name string, p *harness.Package, t harness.Timing, threads int) benchReport {
	report := benchReport{
		Name: name, Hardware: harness.Hardware(), Backend: t.Backend, Threads: min(cmp.Or(threads, runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0)),
		Runs: t.Runs, Median: t.Median, P99: t.P99, Min: t.Min, Allocs: t.Allocs, New: t.New, Stream: len(p.States) > 0,
	}
	total := time.Duration(0)
	for _, spent := range t.Steps {
		total += spent
	}
	for i, spent := range t.Steps {
		step := benchStep{Step: i, Time: spent, Share: float64(spent) / float64(max(total, 1)), Kernel: p.Steps[i].Kernel, Shapes: p.Steps[i].Shapes, Nodes: []string{}}
		for _, node := range p.Steps[i].Nodes {
			step.Nodes = append(step.Nodes, cmp.Or(node.Name, "("+node.OpType+")"))
		}
		if t.Counts[i] > 0 {
			report.Profile = append(report.Profile, step)
		}
	}
	slices.SortStableFunc(report.Profile, func(a, b benchStep) int { return cmp.Compare(b.Time, a.Time) })
	return report
}

func (r benchReport) print(out io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: median_ns %d (%s), p99_ns %d, min_ns %d, allocs %d, threads %d, runs %d, backend %s\n",
		r.Name, r.Median, harness.FormatTime(r.Median), r.P99, r.Min, r.Allocs, r.Threads, r.Runs, r.Backend)
	if r.Callers > 0 {
		fmt.Fprintf(&text, "callers %d, runs_per_second %.1f\n", r.Callers, r.PerSecond)
	}
	if r.Stream {
		text.WriteString("each run is one step of a stream\n")
	}
	if len(r.Profile) > 0 {
		text.WriteString("\nstep\ttime\tshare\tkernel\tshapes and nodes\n")
	}
	for _, step := range r.Profile {
		const most = 4
		nodes := slices.Clone(step.Nodes[:min(len(step.Nodes), most)])
		for i := range nodes {
			nodes[i] = printable(nodes[i])
		}
		if len(step.Nodes) > most {
			nodes = append(nodes, fmt.Sprintf("and %d more", len(step.Nodes)-most))
		}
		// The shapes go unaligned: one long list would push every line's nodes out of sight.
		fmt.Fprintf(&text, "%d\t%s\t%.1f%%\t%s\t%s  %s\n", step.Step, harness.FormatTime(step.Time), 100*step.Share, step.Kernel, step.Shapes, strings.Join(nodes, ", "))
	}
	return writeTable(out, text.String())
}
