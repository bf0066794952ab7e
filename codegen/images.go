package codegen

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel/pixels"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// imageInput describes an input whose field holds pictures.
type imageInput struct {
	imageOptions
	format                       pixels.Format
	hasBatchAxis, hasChannelAxis bool
	count, width, height         dim.Dim
	// The names of the variable with its engine.ImageSpec, of the method that gives a picture's
	// Placement, and of the field for its size, which is "" if the model fixes that.
	spec, method, sizeField string
}

// Pictures returns the fewest pictures that the field takes, which is 0 if it takes none.
func (f Field) Pictures() int {
	switch {
	case f.image == nil:
		return 0
	case f.image.count.IsConst():
		return int(f.image.count.Offset())
	}
	return 1
}

// PictureNames returns, for a field that takes pictures, the names of the method for a Placement and of
// the field for the size, which is "" if the model fixes that.
func (f Field) PictureNames() (placement, size string) {
	if f.image == nil {
		return "", ""
	}
	return f.image.method, f.image.sizeField
}

// describeImages marks the inputs that --image names.
func (g *generator) describeImages() error {
	taken := map[string]bool{RandField: true}
	var names []string
	for _, f := range g.result.Inputs {
		taken[f.GoName] = true
		names = append(names, f.Name)
	}
	fresh := func(base string) string {
		name := freeName(base, func(name string) bool { return taken[name] })
		taken[name] = true
		return name
	}
	for _, name := range slices.Sorted(maps.Keys(g.Images)) {
		at := slices.Index(names, name)
		if at < 0 {
			return fmt.Errorf("--image: the model has no input %q; it has %q", name, names)
		}
		f := &g.result.Inputs[at]
		input, err := g.imageInputOf(*f)
		if err != nil {
			return fmt.Errorf("--image %s: %w", name, err)
		}
		input.spec, input.method = g.private("imageSpec"+strconv.Itoa(at)), fresh(f.GoName+"Placement")
		if !input.width.IsConst() || !input.height.IsConst() {
			input.sizeField = fresh(f.GoName + "Size")
		}
		f.image = input
	}
	return nil
}

func (g *generator) imageInputOf(f Field) (*imageInput, error) {
	options, err := parseImageOptions(g.Images[f.Name])
	if err != nil {
		return nil, err
	}
	input := &imageInput{imageOptions: options, count: dim.One}
	tensor := g.plan.Boundary()[f.Tensors()[0].Place]
	switch {
	case f.Kind != ir.TensorPort || f.Optional || f.IsState:
		return nil, errors.New("the input must be a plain tensor, and no state")
	case tensor.Elem == ir.Float32:
		input.format = options.arithmetic(1.0 / 255)
		input.format.Elem = vec.F32
	case f.Elem == ir.Uint8:
		input.format = options.arithmetic(1)
		input.format.Elem = vec.U8
	default:
		return nil, fmt.Errorf("the input holds %v, but must hold uint8 or floats of at most 32 bits", f.Elem)
	}
	if !input.findAxes(tensor.Shape) {
		return nil, fmt.Errorf("the input is %s, but must be [batch, %d, height, width] or [batch, height, width, %[2]d], "+
			"with or without the batch; rgb and bgr have 3 channels, and gray has 1", f.Shape, options.order.Channels())
	}
	return input, nil
}

// findAxes works out the layout from where the channels are, and reports whether there is one.
func (m *imageInput) findAxes(shape []dim.Dim) bool {
	rank, channels := len(shape), m.order.Channels()
	if rank < 2 || rank > 4 || slices.Contains(shape, dim.Zero) {
		return false
	}
	isFew := func(d dim.Dim) bool { return d.IsConst() && d.Offset() <= 4 }
	m.hasChannelAxis = true
	switch {
	case rank > 2 && shape[rank-3].Is(channels) && !shape[rank-1].Is(channels):
	case rank > 2 && shape[rank-1].Is(channels):
		m.format.ChannelsLast = !shape[rank-3].Is(channels) || rank == 3 && channels == 1
	case rank < 4 && channels == 1 && !isFew(shape[rank-1]):
		m.hasChannelAxis = false
	case rank > 2 && !shape[rank-3].IsConst() && !isFew(shape[rank-1]): // the number of channels is left open
	default:
		return false
	}
	m.height, m.width = shape[rank-2], shape[rank-1]
	if m.format.ChannelsLast {
		m.height, m.width = shape[rank-3], shape[rank-2]
	}
	m.hasBatchAxis = rank == 4 || rank == 3 && !m.hasChannelAxis
	if m.hasBatchAxis {
		m.count = shape[0]
	}
	return true
}

// imageKernel is a kernel, and the field of engine.ImageSpec that holds it.
type imageKernel struct {
	field string
	vec.Kernel
}

