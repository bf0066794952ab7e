// Command cycles prints llvm-mca's estimate for the hot loops of the kernels, on processors
// that need not be at hand, as a Markdown table.
//
//	go run ./internal/testing/cycles
//
// It compiles a small model for each kind of loop, disassembles the binary, and compares each
// loop's cycles with those of its multiply instructions alone.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// subject is a model whose time goes into one kernel.
type subject struct {
	name, model, kernel string
	integer             bool
}

var subjects = []subject{
	{name: "float32", kernel: "matmul_1", model: `input x float32[120, 384]
		const f float32[384, 384]
		w = Sin(f)
		y = MatMul(x, w)
		output y`},
	{name: "int8", kernel: "matmulInteger_1", integer: true, model: `input x uint8[120, 384]
		const f float32[384, 384]
		const scale float32[] 0.01
		const zero int8[] 0
		w = QuantizeLinear(f, scale, zero)
		y = MatMulInteger(x, w)
		output y`},
	{name: "attention", kernel: "attention_1", model: `opset 23
		input q float32[1, 4, 384, 64]
		input k float32[1, 4, 384, 64]
		input v float32[1, 4, 384, 64]
		y = Attention(q, k, v)
		output y`},
}

// processor is one of llvm-mca's, and the multiply instructions of the tier that it runs.
type processor struct {
	name, arch, tier string
	floats, bytes    *regexp.Regexp
}

var (
	wideFloats, wideBytes = regexp.MustCompile(`^vfmadd.*%zmm`), regexp.MustCompile(`^vpdpbusd.*%zmm`)
	armFloats, armBytes   = regexp.MustCompile(`^fmla`), regexp.MustCompile(`^sdot`)

	processors = []processor{
		{"znver4", "amd64", "avx512+vnni", wideFloats, wideBytes},
		{"icelake-server", "amd64", "avx512+vnni", wideFloats, wideBytes},
		{"sapphirerapids", "amd64", "avx512+vnni", wideFloats, wideBytes},
		{"alderlake", "amd64", "avx2+vnni", regexp.MustCompile(`^vfmadd.*%ymm`), regexp.MustCompile(`vpdpbusd.*%ymm`)},
		{"neoverse-n1", "arm64", "neon+dot", armFloats, armBytes},
		{"neoverse-v2", "arm64", "neon+dot", armFloats, armBytes},
		{"neoverse-v2", "arm64", "neon+i8mm", armFloats, regexp.MustCompile(`^u?smmla`)},
	}
)

func main() {
	var tools llvm
	flag.StringVar(&tools.suffix, "suffix", "-19", "what follows the names llvm-mca and llvm-objdump")
	listing := flag.Bool("v", false, "print each loop too")
	flag.Parse()
	if err := run(context.Background(), tools, *listing); err != nil {
		fmt.Fprintln(os.Stderr, "cycles:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, tools llvm, listing bool) error {
	fmt.Println("| processor | tier | loop | instructions | multiplies | cycles | multiplies alone | rate |\n|---|---|---|---:|---:|---:|---:|---:|")
	for _, arch := range []string{"amd64", "arm64"} {
		loops, err := loopsOfSubjects(ctx, tools, arch)
		if err != nil {
			return err
		}
		for _, p := range processors {
			for i := 0; p.arch == arch && i < len(subjects); i++ {
				if err := p.report(ctx, tools, subjects[i], loops[i], listing); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// loopsOfSubjects returns the innermost loops of each subject's kernel, in all of its versions.
func loopsOfSubjects(ctx context.Context, tools llvm, arch string) (loops [][]loop, err error) {
	dir, err := os.MkdirTemp("", "onnxc-cycles-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	w, err := harness.New(harness.Options{Dir: dir, Env: []string{"GOOS=linux", "GOARCH=" + arch, "CGO_ENABLED=0"}})
	if err != nil {
		return nil, err
	}
	for _, s := range subjects {
		if _, err := w.Add(onnxtext.Parse(s.model), compile.Options{Level: 2, Package: "of_" + s.name}); err != nil {
			return nil, err
		}
	}
	if err := w.Build(ctx); err != nil {
		return nil, err
	}
	for _, s := range subjects {
		symbol := harness.Module + "/of_" + s.name + "." + s.kernel + "SIMD.abi0"
		found, err := tools.innermostLoops(ctx, filepath.Join(dir, "main0", "main0.exe"), symbol, arch)
		if err != nil {
			return nil, err
		}
		loops = append(loops, found)
	}
	return loops, nil
}

// report prints a row for each loop of products: one in which multiplies outnumber all else.
func (p processor) report(ctx context.Context, tools llvm, s subject, loops []loop, listing bool) error {
	multiply := p.floats
	if s.integer {
		multiply = p.bytes
	}
	var rows []string
	for _, l := range loops {
		multiplies := slices.DeleteFunc(slices.Clone(l), func(line string) bool { return !multiply.MatchString(line) })
		if 2*len(multiplies) <= len(l) {
			continue
		}
		whole, err := tools.cycles(ctx, l, p)
		if err != nil {
			return err
		}
		alone, err := tools.cycles(ctx, multiplies, p)
		if err != nil {
			return err
		}
		row := fmt.Sprintf("| %s | %s | %s | %d | %d | %.1f | %.1f | %.0f%% |", p.name, p.tier, s.name, len(l), len(multiplies), whole, alone, 100*alone/whole)
		if slices.Contains(rows, row) {
			continue
		}
		rows = append(rows, row)
		fmt.Println(row)
		if listing {
			fmt.Fprintln(os.Stderr, l)
		}
	}
	if rows == nil {
		return fmt.Errorf("the %s kernel has no loop of products for %s", s.name, p.name)
	}
	return nil
}
