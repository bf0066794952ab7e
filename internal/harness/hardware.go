package harness

import (
	"cmp"
	"fmt"
	"runtime"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// Hardware describes this machine in one line, to go with a measurement.
func Hardware() string {
	features := ""
	if cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3) {
		features = ", AVX2"
	}
	if cpuid.CPU.Supports(cpuid.AVX512F) {
		features += ", AVX-512"
	}
	return fmt.Sprintf("%s (%d CPUs%s), %s/%s, %s", cmp.Or(cpuid.CPU.BrandName, "unknown processor"), runtime.NumCPU(), features, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// FormatTime writes a duration to three or four digits.
func FormatTime(d time.Duration) string {
	value, unit := float64(d), "ns"
	for _, next := range []string{"µs", "ms", "s"} {
		if value >= 1000 {
			value, unit = value/1000, next
		}
	}
	switch {
	case value >= 100 || unit == "ns":
		return fmt.Sprintf("%.0f %s", value, unit)
	case value >= 10:
		return fmt.Sprintf("%.1f %s", value, unit)
	}
	return fmt.Sprintf("%.2f %s", value, unit)
}
