// Package instances lists every instance of the plain Go kernels, for the evaluator.
package instances

//go:generate go run ./gen ../../../rt/kernels instances.go ../../library/names.go
