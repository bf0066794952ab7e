package clib

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

var (
	headerKind = outfile.Marked("a header that onnxc wrote", "// "+pkgdir.Header)
	// Programs, objects and others' libraries start as ours do.
	libraryKind = outfile.Kind{Name: "a library that onnxc built", Matches: func(file *io.SectionReader) bool {
		info, err := buildinfo.Read(file)
		return err == nil && info.Path == harness.Module+"/library"
	}}
)

// output is a file of the workspace, and where it goes.
type output struct {
	from, to string
	kind     outfile.Kind
}

// checkOutputs refuses to replace a file that onnxc cannot have written. The header and the library come first.
func checkOutputs(outputs []output) error {
	if outputs[0].to == outputs[1].to {
		return fmt.Errorf("%s is the name of the header; give the library's, such as libmodel.so", outputs[0].to)
	}
	for _, o := range outputs {
		if err := o.kind.Check(o.to); err != nil {
			return err
		}
	}
	return nil
}

// install copies the outputs from the workspace in dir, and returns their paths.
func install(dir string, outputs []output) (written []string, err error) {
	var files []outfile.File
	for _, o := range outputs {
		source, openErr := os.Open(filepath.Join(dir, o.from))
		if openErr != nil {
			return nil, openErr
		}
		defer func() { err = errors.Join(err, source.Close()) }()
		files = append(files, outfile.File{Path: o.to, Kind: o.kind, Contents: source, Executable: o.from == linkedFile})
		written = append(written, o.to)
	}
	if err := outfile.Write(files...); err != nil {
		return nil, err
	}
	return written, nil
}
