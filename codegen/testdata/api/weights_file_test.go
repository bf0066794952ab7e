package api

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"harness/dense"
	"harness/external"
)

func TestWeightsOutliveTheirFile(t *testing.T) {
	want := runDense(t, open(dense.New())(t), 5)
	blob, err := os.ReadFile("../external/weights.bin")
	ok(t, err)
	path := filepath.Join(t.TempDir(), "weights.bin")
	ok(t, os.WriteFile(path, blob, 0o666))
	m := open(external.New(external.WithWeightsFile(path)))(t)
	for _, mishap := range []func() error{
		func() error { return os.WriteFile(path, make([]byte, len(blob)), 0o666) }, // as cp does
		func() error { return os.Truncate(path, 0) },
		func() error { return os.Remove(path) },
	} {
		ok(t, mishap())
		runtime.GC()
		var out external.Outputs
		ok(t, m.Run(t.Context(), &external.Inputs{X: floats{Data: ramp(5 * 64)}}, &out))
		equal(t, out.Y.Data, want)
	}
}
