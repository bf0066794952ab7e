package compile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/engine"
)

// Source is one of the models of a package.
type Source struct {
	Path     string
	WithTest string // a test folder, for a Go test and benchmark in the package
	Options  Options
}

// CheckSources returns an error unless there is one model without a name, or all have names that go together.
func CheckSources(sources []Source) error {
	if len(sources) == 0 {
		return errors.New("there is no model to compile")
	}
	if len(sources) == 1 && sources[0].Options.Graph == "" {
		return nil
	}
	var names []string
	for _, source := range sources {
		names = append(names, source.Options.Graph)
	}
	return codegen.CheckGraphNames(names)
}

// Graphs compiles the models, and returns the package as each of them sees it.
// An error starts with the path of the model concerned, or of all.
func Graphs(sources []Source, packageName string) ([]*codegen.Package, error) {
	return graphs(sources, packageName, nil)
}

// graphs is Graphs for a package that is to replace some files, of which no model may need any.
func graphs(sources []Source, packageName string, replaced []string) ([]*codegen.Package, error) {
	models := make([]loweredModel, len(sources))
	var paths []string
	for i, source := range sources {
		source.Options.Package = packageName
		paths = append(paths, source.Path)
		var err error
		models[i], err = source.load(replaced)
		if err != nil {
			return nil, err
		}
	}
	views, err := translate(models)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return views, nil
}

// loweredModel is a Source on its way to the passes.
type loweredModel struct {
	options Options
	info    engine.Info
	program *ir.Program
	sealed  sealedGraph
}

// translate takes lowered models through the remaining stages.
func translate(models []loweredModel) (_ []*codegen.Package, err error) {
	defer Recover(&err)
	plans, sealed, err := planModels(models)
	if err != nil {
		return nil, err
	}
	graphs := make([]codegen.Graph, len(models))
	for i, model := range models {
		graphs[i].Plan = plans[i]
		graphs[i].Options, err = model.options.forCodegen(model.info)
		if err != nil {
			return nil, err
		}
	}
	graphs[0].Options.Swappable, err = describeSwappable(sealed, plans[0].Shared)
	if err != nil {
		return nil, err
	}
	models[0].options.announce("generating code")
	return codegen.GenerateGraphs(graphs)
}

func planModels(models []loweredModel) (plans []*plan.Plan, sealed []sealedGraph, err error) {
	var programs []*ir.Program
	var options []Options
	for _, model := range models {
		programs = append(programs, model.program)
		options = append(options, model.options)
		sealed = append(sealed, model.sealed)
	}
	plans, err = planAll(programs, options)
	return plans, sealed, err
}

// planAll optimises and plans the programs of one package.
func planAll(programs []*ir.Program, options []Options) ([]*plan.Plan, error) {
	var passes []pipeline.Options
	for _, o := range options {
		passes = append(passes, o.passes())
	}
	if i, err := pipeline.RunAll(programs, passes); err != nil {
		return nil, codegen.Blame(options[i].Graph, err)
	}
	var plans []*plan.Plan
	shared := options[0].newShared()
	for i, o := range options {
		o.announce("planning")
		p, err := shared.Build(programs[i])
		if err != nil {
			return nil, codegen.Blame(o.Graph, err)
		}
		plans = append(plans, p)
	}
	return plans, nil
}

// load reads and lowers the model.
func (s Source) load(replaced []string) (loweredModel, error) {
	o := s.Options
	o.announce("loading")
	model, err := onnx.Load(s.Path)
	if err != nil {
		return loweredModel{}, err
	}
	for _, data := range model.DataFiles {
		if outfile.IsAmong(data, replaced) {
			return loweredModel{}, fmt.Errorf("%s: its external data %s has taken the place of a generated file; choose another folder with -o", s.Path, data)
		}
	}
	if s.WithTest != "" {
		o.SelfTest, err = readSelfTest(s.WithTest, model.Graph, o)
		if err != nil {
			return loweredModel{}, err
		}
	}
	lowered := loweredModel{options: o, info: infoOf(model)}
	model, lowered.sealed, err = o.seal(model)
	if err == nil {
		lowered.program, err = lower(model, o)
	}
	if err != nil {
		return loweredModel{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	return lowered, nil
}

// stateFlag matches what comes before the value of a flag that a note advises.
var stateFlag = regexp.MustCompile(` --state(-once)? '?`)

// ownNote says which graph a note is about, in the flags that it advises too.
func (s Source) ownNote(note string) string {
	name := s.Options.Graph
	if name == "" {
		return note
	}
	return name + ": " + stateFlag.ReplaceAllString(note, "${0}"+name+":")
}
