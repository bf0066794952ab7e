package compile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/tokenizer"
)

// Tokenizer compiles a tokenizer.json into a package, by default named after its folder.
// An error about the file starts with its path.
func Tokenizer(path, name string, to Destination) (_ *Result, err error) {
	defer Recover(&err)
	if name != "" {
		if err := codegen.CheckPackageName(name); err != nil {
			return nil, err
		}
	}
	result, err := to.resolve(name, path, "tokenizer")
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	compiled, err := tokenizer.Compile(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	hash := sha256.Sum256(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))) // Git may check it out either way
	files, err := compiled.Files(result.Package, pkgdir.Record{Version: Version, SourceHash: fmt.Sprintf("%x", hash), Flags: "--package " + result.Package})
	if err != nil {
		return nil, err
	}
	result.Notes = compiled.Notes
	return result, to.deliver(files, result)
}
