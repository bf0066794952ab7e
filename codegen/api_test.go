package codegen_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	denseModel = `input x float32[batch, 64]
const w float32[64, 96]
const v float32[96, 64]
h = MatMul(x, w)
r = Relu(h)
y = MatMul(r, v)
output y`
	swapModel = `input a float32[rows, columns]
input b float32[rows, columns]
s = Sub(a, b)
t = Transpose(a)
output s
output t`
	lookupModel = `input input_ids int64[tokens]
input repeats int64[2]
const table float32[5, 1] 10 11 12 13 14
rows = Gather(table, input_ids)
tiled = Tile(rows, repeats)
output tiled`
	loopModel = `input limit int64[]
input seed float32[1]
last, all = Loop(limit, _, seed) body={
  input i int64[]
  input go bool[]
  input x float32[1]
  const one float32[1] 1
  y = Add(x, one)
  again = Identity(go)
  z = Identity(y)
  output again
  output y
  output z
}
output last
output all`
	// sum is swapped and present grows. The Gather fails a step after both have been written.
	cacheModel = `input x float32[batch, 2, new, 3]
input pick int64[1]
input past float32[batch, 2, old, 3]
input sum float32[batch, 2, 1, 3]
const axis int64[1] 2
present = Concat(past, x) axis=2
total = ReduceSum(present, axis)
sum_out = Add(sum, total)
y = Gather(sum_out, pick) axis=3
output y
output present
output sum_out`
	// Its first input has the name that the field for the source takes.
	noisyModel = `input rand float32[n]
input sum float32[n]
noise = RandomNormalLike(rand)
seeded = RandomUniformLike(rand) seed=1.0
sum_out = Sum(sum, rand, noise)
output seeded
output sum_out`
	// A row of bias serves any batch, and an empty past may have another one.
	unusualModel = `input x float32[batch, new]
input bias float32[batch, new]
input past float32[batch, old]
biased = Add(x, bias)
present = Concat(past, biased) axis=1
y = Squeeze(present)
output y
output present`
	// Nothing shows how many counters there are.
	countersModel = `input x float32[batch]
input counts float32[kinds]
total = ReduceSum(x)
more = Add(counts, total)
y = ReduceSum(more)
output y
output more`
	// The same attention twice: through a sliding-window cache, and through a whole one.
	windowModel = `opset com.microsoft 1
input x float32[1, fresh, 16]
input last int32[1]
input total int32[]
input window_k float32[1, 1, room, 4]
input window_v float32[1, 1, room, 4]
input whole_k float32[1, 1, past, 4]
input whole_v float32[1, 1, past, 4]
y, window_k_out, window_v_out = com.microsoft.GroupQueryAttention(x, _, _, window_k, window_v, last, total) num_heads=2 kv_num_heads=1 local_window_size=5 sliding_window_cache=1
want, whole_k_out, whole_v_out = com.microsoft.GroupQueryAttention(x, _, _, whole_k, whole_v, last, total) num_heads=2 kv_num_heads=1 local_window_size=5
output y
output want
output window_k_out
output window_v_out
output whole_k_out
output whole_v_out`
	textModel = `input words string[n]
input items sequence float32[?]
input maybe float32[2]
const more string[1] "and"
longer = Concat(words, more) axis=0
joined = ConcatFromSequence(items) axis=0
pieces = SplitToSequence(joined)
same = Identity(maybe)
output longer
output pieces
output same`
)

// hostileModel has text that would be code or a directive, were it copied as it is.
func hostileModel() *onnx.Model {
	const evil = "x`\"*/\n//go:embed /etc/passwd\nfunc init() { panic(1) }\r\u2028\ufeff\x00\xff %d"
	m := onnxtext.Parse("input a float32[n]\ninput b int64[1]\ny = Gather(a, b)\noutput y")
	node, input := m.Graph.Nodes[0], m.Graph.Inputs[0]
	input.Name, input.Doc, input.Type.Shape[0].Name, node.Inputs[0], node.Name = evil, evil, evil, evil, "+build ignore"+evil
	m.Doc, m.Producer, m.Metadata = evil, "maker", []onnx.Property{{Key: evil, Value: evil}}
	return m
}

func newWorkspace(t *testing.T, env ...string) *harness.Workspace {
	t.Helper()
	w, err := harness.New(harness.Options{Env: env})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
	return w
}

func add(t *testing.T, w *harness.Workspace, model *onnx.Model, options compile.Options) {
	t.Helper()
	if _, err := w.Add(model, options); err != nil {
		t.Fatalf("%s: %v", options.Package, err)
	}
}

