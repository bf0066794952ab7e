package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/tiers"
)

// emulateAll asks for emulation even of the tiers that the host has.
var emulateAll = os.Getenv("ONNXC_EMULATE") != ""

// selfChecker is one program that checks many models, for an emulator may take long to start and
// have no standard input. It runs itself again under the GODEBUG that it is given.
const selfChecker = `package main

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"

IMPORTS)

func main() {
	if len(os.Args) > 1 && os.Getenv("GODEBUG") != os.Args[1] {
		self, _ := os.Executable()
		panic(syscall.Exec(self, os.Args, []string{"GODEBUG=" + os.Args[1]}))
	}
	os.Args = os.Args[:1]
	m, err := p0.New()
	if err != nil {
		panic(err)
	}
	fmt.Println("backend", m.Backend())
	testing.Main(regexp.MatchString, []testing.InternalTest{
TESTS	}, nil, nil)
}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeSelfChecker makes a module of the folders' packages, with their tests as ordinary code.
func writeSelfChecker(t *testing.T, folders []testfolder.Folder) (dir string) {
	dir = t.TempDir()
	var imports, tests strings.Builder
	for i, folder := range folders {
		name := fmt.Sprint("p", i)
		result, err := onnxc.Compile(folder.Model, onnxc.Options{Dir: filepath.Join(dir, name), WithTest: folder.Dir})
		must(t, err)
		for _, file := range result.Files {
			if base, isTest := strings.CutSuffix(file, "_test.go"); isTest {
				must(t, os.Rename(filepath.Join(result.Dir, file), filepath.Join(result.Dir, base+"check.go")))
			}
		}
		fmt.Fprintf(&imports, "\t%q\n", "checker/"+name)
		fmt.Fprintf(&tests, "\t\t{Name: %q, F: %s.TestModel},\n", folder.Name, name)
	}
	source := strings.NewReplacer("IMPORTS", imports.String(), "TESTS", tests.String()).Replace(selfChecker)
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o666))
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module checker\n\ngo 1.24\n"), 0o666))
	return dir
}

func buildSelfChecker(t *testing.T, dir, arch string) (program string) {
	program = filepath.Join(t.TempDir(), "checker")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-gcflags=checker/...=-dwarf=false", "-o", program)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// useEVEX respells AVX-VNNI's instructions, which no emulator has, as AVX-512's on the same registers.
func useEVEX(t *testing.T, dir string) {
	respell := func(pattern string, old *regexp.Regexp, replacement func(string) string) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, []byte(old.ReplaceAllStringFunc(string(text), replacement)), 0o666))
		}
	}
	respell("*/kernels_amd64.s", regexp.MustCompile(`LONG .* // \{vex\} .*`), func(line string) string {
		encoding, spelling, _ := strings.Cut(line, " // {vex} ")
		instruction := strings.ToUpper(strings.ReplaceAll(spelling, "%ymm", "Y"))
		if continuesMacro := strings.HasSuffix(encoding, `\`); continuesMacro {
			return instruction + ` \`
		}
		return instruction
	})
	respell("*/kernels_amd64.go", regexp.MustCompile(`has\(newest, avxVNNI\)`), func(test string) string {
		return test + " || has(further, avx512VNNI)"
	})
}

func TestEveryTier(t *testing.T) {
	root := zoo(t)
	var paths []string
	for _, path := range append(models("gtcrn_int8 yunet minilm_int8"), "cases") {
		paths = append(paths, filepath.Join(root, path))
	}
	folders, err := testfolder.Find(paths...)
	must(t, err)
	dir := writeSelfChecker(t, folders)
	programs := map[string]string{"amd64": buildSelfChecker(t, dir, "amd64"), "arm64": buildSelfChecker(t, dir, "arm64")}

	// A command that runs a static amd64 program on a processor with AVX-512 and VNNI.
	iceLake := strings.Fields(os.Getenv("ONNXC_AVX512_EMULATOR"))
	for _, tier := range []struct {
		target.Machine
		arch, godebug string
		emulator      []string
	}{
		{target.Portable, runtime.GOARCH, "cpu.all=off", nil},
		{target.AVX2, "amd64", "cpu.avx512f=off,onnxcdot=0", []string{"qemu-x86_64", "-cpu", "max"}},
		{target.AVX512, "amd64", "onnxcdot=0", iceLake},
		{target.AVX512VNNI, "amd64", "", iceLake},
		{target.AVX2VNNI, "amd64", "cpu.avx512f=off", iceLake},
		{target.NEON, "arm64", "", []string{"qemu-aarch64", "-cpu", "cortex-a53"}},
		{target.NEONDot, "arm64", "", []string{"qemu-aarch64", "-cpu", "neoverse-n1"}},
		{target.NEONI8MM, "arm64", "", []string{"qemu-aarch64", "-cpu", "max"}},
	} {
		t.Run(tier.Name, func(t *testing.T) {
			program, godebug, emulator := programs[tier.arch], tier.godebug, tier.emulator
			onHost := slices.IndexFunc(tiers.OnHost(), func(host tiers.Tier) bool { return host.Machine == tier.Machine })
			switch {
			case tier.Machine == target.Portable && runtime.GOARCH != "amd64":
				program, emulator = programs["amd64"], []string{"qemu-x86_64"}
			case tier.Machine == target.Portable:
			case onHost >= 0 && !emulateAll:
				godebug, emulator = tiers.OnHost()[onHost].GODEBUG, nil
			case len(emulator) == 0:
				t.Skip("this processor lacks the tier: set ONNXC_AVX512_EMULATOR")
			case tier.Machine == target.AVX2VNNI:
				useEVEX(t, dir)
				program = buildSelfChecker(t, dir, "amd64")
			}
			// QEMU passes the environment on, so there the program need not run itself again.
			line, env := append(slices.Clone(emulator), program, godebug), "GODEBUG="+godebug
			cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
			cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env)
			output, err := cmd.CombinedOutput()
			if words := strings.Join(strings.Fields(string(output)), " "); err != nil || !strings.HasSuffix(words, "backend "+tier.Name+" PASS") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
