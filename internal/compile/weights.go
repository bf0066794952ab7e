package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/rt/engine"
)

// The kinds of a codegen.WeightsFile and of a codegen.GraphFile.
var (
	WeightsKind = outfile.Marked("a file of onnxc weights", engine.BlobMagic)
	RecordKind  = outfile.Marked("a graph that onnxc recorded", RecordMagic)
)

// Retrained is a model that supplies the weights of one of a package's graphs.
type Retrained struct {
	Graph string // may be "" if the package has only one
	Path  string
}

// Weights writes the models' weights to the file out, for a package whose weights are swappable.
// target is its folder or its codegen.GraphFile. progress may be nil.
//
// It fills the package's outlines, and takes them through the same stages as when the package
// was compiled. Since no stage can read a weight, they make the same plan.
func Weights(models []Retrained, target, out string, progress func(stage string)) (err error) {
	defer Recover(&err)
	r, err := readRecord(target)
	if err != nil {
		return err
	}
	paths, err := r.pathsOf(models)
	if err != nil {
		return fmt.Errorf("%s: %w", target, err)
	}
	if err := WeightsKind.Check(out); err != nil {
		return err
	}
	sources := make([]Source, len(r.Graphs))
	for i, recorded := range r.Graphs {
		recorded.Progress = progress
		sources[i] = Source{Path: paths[i], Options: recorded.Options, outline: recorded.Outline}
	}
	graphs, err := planAll(sources)
	if err != nil {
		return err
	}
	if identity := identityOf(graphs); identity != r.Identity {
		return fmt.Errorf("%s needs the weights %q, and this onnxc makes %q; use the onnxc that generated it, or generate it again", target, r.Identity, identity)
	}
	var origins []codegen.Source
	for _, g := range graphs {
		origins = append(origins, codegen.Source{Graph: g.options.Graph, Hash: g.info.SourceHash})
	}
	graphs[0].options.announce("writing")
	return outfile.Write(outfile.File{Path: out, Kind: WeightsKind, Contents: codegen.SwappableWeights(graphs[0].plan, r.Identity, origins)})
}

// pathsOf returns the path of the model for each of the record's graphs.
func (r *record) pathsOf(models []Retrained) ([]string, error) {
	if len(models) == 1 && len(r.Graphs) == 1 && models[0].Graph == "" {
		return []string{models[0].Path}, nil
	}
	if r.Graphs[0].Graph == "" {
		return nil, errors.New("the package has one graph, which has no name, so give it one model without NAME=")
	}
	var names []string
	for _, g := range r.Graphs {
		names = append(names, g.Graph)
	}
	advice := fmt.Sprintf("give NAME=MODEL for each of its graphs: %s", strings.Join(names, ", "))
	paths := make([]string, len(names))
	for _, model := range models {
		switch at := slices.Index(names, model.Graph); {
		case model.Graph == "":
			return nil, fmt.Errorf("%s has no name; %s", model.Path, advice)
		case at < 0:
			return nil, fmt.Errorf("the package has no graph %q; %s", model.Graph, advice)
		case paths[at] != "":
			return nil, fmt.Errorf("the graph %s is given twice", model.Graph)
		default:
			paths[at] = model.Path
		}
	}
	if at := slices.Index(paths, ""); at >= 0 {
		return nil, fmt.Errorf("there is no model for the graph %s; %s", names[at], advice)
	}
	return paths, nil
}
