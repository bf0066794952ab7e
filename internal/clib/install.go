package clib

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// output is a file of the workspace, and where it goes.
type output struct {
	from, to string
	mark     string // how an earlier one starts; "" for the library, which may replace any library
}

// checkOutputs refuses to replace a file that onnxc cannot have written. The header and the library come first.
func checkOutputs(outputs []output) error {
	if outputs[0].to == outputs[1].to {
		return fmt.Errorf("%s is the name of the header; give the library's, such as libmodel.so", outputs[0].to)
	}
	for _, o := range outputs {
		file, err := os.Open(o.to)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		head, err := io.ReadAll(io.LimitReader(file, 64))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		if o.mark == "" && !isLibrary(head) || !bytes.HasPrefix(head, []byte(o.mark)) {
			return fmt.Errorf("%s is in the way, and onnxc did not generate it; move it, or choose another name with -o", o.to)
		}
	}
	return nil
}

// isLibrary reports whether a file is empty or starts as ELF, Mach-O or PE does.
func isLibrary(head []byte) bool {
	for _, magic := range []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return len(head) == 0
}

// install copies every file to its folder before it renames any into place.
func install(dir string, outputs []output) (written []string, err error) {
	if err := os.MkdirAll(filepath.Dir(outputs[0].to), 0o777); err != nil {
		return nil, err
	}
	stage, err := os.MkdirTemp(filepath.Dir(outputs[0].to), ".onnxc-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	for i, o := range outputs {
		if err := copyFile(filepath.Join(stage, strconv.Itoa(i)), filepath.Join(dir, o.from)); err != nil {
			return nil, err
		}
	}
	for i, o := range outputs {
		if err := os.Rename(filepath.Join(stage, strconv.Itoa(i)), o.to); err != nil {
			return written, err
		}
		written = append(written, o.to)
	}
	return written, nil
}

func copyFile(to, from string) (err error) {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, src.Close()) }()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}
