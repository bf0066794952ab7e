// Package ir is the compiler's intermediate representation: typed SSA values in
// nested regions, with a builder, a verifier, a text form and an evaluator.
package ir
