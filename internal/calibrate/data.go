package calibrate

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/internal/testfolder"
)

// Data is samples of a model's inputs. They stay on disk, and each is read when it is needed.
type Data struct {
	samples      []sample
	declared     []*onnx.ValueInfo // the inputs of the model as it was loaded, by which .pb files are numbered
	inputs       []*onnx.ValueInfo // of the model that runs
	channelsLast []string
	mayDrop      func(input string) bool
}

// sample is the inputs of one run.
type sample struct {
	path  string
	files map[string]string // the .npy file of each input; nil for a test folder's data set
}

// FindData lists the samples in the folders, and checks that each fits the model. declared is its
// inputs before any flag changed them, which a test folder's data is for.
func FindData(folders []string, q *quantize.Quantizer, declared []*onnx.ValueInfo) (*Data, error) {
	d := &Data{declared: declared, inputs: q.Float.Graph.RunInputs(), channelsLast: q.Options.Optimize.Model.ChannelsLast, mayDrop: q.MayDrop}
	for _, folder := range folders {
		info, err := os.Stat(folder)
		switch {
		case os.IsNotExist(err):
			return nil, fmt.Errorf("--data %s: there is no such folder", folder)
		case err != nil:
			return nil, err
		case !info.IsDir():
			return nil, fmt.Errorf("--data %s: is not a folder; name the one that holds the samples", folder)
		}
		found, err := d.samplesIn(folder, searchDepth)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("--data %s: the folder holds no samples; give it a folder for each, with %s, or name a test folder", folder, d.wantedFiles())
		}
		d.samples = append(d.samples, found...)
	}
	for i := range d.samples {
		if _, err := d.read(i); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Len returns the number of samples.
func (d *Data) Len() int { return len(d.samples) }

// searchDepth also ends a cycle of symbolic links.
const searchDepth = 3

// samplesIn returns the samples that dir is or holds, in order of name.
func (d *Data) samplesIn(dir string, depth int) ([]sample, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var arrays, subfolders []string
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case name[0] == '.':
		case err == nil && info.IsDir():
			subfolders = append(subfolders, path)
		case strings.HasPrefix(name, "input_") && filepath.Ext(name) == ".pb":
			return []sample{{path: dir}}, nil
		case filepath.Ext(name) == ".npy":
			arrays = append(arrays, path)
		}
	}
	if files := d.namedFiles(dir); len(files) > 0 {
		return []sample{{dir, files}}, nil
	}
	var found []sample
	for i := 0; i < len(subfolders) && depth > 0; i++ {
		more, err := d.samplesIn(subfolders[i], depth-1)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	switch {
	case len(found) > 0 || len(arrays) == 0:
		return found, nil
	case len(d.inputs) != 1 || depth < searchDepth:
		return nil, fmt.Errorf("%s: is named after no input; a sample's folder has %s", arrays[0], d.wantedFiles())
	}
	for _, path := range arrays {
		found = append(found, sample{path, map[string]string{d.inputs[0].Name: path}})
	}
	return found, nil
}

// fileName is an input's name with underscores for what a file's name cannot hold.
func fileName(input string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, input) + ".npy"
}

// namedFiles returns the files in dir that are named after inputs.
func (d *Data) namedFiles(dir string) map[string]string {
	files := map[string]string{}
	for _, in := range d.inputs {
		for _, name := range []string{fileName(in.Name), in.Name + ".npy"} {
			if !filepath.IsLocal(name) {
				continue
			}
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				files[in.Name] = filepath.Join(dir, name)
			}
		}
	}
	return files
}

func (d *Data) wantedFiles() string {
	const shown = 4
	var names []string
	for _, in := range d.inputs[:min(len(d.inputs), shown)] {
		names = append(names, fileName(in.Name))
	}
	if len(d.inputs) > shown {
		return strings.Join(names, ", ") + " and so on"
	}
	return strings.Join(names, ", ")
}

// read returns the inputs of sample i.
func (d *Data) read(i int) (map[string]onnx.Value, error) {
	s := d.samples[i]
	var set testfolder.DataSet
	if s.files == nil {
		inputs, err := testfolder.ReadInputs(s.path, d.declared)
		if err != nil {
			return nil, err
		}
		set = testfolder.DataSet{Inputs: inputs}.ChannelsLast(d.channelsLast)
	}
	values := map[string]onnx.Value{}
	for _, in := range d.inputs {
		v, given := set.Inputs[in.Name]
		source := s.path
		var err error
		switch file := s.files[in.Name]; {
		case file != "":
			source = file
			v, err = tensorfile.Read(file, nil)
			if err != nil {
				return nil, err
			}
		case !given && in.Type != nil && in.Type.Kind == onnx.KindOptional:
			continue
		case !given:
			return nil, fmt.Errorf("%s: has no file for input %q, such as %s", s.path, in.Name, fileName(in.Name))
		}
		values[in.Name], err = fitted(v, in.Type, d.mayDrop(in.Name))
		if err != nil {
			return nil, fmt.Errorf("%s: input %q: %w", source, in.Name, err)
		}
	}
	return values, nil
}

// fitted returns a value as a port takes it, or says why it is no sample for that port.
func fitted(v onnx.Value, port *onnx.Type, takesNaN bool) (onnx.Value, error) {
	if !takesNaN && v.Kind == onnx.KindTensor && v.Tensor.Elem.IsFloat() {
		for i := range v.Tensor.Len() {
			if math.IsNaN(v.Tensor.Float(i)) {
				return v, fmt.Errorf("element %d is NaN; remove the sample, or repair it", i)
			}
		}
	}
	v, err := tensorfile.Conform(v, port)
	if err != nil || v.Kind != onnx.KindTensor || port == nil || !port.HasShape {
		return v, err
	}
	if !slices.EqualFunc(v.Tensor.Shape, port.Shape, func(size int, d onnx.Dim) bool { return d.Size < 0 || d.Size == int64(size) }) {
		return v, fmt.Errorf("it has shape %v, but the model wants %v", v.Tensor.Shape, port)
	}
	return v, nil
}
