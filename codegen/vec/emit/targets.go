package emit

import (
	"fmt"
	"runtime"

	"github.com/klauspost/cpuid/v2"
)

// Targets selects back ends.
type Targets struct{ AVX2, NEON, Portable bool }

// AllTargets is every back end, chosen between at run time.
var AllTargets = Targets{AVX2: true, NEON: true, Portable: true}

// NativeTargets is the one back end that is best on this machine.
func NativeTargets() Targets {
	switch {
	case runtime.GOARCH == "amd64" && cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2):
		return Targets{AVX2: true}
	case runtime.GOARCH == "arm64":
		return Targets{NEON: true}
	}
	return Targets{Portable: true}
}

// ParseTargets reads a list of avx2, neon, purego and native. An empty list is all back ends.
func ParseTargets(names []string) (Targets, error) {
	if len(names) == 0 {
		return AllTargets, nil
	}
	var all Targets
	for _, name := range names {
		one, ok := map[string]Targets{"avx2": {AVX2: true}, "neon": {NEON: true}, "purego": {Portable: true}, "native": NativeTargets()}[name]
		if !ok {
			return Targets{}, fmt.Errorf("unknown target %q; choose from avx2, neon, purego and native", name)
		}
		all = Targets{all.AVX2 || one.AVX2, all.NEON || one.NEON, all.Portable || one.Portable}
	}
	return all, nil
}
