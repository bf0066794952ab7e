package engine

import (
	"image"
	"unsafe"
)

// pixelSource is a picture as the kernels read it. Every frame has a place for one, so it names
// no type of package image.
type pixelSource struct {
	kind                     pixelKind
	left, top, width, height int
	pixels, cb, cr           []byte
	stride, chromaStride     int
	shiftX, shiftY           int // 1<<shift pixels share their chroma
}

type pixelKind uint8

const (
	otherPixels pixelKind = iota // read through the picture's methods
	rgbaPixels
	nrgbaPixels
	grayPixels
	ycbcrPixels
)

// sourceOf describes a picture, or says what is wrong with it.
func sourceOf(picture image.Image) (s pixelSource, problem string) {
	switch picture {
	case nil, (*image.RGBA)(nil), (*image.NRGBA)(nil), (*image.Gray)(nil), (*image.YCbCr)(nil):
		return s, "is nil"
	}
	bounds := picture.Bounds()
	s.left, s.top, s.width, s.height = bounds.Min.X, bounds.Min.Y, bounds.Dx(), bounds.Dy()
	if bounds.Empty() {
		return s, "is empty"
	}
	if min(s.width, s.height) < 0 || max(s.width, s.height) > maxImageSide {
		return s, "has the bounds " + bounds.String() + ", which are too large"
	}
	rowBytes, whole := s.width, true
	switch p := picture.(type) {
	case *image.RGBA:
		s.kind, s.pixels, s.stride, rowBytes = rgbaPixels, p.Pix, p.Stride, 4*s.width
	case *image.NRGBA:
		s.kind, s.pixels, s.stride, rowBytes = nrgbaPixels, p.Pix, p.Stride, 4*s.width
	case *image.Gray:
		s.kind, s.pixels, s.stride = grayPixels, p.Pix, p.Stride
	case *image.YCbCr:
		s.kind, s.pixels, s.stride, s.cb, s.cr, s.chromaStride = ycbcrPixels, p.Y, p.YStride, p.Cb, p.Cr, p.CStride
		s.shiftX, s.shiftY = chromaShifts(p.SubsampleRatio)
		columns, rows := chromaIndex(s.left, s.width-1, s.shiftX)+1, chromaIndex(s.top, s.height-1, s.shiftY)+1
		whole = holdsRows(min(len(s.cb), len(s.cr)), rows, s.chromaStride, columns)
	default:
		return s, ""
	}
	if !whole || !holdsRows(len(s.pixels), s.height, s.stride, rowBytes) {
		return s, "has too few pixels for its bounds and stride"
	}
	return s, ""
}

func holdsRows(length, rows, stride, rowBytes int) bool {
	return stride >= 0 && length >= rowBytes && (rows == 1 || stride <= (length-rowBytes)/(rows-1))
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

// packRow returns row y, counted from the top, with a word for each pixel: in place, or in buffer.
func packRow(spec *ImageSpec, s *pixelSource, y int, buffer unsafe.Pointer) unsafe.Pointer {
	row := unsafe.Pointer(&s.pixels[y*s.stride])
	switch s.kind {
	case grayPixels:
		spec.FromGray(buffer, row, s.width)
		return buffer
	case ycbcrPixels:
		packYCbCr(spec, s, y, buffer)
		return buffer
	}
	if uintptr(row)%4 != 0 {
		moveBytes(buffer, row, 4*s.width, false)
		row = buffer
	}
	if s.kind == nrgbaPixels {
		spec.FromNRGBA(buffer, row, s.width)
		return buffer
	}
	return row
}

// packYCbCr packs a row in runs, each of which starts where a chroma sample does, or has only one.
func packYCbCr(spec *ImageSpec, s *pixelSource, y int, buffer unsafe.Pointer) {
	shared, chromaRow := 1<<s.shiftX, chromaIndex(s.top, y, s.shiftY)*s.chromaStride
	for i := 0; i < s.width; {
		x, n := s.left+i, s.width-i
		if x < 0 {
			x, n = x+shared-1, min(n, -x)
		}
		if within := x & (shared - 1); within != 0 {
			n = min(n, shared-within)
		}
		chroma := chromaRow + chromaIndex(s.left, i, s.shiftX)
		spec.FromYCbCr(unsafe.Add(buffer, 4*i), unsafe.Pointer(&s.pixels[y*s.stride+i]), unsafe.Pointer(&s.cb[chroma]), unsafe.Pointer(&s.cr[chroma]), n, s.shiftX)
		i += n
	}
}

// packAnyRow packs the pixels from x, y on. RGBA64At, which the standard types all have, allocates nothing.
func packAnyRow(picture image.Image, x, y int, packed []uint32) {
	direct, _ := picture.(image.RGBA64Image)
	for i := range packed {
		var red, green, blue uint32
		if direct != nil {
			red, green, blue, _ = direct.RGBA64At(x+i, y).RGBA()
		} else {
			red, green, blue, _ = picture.At(x+i, y).RGBA()
		}
		packed[i] = red>>8 | green>>8<<8 | blue>>8<<16
	}
}
