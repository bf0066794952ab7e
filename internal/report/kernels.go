package report

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/pkgdir"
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
	kernel *Kernel
}

func kernelName(s *plan.Step) (name string, vector bool) {
	switch action := s.Action.(type) {
	case *plan.Launch:
		return action.Kernel, true
	case *plan.Call:
		return string(action.Func), false
	case *plan.Copy:
		return "CopyStrided", false
	}
	return "", false
}

// kernelsOf returns the plan's kernels in order of first use, and the steps that call them.
func kernelsOf(p *plan.Plan, files []pkgdir.File) (kernels []*Kernel, steps []step) {
	sizes, byName := codeSizes(files), map[string]*Kernel{}
	type need struct {
		kernel string
		origin ir.Origin
	}
	seen := map[need]bool{}
	kernels, steps = []*Kernel{}, []step{}
	plan.Walk(p.AllSteps(), func(s *plan.Step) {
		name, vector := kernelName(s)
		if name == "" {
			return
		}
		k := byName[name]
		if k == nil {
			size := sizes[name]
			if !vector {
				size = sizes[codegen.RuntimeName(name)]
			}
			k = &Kernel{Name: name, Vector: vector, Instructions: size.instructions, SourceBytes: size.bytes, Nodes: []string{}}
			kernels = append(kernels, k)
			byName[name] = k
		}
		k.Steps++
		for _, origin := range s.Origins {
			if !seen[need{name, origin}] {
				seen[need{name, origin}] = true
				k.Nodes = append(k.Nodes, origin.Name)
			}
		}
		steps = append(steps, step{Kernel: name, source: s, kernel: k})
	})
	return kernels, steps
}

// SetTimes records the time in a run of each step of a package compiled with the same options.
func (r *Report) SetTimes(steps []codegen.StepInfo, times []time.Duration) error {
	if len(times) != len(steps) || !slices.EqualFunc(r.steps, steps, func(ours step, theirs codegen.StepInfo) bool { return ours.Kernel == theirs.Kernel }) {
		return errors.New("the package that was timed has other steps; did the model change meanwhile?")
	}
	for i, spent := range times {
		r.steps[i].Nanos = float64(spent)
		r.steps[i].kernel.Nanos += float64(spent)
	}
	return nil
}

type codeSize struct{ instructions, bytes int }

// codeSizes measures the functions of a generated package. A function with assembly has the size of that.
func codeSizes(files []pkgdir.File) map[string]codeSize {
	sizes := map[string]codeSize{}
	for _, source := range files {
		switch path.Ext(source.Name) {
		case ".s":
			for function, size := range assemblySizes(slices.Concat(source.Chunks...)) {
				if sizes[function].instructions == 0 {
					sizes[function] = size
				}
			}
		case ".go":
			// The compiler has just formatted the file, so it parses.
			file, _ := parser.ParseFile(token.NewFileSet(), source.Name, slices.Concat(source.Chunks...), parser.SkipObjectResolution)
			for _, declaration := range file.Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil {
					function, size := f.Name.Name, int(f.End()-f.Pos())
					if sizes[function].instructions == 0 {
						sizes[function] = codeSize{bytes: max(size, sizes[function].bytes)}
					}
				}
			}
		}
	}
	return sizes
}

// assemblySizes measures the functions of a .s file. A macro counts as the instructions that it stands for.
func assemblySizes(text []byte) map[string]codeSize {
	sizes, macros := map[string]codeSize{}, map[string]codeSize{}
	current, name := sizes, ""
	firstWord := func(text string) string {
		return strings.FieldsFunc(text, func(r rune) bool { return r == '(' || unicode.IsSpace(r) })[0]
	}
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, "TEXT ·"); ok {
			current, name = sizes, strings.TrimSuffix(firstWord(rest), "SIMD")
		} else if rest, ok := strings.CutPrefix(line, "#define "); ok {
			current, name = macros, firstWord(rest)
		} else if code := strings.TrimSpace(line); line[0] == '\t' && code != "" && code[0] != '/' {
			size := current[name]
			size.instructions += max(macros[firstWord(code)].instructions, 1)
			size.bytes += len(line)
			current[name] = size
		}
	}
	return sizes
}
