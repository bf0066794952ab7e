// Package emit turns kernel descriptions into the files of a generated
// package. It is the compiler's insides, not an API.
//
// The rest of that package calls each kernel by its name, as an ordinary Go
// function, and the right version runs. The files also declare
//
//	kernelsSupported bool
//
// which is false only where Targets.Portable was left out and the processor,
// or the purego tag, rules the assembly out; no kernel may then be called.
// Every other name that they declare starts with "vec" or ends in "SIMD".
package emit

import (
	"errors"

	"github.com/onnxc/onnxc/codegen/vec"
)

// Targets selects back ends.
type Targets struct{ AVX2, NEON, Portable bool }

// AllTargets is every back end, chosen between at run time.
var AllTargets = Targets{AVX2: true, NEON: true, Portable: true}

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
	return nil, errors.New("emit: no back end")
}
