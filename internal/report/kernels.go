package report

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
)

// Kernel is a function that the generated package computes with.
type Kernel struct {
	Name string `json:"name"`
	// Vector tells a kernel generated for this model from a general one in portable Go.
	Vector bool `json:"vector"`
	// Instructions is the length of its assembly for the first target that has any.
	Instructions int `json:"instructions"`
	// SourceBytes is the size of that assembly or else of its Go function, without callees.
	SourceBytes int      `json:"source_bytes"`
	Steps       int      `json:"steps"` // that call it
	Nodes       []string `json:"nodes"` // the ONNX nodes that need it
	// Nanos is its time in a run, if that was measured.
	Nanos float64 `json:"ns,omitempty"`
}

// step is one call of a kernel.
type step struct {
	Kernel string  `json:"kernel"`
	Nanos  float64 `json:"ns"`

	source *plan.Step
}

func kernelName(s *plan.Step) (name string, vector bool) {
	switch action := s.Action.(type) {
	case *plan.Launch:
		return action.Kernel, true
	case *plan.Call:
		return action.Func, false
	case *plan.Copy:
		return "CopyStrided", false
	}
	return "", false
}

// kernelsOf returns the plan's kernels in order of first use, and the steps that call them.
func kernelsOf(p *Package) (kernels []*Kernel, steps []step) {
	sizes, byName := codeSizes(p.Files), map[string]*Kernel{}
	type need struct {
		kernel string
		origin ir.Origin
	}
	seen := map[need]bool{}
	kernels, steps = []*Kernel{}, []step{}
	plan.Walk(p.Plan.Steps, func(s *plan.Step) {
		name, vector := kernelName(s)
		if name == "" {
			return
		}
		k := byName[name]
		if k == nil {
			size := sizes[strings.ToLower(name)]
			k = &Kernel{Name: name, Vector: vector, Instructions: size.instructions, SourceBytes: size.bytes, Nodes: []string{}}
			kernels, byName[name] = append(kernels, k), k
		}
		k.Steps++
		k.Nanos += p.Nanos[s]
		for _, origin := range s.Origins {
			if !seen[need{name, origin}] {
				k.Nodes, seen[need{name, origin}] = append(k.Nodes, origin.Name), true
			}
		}
		steps = append(steps, step{name, p.Nanos[s], s})
	})
	return kernels, steps
}

type codeSize struct{ instructions, bytes int }

// codeSizes measures the functions of a generated package, by their names in lower case.
func codeSizes(files map[string][]byte) map[string]codeSize {
	sizes := map[string]codeSize{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch path.Ext(name) {
		case ".s":
			for function, size := range assemblySizes(files[name]) {
				if sizes[function].instructions == 0 {
					sizes[function] = size
				}
			}
		case ".go":
			// The compiler has just formatted the file, so it parses.
			file, _ := parser.ParseFile(token.NewFileSet(), name, files[name], parser.SkipObjectResolution)
			for _, declaration := range file.Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil {
					function, size := strings.ToLower(f.Name.Name), int(f.End()-f.Pos())
					if sizes[function].instructions == 0 {
						sizes[function] = codeSize{bytes: max(size, sizes[function].bytes)}
					}
				}
			}
		}
	}
	return sizes
}

func assemblySizes(text []byte) map[string]codeSize {
	sizes, function := map[string]codeSize{}, ""
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte("TEXT ·")); ok {
			name, _, _ := strings.Cut(string(rest), "(")
			function = strings.ToLower(strings.TrimSuffix(name, "SIMD"))
		} else if code := bytes.TrimSpace(line); line[0] == '\t' && len(code) > 0 && code[0] != '/' {
			sizes[function] = codeSize{sizes[function].instructions + 1, sizes[function].bytes + len(line)}
		}
	}
	return sizes
}
