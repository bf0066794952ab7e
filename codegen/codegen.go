// Package codegen writes a plan as a self-contained Go package.
package codegen

import (
	"bytes"
	"cmp"
	"fmt"
	"go/format"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/internal/prune"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/engine"
)

// Options describes the package to write.
type Options struct {
	Package  string
	Graph    string // the graph's name; "" for the one model of a package
	Info     engine.Info
	Flags    string            // those that shaped the package, for the record
	Renames  map[string]string // Go field names, by ONNX name
	Images   map[string]string // the options of --image, by the input's ONNX name
	Targets  emit.Targets
	SelfTest *SelfTest // may be nil
	// External keeps the weights out of the program, as happens anyway beyond MaxEmbedBytes.
	External bool
	// Swappable, if set, keeps them out too, and has New take any that have their layout.
	Swappable *Swappable
	// FileBytes bounds a file of embedded weights. 0 means MaxFileBytes.
	FileBytes int
	// Profile adds the function Profile, which returns the total time and count of each of
	// Package.Steps, and of a last step that does nothing.
	Profile bool
	// Instrument adds the function Instrument, which takes engine.TestAllocator.
	Instrument bool
}

// Package is a generated package, in memory.
type Package struct {
	Name            string
	Files           []pkgdir.File
	Inputs, Outputs []Field
	States          []ir.State
	Steps           []StepInfo
	External        bool // the weights are in WeightsFile, to be given to New
	WeightBytes     int
	Random          bool // Inputs ends with RandField
}

// StepInfo describes a step that does work.
type StepInfo struct {
	Kernel string
	Shapes string
	Nodes  []ir.Origin
}

// generator writes what belongs to one graph.
type generator struct {
	Options
	*bundle
	graph     string // its name in Go, or "" for the one model of a package
	plan      *plan.Plan
	result    *Package
	sizes     *sizes
	rules     []*sizeRule
	meets     bool // its steps have sites
	shapeInts int  // the most that one step puts in the frame's ring
}

// bundle is what the graphs of a package have in common.
type bundle struct {
	graphs    []*generator
	weights   *weightLayout
	runtime   *prune.Selection
	launchers *launchers
	customs   []*customFunction
	sites     []jen.Code
	files     []pkgdir.File
}

// describePorts works out the fields of the graph's inputs and outputs.
func (g *generator) describePorts() (err error) {
	p := g.plan
	g.result.Inputs, g.result.Outputs, err = fieldsOf(p, g.Renames)
	if err != nil {
		return err
	}
	for _, fields := range [][]Field{g.result.Inputs, g.result.Outputs} {
		for i, f := range fields {
			fields[i].graph = g.graph
			fields[i].Shape = g.sizes.shapeText(f.Tensors()[0].Shape)
			if f.VariesInRank {
				fields[i].Shape += " or fewer axes"
			}
		}
	}
	g.rules = sizeRules(p)
	g.noteRules()
	g.result.External, g.result.Random = g.weights.external, p.Program.Randomness != nil
	return g.describeImages()
}

// addFiles writes the whole package, by the options of this graph.
func (g *generator) addFiles() error {
	stepsFile, sizesFile, launchersFile := g.runFiles()
	steps, stepsErr := render(stepsFile)
	sizes, sizesErr := render(sizesFile)
	launchers, launchersErr := render(launchersFile)
	if err := cmp.Or(stepsErr, sizesErr, launchersErr); err != nil {
		return err
	}
	g.weights.seal(slices.Concat(steps, sizes, launchers), g.packageInfo())
	model, err := render(g.modelFile())
	if err != nil {
		return err
	}
	if err := g.checkDeclarations(model, steps, sizes); err != nil {
		return err
	}
	g.add(pkgdir.MainFile, model)
	g.add(pkgdir.KeyFile, steps)
	g.add("steps_sizes.go", sizes)
	if len(g.launchers.declarations) > 0 {
		g.add("steps_launchers.go", launchers)
	}
	if err := g.addRuntime("runtime.go", g.runtime.Take([][]byte{model, steps, sizes, launchers}, g.apiNames()...)); err != nil {
		return err
	}
	if err := g.addSelfTests(); err != nil {
		return err
	}
	kernels, err := emit.Files(slices.Concat(g.plan.Kernels, g.imageKernels()), emit.Options{Package: g.Package, Header: pkgdir.Header, Targets: g.Targets})
	if err != nil {
		return err
	}
	for _, file := range kernels {
		g.add(file.Name, file.Data)
	}
	g.files = append(g.files, g.weights.files()...)
	g.files = append(g.files, pkgdir.Attributes(g.files))
	return nil
}

