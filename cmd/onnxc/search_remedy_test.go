package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

const (
	// tableOfTokens is a weight that ONNX Runtime's converter would leave outside the decoder.
	tableOfTokens = "opset com.microsoft 1; const table float32[11, 8]; "
	smallDecoder  = "input input_ids int32[batch, tokens]; input past_0 float32[2, batch, 2, past, 4]; const w float32[8, 24]; const b float32[24]; " +
		"x = Gather(table, input_ids); h, present_0 = com.microsoft.Attention(x, w, b, _, past_0) num_heads=2 unidirectional=1; " +
		"t = Transpose(table); logits = MatMul(h, t); output logits; output present_0"
)

func searchAroundDecoder(operator string) string {
	return tableOfTokens + "input prompt int32[1, n]; input most int32[1]; sequences = com.microsoft." + operator +
		"(prompt, most) eos_token_id=0 pad_token_id=0 decoder={; " + smallDecoder + "; }; output sequences"
}

func TestRemedyForSearches(t *testing.T) {
	for _, operator := range []string{"BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling"} {
		t.Run(operator, func(t *testing.T) {
			s := newModelSession(t)
			s.save(searchAroundDecoder(operator))
			message := s.refused(compileModel, `(?s)save each of those as a model .* compile the decoder with --state.*`)[0]
			if strings.Contains(message, "--custom-op") {
				t.Errorf("the message offers a custom operator, which cannot hold a graph: %s", message)
			}
			s.save(tableOfTokens + smallDecoder)
			s.succeeds(compileModel + "--state past_*=present_*")
		})
	}
}

func TestManualTakesTheDecoderOutOfASearch(t *testing.T) {
	reference.Zoo(t)
	manual, err := os.ReadFile("../../docs/from-onnxruntime.md")
	s := newModelSession(t)
	s.check(err)
	script := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(manual)
	if script == nil {
		t.Fatal("the manual has no script")
	}
	s.save(searchAroundDecoder("BeamSearch"))
	s.check(os.Rename("m.onnx", "model.onnx"))
	reference.Python(t, "reference", string(script[1]))
	s.succeeds("compile decoder.onnx -o m -O0 --target purego --state past_*=present_*")
}

func TestRemediesForFormsThatServeSearchesAndGPUs(t *testing.T) {
	const x = "opset com.microsoft 1; input x float32[1, 1, 16]; input past float32[1, 1, 3, 16]; input n int32[1]; output y; "
	const plain = x + "y = com.microsoft.MultiHeadAttention(x, x, x, _, _, _, past, past) num_heads=1"
	const packed = x + "const w uint8[1, 1, 8]; const s float32[1]; y = com.microsoft.MatMulNBits(x, w, s) K=16 N=1 block_size=16 weight_prepacked="
	for _, c := range []struct{ model, remedy, fixed string }{
		{x + "y = com.microsoft.DecoderMaskedMultiHeadAttention(x, x, x, _, _, past, past, n) num_heads=1", "with a plain past and present", plain},
		{x + "y = com.microsoft.MultiHeadAttention(x, x, x, _, _, _, past, past, n) num_heads=1", "with a plain past and present", plain},
		{packed + "1", "build the model for the CPU", packed + "0"},
	} {
		s := newModelSession(t)
		s.save(c.model)
		s.refused(compileModel, c.remedy)
		s.save(c.fixed)
		s.succeeds(compileModel)
	}
}
