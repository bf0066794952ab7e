package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDigestFollowsWhatCanChangeTheOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(path, text string) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	const pass = "package pass\n\nimport _ \"embed\"\n\n//go:embed rt/rt.go\nvar rt string\n\nconst N = 1\n"
	write("go.mod", "module m\n\ngo 1.24\n")
	write("main.go", "package main\n\nimport _ \"m/pass\"\n")
	write("pass/pass.go", pass)
	write("pass/rt/rt.go", "package rt\n")
	before, err := digest(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range []struct {
		name, path, text string
		counts           bool
	}{
		{"a comment", "pass/pass.go", "// Package pass is new.\n" + pass, false},
		{"line ends", "pass/rt/rt.go", "package rt\r\n", false},
		{"a test", "pass/pass_windows_test.go", "package pass\n", false},
		{"a package that is not imported", "tool/tool.go", "package tool\n", false},
		{"an imported constant", "pass/pass.go", strings.Replace(pass, "1", "2", 1), true},
		{"a comment that is embedded", "pass/rt/rt.go", "// Package rt is copied.\npackage rt\n", true},
		{"a file for another system", "pass/pass_windows.go", "package pass\n", true},
	} {
		write(edit.path, edit.text)
		after, err := digest(".")
		if err != nil || (after != before) != edit.counts {
			t.Errorf("%s: the digest went from %.4x to %.4x (%v)", edit.name, before, after, err)
		}
		before = after
	}
}
