package emit

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/internal/assembly"
)

// The source with which a package chooses its tier.
var (
	//go:embed detect_amd64.go.txt
	detectAMD64 string
	//go:embed detect_darwin.go.txt
	detectDarwin string
	//go:embed detect_arm64.go.txt
	detectARM64 string
	//go:embed godebug.go.txt
	readGODEBUG string
)

// withoutAssembly declares the tier of a build that has only portable kernels.
const withoutAssembly = "const " + assembly.TierVariable + " = vecPureGo\n"

// tierNames has the generated constant for each machine.
var tierNames = map[target.Machine]string{
	target.Portable: "vecPureGo", target.AVX2: "vecAVX2", target.AVX2VNNI: "vecAVX2VNNI", target.AVX512: "vecAVX512",
	target.AVX512VNNI: "vecAVX512VNNI", target.NEON: "vecNEON", target.NEONDot: "vecNEONDot",
}

// tierTable declares the tiers, and the functions that tell the package which one runs.
func (t Targets) tierTable() string {
	var constants, rows strings.Builder
	for i, m := range target.Machines {
		fmt.Fprintf(&constants, "\t%s = %d\n", tierNames[m], i)
		fmt.Fprintf(&rows, "\t{%q, %d, %t},\n", m.Name, m.Pace, m.Dots)
	}
	supported := assembly.TierVariable + " != vecPureGo"
	if t.Portable {
		supported = "true"
	}
	return fmt.Sprintf(`// The tiers: each is the processors that run one version of the kernels.
const (
%s)

type vecTierInfo struct {
	name string
	pace int // the time that a typical kernel takes, where AVX2 takes %d
	dots bool // it has instructions for dot products of bytes
}

var vecTiers = [...]vecTierInfo{
%s}

// kernelsTier describes the kernels that run.
func kernelsTier() *vecTierInfo { return &vecTiers[%s] }

// kernelsSupported reports whether the kernels can run on this processor.
func kernelsSupported() bool { return %s }
`, &constants, target.UsualPace, &rows, assembly.TierVariable, supported)
}

func (t Targets) detectionForAMD64() string {
	return fmt.Sprintf("// The assembly that the package was generated with.\nconst vecHasAVX2Kernels, vecHasAVX512Kernels = %t, %t\n\n%s",
		t.AVX2, t.AVX512, detectAMD64)
}
