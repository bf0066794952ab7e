package clib

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/onnxc/onnxc/codegen/vec/wasm"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
)

const (
	archiveMagic = "!<arch>\n"
	wasmMagic    = "\x00asm"
)

// kind tells our libraries from programs, objects and others' libraries, which start as ours do.
func (lib *Library) kind() outfile.Kind {
	// The symbols of an archive, and the exports of a module, come before the code.
	exporting := func(magic string) func(*io.SectionReader) bool {
		return func(file *io.SectionReader) bool {
			head := outfile.Head(file, 1<<20)
			return strings.HasPrefix(head, magic) && strings.Contains(head, exportPrefix+"create")
		}
	}
	switch lib.Form {
	case Archive:
		return outfile.Kind{Name: "an archive that onnxc built", Matches: exporting(archiveMagic)}
	case WebAssembly:
		return outfile.Kind{Name: "a module that onnxc built", Matches: exporting(wasmMagic)}
	}
	return outfile.Kind{Name: "a library that onnxc built", Matches: func(file *io.SectionReader) bool {
		info, err := buildinfo.Read(file)
		return err == nil && info.Path == harness.Module+"/library"
	}}
}

// linkedPath ends in the library's own name, since Windows records the one that it was linked under.
func (lib *Library) linkedPath(w *harness.Workspace) string {
	return filepath.Join(w.Dir, "linked", filepath.Base(lib.Path))
}

func (lib *Library) link(ctx context.Context, w *harness.Workspace) error {
	mode, flags := "c-shared", "-ldflags=-s -w"
	switch name := filepath.Base(lib.Path); {
	case lib.Form == Archive:
		mode = "c-archive"
	case lib.Form == WebAssembly:
	case strings.ContainsAny(name, " ,'\"") || lib.System == "windows":
		// Such a name cannot be passed on to the linker, and Windows has no flag for it.
	case lib.System == "darwin" || lib.System == "ios":
		flags += " -extldflags=-Wl,-install_name,@rpath/" + name
	default:
		flags += " -extldflags=-Wl,-soname," + name
	}
	_, err := w.Go(ctx, "build", "-buildvcs=false", "-trimpath", "-tags="+wasm.Tag, "-buildmode="+mode, flags, "-o", lib.linkedPath(w), "./library")
	if err != nil && lib.Form != WebAssembly {
		return fmt.Errorf("a C library needs cgo, and so a C compiler: %w", err)
	}
	return err
}

// workspaceFile is the contents of the file at a path, which need not exist until they are written.
type workspaceFile string

func (path workspaceFile) WriteTo(w io.Writer) (int64, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(w, file)
	return n, errors.Join(err, file.Close())
}
