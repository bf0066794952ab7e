// Package tiers tells tests which tiers this machine can run, and how to have a generated
// package choose each.
package tiers

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/emit"
)

// Tier is a machine, and the settings with which a package runs that machine's kernels.
type Tier struct {
	target.Machine
	GODEBUG string
}

// OnHost lists the tiers of assembly that this processor has, the slowest first.
func OnHost() []Tier {
	var tiers []Tier
	add := func(present bool, m target.Machine, godebug string) {
		if present {
			tiers = append(tiers, Tier{m, godebug})
		}
	}
	native := emit.NativeTargets()
	hasAVX2 := native.AVX2 || native.AVX512
	add(hasAVX2, target.AVX2, "cpu.avx512f=off,onnxcdot=0")
	add(hasAVX2 && cpuid.CPU.Supports(cpuid.AVXVNNI), target.AVX2VNNI, "cpu.avx512f=off")
	add(native.AVX512, target.AVX512, "onnxcdot=0")
	add(native.AVX512 && cpuid.CPU.Supports(cpuid.AVX512VNNI), target.AVX512VNNI, "")
	add(native.NEON, target.NEON, "onnxcdot=0")
	hasDots := native.NEON && runtime.GOOS != "windows" && cpuid.CPU.Supports(cpuid.ASIMDDP)
	add(hasDots, target.NEONDot, "onnxci8mm=0")
	add(hasDots && cpu.ARM64.HasI8MM, target.NEONI8MM, "")
	return tiers
}