// kernels returns those that the input needs. The ones that pack rows are the same for all inputs.
func (m *imageInput) kernels() []imageKernel {
	kernels := []imageKernel{
		{"FromGray", pixels.FromGray("imageFromGray")},
		{"FromTriples", pixels.FromTriples("imageFromTriples")},
		{"FromBGRX", pixels.FromBGRX("imageFromBGRX")},
		{"FromRGBA", pixels.FromRGBA("imageFromRGBA")},
		{"FromNRGBA", pixels.FromNRGBA("imageFromNRGBA")},
		{"FromYCbCr", pixels.FromYCbCr("imageFromYCbCr")},
		{"FromNV12", pixels.FromNV12("imageFromNV12")},
		{"Across", m.format.Across(m.spec + "Across")},
		{"Down", m.format.Down(m.spec + "Down")},
	}
	if m.letterbox || m.crop > 0 {
		kernels = append(kernels, imageKernel{"Fill", m.format.Fill(m.spec + "Fill")})
	}
	return kernels
}

// imageKernels returns the distinct kernels of all the inputs that hold pictures.
func (b *bundle) imageKernels() (kernels []vec.Kernel) {
	for _, g := range b.graphs {
		for _, f := range g.imageFields() {
			for _, k := range f.image.kernels() {
				if !slices.ContainsFunc(kernels, func(other vec.Kernel) bool { return other.Name == k.Name }) {
					kernels = append(kernels, k.Kernel)
				}
			}
		}
	}
	return kernels
}

func (g *generator) imageFields() []Field {
	return slices.DeleteFunc(slices.Clone(g.result.Inputs), func(f Field) bool { return f.image == nil })
}

// declareSize adds the field for the size, if there is one.
func (m *imageInput) declareSize(fields *jen.Group) {
	if m.sizeField != "" {
		doc := "what the pictures are resized to; by default, the size of the first"
		if m.crop > 0 {
			doc = fmt.Sprintf("what the pictures are cropped to; by default, %d by %[1]d", m.crop)
		}
		fields.Id(m.sizeField).Qual("image", "Point").Add(comment(doc))
	}
}

// imageArguments returns the spec, and the pictures and the size in the struct called in.
func imageArguments(f Field, in string) []jen.Code {
	size := jen.Qual("image", "Point").Values()
	if f.image.sizeField != "" {
		size = jen.Id(in).Dot(f.image.sizeField)
	}
	return []jen.Code{jen.Op("&").Id(f.image.spec), jen.Id(in).Dot(f.GoName), size}
}

// declareImages writes, for each input that holds pictures, its method and its spec.
func (g *generator) declareImages(file *jen.File) {
	receivers := []string{g.public("Inputs")}
	if len(g.plan.Program.States) > 0 {
		receivers = append(receivers, g.public("StepInputs"))
	}
	for _, f := range g.imageFields() {
		m := f.image
		for _, receiver := range receivers {
			file.Line().Add(comment(m.method + " tells where " + f.GoName + "[i] lies in the model's input, so that results can be mapped back to it."))
			file.Func().Params(jen.Id("in").Op("*").Id(receiver)).Id(m.method).Params(jen.Id("i").Int()).Id("Placement").
				Block(jen.Return(runtimeName("PlaceImage").Call(append(imageArguments(f, "in"), jen.Id("i"))...)))
		}
		fixed := func(d dim.Dim) jen.Code {
			if !d.IsConst() {
				return jen.Lit(0)
			}
			return number(d.Offset())
		}
		fields := jen.Dict{
			jen.Id("Count"): fixed(m.count), jen.Id("Width"): fixed(m.width), jen.Id("Height"): fixed(m.height),
			jen.Id("Channels"): jen.Lit(m.order.Channels()), jen.Id("ElemSize"): jen.Lit(m.format.Elem.Size()),
			jen.Id("HasBatchAxis"): jen.Lit(m.hasBatchAxis), jen.Id("HasChannelAxis"): jen.Lit(m.hasChannelAxis),
			jen.Id("ChannelsLast"): jen.Lit(m.format.ChannelsLast), jen.Id("Antialias"): jen.Lit(m.antialias),
			jen.Id("Letterbox"): jen.Lit(m.letterbox), jen.Id("TopLeft"): jen.Lit(m.topLeft),
			jen.Id("Bicubic"): jen.Lit(m.bicubic), jen.Id("AsPillow"): jen.Lit(m.asPillow()), jen.Id("Crop"): jen.Lit(m.crop),
			jen.Id("Background"): jen.Id(fmt.Sprintf("%#06x", m.background)),
		}
		for _, k := range m.kernels() {
			fields[jen.Id(k.field)] = jen.Id(k.Name)
		}
		file.Line().Var().Id(m.spec).Op("=").Add(runtimeName("ImageSpec")).Values(fields)
	}
}
