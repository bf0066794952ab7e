package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// stamps is the folder that holds a digest of what each finished part was built from.
// It also marks a zoo as ours to change.
const stamps = ".built"

// zoo is a folder that this process alone may build in, until it calls unlock.
type zoo struct {
	dir, checkout string
	unlock        func()
}

func open(dir, checkout string) (*zoo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	z := &zoo{dir: dir, checkout: checkout}
	entries, _ := os.ReadDir(dir) // MkdirAll reports a folder that cannot be used
	if _, err := os.Stat(z.path(stamps)); err != nil && len(entries) > 0 {
		return nil, fmt.Errorf("%s holds files, and is not a zoo that this command built; name a new folder", dir)
	}
	if err := os.MkdirAll(z.path(stamps), 0o777); err != nil {
		return nil, err
	}
	z.unlock, err = lockedfile.MutexAt(z.path(stamps, "lock")).Lock()
	return z, err
}

func (z *zoo) path(names ...string) string { return filepath.Join(z.dir, filepath.Join(names...)) }

// part is built as a whole, and again when its recipe or its sources change.
type part struct {
	name    string
	folders []string // all that it writes in the zoo
	recipe  []string // such as the versions that it installs
	sources []string // files and folders of the checkout
	build   func(context.Context) error
}

func (z *zoo) update(ctx context.Context, p part) error {
	digest, err := z.digest(p)
	if err != nil {
		return err
	}
	stamp := filepath.Join(stamps, p.name)
	if built, _ := os.ReadFile(z.path(stamp)); string(built) == digest && z.has(p.folders) {
		return nil
	}
	log.Print("building ", p.name)
	for _, name := range append([]string{stamp}, p.folders...) {
		if err := os.RemoveAll(z.path(name)); err != nil {
			return err
		}
	}
	if err := p.build(ctx); err != nil {
		return err
	}
	return os.WriteFile(z.path(stamp), []byte(digest), 0o666)
}

func (z *zoo) has(folders []string) bool {
	for _, folder := range folders {
		if _, err := os.Stat(z.path(folder)); err != nil {
			return false
		}
	}
	return true
}

// digest includes the zoo's own path, since conda's environments cannot be moved.
func (z *zoo) digest(p part) (string, error) {
	text, checkout := fmt.Appendln(nil, z.dir, p.recipe), os.DirFS(z.checkout)
	for _, source := range p.sources {
		err := fs.WalkDir(checkout, source, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(checkout, path)
			text = fmt.Appendf(text, "%q %x\n", path, sha256.Sum256(data))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(text)), nil
}

// execute runs a program, and shows the end of its output only if it fails.
func execute(ctx context.Context, program string, args ...string) error {
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		const mostShown = 3000
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output[max(len(output)-mostShown, 0):])
	}
	return nil
}

// rows returns the words of each line of a list that is neither empty nor a comment.
func rows(list string) [][]string {
	var all [][]string
	for line := range strings.Lines(list) {
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") {
			all = append(all, words)
		}
	}
	return all
}
