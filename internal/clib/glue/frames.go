package glue

import (
	"image"
	"strconv"
	"unsafe"
)

// Only a library with pictures has this file.

// cRect is the header's onnxc_rect.
type cRect struct{ x, y, width, height int32 }

// cPlane is the header's onnxc_plane.
type cPlane struct {
	data unsafe.Pointer
	size uint
}

// cFrame is the header's onnxc_frame.
type cFrame struct {
	pixels, cb, cr        cPlane
	placement             *cRect
	crop                  cRect
	format, width, height int32
	stride, chromaStride  int32
	fullRange, bt709      int32
}

// frameFormats has a Frame's Format for each of the header's onnxc_format values.
var frameFormats = [...]string{1: "RGB", 2: "BGR", 3: "RGBA", 4: "BGRX", 5: "Gray", 6: "NV12", 7: "I420"}

// GoFrame is a generated package's Frame.
type GoFrame = struct {
	Format        string
	Width, Height int
	Pix           []byte
	Stride        int
	Crop          image.Rectangle
	Cb, Cr        []byte
	ChromaStride  int
	FullRange     bool
	BT709         bool
}

// Pictures is the parts of S that belong to an input of pictures.
type Pictures struct {
	Images *[]image.Image
	Size   *image.Point // nil if the model fixes it
	Area   func(i int) image.Rectangle
}

// Frames is a port of pictures, whose bytes are read in place as the package's F.
func Frames[F interface {
	~GoFrame
	image.Image
}, S any](who string, parts func(*S) Pictures) Port[S] {
	return Port[S]{who: who, elem: "frames", read: func(s *S, t *Tensor) error {
		given, err := input[cFrame](t)
		if err != nil {
			return err
		}
		p := parts(s)
		switch {
		case t.Rank == 2 && p.Size != nil:
			*p.Size = image.Pt(t.Shape[1], t.Shape[0])
		case t.Rank != 0:
			return &statusError{BadInput, "rank is " + strconv.Itoa(t.Rank) + "; want 0, or 2 for a height and a width that the model leaves open"}
		}
		for i := range given.Data {
			frame, err := given.Data[i].inGo()
			if err != nil {
				return naming("picture "+strconv.Itoa(i), err)
			}
			*p.Images = append(*p.Images, F(frame))
		}
		for i, frame := range given.Data {
			if frame.placement != nil {
				area := p.Area(i)
				*frame.placement = cRect{int32(area.Min.X), int32(area.Min.Y), int32(area.Dx()), int32(area.Dy())}
			}
		}
		return nil
	}}
}

func (c *cFrame) inGo() (f GoFrame, err error) {
	if c.format < 1 || int(c.format) >= len(frameFormats) {
		return f, &statusError{BadInput, "format is " + strconv.Itoa(int(c.format)) + ", which is no onnxc_format"}
	}
	corner := image.Pt(int(c.crop.x), int(c.crop.y))
	f = GoFrame{
		Format: frameFormats[c.format], Width: int(c.width), Height: int(c.height), Stride: int(c.stride), ChromaStride: int(c.chromaStride),
		Crop:      image.Rectangle{corner, corner.Add(image.Pt(int(c.crop.width), int(c.crop.height)))},
		FullRange: c.fullRange != 0, BT709: c.bt709 != 0,
	}
	f.Pix, err = c.pixels.bytes()
	if err == nil {
		f.Cb, err = c.cb.bytes()
	}
	if err == nil {
		f.Cr, err = c.cr.bytes()
	}
	return f, err
}

func (p cPlane) bytes() ([]byte, error) {
	if p.data != nil && p.size == 0 {
		return nil, &statusError{BadInput, "a plane has data, but a size of 0"}
	}
	return elements[byte](&Tensor{Data: p.data}, p.size)
}
