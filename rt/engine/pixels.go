package engine

import (
	"image"
	"unsafe"
)

// pixelSource is a picture as the kernels read it. Each plane starts at the corner of the bounds.
type pixelSource struct {
	kind                 pixelKind
	bounds               image.Rectangle
	pixels, cb, cr       []byte
	stride, chromaStride int
	shiftX, shiftY       int // 1<<shift pixels share their chroma
	matrix               *colorMatrix
}

type pixelKind uint8

const (
	otherPixels pixelKind = iota // read through the picture's methods
	rgbaPixels
	nrgbaPixels
	bgrxPixels
	rgbPixels
	bgrPixels
	grayPixels
	ycbcrPixels
	nv12Pixels // cb and cr are both the plane that has the two in turn
)

// pixelBytes is what a pixel takes in the first plane.
func (k pixelKind) pixelBytes() int {
	switch k {
	case rgbaPixels, nrgbaPixels, bgrxPixels:
		return 4
	case rgbPixels, bgrPixels:
		return 3
	}
	return 1
}

// chromaBytes is what a sample takes in a plane of chroma, or 0 if there is none.
func (k pixelKind) chromaBytes() int {
	switch k {
	case ycbcrPixels:
		return 1
	case nv12Pixels:
		return 2
	}
	return 0
}

const tooFewPixels = "has too few pixels for its bounds and stride"

func tooLarge(bounds image.Rectangle) string {
	return "has the bounds " + bounds.String() + ", which are too large"
}

// sourceOf describes a picture, or says what is wrong with it.
func sourceOf(picture image.Image) (s pixelSource, problem string) {
	switch picture {
	case nil, (*image.RGBA)(nil), (*image.NRGBA)(nil), (*image.Gray)(nil), (*image.YCbCr)(nil), (*PixelFrame)(nil):
		return s, "is nil"
	}
	s.bounds = picture.Bounds()
	if s.bounds.Empty() {
		return s, "is empty"
	}
	if size := s.bounds.Size(); min(size.X, size.Y) < 0 || max(size.X, size.Y) > maxImageSide {
		return s, tooLarge(s.bounds)
	}
	switch p := picture.(type) {
	case PixelFrame:
		return p.source()
	case *PixelFrame:
		return p.source()
	case *image.RGBA:
		s.kind, s.pixels, s.stride = rgbaPixels, p.Pix, p.Stride
	case *image.NRGBA:
		s.kind, s.pixels, s.stride = nrgbaPixels, p.Pix, p.Stride
	case *image.Gray:
		s.kind, s.pixels, s.stride = grayPixels, p.Pix, p.Stride
	case *image.YCbCr:
		s.kind, s.pixels, s.stride, s.cb, s.cr, s.chromaStride = ycbcrPixels, p.Y, p.YStride, p.Cb, p.Cr, p.CStride
		s.shiftX, s.shiftY = chromaShifts(p.SubsampleRatio)
		s.matrix = &fullBT601
	default:
		return s, ""
	}
	if !s.isWhole() {
		return s, tooFewPixels
	}
	return s, ""
}

// isWhole reports whether the planes hold every pixel within the bounds.
func (s *pixelSource) isWhole() bool {
	corner, size := s.bounds.Min, s.bounds.Size()
	if sample := s.kind.chromaBytes(); sample > 0 {
		columns, rows := chromaIndex(corner.X, size.X-1, s.shiftX)+1, chromaIndex(corner.Y, size.Y-1, s.shiftY)+1
		if !holdsRows(min(len(s.cb), len(s.cr)), rows, s.chromaStride, columns*sample) {
			return false
		}
	}
	return holdsRows(len(s.pixels), size.Y, s.stride, size.X*s.kind.pixelBytes())
}

func holdsRows(length, rows, stride, rowBytes int) bool {
	return stride >= 0 && length >= rowBytes && (rows == 1 || stride <= (length-rowBytes)/(rows-1))
}

// cut narrows the source to a part of its bounds.
func (s *pixelSource) cut(part image.Rectangle) {
	offset := part.Min.Sub(s.bounds.Min)
	if s.kind.chromaBytes() > 0 {
		at := s.chromaOffset(offset.X, offset.Y)
		s.cb, s.cr = s.cb[at:], s.cr[at:]
	}
	if s.kind != otherPixels {
		s.pixels = s.pixels[offset.Y*s.stride+offset.X*s.kind.pixelBytes():]
	}
	s.bounds = part
}