func (g *generator) add(name string, data []byte) {
	g.files = append(g.files, pkgdir.File{Name: name, Chunks: [][]byte{data}})
}

func (g *generator) newFile() *jen.File {
	file := jen.NewFile(g.Package)
	file.ImportName("math/rand/v2", "rand")
	file.HeaderComment("// " + pkgdir.Header + "\n\n//go:build go1.24")
	return file
}

func render(file *jen.File) ([]byte, error) {
	var out bytes.Buffer
	if err := file.Render(&out); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("internal error in generated code: %s", reason)
	}
	return out.Bytes(), nil
}

func (g *generator) addSelfTests() error {
	var sources [][]byte
	for _, graph := range g.graphs {
		if graph.SelfTest == nil {
			continue
		}
		file, data, err := graph.selfTestFiles()
		if err != nil {
			return Blame(graph.Graph, err)
		}
		source, err := render(file)
		if err != nil {
			return err
		}
		g.add(graph.selfTestName()+".go", source)
		g.files, sources = append(g.files, data), append(sources, source)
	}
	return g.addRuntime("runtime_test.go", g.runtime.Take(sources))
}

// apiNames lists what the package exports from rt.
func (g *generator) apiNames() []string {
	names := []string{"Tensor", "Info", "Option", "WithThreads", "WithMaxRuns", "WithMemoryLimit", "ErrInput", "ErrLimit", "ErrClosed"}
	if g.plan.Program.Batch {
		names = append(names, "WithMaxBatch", "ItemError")
	}
	if g.weights.external {
		names = append(names, "WithWeights", "WithWeightsFile", "WithMappedWeightsFile")
	}
	return names
}

// dataFiles names the files that are not source.
func (g *generator) dataFiles() []string {
	var names []string
	for _, file := range g.weights.files() {
		names = append(names, file.Name)
	}
	for _, graph := range g.graphs {
		if graph.SelfTest != nil {
			names = append(names, graph.selfTestName()+".bin")
		}
	}
	return names
}

// addRuntime adds parts of rt: the one for every system under this name, and the others under that of their system.
func (g *generator) addRuntime(name string, parts []prune.Part) error {
	for _, part := range parts {
		name, constraint := name, "go1.24"
		if part.Constraint != "" {
			name, constraint = "runtime_"+strings.ReplaceAll(part.Constraint, "!", "not")+".go", constraint+" && "+part.Constraint
		}
		if strings.Contains(part.Constraint, "&&") {
			name = "runtime_other.go"
		}
		source, err := format.Source(fmt.Appendf(nil, "// %s\n\n//go:build %s\n\npackage %s\n\n%s", pkgdir.Header, constraint, g.Package, part.Source))
		if err != nil {
			return fmt.Errorf("internal error in %s: %w", name, err)
		}
		g.add(name, source)
	}
	return nil
}

// RuntimeName returns what a generated package calls a declaration of package rt.
func RuntimeName(name string) string { return prune.Name(name) }

// runtimeName refers to a declaration of package rt.
func runtimeName(name string) *jen.Statement { return jen.Id(prune.Name(name)) }

// frame refers to a field or method of the run's frame.
func frame(member string) *jen.Statement { return jen.Id("f").Dot(member) }

func frameParam() *jen.Statement { return jen.Id("f").Op("*").Add(runtimeName("Frame")) }

func goType(elem ir.DType) *jen.Statement { return jen.Id(elem.Storage().String()) }

// elemSize returns the size of an element as rt's functions take it.
func elemSize(elem ir.DType) jen.Code {
	if elem == ir.String {
		return runtimeName("TextSize")
	}
	return jen.Lit(elem.Size())
}

// lines writes a composite literal with an element on each line.
func lines(elements ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}, elements...)
}
