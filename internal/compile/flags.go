package compile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/codegen"
)

// A Flag is an option of every command that reads a model. The command line, the root package and
// the flags that a package records all work from this one description.
type Flag struct {
	Name, Shorthand string
	Field           string // of onnxc.Options; "" if that has none
	Scope           Scope
	Effect          Effect
	Usage           string
	Binding
}

// Scope says what a flag applies to in a package of several graphs.
type Scope int

// The scopes.
const (
	ForPackage Scope = iota
	ForGraph
	ForEither // a graph's arguments add to the package's
)

// Effect says what a flag changes.
type Effect int

// The effects.
const (
	OnModel       Effect = iota // the model, in ways that an ONNX file can hold too
	OnCode                      // only a generated package
	OnDiagnostics               // nothing that is written
)

// Flags lists the flags, in the order in which a package records them.
var Flags = []Flag{
	{
		Name: "opt-level", Shorthand: "O", Field: "Level",
		Usage:   "optimise at `LEVEL` 0 (not at all), 1 (the graph) or 2 (fully)",
		Binding: number(func(o *Options) *int { return &o.Level }, defaultLevel, "0", "1", "2"),
	},
	{
		Name: "precision", Field: "Precision", Effect: OnCode,
		Usage:   "let products round their factors to `BITS` 16, or 8 where the weights have no more",
		Binding: precision(),
	},
	{
		Name: "batch", Field: "Batch", Effect: OnCode,
		Usage:   "let many callers share one run: add RunAll and StepAll, and combine calls that would wait",
		Binding: toggle(func(o *Options) *bool { return &o.Batch }),
	},
	{
		Name: "dim", Field: "Dims", Scope: ForGraph,
		Usage:   "fix a symbolic dimension: `NAME=N`",
		Binding: assignments(func(o *Options) *map[string]int { return &o.Dims }, sizeValue),
	},
	{
		Name: "shape", Field: "Shapes", Scope: ForGraph,
		Usage:   "fix or supply an input's shape, of sizes and names: `INPUT=1,3,h,w`",
		Binding: assignments(func(o *Options) *map[string][]string { return &o.Shapes }, shapeValue),
	},
	{
		Name: "const", Field: "Consts", Scope: ForGraph,
		Usage:   "turn an input into a constant: `INPUT=VALUE`",
		Binding: assignments(func(o *Options) *map[string]string { return &o.Consts }, constValue),
	},
	{
		Name: "image", Field: "Images", Scope: ForGraph,
		Usage:   "make an input take pictures: `INPUT[=OPTION,...]`, of " + codegen.ImageOptions,
		Binding: assignments(func(o *Options) *map[string]string { return &o.Images }, imageValue),
	},
	{
		Name: "custom-op", Field: "CustomOps", Scope: ForGraph,
		Usage:   "make an operator a Go function with these outputs: `DOMAIN.OP=in0,int64[in0.0,?]`",
		Binding: assignments(func(o *Options) *map[string]string { return &o.CustomOps }, customOpValue),
	},
	{
		Name: "output", Field: "Outputs", Scope: ForGraph,
		Usage:   "keep only the outputs, or inner values, with these `NAME`s",
		Binding: sequence(func(o *Options) *[]string { return &o.Outputs }),
	},
	{
		Name: "channels-last", Field: "ChannelsLast", Scope: ForGraph,
		Usage:   "make the input or output `NAME` NHWC at the boundary",
		Binding: set(func(o *Options) *[]string { return &o.ChannelsLast }, Repeated),
	},
	{
		Name: "rename", Field: "Renames", Scope: ForGraph, Effect: OnCode,
		Usage:   "set the Go name of an input or output: `NAME=Field`",
		Binding: assignments(func(o *Options) *map[string]string { return &o.Renames }, fieldValue),
	},
	{
		Name: "state", Field: "States", Scope: ForGraph, Effect: OnCode,
		Usage:   "feed an output back to an input between a stream's steps: `IN=OUT`, or past*=present*",
		Binding: pairs(func(o *Options) *[][2]string { return &o.States }),
	},
	{
		Name: "state-once", Field: "StatesOnce", Scope: ForGraph, Effect: OnCode,
		Usage:   "like --state, for what the first step sets and later steps only read: `IN=OUT`",
		Binding: pairs(func(o *Options) *[][2]string { return &o.StatesOnce }),
	},
	{
		Name: "last", Field: "Last", Scope: ForGraph, Effect: OnCode,
		Usage:   "compute only the last position of the second-last axis of `OUTPUT`",
		Binding: set(func(o *Options) *[]string { return &o.Last }, Repeated),
	},
	{
		Name: "disable-pass", Field: "DisablePasses", Scope: ForEither,
		Usage:   "leave out the pass `NAME`",
		Binding: set(func(o *Options) *[]string { return &o.Disable }, List),
	},
	{
		Name:    "max-rewrites",
		Usage:   "stop optimising after `N` rewrites, to find a faulty one",
		Binding: number(func(o *Options) *int { return &o.MaxRewrites }, 0),
	},
	{
		Name: "target", Field: "Targets", Effect: OnCode,
		Usage:   "generate only this `LIST` of " + strings.Join(targets, ", ") + " (default all but wasm, chosen at run time)",
		Binding: set(func(o *Options) *[]string { return &o.Targets }, List, targets...),
	},
	{
		Name: "weights", Field: "ExternalWeights or SwappableWeights",
		Usage:   "`embed` the weights in the program, or keep them external, or external and swappable",
		Binding: weightsPlace(),
	},
	{
		Name: "dump-ir", Field: "DumpIR", Scope: ForEither, Effect: OnDiagnostics,
		Usage:   "print the IR after `PASS`, or after all",
		Binding: set(func(o *Options) *[]string { return &o.DumpIR }, List),
	},
	{
		Name: "verify-ir", Effect: OnDiagnostics,
		Usage:   "check the IR after lowering and after each pass",
		Binding: toggle(func(o *Options) *bool { return &o.VerifyIR }),
	},
}

const defaultLevel = 2

var targets = []string{"avx512", "avx2", "neon", "purego", "wasm", "native"}

// ParseFlags returns the options that some arguments give, by the name of their flag.
func ParseFlags(args map[string][]string) (Options, error) {
	o := Options{Level: defaultLevel}
	for _, flag := range Flags {
		if len(args[flag.Name]) == 0 {
			continue
		}
		if err := flag.Set(&o, args[flag.Name]); err != nil {
			return o, fmt.Errorf("--%s%w", flag.Name, err)
		}
	}
	return o, nil
}

// flags spells out, on one line, the options that shape a package.
func (o Options) flags() string {
	var words []string
	for _, flag := range Flags {
		switch args := flag.Args(o); {
		case flag.Shorthand != "": // even at its default, so that the line is never empty
			words = append(words, "-"+flag.Shorthand+cmp.Or(append(args, flag.Default)...))
		case flag.Effect == OnDiagnostics || len(args) == 0:
		case flag.Syntax == Switch:
			words = append(words, "--"+flag.Name)
		case flag.Syntax == List:
			words = append(words, "--"+flag.Name, quote(strings.Join(args, ",")))
		default:
			for _, arg := range args {
				words = append(words, "--"+flag.Name, quote(arg))
			}
		}
	}
	if o.SelfTest != nil {
		words = append(words, "--with-test")
	}
	return strings.Join(words, " ")
}

// quote leaves a plain word as it is.
func quote(arg string) string {
	if quoted := strconv.QuoteToASCII(arg); strings.ContainsAny(quoted, `\ `) {
		return quoted
	}
	return arg
}
