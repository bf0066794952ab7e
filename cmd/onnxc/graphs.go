package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/compile"
)

// namedModel reads an argument of the form [NAME=]MODEL. A file that exists is a file, whatever its name.
func namedModel(arg string) (name, path string, named bool) {
	name, path, named = strings.Cut(arg, "=")
	if _, err := os.Stat(arg); err == nil || !named || strings.ContainsAny(name, `/\`) {
		return compile.DefaultName(arg), arg, false
	}
	return name, path, true
}

// graphSources returns the models that compile's arguments name, each with its own flags.
func graphSources(command *cobra.Command, args, tests []string) ([]compile.Source, error) {
	sources, names := make([]compile.Source, len(args)), make([]string, len(args))
	for i, arg := range args {
		name, path, named := namedModel(arg)
		if !named && len(args) == 1 {
			options, err := flagsOf(command).options(command)
			return []compile.Source{{Path: path, WithTest: lastOf(tests), Options: options}}, err
		}
		if !named {
			return nil, usagef("with several models, each needs a name, as in %s=%s", name, path)
		}
		if name == "" || path == "" {
			return nil, usagef("%s: want NAME=MODEL", arg)
		}
		sources[i].Path, sources[i].Options.Graph, names[i] = path, name, name
	}
	if err := compile.CheckSources(sources); err != nil {
		return nil, usageError{err}
	}
	for i, name := range names {
		options, err := flagsOf(command).optionsFor(command, name, names)
		if err != nil {
			return nil, err
		}
		ownTests, err := valuesFor(name, names, tests, len(names) == 1)
		if err != nil {
			return nil, err
		}
		options.Graph = name
		sources[i].Options, sources[i].WithTest = options, lastOf(ownTests)
	}
	return sources, nil
}

func lastOf(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// valuesFor returns the values of a flag that apply to one of several models. One that picks
// no model is an error, unless it is for all.
func valuesFor(name string, names, values []string, forAll bool) ([]string, error) {
	var own []string
	for _, value := range values {
		switch owner, rest, picked := strings.Cut(value, ":"); {
		case picked && owner == name:
			own = append(own, rest)
		case picked && slices.Contains(names, owner):
		case forAll:
			own = append(own, value)
		default:
			return nil, usagef("with several models, say which %s is for, as in %s:%s", value, name, value)
		}
	}
	return own, nil
}
