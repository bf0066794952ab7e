// Package pb is the wire form of ONNX files, generated from wire.proto.
//
// It is part of the compiler's insides, not an API.
package pb

//go:generate go run -C gen . ..
