// Package harness builds generated packages, many to a binary, and runs them.
//
//	w, err := harness.New(harness.Options{})
//	defer w.Close()
//	p, err := w.Add(model, compile.Options{Level: 2}) // as often as wanted
//	err = w.Build(ctx)
//	outputs, err := p.Run(ctx, inputs, 0)
package harness

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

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
	// Pictures has what each call gives the inputs of --image, by name. One fills its whole batch.
	Pictures map[string]image.Image

	graph                      string // its name in Go, if the package has several
	profile, instrument, batch bool
	size                       int64
	workspace                  *Workspace
	binary                     *binary
	buildError                 error
}

// key names the package, or its graph, to the driver.
func (p *Package) key() string { return p.Dir + p.graph }

// New makes an empty workspace.
func New(options Options) (*Workspace, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("this needs the go command, which is not in PATH; see https://go.dev/dl")
	}
	dir, err := claim(options.Dir)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Dir: dir, options: options}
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

// claim readies a folder that is new, empty or an earlier workspace, or a temporary one for "". It returns its path.
func claim(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "onnxc-")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir)
	if old, _ := os.ReadFile(filepath.Join(dir, "go.mod")); len(entries) > 0 && !strings.HasPrefix(string(old), goModHead) {
		return "", fmt.Errorf("%s is not empty; give a new folder", dir)
	}
	return dir, errors.Join(os.RemoveAll(filepath.Join(dir, "driver")), os.MkdirAll(dir, 0o777))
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
	p := &Package{Package: generated, workspace: w, profile: options.Profile, instrument: options.Instrument, batch: options.Batch}
	w.mu.Lock()
	p.Dir = cmp.Or(options.Package, "p"+strconv.Itoa(len(w.packages)))
	w.packages = append(w.packages, p)
	w.mu.Unlock()
	for _, file := range p.Files {
		p.size += file.Size()
	}
	dir := filepath.Join(w.Dir, p.Dir)
	if w.options.Dir != "" {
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
		const mostShown = 4000
		return string(output), fmt.Errorf("go %s: %w\n%s", args[0], cmp.Or(ctx.Err(), err), bytes.TrimSpace(output[:min(len(output), mostShown)]))
	}
	return string(output), nil
}
