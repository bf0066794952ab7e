package main

import (
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/pipeline"
)

// addModelFlags adds the flags of every command that reads a model.
func addModelFlags(command *cobra.Command) {
	addModelFlagsFor(command, pipeline.Names(), compile.LowerStage)
}

// addModelFlagsFor adds them for a command that has these passes, and other stages to dump.
func addModelFlagsFor(command *cobra.Command, passNames []string, stages ...string) {
	flags := command.Flags()
	choices := map[string][]string{"disable-pass": passNames, "dump-ir": slices.Concat(passNames, stages, []string{"all"})}
	for _, flag := range compile.Flags {
		switch flag.Syntax {
		case compile.Switch:
			flags.BoolP(flag.Name, flag.Shorthand, false, flag.Usage)
		case compile.Number:
			byDefault, err := strconv.Atoi(flag.Default)
			cobra.CheckErr(err)
			flags.IntP(flag.Name, flag.Shorthand, byDefault, flag.Usage)
		case compile.Word:
			flags.StringP(flag.Name, flag.Shorthand, flag.Default, flag.Usage)
		case compile.Repeated:
			flags.StringArrayP(flag.Name, flag.Shorthand, nil, flag.Usage)
		case compile.List:
			flags.StringSliceP(flag.Name, flag.Shorthand, nil, flag.Usage)
		}
		if words := slices.Concat(flag.Choices, choices[flag.Name]); words != nil {
			cobra.CheckErr(command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
		}
	}
	flags.Bool("time-passes", false, "print each pass's time and number of rewrites")
}

// givenFlags holds the arguments of the flags on a command line, by their names.
type givenFlags map[string][]string

func flagsOf(command *cobra.Command) givenFlags {
	given := givenFlags{}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			given[flag.Name] = list.GetSlice()
		} else {
			given[flag.Name] = []string{flag.Value.String()}
		}
	})
	return given
}

// options returns what the flags say, or a usage error. The IR is dumped to standard error
// unless it is the command's only output.
func (given givenFlags) options(command *cobra.Command) (compile.Options, error) {
	o, err := compile.ParseFlags(given)
	if err != nil {
		return o, usageError{err}
	}
	o.Dump = command.ErrOrStderr()
	if command.Name() == "compile" {
		o.Dump = command.OutOrStdout()
	}
	if slices.Contains(given["time-passes"], "true") {
		o.PassTimes = command.ErrOrStderr()
	}
	switch name := command.Name(); {
	case name == "compile" || name == "inspect":
	case len(o.CustomOps) > 0:
		return o, usagef("--custom-op needs a Go function, which %s has no way to take; use compile", name)
	case len(o.Images) > 0 && !slices.Contains([]string{"run", "bench", "quantize", "build"}, name):
		return o, usagef("--image is for pictures, and %s works on tensors; leave it out", name)
	}
	if err := o.Validate(); err != nil {
		return o, usageError{err}
	}
	return o, nil
}

// optionsFor returns the options of one of several models.
func (given givenFlags) optionsFor(command *cobra.Command, name string, names []string) (_ compile.Options, err error) {
	own := maps.Clone(given)
	for _, flag := range compile.Flags {
		if flag.Scope == compile.ForPackage {
			continue
		}
		own[flag.Name], err = valuesFor(name, names, given[flag.Name], len(names) == 1 || flag.Scope == compile.ForEither)
		if err != nil {
			return compile.Options{}, err
		}
	}
	return own.options(command)
}

// inputFiles reads the arguments of --input.
func inputFiles(args []string) (map[string]string, error) {
	files, err := compile.ParseFiles(args)
	if err != nil {
		return nil, usagef("--input%w", err)
	}
	return files, nil
}
