package onnx

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// foreignFormats are the files that get mistaken for ONNX models, by their magic bytes.
var foreignFormats = []struct {
	offset       int
	magic        string
	what, remedy string
}{
	{0, lfsMagic, "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
	{0, "/annex/objects/", "a git-annex pointer", "fetch the real file with `git annex get`"},
	{4, "ORTM", "in ONNX Runtime's ORT format (a flatbuffer)", "bring the original .onnx model that it was converted from"},
	{4, "TFL3", "a TensorFlow Lite (TFLite) model", "convert it with tf2onnx"},
	{4, "ET12", "an ExecuTorch program", "export the original model with torch.onnx.export"},
	{0, "GGUF", "a GGUF file for llama.cpp", "export the original model to ONNX, for instance with optimum-cli"},
	{0, "ftrt", "a precompiled TensorRT engine", "bring the original .onnx model"},
	{0, "ptrt", "a precompiled TensorRT engine", "bring the original .onnx model"},
	{0, "PK\x03\x04", "a zip archive, as PyTorch checkpoints and Keras models are", "export a checkpoint with torch.onnx.export or tf2onnx, or unpack the archive if it holds a .onnx file"},
	{0, "\x1f\x8b", "compressed with gzip", "unpack it first"},
	{0, "\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it first"},
	{0, "\xfd7zXZ", "compressed with xz", "unpack it first"},
	{0, "BZh", "compressed with bzip2", "unpack it first"},
	{0, "7z\xbc\xaf", "a 7-Zip archive", "unpack it first"},
	{257, "ustar", "a tar archive", "unpack it first"},
	{0, "\x89HDF", "an HDF5 file, as Keras saves", "convert it with tf2onnx"},
	{0, "\x93NUMPY", "a NumPy array", "name the .onnx file"},
	{8, `{"`, "a safetensors file, which has weights but no graph", "export the model to ONNX, for instance with optimum-cli"},
	{0, "\x80\x02", pickle, pickleRemedy},
	{0, "\x80\x03", pickle, pickleRemedy},
	{0, "\x80\x04", pickle, pickleRemedy},
	{0, "\x80\x05", pickle, pickleRemedy},
	{0, "\x00\x00\x00\x00\x00\x00\x00\x00", "filled with zeros at its start, as an incomplete download is", "download it again"},
}

const (
	lfsMagic     = "version https://git-lfs"
	pickle       = "a Python pickle, as PyTorch checkpoints and scikit-learn models are"
	pickleRemedy = "export the model with torch.onnx.export or skl2onnx"
)

// headBytes is how much of a file is read to tell what it is.
const headBytes = 512

// describeForeign says what a file that did not parse is instead, or returns nil.
func describeForeign(file *io.SectionReader) error {
	head := make([]byte, headBytes)
	n, _ := file.ReadAt(head, 0) // a short file gives a short head
	head = head[:n]
	what, remedy := describeText(head)
	for _, format := range foreignFormats {
		if len(head) > format.offset && bytes.HasPrefix(head[format.offset:], []byte(format.magic)) {
			// Compact JSON can have a brace where safetensors has one.
			if what == "" || format.offset == 0 {
				what, remedy = format.what, format.remedy
			}
			break
		}
	}
	if what == "" {
		return nil
	}
	return errors.New("not an ONNX model: the file is " + what + "; " + remedy)
}

func describeText(head []byte) (what, remedy string) {
	text := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(string(head), "\ufeff")))
	isControl := func(r rune) bool { return r < ' ' && r != '\n' && r != '\r' && r != '\t' }
	// The head may end inside a character.
	if text == "" || strings.ContainsFunc(text, isControl) || !utf8.Valid(head) && len(head) < headBytes {
		return "", ""
	}
	switch {
	case strings.Contains(text, "ir_version") || strings.Contains(text, `"irversion"`):
		return "in one of ONNX's text forms", "convert it to the binary form with onnx.load and onnx.save"
	case strings.Contains(text, "<!doctype html") || strings.Contains(text, "<html"):
		return "an HTML web page", "download the model again from its direct (raw) link"
	case text[0] == '<':
		return "XML, such as a server's error page or an OpenVINO model", "download or export the .onnx file again"
	case text[0] == '{' || text[0] == '[':
		return "JSON, such as a server's error response or a configuration", "download or export the .onnx file again"
	}
	return "text, such as a server's error response", "download or export the .onnx file again"
}
