package onnx

import "io"

// IsModel reports whether a file is an ONNX model, be it one that Load refuses. It reads no weights.
func IsModel(file *io.SectionReader) bool {
	wire, err := readWire(file)
	return err == nil && (wire.IrVersion != nil || len(wire.Opsets) > 0) && len(wire.Graph.Outputs) > 0
}
