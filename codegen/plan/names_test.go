package plan

import "testing"

func TestIdentifiersAreSafeInGeneratedCode(t *testing.T) {
	for text, want := range map[string]string{
		"batch_size": "batchSize", "N": "sizeN", "BATCH": "batch", "conv_1": "conv1", "p0": "sizeP0", "max": "sizeMax", "range": "sizeRange",
		"cut2": "sizeCut2", "rt frame": "sizeRtFrame", "a*/\n//go:embed b": "aGoEmbedB", "2*n": "", "入力": "", "": "",
	} {
		if got := identifier(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
