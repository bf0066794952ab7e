package codegen_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

const (
	groupedDecoder = `opset com.microsoft 1
input tokens int64[batch, new]
input last int32[batch]
input total int32[]
input past_key float32[batch, 2, old, 64]
input past_value float32[batch, 2, old, 64]
const table float32[8, 512]
x = Gather(table, tokens)
y, present_key, present_value = com.microsoft.GroupQueryAttention(x, _, _, past_key, past_value, last, total) num_heads=4 kv_num_heads=2
output y
output present_key
output present_value`
	standardDecoder = `opset 23
input tokens int64[batch, new]
input past_key float32[batch, 2, old, 64]
input past_value float32[batch, 2, old, 64]
const table float32[8, 512]
const widths int64[3] 256 128 128
x = Gather(table, tokens)
q, k, v = Split(x, widths) axis=2
y, present_key, present_value = Attention(q, k, v, _, past_key, past_value) q_num_heads=4 kv_num_heads=2 is_causal=1
output y
output present_key
output present_value`
	stackedDecoder = `opset com.microsoft 1
input tokens int64[batch, new]
input past float32[2, batch, 2, old, 64]
const table float32[8, 16]
const w float32[16, 384]
const bias float32[384]
x = Gather(table, tokens)
y, present = com.microsoft.Attention(x, w, bias, _, past) num_heads=2 unidirectional=1
output y
output present`
	// Laid out as Optimum's are. y sums the tokens so far, less the audio of the first step.
	mergedDecoder = `input tokens int64[batch, new]
input audio float32[batch, frames]
input past.self float32[batch, old]
input past.encoder float32[batch, heard]
input cached bool[1]
const table float32[8] 0 1 2 3 4 5 6 7
x = Gather(table, tokens)
y, present.self, present.encoder = If(cached) then_branch={
  const nothing float32[0, 1]
  all = Concat(past.self, x) axis=1
  a = ReduceSum(all)
  b = ReduceSum(past.encoder)
  later = Sub(a, b)
  output later
  output all
  output nothing
} else_branch={
  own = Identity(x)
  cross = Identity(audio)
  c = ReduceSum(x)
  d = ReduceSum(audio)
  first = Sub(c, d)
  output first
  output own
  output cross
}
output y
output present.self
output present.encoder`
)

var decoderStates = frontend.Options{States: [][2]string{{"past*", "present*"}}}

func TestDecoderStreams(t *testing.T) {
	w := newWorkspace(t)
	addText := func(name, text string, level int, options frontend.Options) {
		add(t, w, onnxtext.Parse(text), compile.Options{Package: name, Level: level, Targets: []string{"native"}, Options: options})
	}
	addText("grouped", groupedDecoder, 2, decoderStates)
	addText("grouped0", groupedDecoder, 0, frontend.Options{})
	addText("standard", standardDecoder, 2, decoderStates)
	addText("half", strings.ReplaceAll(standardDecoder, "float32", "float16"), 2, decoderStates)
	addText("stacked", stackedDecoder, 2, decoderStates)
	addText("merged", mergedDecoder, 2, frontend.Options{States: decoderStates.States, StatesOnce: [][2]string{{"past.encoder", "present.encoder"}}})
	addTests(t, w, "session")
	addTests(t, w, "decoders")
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=5m", "./decoders")
}

func TestStateThatWouldBeLostIsRefused(t *testing.T) {
	_, err := compile.Plan(onnxtext.Parse(mergedDecoder), compile.Options{Options: decoderStates})
	if err == nil || !strings.Contains(err.Error(), "--state past.encoder=present.encoder") || !strings.Contains(err.Error(), "use --state-once") {
		t.Errorf("got %v", err)
	}
}

func TestCacheInABranchGrowsInPlace(t *testing.T) {
	options := frontend.Options{States: decoderStates.States, StatesOnce: [][2]string{{"past.encoder", "present.encoder"}}}
	p, err := compile.Plan(onnxtext.Parse(mergedDecoder), compile.Options{Level: 2, Options: options})
	if err != nil {
		t.Fatal(err)
	}
	extends := 0
	plan.Walk(p.Steps, func(step *plan.Step) {
		if _, ok := step.Action.(*plan.Extend); ok {
			extends++
		}
	})
	if extends != 1 {
		t.Errorf("%d steps extend a state in place, want 1", extends)
	}
}

const greedyWhisper = `
import json, sys
import numpy as np, onnx, onnxruntime

jobs, path = sys.argv[1:]
states = onnx.numpy_helper.to_array(onnx.load_tensor(f"{jobs}/whisper_encoder/test_data_set_0/output_0.pb"))
session = onnxruntime.InferenceSession(f"{jobs}/whisper_decoder_merged/model.onnx")
names = [port.name for port in session.get_outputs()]
caches = {port.name: np.zeros((1, 4, 0, 64), np.float32) for port in session.get_inputs() if port.name.startswith("past")}
tokens = [1]
for step in range(20):
    feed = {"input_ids": np.array([tokens[-1:]]), "encoder_hidden_states": states, "use_cache_branch": np.array([step > 0])}
    logits, *present = session.run(names, feed | caches)
    caches |= {name.replace("present", "past_key_values"): x for name, x in zip(names[1:], present) if step == 0 or "decoder" in name}
    tokens.append(int(logits[0, -1].argmax()))
with open(path, "w") as file:
    json.dump({"States": states.ravel().tolist(), "Tokens": tokens}, file)
`

// hintedFlags returns the options that compile's note on a model advises.
func hintedFlags(t *testing.T, path string) (options frontend.Options) {
	result, err := compile.Files([]compile.Source{{Path: path, Options: compile.Options{Package: "plain", Targets: []string{"purego"}}}}, compile.Destination{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	for _, flag := range regexp.MustCompile(`--state(-once)? '(.*?)=(.*?)'`).FindAllStringSubmatch(strings.Join(result.Notes, " "), -1) {
		if pair := [2]string{flag[2], flag[3]}; flag[1] == "" {
			options.States = append(options.States, pair)
		} else {
			options.StatesOnce = append(options.StatesOnce, pair)
		}
	}
	return options
}

func TestZooDecoders(t *testing.T) {
	jobs, w := filepath.Join(zooFolder(t), "jobs"), newWorkspace(t)
	addJob := func(name, job string, last ...string) {
		path := filepath.Join(jobs, job, "model.onnx")
		model, err := onnx.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		options := compile.Options{Package: name, Level: 2, Targets: []string{"native"}, Options: hintedFlags(t, path)}
		options.Last = last
		add(t, w, model, options)
	}
	addJob("qwen", "qwen")
	addJob("qwenlast", "qwen", "logits")
	addJob("whisper", "whisper_decoder_merged")
	addTests(t, w, "session")
	addTests(t, w, "jobs")
	reference.Python(t, "reference", greedyWhisper, jobs, filepath.Join(w.Dir, "jobs", "whisper.json"))
	runGo(t, w, "test", "-vet=off", "-count=1", "-timeout=10m", "./jobs")
}
