package driver

import (
	"image"
	"image/draw"
	"reflect"
)

// Picture is an image.Image in a form that gob can carry. One field is set.
type Picture struct {
	YCbCr *image.YCbCr
	Gray  *image.Gray
	NRGBA *image.NRGBA
}

// PictureOf returns a Picture with the same colours, at 8 bits.
func PictureOf(picture image.Image) Picture {
	switch p := picture.(type) {
	case *image.YCbCr:
		return Picture{YCbCr: p}
	case *image.Gray:
		return Picture{Gray: p}
	case *image.NRGBA:
		return Picture{NRGBA: p}
	}
	copied := image.NewNRGBA(picture.Bounds())
	draw.Draw(copied, copied.Rect, picture, copied.Rect.Min, draw.Src)
	return Picture{NRGBA: copied}
}

func (p Picture) image() image.Image {
	switch {
	case p.YCbCr != nil:
		return p.YCbCr
	case p.Gray != nil:
		return p.Gray
	}
	return p.NRGBA
}

// inputField returns the index of input i in a struct of inputs, which also has the sizes of pictures.
func inputField(inputs reflect.Type, i int) int {
	for at := 0; ; at++ {
		if inputs.Field(at).Type == reflect.TypeFor[image.Point]() {
			i++
		} else if at == i {
			return at
		}
	}
}
