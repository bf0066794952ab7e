package engine

import (
	"cmp"
	"image"
	"math"
	"strconv"
	"unsafe"
)

// ImageSpec describes an input that is made from pictures.
type ImageSpec struct {
	Count, Width, Height int // 0 where the caller chooses
	Channels, ElemSize   int
	// The input has the axes [batch, channel, y, x] or, if ChannelsLast, [batch, y, x, channel].
	HasBatchAxis, HasChannelAxis, ChannelsLast bool
	Antialias, Bicubic, Letterbox, TopLeft     bool
	AsPillow                                   bool // a filter ends at the picture's edge, which is otherwise repeated
	Crop                                       int  // if not 0, what the shorter side is resized to
	Background                                 int  // a packed pixel

	// These pack n pixels, to a word for each with red in the lowest byte. The first byte of a triple
	// moves up by firstShift bits. In YCbCr, 1<<shift pixels share their chroma.
	FromGray, FromBGRX  func(packed, src unsafe.Pointer, n int)
	FromRGBA, FromNRGBA func(packed, src unsafe.Pointer, n, background int)
	FromTriples         func(packed, src unsafe.Pointer, n, firstShift int)
	FromYCbCr           func(packed, y, cb, cr, matrix unsafe.Pointer, n, shift int)
	FromNV12            func(packed, y, cbcr, matrix unsafe.Pointer, n int)
	// Across resizes a packed row to a plane of n floats for each channel, by a resizeTable.
	Across func(planes, packed, starts, weights unsafe.Pointer, n, taps int)
	// Down mixes a ring of taps such rows, from the oldest on, into n pixels of the input.
	Down func(dst, ring, weights unsafe.Pointer, n, plane, taps, oldest, weightStride int)
	// Fill writes n pixels of padding. It is nil without Letterbox or Crop.
	Fill func(dst unsafe.Pointer, n, plane int)
}

// Placement tells where a picture lies in the model's input.
type Placement struct {
	Picture image.Rectangle // its own bounds
	Size    image.Point     // the width and height of the input
	Area    image.Rectangle // where the whole of it is resized to; a cropped one reaches beyond the input
}

// ToPicture maps a position in the input, in pixels, to the picture's own coordinates.
// A position in the padding comes out beyond the picture's bounds.
func (p Placement) ToPicture(x, y float64) (float64, float64) {
	return float64(p.Picture.Min.X) + (x-float64(p.Area.Min.X))*float64(p.Picture.Dx())/float64(p.Area.Dx()),
		float64(p.Picture.Min.Y) + (y-float64(p.Area.Min.Y))*float64(p.Picture.Dy())/float64(p.Area.Dy())
}

// PlaceImage returns where picture i goes. Where size is zero, the input has the model's own
// size or, if it has none, that of the crop or of the first picture.
func PlaceImage(spec *ImageSpec, pictures []image.Image, size image.Point, i int) Placement {
	first, bounds := pictures[0].Bounds(), pictures[i].Bounds()
	size = image.Pt(cmp.Or(size.X, spec.Width, spec.Crop, first.Dx()), cmp.Or(size.Y, spec.Height, spec.Crop, first.Dy()))
	p := Placement{bounds, size, image.Rectangle{Max: size}}
	if spec.Crop > 0 {
		shorter := float64(min(bounds.Dx(), bounds.Dy()))
		p.Area.Min.X, p.Area.Max.X = centreCrop(float64(spec.Crop)*float64(bounds.Dx())/shorter, size.X)
		p.Area.Min.Y, p.Area.Max.Y = centreCrop(float64(spec.Crop)*float64(bounds.Dy())/shorter, size.Y)
	}
	if spec.Letterbox {
		scale := min(float64(size.X)/float64(bounds.Dx()), float64(size.Y)/float64(bounds.Dy()))
		p.Area.Max = image.Pt(max(int(math.Round(scale*float64(bounds.Dx()))), 1), max(int(math.Round(scale*float64(bounds.Dy()))), 1))
		if !spec.TopLeft {
			p.Area = p.Area.Add(size.Sub(p.Area.Max).Div(2))
		}
	}
	return p
}

// centreCrop returns where a side of some length starts and ends, if its middle is that of the input. It rounds as torchvision does.
func centreCrop(length float64, input int) (start, end int) {
	whole := int(min(length, maxAreaSide))
	start = (input - whole) / 2
	if whole > input {
		start = -int(math.RoundToEven(float64(whole-input) / 2))
	}
	return start, start + whole
}

const (
	maxImageSide = 1 << 24 // bounds the width and the height of a picture, and of an input made from one
	maxAreaSide  = 1 << 30 // is above those of a Placement's Area
)

// FeedImages gives the run, as input i, pictures resized to size, which may be zero.
func FeedImages(f *Frame, i int, spec *ImageSpec, pictures []image.Image, size image.Point) {
	who := f.spec.Inputs[i].Who
	checkImages(f, who, spec, pictures)
	size = PlaceImage(spec, pictures, size, 0).Size
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > maxImageSide {
		f.fail(ErrInput, who, "pictures cannot be resized to "+size.String())
	}
	if f.resizer == nil {
		f.resizer = new(imageResizer)
	}
	r, in := f.resizer.(*imageResizer), &f.inputs[i]
	defer func() { r.source = pixelSource{} }()

	var account memoryBlock
	bytes := f.charge(who, &account, spec.ElemSize, []int64{int64(len(pictures)), int64(spec.Channels), int64(size.Y), int64(size.X)})
	in.data, in.count, in.bytes, in.fed = r.inputs[i].fit(bytes, 0, false), bytes/spec.ElemSize, bytes, true
	in.ownShape = imageShape(in.ownShape[:0], spec, len(pictures), size)
	in.given = in.ownShape
	for k, picture := range pictures {
		at := PlaceImage(spec, pictures, size, k)
		if max(at.Area.Dx(), at.Area.Dy()) >= maxAreaSide {
			f.fail(ErrInput, who, "picture "+strconv.Itoa(k)+" is too narrow to be cropped")
		}
		resizeImage(f, who, spec, picture, at, unsafe.Add(in.data, bytes/len(pictures)*k))
	}
}

func checkImages(f *Frame, who string, spec *ImageSpec, pictures []image.Image) {
	switch {
	case len(pictures) == 0:
		f.fail(ErrInput, who, "it is not set; want a picture")
	case spec.Count != 0 && len(pictures) != spec.Count:
		f.fail(ErrInput, who, "there are "+strconv.Itoa(len(pictures))+" pictures, want "+strconv.Itoa(spec.Count))
	}
	for k, picture := range pictures {
		if _, problem := sourceOf(picture); problem != "" {
			f.fail(ErrInput, who, "picture "+strconv.Itoa(k)+" "+problem)
		}
	}
}

func imageShape(shape []int, spec *ImageSpec, count int, size image.Point) []int {
	if spec.HasBatchAxis {
		shape = append(shape, count)
	}
	switch {
	case !spec.HasChannelAxis:
		return append(shape, size.Y, size.X)
	case spec.ChannelsLast:
		return append(shape, size.Y, size.X, spec.Channels)
	}
	return append(shape, spec.Channels, size.Y, size.X)
}
