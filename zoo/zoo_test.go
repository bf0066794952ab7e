package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onnxc/onnxc/internal/testfolder"
)

func newZoo(t *testing.T, checkout string) *zoo {
	z, err := open(t.TempDir(), checkout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(z.unlock)
	return z
}

func write(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func TestDownload(t *testing.T) {
	const contents, path = "a model", "trained/net/model.onnx"
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/right":
			_, _ = w.Write([]byte(contents))
		case "/moved":
			http.Redirect(w, r, "/right", http.StatusFound)
		case "/other":
			_, _ = w.Write([]byte("<html>"))
		case "/cut":
			w.Header().Set("Content-Length", "100")
			_, _ = w.Write([]byte(contents))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for _, c := range []struct {
		name, sources, inZoo, inStandIn string
		requests                        int32
		complaint                       string
	}{
		{name: "new", sources: "right", requests: 1},
		{name: "redirected", sources: "moved", requests: 2},
		{name: "third source", sources: "gone other right", requests: 3},
		{name: "already there", sources: "right", inZoo: contents},
		{name: "half written", sources: "right", inZoo: contents[:3], requests: 1},
		{name: "stand-in", sources: "right", inStandIn: contents},
		{name: "wrong stand-in", sources: "right", inStandIn: "another", complaint: "model.onnx: its 7 bytes have the SHA-256"},
		{name: "gone", sources: "gone", requests: 1, complaint: "404 Not Found\nto do without this download, put the file at $ONNXC_ZOO_DOWNLOADS/" + path},
		{name: "other bytes", sources: "other", requests: 1, complaint: "/other: its 6 bytes have the SHA-256"},
		{name: "cut short", sources: "cut", requests: 1, complaint: "unexpected EOF"},
	} {
		t.Run(c.name, func(t *testing.T) {
			z, standIn := newZoo(t, ""), t.TempDir()
			d := download{path: path, sha256: fmt.Sprintf("%x", sha256.Sum256([]byte(contents)))}
			for source := range strings.FieldsSeq(c.sources) {
				d.sources = append(d.sources, server.URL+"/"+source)
			}
			for dir, text := range map[string]string{z.dir: c.inZoo, standIn: c.inStandIn} {
				if text != "" {
					write(t, filepath.Join(dir, path), text)
				}
			}
			requests.Store(0)
			err := z.download(t.Context(), d, standIn)
			got, missing := os.ReadFile(z.path(path))
			if c.complaint == "" && (err != nil || string(got) != contents) {
				t.Errorf("got %q and %v", got, err)
			}
			if c.complaint != "" && (missing == nil || !strings.Contains(fmt.Sprint(err), c.complaint)) {
				t.Errorf("got %q and %v, want no file and %q", got, err, c.complaint)
			}
			if n := requests.Load(); n != c.requests {
				t.Errorf("made %d requests, want %d", n, c.requests)
			}
		})
	}
}

func TestDownloadsArePinned(t *testing.T) {
	pinned := regexp.MustCompile(`^https://github\.com/[^/]+/[^/]+/raw/[0-9a-f]{10,40}/|^npm:.+@\d+\.\d+\.\d+:`)
	for _, d := range downloads() {
		if len(d.sha256) != 64 || len(d.sources) == 0 || !filepath.IsLocal(d.path) {
			t.Errorf("bad row %v", d)
		}
		for _, source := range d.sources {
			if !pinned.MatchString(source) {
				t.Errorf("%s names no commit or version", source)
			}
		}
	}
}

func TestAPartIsBuiltWhenStale(t *testing.T) {
	z := newZoo(t, t.TempDir())
	source := filepath.Join(z.checkout, "scripts", "export.py")
	builds, outcome := 0, error(nil)
	p := part{name: "p", folders: []string{"set"}, sources: []string{"scripts"}, build: func(context.Context) error {
		builds++
		return errors.Join(os.Mkdir(z.path("set"), 0o777), outcome) // fails on what an earlier build left
	}}
	for _, step := range []struct {
		name   string
		change func()
		builds int
	}{
		{"at first", func() { write(t, source, "1") }, 1},
		{"unchanged", func() {}, 0},
		{"a new source", func() { write(t, source, "2") }, 1},
		{"a new recipe", func() { p.recipe = []string{"onnx=2"} }, 1},
		{"a failure", func() { outcome = errors.Join(os.Remove(z.path("set")), errors.New("killed")) }, 1},
		{"after the failure", func() { outcome = nil }, 1},
		{"unchanged again", func() {}, 0},
	} {
		builds = 0
		step.change()
		if err := z.update(t.Context(), p); !errors.Is(err, outcome) || builds != step.builds {
			t.Errorf("%s: %d builds and %v, want %d and %v", step.name, builds, err, step.builds, outcome)
		}
	}
}

func TestAnotherFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "models", "mine.onnx"), "")
	_, err := open(dir, "")
	if entries, _ := os.ReadDir(dir); !strings.Contains(fmt.Sprint(err), "not a zoo") || len(entries) != 1 {
		t.Errorf("got %v, and left %v", err, entries)
	}
}

func TestStoredCasesAreTestFolders(t *testing.T) {
	z := newZoo(t, "..")
	if err := z.copyCases(); err != nil {
		t.Fatal(err)
	}
	for _, set := range []string{"cases", "faults", "unsolved", "quantizing"} {
		entries, _ := os.ReadDir(z.path(set))
		if folders, err := testfolder.Find(z.path(set)); err != nil || len(folders) != len(entries) {
			t.Errorf("%s: %d test folders among %d entries: %v", set, len(folders), len(entries), err)
		}
	}
}
