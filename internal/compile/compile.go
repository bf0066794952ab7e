// Package compile ties the stages together: from a model in memory to a package in memory.
//
// It is part of the compiler's insides, not an API.
package compile

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/version"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/passes"
	"github.com/onnxc/onnxc/rt/engine"
)

// Version is that of onnxc.
const Version = version.Current

// LowerStage is the name under which DumpIR prints the IR before any pass.
const LowerStage = "lower"

// InternalError is a panic inside the compiler.
type InternalError struct{ Message, Stack string }

func (e *InternalError) Error() string {
	return "internal error, which is a bug in onnxc: " + e.Message + "\n" + e.Stack
}

// Recover, deferred, turns a panic into an InternalError.
func Recover(err *error) {
	if failure := recover(); failure != nil {
		*err = &InternalError{fmt.Sprint(failure), string(debug.Stack())}
	}
}

func (o Options) announce(stage string) {
	if o.Progress != nil {
		o.Progress(stage)
	}
}

// Plan lowers, optimises and plans a model, which it leaves as it is.
func Plan(model *onnx.Model, o Options) (_ *plan.Plan, err error) {
	defer Recover(&err)
	program, err := lower(model, o)
	if err != nil {
		return nil, err
	}
	if err := pipeline.Run(program, o.passes()); err != nil {
		return nil, err
	}
	o.announce("planning")
	return o.newShared().Build(program)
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

func lower(model *onnx.Model, o Options) (_ *ir.Program, err error) {
	defer Recover(&err)
	if err := o.Validate(); err != nil {
		return nil, err
	}
	lowering, err := ExpandStates(o.Options, model.Graph)
	if err != nil {
		return nil, err
	}
	o.announce("lowering")
	program, err := frontend.Lower(model, lowering)
	if err != nil {
		return nil, err
	}
	for _, version := range program.Versions() {
		version.Batch = o.Batch
	}
	passes.FindIndependentRows(program)
	if o.VerifyIR {
		if err := ir.Verify(program); err != nil {
			return nil, fmt.Errorf("after lowering: %w", err)
		}
	}
	return program, o.after(LowerStage, program)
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

// Model compiles a model, which it leaves as it is. Its errors do not name the model's file.
func Model(model *onnx.Model, o Options) (*codegen.Package, error) {
	_, generated, err := Planned(model, o)
	return generated, err
}

// Planned is Model for a caller that wants the package's plan too.
func Planned(model *onnx.Model, o Options) (_ *plan.Plan, _ *codegen.Package, err error) {
	defer Recover(&err)
	info := infoOf(model) // first, so that weights which the passes replace can be collected
	model, graph, err := o.seal(model)
	if err != nil {
		return nil, nil, err
	}
	p, err := Plan(model, o)
	if err != nil {
		return nil, nil, err
	}
	options, err := o.forCodegen(info)
	if err != nil {
		return nil, nil, err
	}
	options.Swappable, err = describeSwappable([]sealedGraph{graph}, p.Shared)
	if err != nil {
		return nil, nil, err
	}
	o.announce("generating code")
	generated, err := codegen.Generate(p, options)
	return p, generated, err
}

func (o Options) forCodegen(info engine.Info) (codegen.Options, error) {
	targets, err := emit.ParseTargets(o.Targets)
	return codegen.Options{
		Graph:   o.Graph,
		Package: cmp.Or(o.Package, "model"), Info: info, Flags: o.flags(), Renames: o.Renames, Images: o.Images, Targets: targets,
		External: o.External, SelfTest: o.SelfTest, FileBytes: o.FileBytes, Profile: o.Profile, Instrument: o.Instrument,
	}, err
}

func infoOf(model *onnx.Model) engine.Info {
	info := engine.Info{
		Producer: model.Producer, ProducerVersion: model.ProducerVersion, Graph: model.Graph.Name, Doc: model.Doc,
		Domain: model.Domain, ModelVersion: model.Version, Properties: map[string]string{},
		SourceHash: model.SourceHash, CompilerVersion: Version,
	}
	for _, property := range model.Metadata {
		info.Properties[property.Key] = property.Value
	}
	return info
}
