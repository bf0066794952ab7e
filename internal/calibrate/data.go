package calibrate

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite/quantize"
	"github.com/onnxc/onnxc/internal/picturefile"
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
	images       map[string]string // the options of --image, by input
}

// sample is the inputs of one run.
type sample struct {
	path     string
	files    map[string]string // the .npy file of each input; nil for a test folder's data set
	pictures map[string]string // the inputs that have a picture instead, until Run has made a .npy file of it
}

// FindData lists the samples in the folders, and checks that each fits the model. declared is its
// inputs before any flag changed them, which a test folder's data is for. images has the options
// of --image for the inputs that may be given as pictures.
func FindData(folders []string, q *quantize.Quantizer, declared []*onnx.ValueInfo, images map[string]string) (*Data, error) {
	d := &Data{declared: declared, inputs: q.Float.Graph.RunInputs(), channelsLast: q.Options.Optimize.Model.ChannelsLast, mayDrop: q.MayDrop, images: images}
	for _, name := range slices.Sorted(maps.Keys(images)) {
		if !slices.ContainsFunc(d.inputs, func(in *onnx.ValueInfo) bool { return in.Name == name }) {
			return nil, fmt.Errorf("--image: the model has no input %q; a sample's folder has %s", name, d.wantedFiles())
		}
	}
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
		if len(found) == 0 && d.takesLoosePictures() {
			return nil, fmt.Errorf("--data %s: the folder holds no pictures", folder)
		} else if len(found) == 0 {
			return nil, fmt.Errorf("--data %s: the folder holds no samples; give it a folder for each, with %s, or name a test folder; pictures need --image", folder, d.wantedFiles())
		}
		d.samples = append(d.samples, found...)
	}
	for i, s := range d.samples {
		for _, name := range slices.Sorted(maps.Keys(s.pictures)) {
			if err := picturefile.Check(s.pictures[name]); err != nil {
				return nil, err
			}
		}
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
	files, subfolders, err := listFolder(dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(files, isTestInput) {
		return []sample{{path: dir}}, nil
	}
	if named := d.namedFiles(dir, files); len(named.files)+len(named.pictures) > 0 {
		return []sample{named}, nil
	}
	var found []sample
	for i := 0; i < len(subfolders) && depth > 0; i++ {
		more, err := d.samplesIn(subfolders[i], depth-1)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	if isTestFolder := len(found) > 0 && found[0].files == nil; d.takesLoosePictures() && !isTestFolder {
		return append(found, d.looseSamples(files)...), nil
	}
	arrays := slices.DeleteFunc(files, func(path string) bool { return !isArray(path) })
	switch {
	case len(found) > 0 || len(arrays) == 0:
		return found, nil
	case len(d.inputs) != 1 || depth < searchDepth:
		return nil, fmt.Errorf("%s: is named after no input; a sample's folder has %s", arrays[0], d.wantedFiles())
	}
	return d.looseSamples(arrays), nil
}

// listFolder returns the paths in a folder, but not those that are hidden or that Windows leaves beside pictures.
func listFolder(dir string) (files, subfolders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := strings.ToLower(entry.Name()), filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case name[0] == '.' || name == "thumbs.db" || name == "desktop.ini":
		case err == nil && info.IsDir():
			subfolders = append(subfolders, path)
		default:
			files = append(files, path)
		}
	}
	return files, subfolders, err
}

func isArray(path string) bool { return filepath.Ext(path) == ".npy" }

func isTestInput(path string) bool {
	return strings.HasPrefix(filepath.Base(path), "input_") && filepath.Ext(path) == ".pb"
}

// takesLoosePictures reports whether every file is a sample, whatever its name.
func (d *Data) takesLoosePictures() bool { return len(d.inputs) == 1 && len(d.images) == 1 }

// looseSamples returns a sample of the only input for each file.
func (d *Data) looseSamples(paths []string) (samples []sample) {
	for _, path := range paths {
		s, file := sample{path: path, files: map[string]string{}}, map[string]string{d.inputs[0].Name: path}
		if isArray(path) {
			s.files = file
		} else {
			s.pictures = file
		}
		samples = append(samples, s)
	}
	return samples
}

// fileStem is an input's name with underscores for what a file's name cannot hold.
func fileStem(input string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, input)
}

// fileName is what an input's file in a sample's folder may be called.
func (d *Data) fileName(input string) string {
	if _, takesPictures := d.images[input]; takesPictures {
		return fileStem(input) + ".jpg"
	}
	return fileStem(input) + ".npy"
}

// namedFiles returns the sample of those files in dir that are named after inputs.
func (d *Data) namedFiles(dir string, files []string) sample {
	s := sample{dir, map[string]string{}, map[string]string{}}
	if d.takesLoosePictures() {
		return s
	}
	for _, in := range d.inputs {
		for _, name := range []string{fileStem(in.Name) + ".npy", in.Name + ".npy"} {
			if !filepath.IsLocal(name) {
				continue
			}
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				s.files[in.Name] = filepath.Join(dir, name)
			}
		}
		at := slices.IndexFunc(files, func(path string) bool {
			return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) == fileStem(in.Name)
		})
		if _, takesPictures := d.images[in.Name]; takesPictures && at >= 0 && s.files[in.Name] == "" {
			s.pictures[in.Name] = files[at]
		}
	}
	return s
}

func (d *Data) wantedFiles() string {
	const shown = 4
	var names []string
	for _, in := range d.inputs[:min(len(d.inputs), shown)] {
		names = append(names, d.fileName(in.Name))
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
		case s.pictures[in.Name] != "":
			continue
		case !given && in.Type != nil && in.Type.Kind == onnx.KindOptional:
			continue
		case !given:
			return nil, fmt.Errorf("%s: has no file for input %q, such as %s", s.path, in.Name, d.fileName(in.Name))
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
