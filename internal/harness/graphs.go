package harness

import (
	"path/filepath"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

// AddGraphs compiles named models without state into one package, which builds much faster than
// one for each. It returns the package as each graph sees it.
func (w *Workspace) AddGraphs(name string, sources []compile.Source) ([]*Package, error) {
	views, err := compile.Graphs(sources, name)
	if err != nil {
		return nil, err
	}
	if err := pkgdir.Dump(filepath.Join(w.Dir, name), views[0].Files); err != nil {
		return nil, err
	}
	var packages []*Package
	for i, view := range views {
		view.Files = nil
		packages = append(packages, &Package{Package: view, Dir: name, graph: codegen.FieldName(sources[i].Options.Graph), workspace: w})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.packages = append(w.packages, packages...)
	return packages, nil
}
