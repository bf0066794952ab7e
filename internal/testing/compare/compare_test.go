package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/internal/testing/peers"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

func everything() comparison {
	return comparison{
		python: peers.DefaultPython(), peers: []peers.Peer{peers.ONNXRuntime, peers.OpenVINO, peers.OpenVINOBfloat16},
		precisions: []int{32, 16}, threads: []int{1}, rounds: 1, duration: time.Millisecond, readme: true,
	}
}

func TestTables(t *testing.T) {
	const ms = time.Millisecond
	took := func(deviation float64, medians ...time.Duration) side { return side{medians, deviation} }
	c, r := everything(), result{name: "minilm", tier: "avx2", races: []race{{
		theirs: []side{took(0, 90*ms, 30*ms, 29*ms), took(2e-7, 24*ms), {}},
		ours:   []side{took(0, 20*ms), took(3e-4, 12*ms)},
	}}}
	got := c.heading() + c.row(r) + c.readmeTable([]result{r})
	want := strings.ReplaceAll(`| model | ONNX Runtime, 1 thread | OpenVINO float32 (error) | OpenVINO bfloat16 (error) | onnxc | ratio | '--precision 16' (error) | ratio | allocations | tier |
|---|---:|---:|---:|---:|---:|---:|---:|---:|---:|
| minilm | 30.0 ms | 24.0 ms (2e-07) | n/a | 20.0 ms | 1.50x | 12.0 ms (3e-04) | 2.50x | 0 | avx2 |
|  | MiniLM |
|---|---:|
| onnxc against ONNX Runtime | 1.50x |
| onnxc against OpenVINO float32 | 1.20x |
| onnxc against OpenVINO bfloat16 | n/a |
| '--precision 16' against ONNX Runtime | 2.50x |
| '--precision 16' against OpenVINO float32 | 2.00x |
| '--precision 16' against OpenVINO bfloat16 | n/a |
`, "'", "`")
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// OpenVINO has no LinearClassifier, which must cost only its own figures.
func TestAgainstPeers(t *testing.T) {
	models := filepath.Join(reference.Zoo(t), "models")
	c, out := everything(), new(strings.Builder)
	if err := c.run(t.Context(), out, []string{filepath.Join(models, "mnist"), filepath.Join(models, "skl_linear")}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`ONNX Runtime [\d.]+, OpenVINO [\d.]+, onnxc`,
		`\| mnist \| [^|]+ \| [^|]+ \(\de-0[678]\) \|`,
		`\| onnxc against ONNX Runtime \| [\d.]+x \| [\d.]+x \|`,
		`16. against OpenVINO float32 \| [\d.]+x \| n/a \|`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no match of %s in\n%s", want, out)
		}
	}
}

func TestAgainstTheWeb(t *testing.T) {
	mnist := filepath.Join(reference.Zoo(t), "models", "mnist")
	c, out := everything(), new(strings.Builder)
	c.peers, c.precisions, c.web, c.readme = []peers.Peer{peers.Web}, []int{32}, true, false
	if err := c.run(t.Context(), out, []string{mnist}); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?s)onnxruntime-web [\d.]+, .*\| mnist \|.* [\d.]+x \| \d+ \| wasm \|`).MatchString(out.String()) {
		t.Errorf("got\n%s", out)
	}
}
