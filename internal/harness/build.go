package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The most that goes into one binary, unless one package is more.
const (
	binaryPackages = 256
	binaryBytes    = 256 << 20
)

// Build builds the packages added since the last call. One that does not build spoils no
// other: its methods return the error.
func (w *Workspace) Build(ctx context.Context) error {
	pending := slices.DeleteFunc(slices.Clone(w.packages[w.built:]), func(p *Package) bool { return p.buildError != nil })
	w.built = len(w.packages)
	for len(pending) > 0 {
		count := countForOneBinary(pending)
		if err := w.link(ctx, pending[:count]); err != nil {
			return err
		}
		pending = pending[count:]
	}
	return nil
}

// countForOneBinary returns how many of the first packages go together.
func countForOneBinary(packages []*Package) int {
	count, size := 1, packages[0].size
	for count < min(len(packages), binaryPackages) && size+packages[count].size <= binaryBytes {
		size += packages[count].size
		count++
	}
	return count
}

// link builds one binary of the packages, and another without any that fail to compile.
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
			p.binary, p.buildError = b, err
			rest = append(rest, p)
		}
	}
	if len(rest) > 0 && len(rest) < len(packages) {
		return w.link(ctx, rest)
	}
	return nil
}
