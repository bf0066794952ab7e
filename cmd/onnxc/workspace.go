package main

import (
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/picturefile"
	"github.com/onnxc/onnxc/internal/tensorfile"
)

// buildFlags are the flags of the commands that build and run generated code.
type buildFlags struct {
	threads          uint
	keep, tags, exec string
	command          *cobra.Command
}

func addBuildFlags(command *cobra.Command) *buildFlags {
	b, flags := &buildFlags{command: command}, command.Flags()
	flags.UintVar(&b.threads, "threads", 0, "run on at most `N` threads (default: GOMAXPROCS)")
	flags.StringVar(&b.keep, "keep", "", "build in `DIR`, and keep the package and the binary with its symbols")
	flags.StringVar(&b.tags, "tags", "", "build with this `LIST` of tags, such as purego")
	flags.StringVar(&b.exec, "exec", "", "run the binary under `COMMAND`, such as an emulator for GOARCH")
	return b
}

func (b *buildFlags) options() harness.Options {
	if targets, _ := b.command.Flags().GetStringSlice("target"); slices.Equal(targets, []string{"wasm"}) && b.exec == "" {
		options := harness.UnderNode(b.tags)
		options.Dir = b.keep
		return options
	}
	return harness.Options{Dir: b.keep, Exec: strings.Fields(b.exec), Flags: []string{"-tags=" + b.tags}}
}

// inWorkspace gives work a workspace and a progress display, and clears both away.
func (b *buildFlags) inWorkspace(command *cobra.Command, work func(*harness.Workspace, *progress) error) (err error) {
	ctx, stop := interruptible(command)
	defer stop()
	command.SetContext(ctx)
	w, err := harness.New(b.options())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	status := newProgress(command.ErrOrStderr())
	defer status.stop()
	return work(w, status)
}

// addModel compiles the model at path into a workspace, and reads the files of its inputs.
func addModel(w *harness.Workspace, path string, options compile.Options, files map[string]string) (*harness.Package, map[string]onnx.Value, error) {
	model, err := onnx.Load(path)
	if err != nil {
		return nil, nil, err
	}
	values, pictures, inputs := map[string]onnx.Value{}, map[string]image.Image{}, model.Graph.RunInputs()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		at := slices.IndexFunc(inputs, func(input *onnx.ValueInfo) bool { return input.Name == name })
		if at < 0 {
			var names []string
			for _, input := range inputs {
				names = append(names, input.Name)
			}
			return nil, nil, fmt.Errorf("%s has no input %q; its inputs are %q", path, name, names)
		}
		if _, constant := options.Consts[name]; constant {
			return nil, nil, usagef("input %q is given by both --input and --const", name)
		}
		if _, takesPictures := options.Images[name]; takesPictures {
			pictures[name], err = picturefile.Read(files[name])
		} else if values[name], err = tensorfile.Read(files[name], portType(inputs[at], options)); err != nil && picturefile.Check(files[name]) == nil {
			err = fmt.Errorf("%s: is a picture; say with --image how the model takes it", files[name])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	p, err := w.Add(model, harness.WithRanks(options, model.Graph, values))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	p.Pictures = pictures
	return p, values, nil
}

// portType returns an input's type, with the rank and the order of axes that the flags give it.
func portType(input *onnx.ValueInfo, options compile.Options) *onnx.Type {
	if input.Type == nil || input.Type.Kind != onnx.KindTensor {
		return input.Type
	}
	t := *input.Type
	if shape, ok := options.Shapes[input.Name]; ok {
		t.Shape, t.HasShape = make([]onnx.Dim, len(shape)), true
		for axis, entry := range shape {
			t.Shape[axis] = onnx.Dim{Size: -1, Name: entry}
			if size, err := strconv.Atoi(entry); err == nil && size >= 0 {
				t.Shape[axis] = onnx.Dim{Size: int64(size)}
			}
		}
	}
	if slices.Contains(options.ChannelsLast, input.Name) && len(t.Shape) > 2 {
		t.Shape = slices.Concat(t.Shape[:1], t.Shape[2:], t.Shape[1:2])
	}
	return &t
}
