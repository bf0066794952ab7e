// Package onnxc compiles ONNX models to self-contained Go packages.
//
// Compile does what the command "onnxc compile" does. Like it, it needs no Go toolchain.
package onnxc

import (
	"io"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pkgdir"
)

// Version is the version of the compiler. With the model and the options, it determines
// every byte of a generated package.
const Version = compile.Version

// ErrStale is wrapped by the error of a check that finds another package on disk, or none.
var ErrStale = pkgdir.ErrStale

// Level is a level of optimisation. Every level gives right results.
type Level int

// The levels.
const (
	O2 Level = iota // everything; the default
	O1              // the graph passes
	O0              // only what typing and code generation need
)

// State is an output that a generated Stream feeds back to an input.
type State struct{ Input, Output string }

// Options holds the flags of "onnxc compile". Names are those in the model. The zero value
// gives the defaults.
type Options struct {
	Dir      string // where the package goes; by default, a folder named after the model
	Package  string // by default, named after the folder
	Check    bool   // write nothing, and fail with ErrStale unless the package on disk is current
	WithTest string // a test folder, whose data sets become a Go test and benchmark

	Graphs []Graph // several models for one package, in place of Compile's path

	Dims         map[string]int      // sizes for symbolic dimensions
	Shapes       map[string][]string // shapes for inputs, each entry a size or a name
	Consts       map[string]string   // values for inputs that become constants
	Outputs      []string            // the values to keep as outputs; by default, the model's own
	ChannelsLast []string            // inputs and outputs that are NHWC at the boundary
	Renames      map[string]string   // Go field names for inputs and outputs
	Images       map[string]string   // inputs that take image.Image values, with options such as "bgr,letterbox" or ""
	CustomOps    map[string]string   // the outputs of operators that New takes functions for, such as "com.example.Warp": "in0"
	States       []State             // a * stands for the same text in both names
	StatesOnce   []State             // state that the first step sets and later steps only read
	Last         []string            // outputs of which only the last position of the second-last axis is computed

	Level           Level
	Precision       int  // 32, the default; or 16 or 8, to let products round their factors
	Batch           bool // adds RunAll and StepAll, and combines calls that would otherwise wait
	DisablePasses   []string
	Targets         []string // of "avx512", "avx2", "neon", "purego", "wasm" and "native"; by default, all back ends but wasm
	ExternalWeights bool
	// SwappableWeights is ExternalWeights with code that also runs the weights which WriteWeights
	// takes from another model with the same graph.
	SwappableWeights bool

	DumpIR   []string           // passes, "lower" or "all", after which the IR is printed to Dump
	Dump     io.Writer          // nil discards
	Progress func(stage string) // if set, told of each stage as it starts
}

// Result describes a package that has been written or checked.
type Result struct {
	Dir, Package string
	Files        []string // the names of the generated files in Dir
	Notes        []string // advice for the user, such as inputs and outputs that look like state
}

// Compile writes the ONNX model at path as a Go package. It replaces only files that it
// generated, and after an error leaves the folder as it was. It does not panic.
//
// With Options.Graphs, path must be empty.
func Compile(path string, options Options) (*Result, error) {
	sources, err := sourcesOf(path, options)
	if err != nil {
		return nil, err
	}
	result, err := compile.Files(sources, compile.Destination{Dir: options.Dir, Check: options.Check})
	if err != nil {
		return nil, err
	}
	return &Result{Dir: result.Dir, Package: result.Package, Files: result.Files, Notes: result.Notes}, nil
}

func sourceOf(path string, options Options) compile.Source {
	lowering := frontend.Options{
		Dims: options.Dims, Shapes: options.Shapes, Consts: options.Consts, Outputs: options.Outputs, ChannelsLast: options.ChannelsLast,
		CustomOps: options.CustomOps, States: pairsOf(options.States), StatesOnce: pairsOf(options.StatesOnce), Last: options.Last,
	}
	return compile.Source{Path: path, WithTest: options.WithTest, Options: compile.Options{
		Options: lowering, Package: options.Package, Renames: options.Renames, Images: options.Images,
		Level: int(O0 - options.Level), Disable: options.DisablePasses, Targets: options.Targets, External: options.ExternalWeights,
		Swappable: options.SwappableWeights, Precision: options.Precision, Batch: options.Batch,
		DumpIR: options.DumpIR, Dump: options.Dump, Progress: options.Progress,
	}}
}

func pairsOf(states []State) (pairs [][2]string) {
	for _, state := range states {
		pairs = append(pairs, [2]string{state.Input, state.Output})
	}
	return pairs
}
