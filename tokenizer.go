package onnxc

import "github.com/onnxc/onnxc/internal/compile"

// TokenizerOptions holds the flags of "onnxc tokenizer".
type TokenizerOptions struct {
	Dir     string // where the package goes; by default, a folder named after the file
	Package string // by default, named after the folder
	Check   bool   // write nothing, and fail with ErrStale unless the package on disk is current
}

// CompileTokenizer writes the Hugging Face tokenizer.json at path as a Go package. It replaces only
// files that it generated, and after an error leaves the folder as it was. It does not panic.
func CompileTokenizer(path string, options TokenizerOptions) (*Result, error) {
	result, err := compile.Tokenizer(path, options.Package, compile.Destination{Dir: options.Dir, Check: options.Check})
	if err != nil {
		return nil, err
	}
	return &Result{Dir: result.Dir, Package: result.Package, Files: result.Files, Notes: result.Notes}, nil
}
