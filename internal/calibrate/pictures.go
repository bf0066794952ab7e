package calibrate

import (
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"path/filepath"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/picturefile"
	"github.com/onnxc/onnxc/internal/tensorfile"
)

// convertPictures makes a tensor file of each picture, once, by the code that a package compiled with --image runs.
func (s *session) convertPictures(ctx context.Context) (err error) {
	if len(s.Data.images) == 0 {
		return nil
	}
	s.Progress("compiling the resizing", 0, 0)
	w, err := harness.New(harness.Options{})
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	converters := map[string]*harness.Package{}
	for _, in := range s.Data.inputs {
		options, takesPictures := s.Data.images[in.Name]
		if !takesPictures {
			continue
		}
		converters[in.Name], err = w.Add(passingOn(in), compile.Options{Level: 2, Targets: []string{"native"}, Images: map[string]string{in.Name: options}})
		if err != nil {
			return err
		}
	}
	if err := w.Build(ctx); err != nil {
		return err
	}
	for i, sample := range s.Data.samples {
		s.Progress("reading pictures", i, s.Data.Len())
		for k, name := range slices.Sorted(maps.Keys(sample.pictures)) {
			sample.files[name] = filepath.Join(s.dir, fmt.Sprintf("%d_%d.npy", i, k))
			if err := s.convert(ctx, converters[name], sample.pictures[name], sample.files[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// passingOn returns a model whose output is this input.
func passingOn(in *onnx.ValueInfo) *onnx.Model {
	const irVersion, opset = 8, 17
	out := in.Name + "_resized"
	return &onnx.Model{IRVersion: irVersion, Opsets: map[string]int{"": opset}, Graph: &onnx.Graph{
		Inputs: []*onnx.ValueInfo{in}, Outputs: []*onnx.ValueInfo{{Name: out}},
		Nodes: []*onnx.Node{{OpType: "Identity", Opset: opset, Inputs: []string{in.Name}, Outputs: []string{out}}},
	}}
}

func (s *session) convert(ctx context.Context, converter *harness.Package, pictureFile, tensorFile string) error {
	picture, err := picturefile.Read(pictureFile)
	if err != nil {
		return err
	}
	converter.Pictures = map[string]image.Image{converter.Inputs[0].Name: picture}
	outputs, err := converter.Run(ctx, nil, s.Threads)
	if err != nil {
		return fmt.Errorf("on %s: %w", pictureFile, err)
	}
	return tensorfile.WriteNPY(tensorFile, outputs[converter.Outputs[0].Name].Tensor)
}
