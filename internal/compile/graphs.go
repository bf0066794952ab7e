package compile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/ir"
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
	graphs, programs := make([]codegen.Graph, len(sources)), make([]*ir.Program, len(sources))
	var paths []string
	for i, source := range sources {
		source.Options.Package, paths = packageName, append(paths, source.Path)
		var err error
		programs[i], graphs[i].Options, err = source.load()
		if err != nil {
			return nil, err
		}
	}
	views, err := translate(sources, programs, graphs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return views, nil
}

// translate takes lowered programs through the remaining stages.
func translate(sources []Source, programs []*ir.Program, graphs []codegen.Graph) (_ []*codegen.Package, err error) {
	defer Recover(&err)
	var options []Options
	for _, source := range sources {
		options = append(options, source.Options)
	}
	plans, err := planAll(programs, options)
	if err != nil {
		return nil, err
	}
	for i := range graphs {
		graphs[i].Plan = plans[i]
	}
	options[0].announce("generating code")
	return codegen.GenerateGraphs(graphs)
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
	shared := plan.NewShared()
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
func (s Source) load() (*ir.Program, codegen.Options, error) {
	o := s.Options
	o.announce("loading")
	model, err := onnx.Load(s.Path)
	if err != nil {
		return nil, codegen.Options{}, err
	}
	if s.WithTest != "" {
		o.SelfTest, err = readSelfTest(s.WithTest, model.Graph, o.Options)
		if err != nil {
			return nil, codegen.Options{}, err
		}
	}
	info := infoOf(model)
	program, err := lower(model, o)
	if err != nil {
		return nil, codegen.Options{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	options, err := o.forCodegen(info)
	return program, options, err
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
