package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func note(path, text string) File {
	return File{Path: path, Kind: Marked("a note", "note:"), Contents: strings.NewReader("note:" + text)}
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

func wantEntries(t *testing.T, count int) {
	t.Helper()
	if entries, err := os.ReadDir("."); len(entries) != count {
		t.Errorf("the folder holds %v, want %d entries: %v", entries, count, err)
	}
}

func TestOnlyItsOwnKindIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("empty", nil, 0o600), os.WriteFile("short", []byte("no"), 0o666), os.Mkdir("folder", 0o777)))
	must(t, Write(note("empty", "first"), note("new", "first")))
	for path, words := range map[string]string{"short": "short is in the way, and is not a note", "folder": "not a regular file"} {
		if err := Write(note("new", "second"), note(path, "second")); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	wantText(t, "empty", "note:first")
	wantText(t, "new", "note:first")
	wantText(t, "short", "no")
	wantEntries(t, 4)
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Write(note("a", "first")))
	closed, err := os.Open("a")
	must(t, errors.Join(err, closed.Close()))
	if err := Write(note("a", "second"), File{Path: "b", Contents: closed}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
	wantText(t, "a", "note:first")
	wantEntries(t, 1)
}

// TestEveryStepOfAReplacement makes each rename fail in turn.
func TestEveryStepOfAReplacement(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Write(note("kept", "old"), note("dropped", "old")))
	t.Cleanup(func() { rename = os.Rename })
	for failing := 0; ; failing++ {
		step := 0
		rename = func(from, to string) error {
			if step++; step > failing {
				return errors.New("the disk fails")
			}
			return os.Rename(from, to)
		}
		err := Replace([]File{note("added", "new"), note("kept", "new")}, func() ([]string, error) { return []string{"kept", "dropped"}, nil })
		wantEntries(t, 2)
		if err == nil {
			break
		}
		wantText(t, "kept", "note:old")
		wantText(t, "dropped", "note:old")
	}
	wantText(t, "kept", "note:new")
	wantText(t, "added", "note:new")
}

// On Windows, a mapped file can be moved, but neither deleted nor replaced.
func TestAMappedFileIsMovedAside(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Write(note("a", "first")))
	t.Cleanup(func() { rename, removeAll = os.Rename, os.RemoveAll })
	mapped := "a"
	rename = func(from, to string) error {
		if to == mapped {
			return fs.ErrPermission
		}
		if from == mapped {
			mapped = to
		}
		return os.Rename(from, to)
	}
	removeAll = func(dir string) error {
		if filepath.Dir(mapped) == filepath.Clean(dir) {
			return fs.ErrPermission
		}
		return os.RemoveAll(dir)
	}
	must(t, Write(note("a", "second")))
	wantText(t, "a", "note:second")
	wantText(t, mapped, "note:first")
	mapped = ""
	must(t, Write(note("a", "third")))
	wantEntries(t, 1)
}
