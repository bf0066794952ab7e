// Package conformance holds the tests that run whole test folders: ONNX's own, the zoo's, and
// those in the repository's testdata.
package conformance
