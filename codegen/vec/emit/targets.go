package emit

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/klauspost/cpuid/v2"

	"github.com/onnxc/onnxc/codegen/target"
)

// Targets selects back ends.
type Targets struct{ AVX512, AVX2, NEON, Portable, Wasm bool }

// AllTargets is the back ends that a package has by default, chosen between at run time.
var AllTargets = Targets{AVX512: true, AVX2: true, NEON: true, Portable: true}

// NativeTargets is the one back end that is best on this machine.
func NativeTargets() Targets {
	hasAVX2 := runtime.GOARCH == "amd64" && cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2)
	switch {
	case hasAVX2 && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512VL, cpuid.AVX512BW, cpuid.AVX512DQ):
		return Targets{AVX512: true}
	case hasAVX2:
		return Targets{AVX2: true}
	case runtime.GOARCH == "arm64":
		return Targets{NEON: true}
	}
	return Targets{Portable: true}
}

// x86 lists the chosen tiers of amd64, in ascending order.
func (t Targets) x86() []target.Machine {
	var tiers []target.Machine
	if t.AVX2 {
		tiers = append(tiers, target.AVX2, target.AVX2VNNI)
	}
	if t.AVX512 {
		tiers = append(tiers, target.AVX512, target.AVX512VNNI)
	}
	return tiers
}

// Machines lists the chosen tiers, in the order of target.All.
func (t Targets) Machines() []target.Machine {
	return slices.DeleteFunc(slices.Clone(target.All), func(m target.Machine) bool {
		chosen := m.Family == target.PlainGo && t.Portable || m.Family == target.Arm && t.NEON || m == target.Wasm && t.Wasm ||
			slices.Contains(t.x86(), m)
		return !chosen
	})
}

func (t Targets) hasAssembly() bool { return t.AVX512 || t.AVX2 || t.NEON || t.Wasm }

// ParseTargets reads a list of avx512, avx2, neon, purego, wasm and native. An empty list is AllTargets.
func ParseTargets(names []string) (Targets, error) {
	if len(names) == 0 {
		return AllTargets, nil
	}
	var all Targets
	for _, name := range names {
		one, ok := map[string]Targets{
			"avx512": {AVX512: true}, "avx2": {AVX2: true}, "neon": {NEON: true}, "purego": {Portable: true},
			"wasm": {Wasm: true}, "native": NativeTargets(),
		}[name]
		if !ok {
			return Targets{}, fmt.Errorf("unknown target %q; choose from avx512, avx2, neon, purego, wasm and native", name)
		}
		all = Targets{all.AVX512 || one.AVX512, all.AVX2 || one.AVX2, all.NEON || one.NEON, all.Portable || one.Portable, all.Wasm || one.Wasm}
	}
	return all, nil
}
