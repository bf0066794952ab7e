// Package harness builds generated packages, many to a binary, and runs them.
//
//	w, err := harness.New(harness.Options{})
//	defer w.Close()
//	p, err := w.Add(model, compile.Options{Level: 2}) // as often as wanted
//	err = w.Build(ctx)
//	outputs, err := p.Run(ctx, inputs, 0)
//
// It is part of the compiler's insides, not an API.
package harness

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

//go:embed driver/*.go
var driverSource embed.FS

// Module is the path of a workspace's module. A package's import path is Module/Package.Dir.
const Module = "harness"

// Options says how to build and run.
type Options struct {
	Dir   string   // if set, the workspace is made here and kept
	Env   []string // added for the go command and the binaries, such as "GOARCH=arm64"
	Exec  []string // a command to run the binaries under, such as an emulator
	Flags []string // for go build, such as "-tags=purego" or "-race"
}

// Workspace is a Go module of generated packages. Add may be called from many goroutines,
// and so may the methods of its packages; Build may not.
type Workspace struct {
	Dir     string
	options Options

	mu       sync.Mutex
	packages []*Package
	built    int // packages
	binaries []*binary
}

// Package is a generated package in a workspace.
type Package struct {
	*codegen.Package        // without its Files
	Dir              string // within the workspace's
	// Seed, if not nil, gives each call the source rand.NewPCG(*Seed, 0), where the model takes one.
	Seed *uint64

	graph               string // its name in Go, if the package has several
	profile, instrument bool
	size                int64
	workspace           *Workspace
	binary              *binary
	buildError          error
}

// key names the package, or its graph, to the driver.
func (p *Package) key() string { return p.Dir + p.graph }

// New makes an empty workspace.
func New(options Options) (*Workspace, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("this needs the go command, which is not in PATH; see https://go.dev/dl")
	}
	w := &Workspace{options: options}
	var err error
	if options.Dir == "" {
		w.Dir, err = os.MkdirTemp("", "onnxc-")
	} else if w.Dir, err = filepath.Abs(options.Dir); err == nil {
		err = claim(w.Dir)
	}
	if err != nil {
		return nil, err
	}
	source, err := fs.Sub(driverSource, "driver")
	if err == nil {
		err = errors.Join(w.writeModule(), os.CopyFS(filepath.Join(w.Dir, "driver"), source))
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

const goModHead = "// " + pkgdir.Header + "\nmodule " + Module + "\n\ngo "

var goRelease = regexp.MustCompile(`go(1\.\d+)`)

// writeModule writes a go.mod for the release of the go command. With an older one, programs
// would get that release's behaviour: before 1.25, Go ignores a container's CPU limit.
func (w *Workspace) writeModule() error {
	// The first keeps a surrounding module from choosing the toolchain.
	if err := w.WriteFile("go.mod", goModHead+"1.24\n"); err != nil {
		return err
	}
	version, err := w.Go(context.Background(), "env", "GOVERSION")
	if err != nil {
		return err
	}
	release := goRelease.FindStringSubmatch(version)
	if release == nil {
		return fmt.Errorf("the go command gives the unknown version %q", strings.TrimSpace(version))
	}
	return w.WriteFile("go.mod", goModHead+release[1]+"\n")
}

// claim readies a folder that is new, empty or an earlier workspace.
func claim(dir string) error {
	entries, _ := os.ReadDir(dir)
	if old, _ := os.ReadFile(filepath.Join(dir, "go.mod")); len(entries) > 0 && !strings.HasPrefix(string(old), goModHead) {
		return fmt.Errorf("%s is not empty; give a new folder", dir)
	}
	return errors.Join(os.RemoveAll(filepath.Join(dir, "driver")), os.MkdirAll(dir, 0o777))
}

// Close ends the binaries and removes a temporary workspace.
func (w *Workspace) Close() error {
	for _, b := range w.binaries {
		b.stop()
	}
	if w.options.Dir != "" {
		return nil
	}
	return os.RemoveAll(w.Dir)
}

// WriteFile adds a file of the caller's own, such as a test or a main program.
func (w *Workspace) WriteFile(name, text string) error {
	path := filepath.Join(w.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o666)
}

// Add compiles a model into the workspace. With options.Instrument, its runs start on memory
// that reads as NaN, with a guard page after each block or, every other run, before it.
// If options.Package is set, it is the package's folder too.
func (w *Workspace) Add(model *onnx.Model, options compile.Options) (*Package, error) {
	generated, err := compile.Model(model, options)
	if err != nil {
		return nil, err
	}
	p := &Package{Package: generated, workspace: w, profile: options.Profile, instrument: options.Instrument}
	w.mu.Lock()
	p.Dir = cmp.Or(options.Package, "p"+strconv.Itoa(len(w.packages)))
	w.packages = append(w.packages, p)
	w.mu.Unlock()
	for _, file := range p.Files {
		p.size += file.Size()
	}
	if dir := filepath.Join(w.Dir, p.Dir); w.options.Dir != "" {
		p.buildError = pkgdir.Write(dir, p.Files)
	} else {
		p.buildError = pkgdir.Dump(dir, p.Files)
	}
	p.Files = nil
	return p, p.buildError
}

// Go runs the go command in the workspace, and returns what it prints.
func (w *Workspace) Go(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = w.Dir
	// The Go compiler spends much of its time on a small package collecting garbage.
	cmd.Env = slices.Concat([]string{"GOGC=400"}, os.Environ(), []string{"PWD=" + w.Dir, "GOWORK=off", "GOFLAGS="}, w.options.Env)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output), fmt.Errorf("go %s: %w\n%s", args[0], cmp.Or(ctx.Err(), err), bytes.TrimSpace(output[:min(len(output), 4000)]))
	}
	return string(output), nil
}

