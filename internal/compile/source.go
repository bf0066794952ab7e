package compile

import (
	"errors"
	"fmt"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/passes"
	"github.com/onnxc/onnxc/rt/engine"
)

// Source is one of the models of a package.
type Source struct {
	Path     string
	WithTest string // a test folder, for a Go test and benchmark in the package
	Options  Options

	model    *onnx.Model // in place of Path
	outline  []byte      // of a package that exists, to be filled with this model's weights
	replaced []string    // files that the package is to replace, so the model must not need them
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

// load reads and lowers the model.
func (s Source) load() (g graph, _ *ir.Program, err error) {
	model, err := s.read()
	if err != nil {
		return g, nil, err
	}
	g = graph{path: s.Path, options: s.Options, info: infoOf(model), outline: s.outline}
	if s.WithTest != "" {
		g.options.SelfTest, err = readSelfTest(s.WithTest, model.Graph, s.Options)
		if err != nil {
			return g, nil, err
		}
	}
	if s.Options.Swappable {
		model, err = g.seal(model)
		if err != nil {
			return g, nil, blame(err, g)
		}
	}
	program, err := lower(model, g.options)
	return g, program, blame(err, g)
}

func (s Source) read() (*onnx.Model, error) {
	if s.model != nil {
		return s.model, nil
	}
	s.Options.announce("loading")
	model, err := onnx.Load(s.Path)
	if err != nil {
		return nil, err
	}
	for _, data := range model.DataFiles {
		if outfile.IsAmong(data, s.replaced) {
			return nil, fmt.Errorf("%s: its external data %s has taken the place of a generated file; choose another folder with -o", s.Path, data)
		}
	}
	return model, nil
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
