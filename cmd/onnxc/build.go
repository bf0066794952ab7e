package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onnxc/onnxc/internal/clib"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/npmpackage"
	"github.com/onnxc/onnxc/internal/pypackage"
)

func newBuildCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "build [NAME=]MODEL... --c-shared|--c-archive|--python|--wasm -o PATH",
		Short: "Build models into a library for C, Python or JavaScript",
		Long: `Build writes one library for all the models. NAME, by default the file's, is what the library
calls that model, and picks it in a flag: --state NAME:IN=OUT.
It needs the go command and, except with --wasm, a C compiler.`,
		Example: "  onnxc build denoise=gtcrn.onnx vad=silero.onnx --state vad:state=stateN --c-shared -o libspeech.so\n" +
			"  onnxc build vad=silero.onnx --python -o speech",
		Args: arguments(1, -1, "at least one model"),
	}
	addModelFlags(command)
	output := addLibraryFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		layout, err := output.layout()
		if err != nil {
			return err
		}
		models, names, err := libraryModels(args)
		if err != nil {
			return err
		}
		for i := range models {
			models[i].Options, err = flagsOf(command).optionsFor(command, names[i], names)
			if err != nil {
				return err
			}
			if err := suit(&models[i].Options, layout.Form); err != nil {
				return err
			}
		}
		ctx, stop := interruptible(command)
		defer stop()
		status := newProgress(command.ErrOrStderr())
		written, err := clib.Build(ctx, clib.Job{Sources: models, Progress: status.set}, layout)
		status.stop()
		for _, path := range written {
			command.Println(path)
		}
		return err
	}
	return command
}

// libraryFlags say what build writes.
type libraryFlags struct {
	shared, archive, python, wasm bool
	path, version                 string
}

func addLibraryFlags(command *cobra.Command) *libraryFlags {
	l, flags := &libraryFlags{}, command.Flags()
	flags.BoolVar(&l.shared, "c-shared", false, "build a shared library for C, with its header beside it")
	flags.BoolVar(&l.archive, "c-archive", false, "build a static library for C, with its header beside it")
	flags.BoolVar(&l.python, "python", false, "build a Python package, to import or to install with pip")
	flags.BoolVar(&l.wasm, "wasm", false, "build an npm package, for Node and browsers")
	flags.StringVarP(&l.path, "out", "o", "", "write the library, or the package's folder, to `PATH`")
	flags.StringVar(&l.version, "package-version", "0.0.0", "give the package the version `X.Y.Z`")
	return l
}

// packageVersion matches the versions that mean the same to pip and to npm.
var packageVersion = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$`)

func (l *libraryFlags) layout() (layout clib.Layout, err error) {
	forms := slices.DeleteFunc([]bool{l.shared, l.archive, l.python, l.wasm}, func(chosen bool) bool { return !chosen })
	switch {
	case len(forms) != 1 || l.path == "":
		return layout, usagef("build needs -o PATH, and one of --c-shared, --c-archive, --python and --wasm; for a Go package, use compile")
	case !packageVersion.MatchString(l.version):
		return layout, usagef("--package-version %s: want three numbers, such as 1.4.0", l.version)
	case l.shared:
		layout = clib.ForC(clib.Shared, l.path)
	case l.archive:
		layout = clib.ForC(clib.Archive, l.path)
	case l.python:
		layout, err = pypackage.Layout(l.path, l.version)
	default:
		layout, err = npmpackage.Layout(l.path, l.version)
	}
	if err != nil {
		return layout, usageError{err}
	}
	return layout, nil
}

// suit gives WebAssembly its target, and refuses flags that a form of library has no use for.
func suit(o *compile.Options, form clib.Form) error {
	switch isWasm := form == clib.WebAssembly; {
	case !isWasm && slices.Contains(o.Targets, "wasm"):
		return usagef("--target wasm is for --wasm")
	case !isWasm:
	case o.Batch:
		return usagef("--wasm runs one call at a time; leave out --batch")
	case len(o.Targets) == 0:
		o.Targets = []string{"wasm"}
	case !slices.Contains(o.Targets, "wasm") && !slices.Contains(o.Targets, "purego"):
		return usagef("--wasm has no use for --target %s; leave that out, or give purego for engines without SIMD", strings.Join(o.Targets, ","))
	}
	return nil
}

func libraryModels(args []string) (models []clib.Source, names []string, err error) {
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
		models, names = append(models, clib.Source{Name: name, Path: path}), append(names, name)
	}
	return models, names, nil
}
