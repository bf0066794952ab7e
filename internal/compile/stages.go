package compile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/engine"
)

// What each stage takes from Options.

func (o Options) announce(stage string) {
	if o.Progress != nil {
		o.Progress(stage)
	}
}

func (o Options) passes() pipeline.Options {
	options := pipeline.Options{Level: o.Level, Disable: o.Disable, Precision: o.Rounding(), Verify: o.VerifyIR, After: o.after}
	if o.MaxRewrites > 0 {
		options.Budget = &ir.Budget{Limit: o.MaxRewrites}
	}
	if o.PassTimes != nil {
		options.Timed = func(pass string, elapsed time.Duration, rewrites int) {
			_, _ = fmt.Fprintf(o.PassTimes, "%-12s %9.1f ms %6d rewrites\n", pass, elapsed.Seconds()*1000, rewrites)
		}
	}
	return options
}

// after reports that a stage has ended, and prints the program if that was asked for.
func (o Options) after(stage string, program *ir.Program) error {
	o.announce("optimising, after " + stage)
	if o.Dump == nil || !slices.Contains(o.DumpIR, stage) && !slices.Contains(o.DumpIR, "all") {
		return nil
	}
	if o.Graph != "" {
		stage += ", graph " + o.Graph
	}
	_, err := fmt.Fprintf(o.Dump, "// after %s\n%s\n", stage, program)
	return err
}

// newShared starts a package's plans. Kernels are described for WebAssembly only where it is asked for,
// so that it costs other packages no time, and gives their kernels no arguments.
func (o Options) newShared() *plan.Shared {
	shared := plan.NewShared()
	if targets, err := emit.ParseTargets(o.Targets); err == nil && targets.Wasm {
		shared.Machines = targets.Machines()
	}
	return shared
}

func (o Options) forCodegen(info engine.Info) (codegen.Options, error) {
	targets, err := emit.ParseTargets(o.Targets)
	return codegen.Options{
		Graph:   o.Graph,
		Package: cmp.Or(o.Package, "model"), Info: info, Flags: o.flags(), Renames: o.Renames, Images: o.Images, Targets: targets,
		External: o.External, SelfTest: o.SelfTest, FileBytes: o.FileBytes, Profile: o.Profile, Instrument: o.Instrument,
	}, err
}
