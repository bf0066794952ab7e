// Package pb is the wire form of ONNX files, generated from wire.proto.
package pb

//go:generate go run -C gen . ..