func chromaShifts(ratio image.YCbCrSubsampleRatio) (x, y int) {
	switch ratio {
	case image.YCbCrSubsampleRatio422:
		return 1, 0
	case image.YCbCrSubsampleRatio420:
		return 1, 1
	case image.YCbCrSubsampleRatio440:
		return 0, 1
	case image.YCbCrSubsampleRatio411:
		return 2, 0
	case image.YCbCrSubsampleRatio410:
		return 2, 1
	}
	return 0, 0
}

// chromaIndex returns the chroma sample of the pixel i after the first. Like package image, it
// divides coordinates towards zero.
func chromaIndex(first, i, shift int) int { return (first+i)/(1<<shift) - first/(1<<shift) }

// chromaOffset returns where the chroma is of a pixel that is counted from the corner.
func (s *pixelSource) chromaOffset(x, y int) int {
	return chromaIndex(s.bounds.Min.Y, y, s.shiftY)*s.chromaStride + chromaIndex(s.bounds.Min.X, x, s.shiftX)*s.kind.chromaBytes()
}

// packRow returns row y, counted from the top, with a word for each pixel: in place, or in buffer.
func packRow(spec *ImageSpec, s *pixelSource, y int, buffer unsafe.Pointer) unsafe.Pointer {
	row, width := unsafe.Pointer(&s.pixels[y*s.stride]), s.bounds.Dx()
	if s.kind.pixelBytes() == 4 && uintptr(row)%4 != 0 {
		moveBytes(buffer, row, 4*width, false)
		row = buffer
	}
	switch s.kind {
	case grayPixels:
		spec.FromGray(buffer, row, width)
	case rgbPixels:
		spec.FromTriples(buffer, row, width, 0)
	case bgrPixels:
		spec.FromTriples(buffer, row, width, 16)
	case bgrxPixels:
		spec.FromBGRX(buffer, row, width)
	case nrgbaPixels:
		spec.FromNRGBA(buffer, row, width, spec.Background)
	case rgbaPixels:
		if spec.Background == 0 {
			return row
		}
		spec.FromRGBA(buffer, row, width, spec.Background)
	default:
		packYCbCr(spec, s, y, buffer)
	}
	return buffer
}

// packYCbCr packs a row in runs, each of which starts where a chroma sample does, or has only one.
func packYCbCr(spec *ImageSpec, s *pixelSource, y int, buffer unsafe.Pointer) {
	shared, width, matrix := 1<<s.shiftX, s.bounds.Dx(), unsafe.Pointer(s.matrix)
	for i := 0; i < width; {
		x, n := s.bounds.Min.X+i, width-i
		if x < 0 {
			x, n = x+shared-1, min(n, -x)
		}
		if within := x & (shared - 1); within != 0 {
			n = min(n, shared-within)
		}
		packed, luma, chroma := unsafe.Add(buffer, 4*i), unsafe.Pointer(&s.pixels[y*s.stride+i]), s.chromaOffset(i, y)
		if s.kind == nv12Pixels {
			spec.FromNV12(packed, luma, unsafe.Pointer(&s.cb[chroma]), matrix, n)
		} else {
			spec.FromYCbCr(packed, luma, unsafe.Pointer(&s.cb[chroma]), unsafe.Pointer(&s.cr[chroma]), matrix, n, s.shiftX)
		}
		i += n
	}
}

// packAnyRow packs the pixels from x, y on. RGBA64At, which the standard types all have, allocates nothing.
func packAnyRow(picture image.Image, x, y, background int, packed []uint32) {
	direct, _ := picture.(image.RGBA64Image)
	for i := range packed {
		var red, green, blue, alpha uint32
		if direct != nil {
			red, green, blue, alpha = direct.RGBA64At(x+i, y).RGBA()
		} else {
			red, green, blue, alpha = picture.At(x+i, y).RGBA()
		}
		over := func(level uint32, shift int) uint32 {
			return min((level+uint32(uint8(background>>shift))*(0xffff-alpha)/0xff)>>8, 0xff) << shift
		}
		packed[i] = over(red, 0) | over(green, 8) | over(blue, 16)
	}
}
