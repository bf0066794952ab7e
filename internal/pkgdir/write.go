package pkgdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/internal/outfile"
)

const stagePrefix = outfile.StagePrefix

// rename is os.Rename, but for tests that stop a write at each of its steps.
var rename = os.Rename

// Write replaces the generated files in dir. If it fails or is killed, dir holds the old
// package or the new one. Where the system cannot swap two folders, or dir holds other
// folders, there is an instant at which a kill leaves a package that does not build.
func Write(dir string, files []File) error {
	if err := write(dir, files); err != nil {
		return fmt.Errorf("writing %s: %w", dir, err)
	}
	return nil
}

func write(dir string, files []File) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	// One writer at a time: two would mix their files, and clear each other's work away.
	defer outfile.Lock(filepath.Dir(dir))()
	sibling := filepath.Join(filepath.Dir(dir), stagePrefix+filepath.Base(dir)+".")
	outfile.RemoveLeftovers(sibling)
	outfile.RemoveLeftovers(filepath.Join(dir, stagePrefix))
	old, err := scan(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return staged(sibling, files, func(stage string) error { return rename(stage, dir) })
	} else if err != nil {
		return err
	}
	files = old.wanted(files)
	for _, entry := range old.others {
		if slices.ContainsFunc(files, func(f File) bool { return strings.EqualFold(f.Name, entry.Name()) }) {
			return fmt.Errorf("%s is in the way, and onnxc did not generate it; move it, or choose another folder with -o", entry.Name())
		}
	}
	if Check(dir, files) == nil {
		return nil
	}
	return staged(filepath.Join(dir, stagePrefix), files, func(stage string) error { return replace(dir, stage, sibling, files, old) })
}

// staged writes the files to a new folder, which lasts until commit returns.
func staged(prefix string, files []File, commit func(stage string) error) error {
	stage, err := outfile.MakeStage(prefix)
	if err != nil {
		return err
	}
	defer outfile.RemoveStage(stage)
	if err := save(stage, files, true); err != nil {
		return err
	}
	return commit(stage)
}

// Dump writes files into a scratch folder, with none of Write's care.
func Dump(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return save(dir, files, false)
}

func save(dir string, files []File, durable bool) error {
	for _, file := range files {
		if err := outfile.Create(filepath.Join(dir, file.Name), file, 0o666, durable); err != nil {
			return err
		}
	}
	return nil
}

// replace moves the staged files into dir. Readers meanwhile see a stand-in that has the
// whole new package. dir itself is kept, since it may be someone's working directory.
func replace(dir, stage, siblingPrefix string, files []File, old contents) error {
	sibling, ok := swapInStandIn(dir, stage, siblingPrefix, files, old.others)
	if !ok {
		return moveIn(dir, stage, files, old.generated)
	}
	err := moveIn(sibling, filepath.Join(sibling, filepath.Base(stage)), files, old.generated)
	if err := exchange(dir, sibling); err != nil {
		return err
	}
	outfile.RemoveStage(sibling)
	return err
}

// swapInStandIn links the new package and dir's other files into a new folder, exchanges
// that with dir, and returns the path at which the real dir then is.
func swapInStandIn(dir, stage, prefix string, files []File, others []fs.DirEntry) (sibling string, ok bool) {
	if slices.ContainsFunc(others, fs.DirEntry.IsDir) {
		return "", false
	}
	sibling, err := outfile.MakeStage(prefix)
	if err != nil {
		return "", false
	}
	for _, file := range files {
		err = errors.Join(err, os.Link(filepath.Join(stage, file.Name), filepath.Join(sibling, file.Name)))
	}
	for _, entry := range others {
		err = errors.Join(err, os.Link(filepath.Join(dir, entry.Name()), filepath.Join(sibling, entry.Name())))
	}
	if err != nil || exchange(dir, sibling) != nil {
		outfile.RemoveStage(sibling)
		return "", false
	}
	return sibling, true
}

// inOrderOfArrival puts MainFile first among the names, and KeyFile last.
func inOrderOfArrival(names []string) []string {
	rank := map[string]int{MainFile: -1, KeyFile: 1}
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return rank[a] - rank[b] })
}

// moveIn replaces the old files one by one, and undoes that on an error. It moves them into the
// stage, since Windows would not delete a mapped one. KeyFile goes first and returns last, so a
// mixture never builds; MainFile, which lists the data files, is there whenever they are.
func moveIn(dir, stage string, files []File, old []string) error {
	type move struct{ from, to string }
	var moves []move
	for _, name := range slices.Backward(inOrderOfArrival(old)) {
		moves = append(moves, move{filepath.Join(dir, name), filepath.Join(stage, "old-"+name)})
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	for _, name := range inOrderOfArrival(names) {
		moves = append(moves, move{filepath.Join(stage, name), filepath.Join(dir, name)})
	}
	for done, m := range moves {
		if err := rename(m.from, m.to); err != nil {
			for _, m := range slices.Backward(moves[:done]) {
				err = errors.Join(err, os.Rename(m.to, m.from))
			}
			return err
		}
	}
	return nil
}