// The most that goes into one binary, unless one package is more.
const (
	binaryPackages = 256
	binaryBytes    = 256 << 20
)

// Build builds the packages added since the last call. One that does not build spoils no
// other: its methods return the error.
func (w *Workspace) Build(ctx context.Context) error {
	pending := slices.DeleteFunc(slices.Clone(w.packages[w.built:]), func(p *Package) bool { return p.buildError != nil })
	for w.built = len(w.packages); len(pending) > 0; {
		count, size := 1, pending[0].size
		for ; count < min(len(pending), binaryPackages) && size+pending[count].size <= binaryBytes; count++ {
			size += pending[count].size
		}
		if err := w.link(ctx, pending[:count]); err != nil {
			return err
		}
		pending = pending[count:]
	}
	return nil
}

func (w *Workspace) link(ctx context.Context, packages []*Package) error {
	name := "main" + strconv.Itoa(len(w.binaries))
	b := &binary{path: filepath.Join(w.Dir, name, name+".exe"), options: w.options}
	w.binaries = append(w.binaries, b)
	if err := w.WriteFile(filepath.Join(name, "main.go"), mainFile(packages).GoString()); err != nil {
		return err
	}
	args := []string{"build", "-buildvcs=false", "-o", b.path}
	if w.options.Dir == "" {
		args = append(args, "-ldflags=-s -w", "-gcflags="+Module+"/...=-dwarf=false")
	}
	output, err := w.Go(ctx, slices.Concat(args, w.options.Flags, []string{"./" + name})...)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var rest []*Package
	for _, p := range packages {
		if _, complaint, failed := strings.Cut(output, "# "+Module+"/"+p.Dir+"\n"); err != nil && failed {
			complaint, _, _ = strings.Cut(complaint, "\n# ")
			p.buildError = fmt.Errorf("the generated package does not build: %s", strings.TrimSpace(complaint))
		} else {
			p.binary, p.buildError, rest = b, err, append(rest, p)
		}
	}
	if len(rest) > 0 && len(rest) < len(packages) {
		return w.link(ctx, rest)
	}
	return nil
}

func mainFile(packages []*Package) *jen.File {
	const driver = Module + "/driver"
	file, table := jen.NewFile("main"), jen.Dict{}
	for _, p := range packages {
		path := Module + "/" + p.Dir
		file.ImportAlias(path, "m"+strconv.Itoa(len(table)))
		argument := func(name, typeName string) *jen.Statement {
			return jen.Id(name).Assert(jen.Op("*").Qual(path, typeName))
		}
		fields := jen.Dict{
			jen.Id("Inputs"): jen.Qual(path, p.graph+"Inputs").Values(), jen.Id("Outputs"): jen.Qual(path, p.graph+"Outputs").Values(),
			jen.Id("Run"): jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.List(jen.Id("m"), jen.Id("in"), jen.Id("out")).Any()).Error().
				Block(jen.Return(argument("m", "Model").Dot(cmp.Or(p.graph, "Run")).
					Call(jen.Id("ctx"), argument("in", p.graph+"Inputs"), argument("out", p.graph+"Outputs")))),
		}
		for name, has := range map[string]bool{"New": true, "WithThreads": true, "WithWeightsFile": p.External, "Profile": p.profile, "Instrument": p.instrument} {
			if has {
				fields[jen.Id(name)] = jen.Qual(path, name)
			}
		}
		if len(p.States) > 0 {
			fields[jen.Id("Streams")] = streamsOf(driver, path)
		}
		table[jen.Lit(p.key())] = jen.Values(fields)
	}
	file.Func().Id("main").Params().Block(jen.Qual(driver, "Main").Call(jen.Map(jen.String()).Qual(driver, "Package").Values(table)))
	return file
}
