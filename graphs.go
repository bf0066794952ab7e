package onnxc

import (
	"errors"
	"fmt"
	"reflect"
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

// packageFields are the fields of Options that concern a whole package.
var packageFields = []string{"Dir", "Package", "Check", "Graphs", "Level", "Precision", "Batch", "Targets", "ExternalWeights", "SwappableWeights", "Dump", "Progress"}

// sourcesOf returns the models to compile, each with its own options and the package's.
func sourcesOf(path string, all Options) ([]compile.Source, error) {
	if len(all.Graphs) == 0 {
		return []compile.Source{sourceOf(path, all)}, nil
	}
	if path != "" {
		return nil, errors.New("with Options.Graphs, the path must be empty")
	}
	for _, field := range setFields(all) {
		if !slices.Contains(packageFields, field) && field != "DisablePasses" && field != "DumpIR" {
			return nil, fmt.Errorf("with Options.Graphs, %s belongs in the Options of a Graph", field)
		}
	}
	var sources []compile.Source
	for _, graph := range all.Graphs {
		own := graph.Options
		if graph.Name == "" {
			return nil, fmt.Errorf("the graph %s has no Name", graph.Path)
		}
		for _, field := range setFields(own) {
			if slices.Contains(packageFields, field) {
				return nil, fmt.Errorf("graph %s: %s belongs in the Options of the package", graph.Name, field)
			}
		}
		own.Precision, own.Batch = all.Precision, all.Batch
		own.Package, own.Level, own.Targets, own.ExternalWeights = all.Package, all.Level, all.Targets, all.ExternalWeights
		own.SwappableWeights, own.Dump, own.Progress = all.SwappableWeights, all.Dump, all.Progress
		own.DisablePasses, own.DumpIR = slices.Concat(all.DisablePasses, own.DisablePasses), slices.Concat(all.DumpIR, own.DumpIR)
		source := sourceOf(graph.Path, own)
		source.Options.Graph = graph.Name
		sources = append(sources, source)
	}
	return sources, nil
}

// setFields names the fields that are not zero.
func setFields(options Options) []string {
	var names []string
	value := reflect.ValueOf(options)
	for i := range value.NumField() {
		if !value.Field(i).IsZero() {
			names = append(names, value.Type().Field(i).Name)
		}
	}
	return names
}