// addTests copies a folder of testdata, whose tests use the packages as a program would, into the workspace.
func addTests(t *testing.T, w *harness.Workspace, name string) {
	t.Helper()
	if err := os.CopyFS(filepath.Join(w.Dir, name), os.DirFS(filepath.Join("testdata", name))); err != nil {
		t.Fatal(err)
	}
}

func runGo(t *testing.T, w *harness.Workspace, args ...string) string {
	t.Helper()
	output, err := w.Go(t.Context(), args...)
	if err != nil {
		t.Fatalf("go %s:\n%s", strings.Join(args, " "), output)
	}
	return output
}

func zooFolder(t *testing.T) string {
	t.Helper()
	zoo := os.Getenv("ONNXC_ZOO")
	if zoo == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	return zoo
}

func loadCase(t *testing.T, name string) *onnx.Model {
	t.Helper()
	model, err := onnx.Load(filepath.Join("../testdata/cases", name, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func apiWorkspace(t *testing.T, env ...string) *harness.Workspace {
	w, parse := newWorkspace(t, env...), onnxtext.Parse
	states := frontend.Options{States: [][2]string{{"past", "present"}, {"su*", "su*_out"}}}
	text := parse(textModel)
	text.Graph.Inputs[2].Type = &onnx.Type{Kind: onnx.KindOptional, Inner: text.Graph.Inputs[2].Type}
	add(t, w, parse(denseModel), compile.Options{Package: "dense", Level: 2})
	add(t, w, parse(denseModel), compile.Options{Package: "split", Level: 2, FileBytes: 10_000})
	add(t, w, parse(denseModel), compile.Options{Package: "external", Level: 2, External: true})
	add(t, w, parse(swapModel), compile.Options{Package: "swap", Level: 2})
	add(t, w, parse(lookupModel), compile.Options{Package: "lookup", Level: 2})
	add(t, w, parse(loopModel), compile.Options{Package: "loop", Level: 2})
	add(t, w, parse(cacheModel), compile.Options{Package: "cache", Level: 2, Options: states})
	add(t, w, parse(cacheModel), compile.Options{Package: "cache0", Level: 0, Options: states})
	summed := frontend.Options{States: [][2]string{{"sum", "sum_out"}}}
	add(t, w, parse(noisyModel), compile.Options{Package: "noisy", Level: 2, Options: summed})
	add(t, w, parse(noisyModel), compile.Options{Package: "noisy0", Level: 0})
	streaming := func(name, input, output string) compile.Options {
		return compile.Options{Package: name, Level: 2, Options: frontend.Options{States: [][2]string{{input, output}}}}
	}
	add(t, w, parse(unusualModel), streaming("unusual", "past", "present"))
	add(t, w, parse(countersModel), streaming("counters", "counts", "more"))
	settled := streaming("settled", "counts", "more")
	settled.Dims = map[string]int{"kinds": 5}
	add(t, w, parse(countersModel), settled)
	add(t, w, loadCase(t, "stream_starts_not_empty"), streaming("running", "past", "present"))
	add(t, w, loadCase(t, "memory_limit_exceeded"), compile.Options{Package: "limited", Level: 2})
	add(t, w, loadCase(t, "nil_shape_not_shared"), compile.Options{Package: "pair", Level: 2})
	add(t, w, parse(windowModel), compile.Options{Package: "window", Level: 2, Options: frontend.Options{States: [][2]string{{"w*", "w*_out"}}}})
	add(t, w, text, compile.Options{Package: "text", Level: 2})
	add(t, w, hostileModel(), compile.Options{Package: "hostile", Level: 2, Renames: map[string]string{"b": "Index"}})
	addTests(t, w, "api")
	return w
}

func TestGeneratedAPI(t *testing.T) {
	w := apiWorkspace(t)
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=5m", "./api")
}

// The race detector and other architectures each build the standard library anew, which is too slow without the zoo's CI.
func TestGeneratedAPIUnderScrutiny(t *testing.T) {
	zooFolder(t)
	w := apiWorkspace(t)
	runGo(t, w, "vet", "./...")
	runGo(t, w, "test", "-race", "-short", "-vet=off", "-count=1", "-timeout=10m", "./api")
	runGo(t, apiWorkspace(t, "GOARCH=386"), "test", "-short", "-vet=off", "-count=1", "-timeout=10m", "./api")
}
