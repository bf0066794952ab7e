package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/clib"
)

func newBuildCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "build [NAME=]MODEL... --c-shared -o LIB",
		Short: "Build models into a C library with a header",
		Long: `Build writes one shared library for all the models, and its header beside it. NAME, by default
the file's, starts that model's symbols and picks it in a flag: --state NAME:IN=OUT.
It needs the go command and a C compiler.`,
		Example: "  onnxc build denoise=gtcrn.onnx vad=silero.onnx --state vad:state=stateN --c-shared -o libspeech.so",
		Args:    arguments(1, -1, "at least one model"),
	}
	flags := addModelFlags(command)
	shared := command.Flags().Bool("c-shared", false, "build a shared library for C")
	path := command.Flags().StringP("out", "o", "", "write the library to `LIB`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*shared || *path == "" {
			return usagef("build needs --c-shared and -o LIB; for a Go package, use compile")
		}
		models, names, err := libraryModels(args)
		if err != nil {
			return err
		}
		for i := range models {
			own, err := flags.forModel(names[i], names)
			if err != nil {
				return err
			}
			models[i].Options, err = own.options(command)
			if err != nil {
				return err
			}
		}
		ctx, stop := interruptible(command)
		defer stop()
		status := newProgress(command.ErrOrStderr())
		written, err := clib.Build(ctx, models, *path, status.set)
		status.stop()
		for _, path := range written {
			command.Println(path)
		}
		return err
	}
	return command
}

func libraryModels(args []string) (models []clib.Model, names []string, err error) {
	for _, arg := range args {
		name, path, _ := namedModel(arg)
		if err := clib.CheckName(name); err != nil {
			return nil, nil, usageError{err}
		}
		for _, other := range names {
			if other == name || other == name+"_stream" || name == other+"_stream" || other == name+"_step" || name == other+"_step" {
				return nil, nil, usagef("the symbols of models %s and %s would clash; name them apart with NAME=MODEL", other, name)
			}
		}
		models, names = append(models, clib.Model{Name: name, Path: path}), append(names, name)
	}
	return models, names, nil
}

// forModel returns the flags that apply to one of several models.
func (m modelFlags) forModel(name string, names []string) (*modelFlags, error) {
	namePasses := []*[]string{&m.disable, &m.dumpIR}
	nameParts := []*[]string{&m.dims, &m.shapes, &m.consts, &m.outputs, &m.channelsLast, &m.renames, &m.customOps, &m.images, &m.states, &m.statesOnce, &m.last}
	for _, list := range slices.Concat(namePasses, nameParts) {
		forAll := len(names) == 1 || slices.Contains(namePasses, list)
		own, err := valuesFor(name, names, *list, forAll)
		if err != nil {
			return nil, err
		}
		*list = own
	}
	return &m, nil
}
