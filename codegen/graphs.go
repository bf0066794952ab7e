package codegen

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/prune"
	"github.com/onnxc/onnxc/rt/engine"
)

// Graph is one of the models in a package. Options that concern the whole package are the first graph's.
type Graph struct {
	Plan    *plan.Plan
	Options Options
}

// GenerateGraphs writes one package for plans of one plan.Shared. It returns the package as
// each graph sees it: the files are the same in all.
func GenerateGraphs(graphs []Graph) ([]*Package, error) {
	b := &bundle{weights: layOutWeights(graphs[0].Plan, graphs[0].Options), runtime: prune.NewSelection(), launchers: newLaunchers(graphs[0].Options.Targets)}
	var views []*Package
	for _, graph := range graphs {
		p, options := graph.Plan, graph.Options
		g := &generator{Options: options, bundle: b, plan: p, sizes: newSizes(p)}
		g.result = &Package{Name: options.Package, States: p.Program.States, WeightBytes: p.WeightBytes}
		if options.Graph != "" {
			g.graph = FieldName(options.Graph)
		}
		if err := g.describePorts(); err != nil {
			return nil, Blame(g.Graph, err)
		}
		b.graphs, views = append(b.graphs, g), append(views, g.result)
	}
	if err := b.graphs[0].addFiles(); err != nil {
		return nil, err
	}
	for _, view := range views {
		view.Files = b.files
	}
	return views, nil
}

var graphName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// CheckGraphNames returns an error unless these can name the graphs of a package.
func CheckGraphNames(names []string) error {
	owners := map[string]string{}
	for _, name := range names {
		method := FieldName(name)
		switch other := owners[method]; {
		case !graphName.MatchString(name):
			return fmt.Errorf("%q cannot name a graph: a name is a letter, then letters, digits and underscores", name)
		case method == "Close" || method == "Backend":
			return fmt.Errorf("%q cannot name a graph: a Model has a method %s of its own", name, method)
		case other != "":
			return fmt.Errorf("the graphs %s and %s would both be the method %s; name them apart with NAME=MODEL", other, name, method)
		}
		owners[method] = name
	}
	return nil
}

// checkDeclarations returns an error if the graphs' names make two declarations alike, as
// next and next_step do with NextStepInputs.
func (g *generator) checkDeclarations(sources ...[]byte) error {
	if g.graph == "" {
		return nil
	}
	seen := map[string]bool{}
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		if err != nil {
			return fmt.Errorf("internal error in generated code: %w", err)
		}
		for _, name := range declaredNames(file) {
			if seen[name] {
				return fmt.Errorf("with these names for the graphs, %s would be declared twice; name them apart with NAME=MODEL", name)
			}
			seen[name] = true
		}
	}
	return nil
}

// declaredNames lists a file's types, functions and methods.
func declaredNames(file *ast.File) (names []string) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.TypeSpec:
			names = append(names, n.Name.Name)
		case *ast.FuncDecl:
			receiver := ""
			if n.Recv != nil {
				receiver = strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*") + "."
			}
			names = append(names, receiver+n.Name.Name)
			return false
		}
		return true
	})
	return names
}

// public returns the graph's own version of an exported name, such as EncodeInputs.
func (g *generator) public(name string) string { return g.graph + name }

// private returns the graph's own version of an unexported name, such as runEncode.
func (g *generator) private(name string) string { return name + g.graph }

// specName refers to the variable that describes the graph's boundary.
func (g *generator) specName() *jen.Statement { return jen.Id(g.private("modelSpec")) }

// runName is the method of Model that runs the graph.
func (g *generator) runName() string {
	if g.graph == "" {
		return "Run"
	}
	return g.graph
}

// errorPrefix starts the errors of the graph's runs.
func (g *generator) errorPrefix() string {
	if g.graph == "" {
		return g.Package
	}
	return g.Package + "." + g.graph
}

// graphWords matches the names in a doc comment that each graph has its own version of.
var graphWords = regexp.MustCompile(`\b(Run|RunAll|StepAll|NewStream|(Step)?(In|Out)puts|Stream|Metadata)\b|\bState is\b`)

// ownWords rewrites a doc comment, written for one unnamed model, with the graph's own names.
func (g *generator) ownWords(doc string) string {
	return graphWords.ReplaceAllStringFunc(doc, func(word string) string {
		switch word {
		case "Run":
			return g.runName()
		case "RunAll":
			return g.runName() + "All"
		case "StepAll":
			return g.private(word)
		case "NewStream":
			return "New" + g.public("Stream")
		}
		return g.public(word)
	})
}

// Blame says which graph an error is about.
func Blame(graph string, err error) error {
	if graph == "" {
		return err
	}
	return fmt.Errorf("graph %s: %w", graph, err)
}

// most returns the greatest of the graphs' values.
func (b *bundle) most(value func(*generator) int) (n int) {
	for _, g := range b.graphs {
		n = max(n, value(g))
	}
	return n
}

func (b *bundle) drawsRandomNumbers() bool {
	return slices.ContainsFunc(b.graphs, func(g *generator) bool { return g.result.Random })
}

// packageInfo describes the one model of a package, or else has a hash of all its graphs.
func (g *generator) packageInfo() engine.Info {
	if len(g.graphs) == 1 {
		return g.Info
	}
	var sources []Source
	for _, graph := range g.graphs {
		sources = append(sources, Source{graph.Graph, graph.Info.SourceHash})
	}
	return engine.Info{SourceHash: sourceHash(sources), CompilerVersion: g.Info.CompilerVersion}
}

// packageFlags records the flags of every graph.
func (b *bundle) packageFlags() string {
	var records []string
	for _, g := range b.graphs {
		if g.graph == "" {
			return g.Flags
		}
		records = append(records, g.Graph+": "+g.Flags)
	}
	return strings.Join(records, "; ")
}

// packageDoc is the package's comment.
func (g *generator) packageDoc() string {
	if len(g.graphs) == 1 {
		return "Package " + g.Package + " runs an ONNX model that onnxc has compiled to Go."
	}
	return "Package " + g.Package + " runs ONNX models that onnxc has compiled to Go, each by a method of Model."
}

// sizeFields declares the frame's sizes. A run sets each before it reads it, so graphs share them.
func (b *bundle) sizeFields() []jen.Code {
	var fields []jen.Code
	declared := map[string]bool{}
	for _, g := range b.graphs {
		fields = append(fields, g.sizes.declaration(declared)...)
	}
	return fields
}
