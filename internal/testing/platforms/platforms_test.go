package platforms

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
)

// full asks for every platform and model, not just the quick part.
var full = os.Getenv("ONNXC_FULL") != ""

func zoo(t *testing.T) string {
	root := os.Getenv("ONNXC_ZOO")
	if root == "" {
		t.Skip("building for other platforms is part of the full run: set ONNXC_ZOO")
	}
	return root
}

const program = `package main

import (
	"context"

	"harness/embedded"
	"harness/external"
)

func main() {
	if m, err := embedded.New(); err == nil {
		_ = m.Run(context.Background(), &embedded.Inputs{}, &embedded.Outputs{})
	}
	if m, err := external.New(external.WithWeightsFile("weights")); err == nil {
		_ = m.Run(context.Background(), &external.Inputs{}, &external.Outputs{})
	}
}
`

func TestOnePackageBuildsEverywhere(t *testing.T) {
	root := zoo(t)
	w, err := harness.New(harness.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	for name, options := range map[string]compile.Options{
		"gtcrn_int8": {Level: 2, Package: "embedded"},
		"mnist":      {Level: 2, Package: "external", External: true},
	} {
		model, err := onnx.Load(filepath.Join(root, "models", name, "model.onnx"))
		if err == nil {
			_, err = w.Add(model, options)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.WriteFile("program/main.go", program); err != nil {
		t.Fatal(err)
	}
	build := func(platform string) (string, error) {
		system, processor, _ := strings.Cut(platform, "/")
		cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "program.exe", "./program")
		cmd.Dir = w.Dir
		cmd.Env = append(cmd.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	platforms := []string{"linux/amd64", "linux/arm64", "linux/arm", "linux/386", "windows/amd64", "js/wasm"}
	if full { // Each platform costs a build of the standard library.
		platforms = append(platforms, "linux/riscv64", "darwin/arm64", "wasip1/wasm")
	}
	for _, platform := range platforms {
		t.Run(platform, func(t *testing.T) {
			if output, err := build(platform); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	if !full {
		return
	}
	t.Run("big-endian", func(t *testing.T) {
		if output, err := build("linux/s390x"); err == nil || !strings.Contains(output, "needs a little-endian processor") {
			t.Errorf("the build must fail and say why; got %v\n%s", err, output)
		}
	})
}

func models(names string) (folders []string) {
	for name := range strings.FieldsSeq(names) {
		folders = append(folders, "models/"+name)
	}
	return folders
}

func TestResultsOnOtherProcessors(t *testing.T) {
	zoo(t)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	quick := append(models("gtcrn_int8 mnist"), "cases/activations_at_large_inputs", "cases/nan_propagates",
		"cases/matmul_integer_extremes", "cases/quantize_ties_and_saturation")
	some := models("gtcrn_int8 silero_vad yunet mnist minilm_int8")
	all := slices.Concat(some, models(`gtcrn gtcrn_raw magika ultraface reachy_fk_qdq basic_pitch dtln_1 ppocr_det
		fastenhancer squeezenet_fp16 nnsplit_en skl_linear`))
	for _, platform := range []struct {
		name, env string
		emulator  []string
		folders   []string
	}{
		{"arm64", "GOOS=linux GOARCH=arm64", []string{"qemu-aarch64", "-cpu", "neoverse-n1"}, all},
		{"cortex-a53", "GOOS=linux GOARCH=arm64", []string{"qemu-aarch64", "-cpu", "cortex-a53"}, some},
		{"arm", "GOOS=linux GOARCH=arm", []string{"qemu-arm"}, some},
		{"nehalem", "GOOS=linux GOARCH=amd64 GOAMD64=v1", []string{"qemu-x86_64", "-cpu", "Nehalem"}, some},
		{"386", "GOOS=linux GOARCH=386", nil, some}, // on an x86 host: Go's threads crash under qemu-i386 7.2
		{"wasm", "GOOS=js GOARCH=wasm", []string{filepath.Join(strings.TrimSpace(string(goroot)), "lib", "wasm", "go_js_wasm_exec")}, some},
	} {
		t.Run(platform.name, func(t *testing.T) {
			build := harness.Options{Env: strings.Fields(platform.env + " CGO_ENABLED=0"), Exec: platform.emulator}
			verify(t, build, nil, quick, platform.folders)
		})
	}
	// The quantised convolutions of resnet18_qdq have kernels that only other tiers call.
	t.Run("wasm-simd", func(t *testing.T) {
		verify(t, harness.UnderNode(""), []string{"wasm"}, append(quick, "models/resnet18_qdq"), append(all, "models/resnet18_qdq"))
	})
}

// verify runs the zoo's quick folders or, in a full run, the others and its cases.
func verify(t *testing.T, build harness.Options, targets, quick, others []string) {
	paths := slices.Clone(quick)
	if full {
		paths = append(slices.Clone(others), "cases")
	}
	for i := range paths {
		paths[i] = filepath.Join(zoo(t), paths[i])
	}
	folders, err := testfolder.Find(paths...)
	if err != nil {
		t.Fatal(err)
	}
	verifier := harness.Verifier{Options: build, Compile: compile.Options{Level: 2, Targets: targets}, Threads: 2, Timeout: 15 * time.Minute}
	err = verifier.Verify(t.Context(), folders, func(folder testfolder.Folder, err error) {
		if err != nil {
			t.Errorf("%s: %v", folder.Name, err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
