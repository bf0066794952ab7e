// Package kernels lists every instance of package rt's kernels, for the evaluator.
package kernels

//go:generate go run ./gen ../../../rt instances.go
