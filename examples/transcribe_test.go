package examples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

func TestTranscribe(t *testing.T) {
	dir := copyModule(t, "transcribe", map[string]string{
		"encoder_model.onnx":           "jobs/whisper_encoder",
		"decoder_model.onnx":           "jobs/whisper_decoder",
		"decoder_with_past_model.onnx": "jobs/whisper_decoder_with_past",
	})
	script, err := os.ReadFile(filepath.Join(dir, "testdata", "expect.py"))
	if err != nil {
		t.Fatal(err)
	}
	reference.Python(t, "export", string(script), dir, filepath.Join(samplesFolder(t), "denoised.wav"))
	testModule(t, dir, "-expected="+dir)
}
