package engine

import (
	"cmp"
	"image"
	"image/color"
	"strconv"
)

// PixelFrame is a picture in raw bytes, as a camera or a video decoder gives it. A run reads it in place.
type PixelFrame struct {
	Format        string // RGB, BGR, RGBA, BGRX, Gray, NV12 or I420
	Width, Height int
	Pix           []byte
	Stride        int // the bytes from one row to the next; 0 if rows have no gap between them
	// Crop, unless it is zero, is the part that counts as the picture.
	Crop image.Rectangle

	// Cb and Cr are the chroma planes. They may be nil if each follows the plane before it, in Pix.
	// NV12 has both in Cb.
	Cb, Cr       []byte
	ChromaStride int  // 0 for Stride in NV12, and for half of it in I420
	FullRange    bool // black is 0 and white 255, as in JPEG; otherwise 16 and 235, as in video
	BT709        bool // the colours are those of HD video; otherwise BT.601's
}

// The formats of a Frame.
const (
	RGB  = "RGB"
	BGR  = "BGR"
	RGBA = "RGBA" // not multiplied by alpha
	BGRX = "BGRX" // the fourth byte is ignored
	Gray = "Gray"
	NV12 = "NV12" // a plane of luma, and one with Cb and Cr in turn for each 2 by 2 pixels
	I420 = "I420" // the same, with a plane each for Cb and Cr
)

// Bounds returns the rectangle from the origin to Width and Height, or its part within Crop.
func (p PixelFrame) Bounds() image.Rectangle {
	whole := image.Rectangle{Max: image.Pt(p.Width, p.Height)}
	if p.Crop == (image.Rectangle{}) {
		return whole
	}
	return whole.Intersect(p.Crop)
}

// SubImage returns a Frame for the part within r, which shares the bytes.
func (p PixelFrame) SubImage(r image.Rectangle) image.Image {
	if p.Crop = p.Bounds().Intersect(r); p.Crop.Empty() {
		return PixelFrame{Format: p.Format}
	}
	return p
}

// ColorModel returns color.NRGBAModel.
func (PixelFrame) ColorModel() color.Model { return color.NRGBAModel }

// At returns a pixel as a color.NRGBA.
func (p PixelFrame) At(x, y int) color.Color {
	if !image.Pt(x, y).In(p.Bounds()) {
		return color.NRGBA{}
	}
	s := p.planes()
	s.cut(image.Rect(x, y, x+1, y+1))
	switch b := s.pixels; s.kind {
	case rgbPixels:
		return color.NRGBA{b[0], b[1], b[2], 255}
	case bgrPixels, bgrxPixels:
		return color.NRGBA{b[2], b[1], b[0], 255}
	case nrgbaPixels:
		return color.NRGBA{b[0], b[1], b[2], b[3]}
	case grayPixels:
		return color.NRGBA{b[0], b[0], b[0], 255}
	case nv12Pixels:
		return s.matrix.convert(b[0], s.cb[0], s.cb[1])
	case ycbcrPixels:
		return s.matrix.convert(b[0], s.cb[0], s.cr[0])
	}
	return color.NRGBA{}
}

// planes describes the whole frame, unchecked. Its kind is otherPixels if the format is unknown.
func (p *PixelFrame) planes() pixelSource {
	s := pixelSource{bounds: image.Rectangle{Max: image.Pt(p.Width, p.Height)}, pixels: p.Pix, cb: p.Cb, cr: p.Cr}
	switch p.Format {
	case RGB:
		s.kind = rgbPixels
	case BGR:
		s.kind = bgrPixels
	case RGBA:
		s.kind = nrgbaPixels
	case BGRX:
		s.kind = bgrxPixels
	case Gray:
		s.kind = grayPixels
	case NV12:
		s.kind = nv12Pixels
	case I420:
		s.kind = ycbcrPixels
	}
	s.stride = cmp.Or(p.Stride, p.Width*s.kind.pixelBytes())
	if s.kind.chromaBytes() == 0 {
		return s
	}
	s.shiftX, s.shiftY, s.matrix = 1, 1, p.matrix()
	s.chromaStride = cmp.Or(p.ChromaStride, (s.stride+1)/2*s.kind.chromaBytes())
	if s.cb == nil {
		s.cb = afterRows(s.pixels, p.Height, s.stride)
	}
	if s.kind == nv12Pixels {
		s.cr = s.cb
	} else if s.cr == nil {
		s.cr = afterRows(s.cb, (p.Height+1)/2, s.chromaStride)
	}
	return s
}

// afterRows returns what follows a plane, or nil if the bytes end within it.
func afterRows(bytes []byte, rows, stride int) []byte {
	if rows < 1 || stride < 0 || stride > len(bytes)/rows {
		return nil
	}
	return bytes[rows*stride:]
}

// source is sourceOf for a frame whose bounds are not empty.
func (p *PixelFrame) source() (s pixelSource, problem string) {
	s = p.planes()
	switch {
	case s.kind == otherPixels:
		return s, "has the format " + strconv.Quote(p.Format) + "; want RGB, BGR, RGBA, BGRX, Gray, NV12 or I420"
	case max(p.Width, p.Height) > maxImageSide:
		return s, tooLarge(s.bounds)
	case s.stride < p.Width*s.kind.pixelBytes() || s.chromaStride < (p.Width+1)/2*s.kind.chromaBytes():
		return s, "has a stride of fewer bytes than a row takes"
	case !s.isWhole():
		return s, tooFewPixels
	}
	s.cut(p.Bounds())
	return s, ""
}

// colorMatrix turns luma and chroma into red, green and blue, in units of 2^-16. The kernels know its layout.
type colorMatrix struct{ luma, bias, crRed, cbGreen, crGreen, cbBlue int32 }

var (
	fullBT601  = colorMatrix{0x10101, 0, 91881, -22554, -46802, 116130} // to the bit as package color has it
	videoBT601 = colorMatrix{76309, 1<<15 - 16*76309, 104597, -25675, -53279, 132201}
	fullBT709  = colorMatrix{1 << 16, 1 << 15, 103206, -12276, -30679, 121609}
	videoBT709 = colorMatrix{76309, 1<<15 - 16*76309, 117489, -13975, -34925, 138438}
)

func (p *PixelFrame) matrix() *colorMatrix {
	switch {
	case p.BT709 && p.FullRange:
		return &fullBT709
	case p.BT709:
		return &videoBT709
	case p.FullRange:
		return &fullBT601
	}
	return &videoBT601
}

func (m *colorMatrix) convert(y, cb, cr uint8) color.NRGBA {
	luma, blue, red := int32(y)*m.luma+m.bias, int32(cb)-128, int32(cr)-128
	level := func(difference int32) uint8 { return uint8(min(max((luma+difference)>>16, 0), 255)) }
	return color.NRGBA{level(red * m.crRed), level(blue*m.cbGreen + red*m.crGreen), level(blue * m.cbBlue), 255}
}
