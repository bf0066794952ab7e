package codegen_test

import (
	"bytes"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	// A cache that grows, an index that may be wrong once it has, and a product on either side of them.
	talkerModel = `input x float32[1, fresh, 512]
input pick int64[1]
input past float32[1, old, 600]
const w float32[512, 600]
const v float32[600, 520]
const bias float32[520]
const axis int64[1] 1
h = MatMul(x, w)
present = Concat(past, h) axis=1
total = ReduceSum(present, axis)
chosen = Gather(present, pick) axis=1
both = Sum(h, total, chosen)
z = MatMul(both, v)
y = Add(z, bias)
output y
output present`
	// Items go round the loop different numbers of times, and take different branches.
	wandererModel = `input x float32[rows, 512]
input turns int64[]
input left bool[]
const w float32[512, 512]
const u float32[512, 300]
const v float32[512, 300]
const small float32[] 0.03
last = Loop(turns, _, x) body={
  input i int64[]
  input go bool[]
  input a float32[rows, 512]
  b = MatMul(a, w)
  c = Mul(b, small)
  d = Tanh(c)
  again = Identity(go)
  output again
  output d
}
y = If(left) then_branch={
  p = MatMul(last, u)
  output p
} else_branch={
  q = MatMul(last, v)
  r = Relu(q)
  output r
}
output y`
	// A convolution over a few frames, and cells in both directions over rows of their own lengths.
	listenerModel = `input x float32[batch, 256, frames]
input lengths int32[batch]
const k float32[128, 256, 3]
const w float32[2, 1024, 128]
const r float32[2, 1024, 256]
const small float32[] 0.01
c = Conv(x, k) pads=[2, 2] dilations=[2]
s = Mul(c, small)
t = Transpose(s) perm=[2, 0, 1]
narrow = Mul(r, small)
y, h = LSTM(t, w, narrow, _, lengths) direction="bidirectional"
output y
output h`
	// Each item is quantised by its own range, and then meets weights of 8 bits and of 4.
	quantisedModel = `opset com.microsoft 1
input x float32[rows, 1024]
const w int8[1024, 1024]
const packed uint8[2048, 32, 16]
const scales float32[65536]
q, scale, zero = DynamicQuantizeLinear(x)
sums = MatMulInteger(q, w, zero)
floats = Cast(sums) to=1
h = Mul(floats, scale)
y = com.microsoft.MatMulNBits(h, packed, scales) K=1024 N=2048 bits=4 block_size=32
output y`
)

var talkerStates = frontend.Options{States: [][2]string{{"past", "present"}}}

func batchWorkspace(t *testing.T) *harness.Workspace {
	w := newWorkspace(t)
	for text, options := range map[string]compile.Options{
		talkerModel: {Package: "talker", Options: talkerStates}, wandererModel: {Package: "wanderer"},
		listenerModel: {Package: "listener"}, quantisedModel: {Package: "quantised"}, denseModel: {Package: "dense"}, wideModel: {Package: "wide"},
	} {
		options.Level, options.Batch, options.Targets = 2, true, []string{"native"}
		add(t, w, onnxtext.Parse(text), options)
	}
	add(t, w, onnxtext.Parse(listenerModel), compile.Options{Package: "cells", Level: 2, Targets: []string{"native"}})
	addTests(t, w, "batch")
	return w
}

func TestBatches(t *testing.T) {
	runGo(t, batchWorkspace(t), "test", "-count=1", "-timeout=5m", "./batch")
}

func TestBatchesUnderTheRaceDetector(t *testing.T) {
	zooFolder(t)
	runGo(t, batchWorkspace(t), "test", "-race", "-short", "-vet=off", "-count=1", "-timeout=10m", "./batch")
}

func TestItemsMeetAtEveryLargeProduct(t *testing.T) {
	for _, c := range []struct {
		name, text       string
		precision, sites int
	}{
		{"talker", talkerModel, 32, 2}, {"wanderer", wandererModel, 32, 3}, {"listener", listenerModel, 32, 4},
		{"quantised", quantisedModel, 32, 2}, {"quantised", quantisedModel, 8, 2}, {"dense", denseModel, 32, 0},
	} {
		var plans [2]*plan.Plan
		for i := range plans {
			var err error
			if plans[i], err = compile.Plan(onnxtext.Parse(c.text), compile.Options{Level: 2, Precision: c.precision, Batch: i == 1}); err != nil {
				t.Fatal(err)
			}
		}
		sites := 0
		plan.Walk(plans[1].Steps, func(s *plan.Step) {
			if _, ok := s.Action.(*plan.Meet); ok {
				sites++
			}
		})
		if plain, batch := plans[0].WeightBytes, plans[1].WeightBytes; sites != c.sites || batch > plain+plain/100 {
			t.Errorf("%s at precision %d: %d sites, want %d; %d bytes of weights, and %d without batches", c.name, c.precision, sites, c.sites, batch, plain)
		}
	}
}

func TestBatchesCostOtherPackagesNoCode(t *testing.T) {
	for name, source := range generate(t, onnxtext.Parse(talkerModel), compile.Options{Level: 2, Options: talkerStates}) {
		for _, word := range []string{"func (b *batch)", "Combine(", "f.resume", "WithMaxBatch("} {
			if bytes.Contains(source, []byte(word)) {
				t.Errorf("%s has %s", name, word)
			}
		}
	}
}
