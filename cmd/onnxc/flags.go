package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pipeline"
)

// modelFlags are the flags of every command that reads a model.
type modelFlags struct {
	dims, shapes, consts, outputs, channelsLast, renames, states []string
	statesOnce, last                                             []string
	disable, targets, dumpIR                                     []string
	customOps, images                                            []string
	verifyIR, timePasses, batch                                  bool
	level, precision, maxRewrites                                int
	weights                                                      string
}

func addModelFlags(command *cobra.Command) *modelFlags {
	return addModelFlagsFor(command, pipeline.Names(), compile.LowerStage)
}

// addModelFlagsFor adds the flags for a command that has these passes, and other stages to dump.
func addModelFlagsFor(command *cobra.Command, passNames []string, stages ...string) *modelFlags {
	m, flags := &modelFlags{}, command.Flags()
	flags.StringArrayVar(&m.dims, "dim", nil, "fix a symbolic dimension: `NAME=N`")
	flags.StringArrayVar(&m.shapes, "shape", nil, "fix or supply an input's shape, of sizes and names: `INPUT=1,3,h,w`")
	flags.StringArrayVar(&m.consts, "const", nil, "turn an input into a constant: `INPUT=VALUE`")
	flags.StringArrayVar(&m.outputs, "output", nil, "keep only the outputs, or inner values, with these `NAME`s")
	flags.StringArrayVar(&m.channelsLast, "channels-last", nil, "make the input or output `NAME` NHWC at the boundary")
	flags.StringArrayVar(&m.renames, "rename", nil, "set the Go name of an input or output: `NAME=Field`")
	flags.StringArrayVar(&m.states, "state", nil, "feed an output back to an input between a stream's steps: `IN=OUT`, or past*=present*")
	flags.StringArrayVar(&m.statesOnce, "state-once", nil, "like --state, for what the first step sets and later steps only read: `IN=OUT`")
	flags.StringArrayVar(&m.last, "last", nil, "compute only the last position of the second-last axis of `OUTPUT`")
	flags.StringArrayVar(&m.images, "image", nil, "make an input take pictures: `INPUT[=OPTION,...]`, of "+codegen.ImageOptions)
	flags.StringArrayVar(&m.customOps, "custom-op", nil, "make an operator a Go function with these outputs: `DOMAIN.OP=in0,int64[in0.0,?]`")
	flags.IntVarP(&m.level, "opt-level", "O", 2, "optimise at `LEVEL` 0 (not at all), 1 (the graph) or 2 (fully)")
	flags.IntVar(&m.precision, "precision", 32, "let products round their factors to `BITS` 16, or 8 where the weights have no more")
	flags.BoolVar(&m.batch, "batch", false, "let many callers share one run: add RunAll and StepAll, and combine calls that would wait")
	flags.StringSliceVar(&m.disable, "disable-pass", nil, "leave out the pass `NAME`")
	flags.StringSliceVar(&m.targets, "target", nil, "generate only this `LIST` of avx512, avx2, neon, purego, wasm, native (default all but wasm, chosen at run time)")
	flags.StringVar(&m.weights, "weights", "embed", "`embed` the weights in the program, or keep them external, or external and swappable")
	flags.StringSliceVar(&m.dumpIR, "dump-ir", nil, "print the IR after "+strings.Join(slices.Concat([]string{"`PASS`"}, stages, []string{"all"}), " or "))
	flags.BoolVar(&m.verifyIR, "verify-ir", false, "check the IR after lowering and after each pass")
	flags.BoolVar(&m.timePasses, "time-passes", false, "print each pass's time and number of rewrites")
	flags.IntVar(&m.maxRewrites, "max-rewrites", 0, "stop optimising after `N` rewrites, to find a faulty one")
	for flag, choices := range map[string][]string{
		"opt-level": {"0", "1", "2"}, "precision": {"32", "16", "8"}, "disable-pass": passNames, "target": {"avx512", "avx2", "neon", "purego", "wasm", "native"},
		"weights": {"embed", "external", "swappable"}, "dump-ir": slices.Concat(passNames, stages, []string{"all"}),
	} {
		cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
	return m
}

// options returns what the flags say, or a usage error. The IR is dumped to standard error
// unless it is the command's only output.
func (m *modelFlags) options(command *cobra.Command) (o compile.Options, err error) {
	o = compile.Options{Level: m.level, Disable: m.disable, Targets: m.targets, External: m.weights == "external", DumpIR: m.dumpIR, Dump: command.ErrOrStderr()}
	o.Outputs, o.ChannelsLast, o.Precision, o.Batch = m.outputs, m.channelsLast, m.precision, m.batch
	o.VerifyIR, o.MaxRewrites, o.Swappable = m.verifyIR, m.maxRewrites, m.weights == "swappable"
	if m.timePasses {
		o.PassTimes = command.ErrOrStderr()
	}
	if command.Name() == "compile" {
		o.Dump = command.OutOrStdout()
	}
	if !o.External && !o.Swappable && m.weights != "embed" {
		return o, usagef("--weights %s: the choices are embed, external and swappable", m.weights)
	}
	o.Dims, err = assignments("dim", "NAME=N, with N at least 0", m.dims, parseSize)
	if err != nil {
		return o, err
	}
	o.Shapes, err = assignments("shape", "INPUT=1,3,224,224", m.shapes, parseShape)
	if err != nil {
		return o, err
	}
	o.Consts, err = assignments("const", "INPUT=VALUE", m.consts, anyText)
	if err != nil {
		return o, err
	}
	o.CustomOps, err = assignments("custom-op", "DOMAIN.OP=OUTPUT,...", m.customOps, someText)
	if err != nil {
		return o, err
	}
	o.Images, err = imageOptions(m.images)
	if err != nil {
		return o, err
	}
	switch name := command.Name(); {
	case name == "compile" || name == "inspect":
	case len(m.customOps) > 0:
		return o, usagef("--custom-op needs a Go function, which %s has no way to take; use compile", name)
	case len(m.images) > 0 && !slices.Contains([]string{"run", "bench", "quantize", "build"}, name):
		return o, usagef("--image is for pictures, and %s works on tensors; leave it out", name)
	}
	o.Renames, err = assignments("rename", "NAME=Field", m.renames, someText)
	if err != nil {
		return o, err
	}
	o.States, err = statePairs("state", m.states)
	if err != nil {
		return o, err
	}
	o.StatesOnce, err = statePairs("state-once", m.statesOnce)
	if err != nil {
		return o, err
	}
	o.Last = m.last
	if err := o.Validate(); err != nil {
		return o, usageError{err}
	}
	return o, nil
}

// imageOptions reads the arguments of --image.
func imageOptions(args []string) (map[string]string, error) {
	return assignments("image", "INPUT[=OPTION,...]", args, anyText)
}

// statePairs reads the IN=OUT arguments of a flag, in order.
func statePairs(flag string, args []string) (pairs [][2]string, err error) {
	if _, err := assignments(flag, "IN=OUT", args, someText); err != nil {
		return nil, err
	}
	for _, arg := range args {
		in, out, _ := strings.Cut(arg, "=")
		pairs = append(pairs, [2]string{in, out})
	}
	return pairs, nil
}

// assignments reads the NAME=VALUE arguments of a flag.
func assignments[V any](flag, form string, args []string, parse func(string) (V, bool)) (map[string]V, error) {
	values := map[string]V{}
	for _, arg := range args {
		name, text, ok := strings.Cut(arg, "=")
		if at := strings.LastIndex(arg, "="); ok && (flag == "dim" || flag == "shape" || flag == "rename") {
			name, text = arg[:at], arg[at+1:] // such a value has no "=", so the name may
		}
		value, valid := parse(text)
		if !ok && flag != "image" || !valid || name == "" {
			return nil, usagef("--%s %s: want %s", flag, arg, form)
		}
		if _, repeated := values[name]; repeated {
			return nil, usagef("--%s: %q is given twice", flag, name)
		}
		values[name] = value
	}
	return values, nil
}

func anyText(text string) (string, bool)  { return text, true }
func someText(text string) (string, bool) { return text, text != "" }

func parseSize(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= 0
}

func parseShape(text string) ([]string, bool) {
	entries := []string{}
	text = strings.Trim(text, "[] ")
	if text == "" {
		return entries, true
	}
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			return nil, false
		}
		entries = append(entries, entry)
	}
	return entries, true
}
