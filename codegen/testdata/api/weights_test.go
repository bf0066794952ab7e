package api

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"harness/dense"
	"harness/external"
	"harness/split"
)

func TestWeightsInEveryForm(t *testing.T) {
	want, x := runDense(t, open(dense.New())(t), 5), floats{Data: ramp(5 * 64)}
	var pieces split.Outputs
	ok(t, open(split.New())(t).Run(t.Context(), &split.Inputs{X: x}, &pieces))
	equal(t, pieces.Y.Data, want)

	blob, err := os.ReadFile("../external/weights.bin")
	ok(t, err)
	misaligned := append([]byte{0}, blob...)[1:]
	for _, option := range []external.Option{
		external.WithWeightsFile("../external/weights.bin"), external.WithMappedWeightsFile("../external/weights.bin"),
		external.WithWeights(blob), external.WithWeights(misaligned),
	} {
		var out external.Outputs
		ok(t, open(external.New(option))(t).Run(t.Context(), &external.Inputs{X: x}, &out))
		equal(t, out.Y.Data, want)
	}
}

func TestWrongWeights(t *testing.T) {
	blob, err := os.ReadFile("../external/weights.bin")
	ok(t, err)
	foreign, err := os.ReadFile("../lookup/weights.bin")
	ok(t, err)
	flipped := func(at int) []byte {
		data := slices.Clone(blob)
		data[at] ^= 2
		return data
	}
	for words, data := range map[string][]byte{
		"is truncated to 0 bytes":    {},
		"is truncated to 50 bytes":   blob[:50],
		"is truncated to 5000 bytes": blob[:5000],
		"is corrupt: it has":         append(slices.Clone(blob), 0),
		"is corrupt: its checksum":   flipped(len(blob) - 100),
		"has format version 3":       flipped(8),
		"is not a file of onnxc":     flipped(0),
		"holds the weights \"":       foreign,
		"is a Git LFS pointer":       []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"),
	} {
		path := filepath.Join(t.TempDir(), "w.bin")
		ok(t, os.WriteFile(path, data, 0o666))
		_, err := external.New(external.WithWeightsFile(path))
		fails(t, err, nil, path+" "+words)
		fails(t, err, nil, "the code needs the weights \""+string(blob[24:48]))
		fails(t, err, nil, "regenerate")
		_, err = external.New(external.WithMappedWeightsFile(path))
		fails(t, err, nil, path+" "+words)
		_, err = external.New(external.WithWeights(data))
		fails(t, err, nil, words)
	}
	_, err = external.New()
	fails(t, err, nil, "WithWeightsFile")
	_, err = external.New(external.WithWeightsFile("absent.bin"))
	fails(t, err, fs.ErrNotExist, "absent.bin")
}
