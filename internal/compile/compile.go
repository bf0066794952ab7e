// Package compile is the driver: it takes models through every stage, from their files to a package's.
//
// All commands go the same way. Each Source is loaded and lowered; the programs of a package are
// optimised and planned together, so that they share weights and kernels; and code is generated.
package compile

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/version"
	"github.com/onnxc/onnxc/ir"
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

// Graphs compiles the models of one package, and returns the package as each of them sees it.
// An error starts with the path of the model concerned, or of all.
func Graphs(sources []Source, packageName string) ([]*codegen.Package, error) {
	sources = slices.Clone(sources)
	for i := range sources {
		sources[i].Options.Package = packageName
	}
	_, views, err := translate(sources)
	return views, err
}

// Model compiles a model in memory, which it leaves as it is.
func Model(model *onnx.Model, o Options) (*codegen.Package, error) {
	_, generated, err := Planned(model, o)
	return generated, err
}

// Planned is Model for a caller that wants the package's plan too.
func Planned(model *onnx.Model, o Options) (*plan.Plan, *codegen.Package, error) {
	graphs, views, err := translate([]Source{{model: model, Options: o}})
	if err != nil {
		return nil, nil, err
	}
	return graphs[0].plan, views[0], nil
}

// Plan is Planned without generating code.
func Plan(model *onnx.Model, o Options) (*plan.Plan, error) {
	graphs, err := planAll([]Source{{model: model, Options: o}})
	if err != nil {
		return nil, err
	}
	return graphs[0].plan, nil
}

// graph is a Source on its way through the stages.
type graph struct {
	path    string // "" for a model in memory
	options Options
	info    engine.Info
	outline []byte    // if its weights are swappable
	digest  ir.Digest // of that outline
	plan    *plan.Plan
}

// translate takes the models of a package through all stages.
func translate(sources []Source) (graphs []graph, views []*codegen.Package, err error) {
	graphs, err = planAll(sources)
	if err != nil {
		return nil, nil, err
	}
	views, err = generate(graphs)
	return graphs, views, blame(err, graphs...)
}

// planAll takes them through all but the last. It lets go of a model in memory once that is lowered,
// so that weights which the passes replace can be collected.
func planAll(sources []Source) (_ []graph, err error) {
	defer Recover(&err)
	graphs, programs := make([]graph, len(sources)), make([]*ir.Program, len(sources))
	for i := range sources {
		graphs[i], programs[i], err = sources[i].load()
		if err != nil {
			return nil, err
		}
		sources[i].model = nil
	}
	return graphs, blame(optimiseAndPlan(graphs, programs), graphs...)
}

// optimiseAndPlan sets each graph's plan.
func optimiseAndPlan(graphs []graph, programs []*ir.Program) (err error) {
	defer Recover(&err)
	var passes []pipeline.Options
	for _, g := range graphs {
		passes = append(passes, g.options.passes())
	}
	if i, err := pipeline.RunAll(programs, passes); err != nil {
		return codegen.Blame(graphs[i].options.Graph, err)
	}
	shared := graphs[0].options.newShared()
	for i, g := range graphs {
		g.options.announce("planning")
		graphs[i].plan, err = shared.Build(programs[i])
		if err != nil {
			return codegen.Blame(g.options.Graph, err)
		}
	}
	return nil
}

func generate(graphs []graph) (_ []*codegen.Package, err error) {
	defer Recover(&err)
	planned := make([]codegen.Graph, len(graphs))
	for i, g := range graphs {
		planned[i].Plan = g.plan
		planned[i].Options, err = g.options.forCodegen(g.info)
		if err != nil {
			return nil, err
		}
	}
	planned[0].Options.Swappable, err = describeSwappable(graphs)
	if err != nil {
		return nil, err
	}
	graphs[0].options.announce("generating code")
	return codegen.GenerateGraphs(planned)
}

// blame starts an error, if there is one, with the paths of the graphs' models.
func blame(err error, graphs ...graph) error {
	if err == nil || graphs[0].path == "" {
		return err
	}
	var paths []string
	for _, g := range graphs {
		paths = append(paths, g.path)
	}
	return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
}
