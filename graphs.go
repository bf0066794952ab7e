package onnxc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/internal/compile"
)

// Graph is one of several models in a package, as NAME=MODEL is for the command.
type Graph struct {
	Name string // of its method and types: "encode" gives Encode and EncodeInputs.
	Path string
	// Options holds what NAME: picks in a flag: the fields that name something in a model, and
	// WithTest. DisablePasses and DumpIR add to the package's. The others must be zero.
	Options Options
}

// sourcesOf returns the models to compile, each with its own options and the package's.
func sourcesOf(path string, all Options) ([]compile.Source, error) {
	shared := sourceOf(path, all)
	if len(all.Graphs) == 0 {
		return []compile.Source{shared}, nil
	}
	if path != "" {
		return nil, errors.New("with Options.Graphs, the path must be empty")
	}
	if field := all.firstSet(compile.ForGraph); field != "" {
		return nil, fmt.Errorf("with Options.Graphs, %s belongs in the Options of a Graph", field)
	}
	var sources []compile.Source
	for _, graph := range all.Graphs {
		if graph.Name == "" {
			return nil, fmt.Errorf("the graph %s has no Name", graph.Path)
		}
		if field := graph.Options.firstSet(compile.ForPackage); field != "" {
			return nil, fmt.Errorf("graph %s: %s belongs in the Options of the package", graph.Name, field)
		}
		source := sourceOf(graph.Path, graph.Options)
		own := &source.Options
		own.Graph, own.Package, own.Dump, own.Progress = graph.Name, all.Package, all.Dump, all.Progress
		for _, flag := range compile.Flags {
			if inherited := flag.Args(shared.Options); len(inherited) > 0 {
				if err := flag.Set(own, slices.Concat(inherited, flag.Args(*own))); err != nil {
					return nil, err
				}
			}
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// firstSet names a field in one of the scopes that is not at its default, or returns "".
func (o Options) firstSet(scopes ...compile.Scope) string {
	type field struct {
		name  string
		scope compile.Scope
		isSet bool
	}
	fields := []field{
		{"Dir", compile.ForPackage, o.Dir != ""},
		{"Package", compile.ForPackage, o.Package != ""},
		{"Check", compile.ForPackage, o.Check},
		{"Graphs", compile.ForPackage, o.Graphs != nil},
		{"Dump", compile.ForPackage, o.Dump != nil},
		{"Progress", compile.ForPackage, o.Progress != nil},
		{"WithTest", compile.ForGraph, o.WithTest != ""},
	}
	for _, flag := range compile.Flags {
		fields = append(fields, field{flag.Field, flag.Scope, len(flag.Args(sourceOf("", o).Options)) > 0})
	}
	for _, f := range fields {
		if f.isSet && slices.Contains(scopes, f.scope) {
			return f.name
		}
	}
	return ""
}
