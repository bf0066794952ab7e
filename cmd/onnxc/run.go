package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/codegen"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/outfile"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "run MODEL --input NAME=FILE...",
		Short:   "Compile, build and run a model once",
		Example: "  onnxc run digits.onnx --input image=seven.npy -o results",
		Args:    arguments(1, 1, "one model"),
	}
	addModelFlags(command)
	build := addBuildFlags(command)
	inputs := command.Flags().StringArray("input", nil, "read an input from a .npy or .pb file, or with --image from a picture: `NAME=FILE`")
	dir := command.Flags().StringP("out", "o", "", "save the outputs in `DIR` as .npy files")
	seed := command.Flags().Uint64("seed", 0, "make the model's random numbers a function of `N`; without it, runs differ")
	command.RunE = func(command *cobra.Command, args []string) error {
		options, err := flagsOf(command).options(command)
		if err != nil {
			return err
		}
		files, err := inputFiles(*inputs)
		if err != nil {
			return err
		}
		if info, err := os.Stat(*dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is in the way, and is not a folder; -o names the folder for the outputs", *dir)
		}
		return build.inWorkspace(command, func(w *harness.Workspace, status *progress) error {
			options.Progress = status.set
			p, values, err := addModel(w, args[0], options, files)
			if err != nil {
				return err
			}
			for _, input := range p.Inputs {
				if _, given := values[input.Name]; !given && !input.Optional && p.Pictures[input.Name] == nil {
					return fmt.Errorf("%s: input %q has no value; give one with --input NAME=FILE", args[0], input.Name)
				}
			}
			if command.Flags().Changed("seed") {
				p.Seed = seed
			}
			status.set("building")
			if err := w.Build(command.Context()); err != nil {
				return err
			}
			outputs, err := p.Run(command.Context(), values, int(build.threads))
			status.set("")
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, output := range p.Outputs {
				command.Printf("%s: %s\n", printable(output.Name), summarise(outputs[output.Name]))
			}
			return saveOutputs(*dir, p.Outputs, outputs)
		})
	}
	return command
}

const shownElements = 10

func summarise(v onnx.Value) string {
	var parts []string
	switch {
	case v.Kind == onnx.KindTensor:
		return summariseTensor(v.Tensor)
	case v.Kind == onnx.KindMap:
		for i := range min(v.Keys.Len(), shownElements) {
			parts = append(parts, tensorfile.Element(v.Keys, i)+": "+tensorfile.Element(v.Tensor, i))
		}
		return "{" + strings.Join(parts, ", ") + ellipsis(v.Keys.Len()) + "}"
	case v.Kind == onnx.KindOptional && len(v.Items) == 0:
		return "absent"
	case v.Kind == onnx.KindOptional:
		return summarise(v.Items[0])
	}
	for _, item := range v.Items[:min(len(v.Items), shownElements)] {
		parts = append(parts, "\n  "+summarise(item))
	}
	return fmt.Sprintf("sequence of %d%s%s", len(v.Items), strings.Join(parts, ""), ellipsis(len(v.Items)))
}

func ellipsis(count int) string {
	if count > shownElements {
		return " ..."
	}
	return ""
}

func summariseTensor(t *ir.Tensor) string {
	var first []string
	for i := range min(t.Len(), shownElements) {
		first = append(first, tensorfile.Element(t, i))
	}
	text := t.Elem.String() + dim.FormatShape(dim.List(t.Shape...), nil) + " [" + strings.Join(first, " ") + ellipsis(t.Len()) + "]"
	if !t.Elem.IsNumber() || t.Len() < 2 {
		return text
	}
	least, most, sum, nans := -1, -1, 0.0, 0
	for i := range t.Len() {
		x := t.Float(i)
		if math.IsNaN(x) {
			nans++
			continue
		}
		sum += x
		if least < 0 || x < t.Float(least) {
			least = i
		}
		if most < 0 || x > t.Float(most) {
			most = i
		}
	}
	if least >= 0 {
		text += fmt.Sprintf(" min %s, max %s at %d, mean %.6g", tensorfile.Element(t, least), tensorfile.Element(t, most), most, sum/float64(t.Len()-nans))
	}
	if nans > 0 {
		text += fmt.Sprintf(" (%d NaN)", nans)
	}
	return text
}

// saveOutputs writes each output under its own name, or none if another kind of file is in the way.
func saveOutputs(dir string, fields []codegen.Field, values map[string]onnx.Value) error {
	if dir == "" {
		return nil
	}
	var files []outfile.File
	taken := map[string]bool{}
	var add func(base string, v onnx.Value)
	add = func(base string, v onnx.Value) {
		if v.Kind == onnx.KindMap {
			add(base+"_keys", onnx.Value{Tensor: v.Keys})
		}
		for i, item := range v.Items {
			name := base
			if v.Kind == onnx.KindSequence {
				name += "_" + strconv.Itoa(i)
			}
			add(name, item)
		}
		if v.Tensor == nil {
			return
		}
		name := base
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		taken[strings.ToLower(name)] = true
		files = append(files, tensorfile.NPYFile(filepath.Join(dir, name+".npy"), v.Tensor))
	}
	for _, field := range fields {
		add(fileStem(field.Name), values[field.Name])
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return outfile.Write(files...)
}

// fileStem returns an output's name with underscores for what a file name cannot hold.
func fileStem(name string) string {
	const mostBytes = 200 // file systems allow 255, and suffixes follow
	stem := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, name)
	stem = strings.ToValidUTF8(stem[:min(len(stem), mostBytes)], "")
	return cmp.Or(strings.TrimLeft(stem, ".-"), "output")
}
