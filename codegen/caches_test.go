package codegen_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	// As transformers exports grouped queries. A gain of another batch size takes the general program.
	exportedDecoder = `input tokens int64[batch, new]
input gain float32[batch, 1, 1]
input past_key float32[batch, 2, old, 32]
input past_value float32[batch, 2, old, 32]
input past_rows float32[batch, old, 64]
const table float32[8, 64]
const w float32[64, 128]
const heads int64[4] 0 0 -1 32
const two int64[1] 2
const twice int64[5] 1 1 2 1 1
const repeated int64[4] 0 4 -1 32
x = Gather(table, tokens)
loud = Mul(x, gain)
wide = MatMul(x, w)
q4 = Reshape(wide, heads)
k4 = Reshape(x, heads)
v4 = Reshape(loud, heads)
q = Transpose(q4) perm=[0,2,1,3]
k = Transpose(k4) perm=[0,2,1,3]
v = Transpose(v4) perm=[0,2,1,3]
present_key = Concat(past_key, k) axis=2
present_value = Concat(past_value, v) axis=2
present_rows = Concat(past_rows, x) axis=1
k5 = Unsqueeze(present_key, two)
v5 = Unsqueeze(present_value, two)
kk = Expand(k5, twice)
vv = Expand(v5, twice)
keys = Reshape(kk, repeated)
values = Reshape(vv, repeated)
columns = Transpose(keys) perm=[0,1,3,2]
scores = MatMul(q, columns)
weights = Softmax(scores)
y = MatMul(weights, values)
output y
output present_key
output present_value
output present_rows`
	multiHeadDecoder = `opset com.microsoft 1
input tokens int64[batch, new]
input past_key float32[batch, 2, old, 64]
input past_value float32[batch, 2, old, 64]
const table float32[8, 128]
x = Gather(table, tokens)
y, present_key, present_value = com.microsoft.MultiHeadAttention(x, x, x, _, _, _, past_key, past_value) num_heads=2 unidirectional=1
output y
output present_key
output present_value`
	// Laid out as Optimum's merged decoders are, with one tensor for keys and values.
	listeningDecoder = `opset 23
input tokens int64[1, new]
input audio float32[1, 1, frames, 16]
input past.self float32[1, 1, old, 16]
input past.encoder float32[1, 1, heard, 16]
input cached bool[1]
const table float32[8, 16]
const one int64[1] 1
rows = Gather(table, tokens)
x = Unsqueeze(rows, one)
y, present.self, present.encoder = If(cached) then_branch={
  const nothing float32[0, 1, 1, 16]
  all = Concat(past.self, x) axis=2
  a = Attention(x, all, all)
  later = Attention(a, past.encoder, past.encoder)
  output later
  output all
  output nothing
} else_branch={
  own = Identity(x)
  cross = Identity(audio)
  c = Attention(x, x, x)
  first = Attention(c, audio, audio)
  output first
  output own
  output cross
}
output y
output present.self
output present.encoder`
)

var listeningStates = frontend.Options{States: decoderStates.States, StatesOnce: [][2]string{{"past.encoder", "present.encoder"}}}

func TestWhichStatesArePacked(t *testing.T) {
	for name, c := range map[string]struct {
		text      string
		precision int
		want      []bool
	}{
		"exported":           {exportedDecoder, 16, []bool{true, true, false}},
		"at 8 bits":          {exportedDecoder, 8, []bool{true, true, false}},
		"at 32 bits":         {exportedDecoder, 32, []bool{false, false, false}},
		"another reader":     {exportedDecoder + "\nsum = ReduceSum(present_key)\noutput sum", 16, []bool{false, true, false}},
		"another output":     {exportedDecoder + "\noutput kk", 16, []bool{true, true, false}},
		"Attention":          {standardDecoder, 16, []bool{true, true}},
		"float16":            {strings.ReplaceAll(standardDecoder, "float32", "float16"), 16, []bool{true, true}},
		"grouped queries":    {groupedDecoder, 16, []bool{true, true}},
		"multi-head":         {multiHeadDecoder, 16, []bool{true, true}},
		"in one tensor":      {stackedDecoder, 16, []bool{true}},
		"set once, branched": {listeningDecoder, 16, []bool{true, true}},
	} {
		options := compile.Options{Level: 2, Targets: []string{"purego"}, Precision: c.precision, Options: decoderStates}
		if c.text == listeningDecoder {
			options.Options = listeningStates
		}
		p, err := compile.Plan(onnxtext.Parse(c.text), options)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var packed []bool
		for _, state := range p.States {
			packed = append(packed, state.Packed)
		}
		if !slices.Equal(packed, c.want) {
			t.Errorf("%s: packed %v, want %v", name, packed, c.want)
		}
	}
}

func TestPackedCaches(t *testing.T) {
	w := newWorkspace(t)
	addText := func(name, text string, options compile.Options) {
		options.Package, options.Level, options.Precision, options.Targets = name, 2, 16, []string{"native"}
		add(t, w, onnxtext.Parse(text), options)
	}
	addText("exported", exportedDecoder, compile.Options{Options: decoderStates, Batch: true})
	addText("grouped", groupedDecoder, compile.Options{Options: decoderStates})
	addText("stacked", stackedDecoder, compile.Options{Options: decoderStates})
	addText("listening", listeningDecoder, compile.Options{Options: listeningStates})
	addTests(t, w, "session")
	addTests(t, w, "caches")
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=5m", "./caches")
}
