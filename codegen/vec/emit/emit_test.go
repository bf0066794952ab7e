package emit_test

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/emit"
	"github.com/onnxc/onnxc/codegen/vec/vmath"
)

var kernels = []vec.Kernel{{Name: "squash", Doc: "squash applies tanh.\n\n\tindented\x00", Pointers: 1, Ints: 1, Body: func(b *vec.Builder) {
	b.ForLanes(b.Int(0), func(i, n vec.Int) {
		p := b.Pointer(0).Index(i, 4)
		b.StoreN(p, vmath.Tanh(b, b.LoadN(p, n)), n)
	})
}}}

var standardLibrary = importer.ForCompiler(token.NewFileSet(), "source", nil)

// check type-checks the files that a platform selects, and counts its assembly files.
func check(t *testing.T, files []emit.File, arch string, tags ...string) (assembly int, err error) {
	context := build.Default
	context.GOARCH, context.BuildTags = arch, tags
	set := token.NewFileSet()
	var parsed []*ast.File
	for _, file := range files {
		context.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file.Data)), nil }
		if selected, err := context.MatchFile(".", file.Name); err != nil {
			t.Fatal(err)
		} else if !selected {
			continue
		}
		if strings.HasSuffix(file.Name, ".s") {
			assembly++
			continue
		}
		if formatted, err := format.Source(file.Data); err != nil || !bytes.Equal(formatted, file.Data) {
			t.Fatalf("%s is not as gofmt would have it (%v):\n%s", file.Name, err, file.Data)
		}
		syntax, err := parser.ParseFile(set, file.Name, file.Data, 0)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, syntax)
	}
	_, err = (&types.Config{Importer: standardLibrary, Sizes: types.SizesFor("gc", arch)}).Check("model", set, parsed, nil)
	return assembly, err
}

func TestEveryChoiceOfTargetsSuitsEveryPlatform(t *testing.T) {
	for choice := 1; choice < 16; choice++ {
		targets := emit.Targets{AVX2: choice&1 != 0, NEON: choice&2 != 0, Portable: choice&4 != 0, AVX512: choice&8 != 0}
		for count := range 2 {
			files, err := emit.Files(kernels[:count], emit.Options{Package: "model", Header: "Code generated. DO NOT EDIT.", Targets: targets})
			if err != nil {
				t.Fatal(err)
			}
			for arch, want := range map[string]bool{"amd64": targets.AVX2 || targets.AVX512, "arm64": targets.NEON, "riscv64": false} {
				if assembly, err := check(t, files, arch); err != nil || (assembly > 0) != want {
					t.Errorf("%+v on %s: %d assembly files, error %v", targets, arch, assembly, err)
				}
				if assembly, err := check(t, files, arch, "purego"); err != nil || assembly > 0 {
					t.Errorf("%+v on %s with purego: %d assembly files, error %v", targets, arch, assembly, err)
				}
			}
			if _, err := check(t, files, "s390x"); err == nil || !strings.Contains(err.Error(), "little-endian") {
				t.Errorf("%+v on a big-endian processor: %v", targets, err)
			}
		}
	}
}

func TestParseTargets(t *testing.T) {
	for list, want := range map[string]emit.Targets{
		"": emit.AllTargets, "neon purego": {NEON: true, Portable: true}, "avx2": {AVX2: true}, "avx512": {AVX512: true},
		"native": emit.NativeTargets(),
	} {
		if got, err := emit.ParseTargets(strings.Fields(list)); err != nil || got != want {
			t.Errorf("%q gives %+v, %v; want %+v", list, got, err, want)
		}
	}
	if _, err := emit.ParseTargets([]string{"sse"}); err == nil || !strings.Contains(err.Error(), `"sse"`) {
		t.Errorf("an unknown target gives %v", err)
	}
}
