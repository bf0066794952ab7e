package onnxc_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/onnxc/onnxc/"

// mayImport lists, for each stage, the folders of this module that its packages may import.
var mayImport = map[string][]string{
	"rt":        {"rt"},
	"ir":        {"ir", "rt/kernels"},
	"frontend":  {"frontend", "ir", "rt/kernels", "internal/outfile"},
	"tokenizer": {"tokenizer", "frontend/automaton", "internal/pkgdir", "internal/prune"},
	"passes":    {"ir"},
	"codegen":   {"codegen", "ir", "rt", "internal/pkgdir", "internal/prune"},
}

func isWithin(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

func TestImportsFollowThePipeline(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		stage, _, _ := strings.Cut(importer, "/")
		checked[stage] = true
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if !ours {
				continue
			}
			if isWithin(imported, "internal/testing") && !isWithin(importer, "internal/testing") {
				t.Errorf("%s imports the test equipment in %s", importer, imported)
			}
			allowed, limited := mayImport[stage]
			if limited && !slices.ContainsFunc(allowed, func(folder string) bool { return isWithin(imported, folder) }) {
				t.Errorf("%s imports %s, but may import only %v", importer, imported, allowed)
			}
		}
	}
	for stage := range mayImport {
		if !checked[stage] {
			t.Errorf("there is no folder %s", stage)
		}
	}
}
