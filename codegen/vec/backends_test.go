package vec_test

import (
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/wasm"
	"github.com/onnxc/onnxc/internal/testing/native"
	"github.com/onnxc/onnxc/internal/testing/tiers"
	"github.com/onnxc/onnxc/internal/testing/vectest"
)

// needTool finds a program that only the full test run must have.
func needTool(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		if os.Getenv("ONNXC_ZOO") != "" {
			t.Fatal(err)
		}
		t.Skipf("%s is not installed", name)
	}
}

func TestBackEndsMatchInterpreter(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("the runner needs guard pages")
	}
	cases, dir := allCases(), t.TempDir()
	var kernels []vec.Kernel
	for _, c := range cases {
		kernels = append(kernels, c.kernel())
	}
	if err := native.Write(dir, kernels); err != nil {
		t.Fatal(err)
	}
	type backEnd struct {
		name     string
		machine  target.Machine
		platform native.Platform
	}
	var onHost []backEnd
	for _, tier := range tiers.OnHost() {
		onHost = append(onHost, backEnd{"host_" + tier.Name, tier.Machine, native.Platform{Env: []string{"GODEBUG=" + tier.GODEBUG}}})
	}
	for _, test := range append(onHost, []backEnd{
		{"purego", target.Portable, native.Platform{Flags: []string{"-tags=purego", "-gcflags=-d=checkptr"}}},
		{"nehalem", target.Portable, native.Platform{GOARCH: "amd64", Emulator: []string{"qemu-x86_64", "-cpu", "Nehalem"}}},
		{"arm64", target.NEON, native.Platform{GOARCH: "arm64", Emulator: []string{"qemu-aarch64", "-cpu", "cortex-a53"}}},
		{"arm64_dot", target.NEONDot, native.Platform{GOARCH: "arm64", Emulator: []string{"qemu-aarch64", "-cpu", "neoverse-n1"}}},
		{"arm64_i8mm", target.NEONI8MM, native.Platform{GOARCH: "arm64", Emulator: []string{"qemu-aarch64", "-cpu", "max"}}},
		{"wasm", target.Wasm, native.Platform{GOOS: "wasip1", GOARCH: "wasm", Flags: []string{"-tags=" + wasm.Tag}, Emulator: wasm.Node}},
		{"arm", target.Portable, native.Platform{GOARCH: "arm", Emulator: []string{"qemu-arm"}}},
	}...) {
		t.Run(test.name, func(t *testing.T) {
			if test.platform.Emulator != nil {
				if os.Getenv("ONNXC_ZOO") == "" {
					t.Skip("emulation is part of the full run: set ONNXC_ZOO")
				}
				needTool(t, test.platform.Emulator[0])
			}
			compareWithInterpreter(t, dir, cases, test.machine, test.platform)
			if test.machine.Lanes > 1 && !test.machine.Dots {
				if err := test.platform.Go(dir, "vet"); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func compareWithInterpreter(t *testing.T, dir string, cases []testCase, m target.Machine, platform native.Platform) {
	type run struct {
		testCase
		got, want []uint32
	}
	var calls []native.Call
	var runs []run
	for _, c := range cases {
		prepared := vectest.Prepare(c.kernel(), m)
		if c.ints == nil {
			c.ints = [][2]int{{}}
		}
		for _, ints := range c.ints {
			r := run{c, slices.Repeat([]uint32{0xa5a5a5a5}, 16384), slices.Repeat([]uint32{0xa5a5a5a5}, 16384)}
			if err := prepared.Run([]vectest.Buffer{vectest.Slice(r.want), vectest.Slice(slices.Clone(c.input))}, ints[:]...); err != nil {
				t.Fatal(err)
			}
			runs = append(runs, r)
			calls = append(calls, native.Call{Kernel: c.kernel().Name, Ints: ints[:],
				Pointers: []vectest.Buffer{vectest.Slice(r.got), vectest.Slice(slices.Clone(c.input))}})
		}
	}
	if _, err := platform.Run(dir, calls); err != nil {
		t.Fatal(err)
	}
	for i, r := range runs {
		for at, want := range r.want {
			x, y := float64(math.Float32frombits(r.got[at])), float64(math.Float32frombits(want))
			if alike := r.got[at] == want || r.floats && math.IsNaN(x) && math.IsNaN(y) || r.zeros && x == y; !alike {
				t.Errorf("%s%v: word %d is %#x (%g), want %#x (%g)", r.name, calls[i].Ints, at, r.got[at], x, want, y)
				break
			}
		}
	}
}
