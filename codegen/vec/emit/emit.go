// Package emit turns kernel descriptions into the files of a generated
// package.
//
// The rest of that package calls each kernel by its name, as an ordinary Go
// function, and the right version runs. The files also declare
//
//	func kernelsSupported() bool
//	func kernelsTier() *struct{ name string; pace int; dots bool }
//
// The second describes the target.Machine that runs. The first is false only
// where Targets.Portable was left out and the processor, GODEBUG or the purego
// tag rules the assembly out; no kernel may then be called.
// Every other name that they declare starts with "vec" or ends in "SIMD".
// They refuse to build for a big-endian processor.
package emit

import (
	"errors"
	"fmt"
	"go/format"
	"go/token"
	"strings"
	"sync"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
	"github.com/onnxc/onnxc/codegen/vec/neon"
	"github.com/onnxc/onnxc/codegen/vec/portable"
	"github.com/onnxc/onnxc/codegen/vec/wasm"
	"github.com/onnxc/onnxc/codegen/vec/x86"
)

// Options describes the package that the kernels go into.
type Options struct {
	Package string
	Header  string // the comment that starts each file, without slashes
	Targets Targets
}

// File is a source file, whose name starts with "kernels".
type File struct {
	Name string
	Data []byte
}

// Files writes the kernels, whose names must differ, for the chosen targets.
func Files(kernels []vec.Kernel, options Options) ([]File, error) {
	if options.Targets == (Targets{}) {
		return nil, errors.New("no back end is chosen for the kernels")
	}
	named := map[string]bool{}
	for _, k := range kernels {
		if named[k.Name] || !token.IsIdentifier(k.Name) {
			return nil, fmt.Errorf("kernel name %q is repeated or is not an identifier", k.Name)
		}
		named[k.Name] = true
	}
	w := writer{options, kernels}
	parts := w.parts()
	files, errs := make([]File, len(parts)), make([]error, len(parts))
	var group sync.WaitGroup
	for i, part := range parts {
		group.Go(func() { files[i], errs[i] = w.write(part) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return files, nil
}

type writer struct {
	Options
	kernels []vec.Kernel
}

// part is a file that is yet to be written.
type part struct {
	name, constraint string
	body             func() ([]byte, error)
}

func (w writer) write(p part) (File, error) {
	body, err := p.body()
	if err != nil {
		return File{}, fmt.Errorf("writing %s: %w", p.name, err)
	}
	if strings.HasSuffix(p.name, ".s") {
		body = assembly.WithMacros(body)
	}
	head := assembly.Comment(w.Header)
	if head != "" {
		head += "\n\n"
	}
	head += "//go:build go1.24"
	if p.constraint != "" {
		head += " && " + p.constraint
	}
	data := append([]byte(head+"\n\n"), body...)
	if strings.HasSuffix(p.name, ".go") && p.name != entriesFile { // that one is large, and formatted already
		data, err = format.Source(data)
	}
	return File{p.name, data}, err
}

const entriesFile = "kernels.go"

const bigEndian = `// The weights are little-endian, and the kernels read them in place.
var _ int = "this package needs a little-endian processor"
`

func (w writer) parts() []part {
	source := func(text string) func() ([]byte, error) {
		return func() ([]byte, error) { return []byte("package " + w.Package + "\n\n" + text), nil }
	}
	parts := []part{
		{entriesFile, "", w.entries},
		{"kernels_bigendian.go", "(mips || mips64 || ppc64 || s390x || sparc64)", source(bigEndian)},
	}
	support := w.Targets.tierTable()
	if w.Targets.Portable {
		support = portable.Support + "\n" + support
	}
	if !w.Targets.hasAssembly() {
		support += "\n" + withoutAssembly
	}
	parts = append(parts, part{"kernels_support.go", "", source(support)})
	var architectures []string
	if tiers := w.Targets.x86(); tiers != nil {
		architectures = append(architectures, "amd64")
		parts = append(parts,
			part{"kernels_amd64.s", "!purego", func() ([]byte, error) { return x86.Assembly(w.kernels, tiers) }},
			part{"kernels_amd64.go", "!purego", source(w.Targets.detectionForAMD64())})
	}
	if w.Targets.AVX512 {
		parts = append(parts, part{"kernels_darwin_amd64.go", "!purego", source(detectDarwinAMD64)})
	}
	if w.Targets.NEON {
		architectures = append(architectures, "arm64")
		parts = append(parts,
			part{"kernels_arm64.s", "!purego", func() ([]byte, error) { return neon.Assembly(w.kernels) }},
			part{"kernels_arm64.go", "!purego", source(detectARM64)},
			part{"kernels_darwin_arm64.go", "!purego", source(detectDarwinARM64)})
	}
	if len(architectures) > 0 {
		parts = append(parts, part{"kernels_simd.go", anyOf(architectures) + " && !purego", source(w.stubs(true))})
	}
	if w.Targets.Wasm {
		architectures = append(architectures, "(wasm && "+wasm.Tag+")")
		parts = append(parts, part{"kernels_wasm.go", wasm.Tag + " && !purego", w.wasmFile})
	}
	if len(architectures) > 0 {
		parts = append(parts, part{"kernels_nosimd.go", "(!" + anyOf(architectures) + " || purego)", source(w.stubs(false))})
	}
	return parts
}

// anyOf returns a build constraint that can be an operand.
func anyOf(constraints []string) string {
	if len(constraints) == 1 {
		return constraints[0]
	}
	return "(" + strings.Join(constraints, " || ") + ")"
}
