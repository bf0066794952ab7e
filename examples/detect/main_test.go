package main

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/disintegration/imaging"
)

// paintFace paints a face of ellipses that fills box.
func paintFace(canvas *image.RGBA, box image.Rectangle) {
	skin, shade, dark := color.RGBA{224, 172, 140, 255}, color.RGBA{185, 128, 100, 255}, color.RGBA{50, 32, 24, 255}
	white, lips := color.RGBA{240, 235, 230, 255}, color.RGBA{170, 80, 80, 255}
	for _, part := range []struct {
		x, y, width, height float64 // as shares of the box
		color               color.RGBA
	}{
		{0.5, 0.33, 0.58, 0.48, dark}, {0.5, 1, 0.27, 0.3, shade}, {0.5, 0.5, 0.5, 0.5, skin},
		{0.29, 0.32, 0.13, 0.018, dark}, {0.71, 0.32, 0.13, 0.018, dark},
		{0.29, 0.41, 0.13, 0.055, shade}, {0.71, 0.41, 0.13, 0.055, shade},
		{0.29, 0.41, 0.09, 0.03, white}, {0.71, 0.41, 0.09, 0.03, white},
		{0.29, 0.41, 0.045, 0.033, dark}, {0.71, 0.41, 0.045, 0.033, dark},
		{0.5, 0.62, 0.11, 0.03, shade}, {0.5, 0.77, 0.19, 0.04, lips}, {0.5, 0.77, 0.18, 0.008, dark},
	} {
		for y := range canvas.Rect.Dy() {
			for x := range canvas.Rect.Dx() {
				u := (float64(x-box.Min.X)/float64(box.Dx()) - part.x) / part.width
				v := (float64(y-box.Min.Y)/float64(box.Dy()) - part.y) / part.height
				if u*u+v*v < 1 {
					canvas.SetRGBA(x, y, part.color)
				}
			}
		}
	}
}

func TestMarksPaintedFaces(t *testing.T) {
	painted := []image.Rectangle{image.Rect(100, 120, 260, 330), image.Rect(620, 260, 700, 365)}
	canvas := image.NewRGBA(image.Rect(0, 0, 901, 503))
	draw.Draw(canvas, canvas.Rect, image.NewUniform(color.RGBA{120, 140, 160, 255}), image.Point{}, draw.Src)
	for _, box := range painted {
		paintFace(canvas, box)
	}
	// As a camera saves it: on its side, with the orientation 6 after the marker that starts the file.
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	var file bytes.Buffer
	if err := jpeg.Encode(&file, imaging.Rotate90(canvas), nil); err != nil {
		t.Fatal(err)
	}
	from, to := filepath.Join(t.TempDir(), "faces.jpg"), filepath.Join(t.TempDir(), "marked.png")
	if err := os.WriteFile(from, slices.Insert(file.Bytes(), 2, []byte(exif)...), 0o666); err != nil {
		t.Fatal(err)
	}
	faces, err := run(from, to)
	if err != nil || len(faces) != len(painted) {
		t.Fatalf("found %v, %v; want %v", faces, err, painted)
	}
	for _, box := range painted {
		if !slices.ContainsFunc(faces, func(f face) bool { return overlap(f.box, box) > 0.7 }) {
			t.Errorf("found %v, but none at %v", faces, box)
		}
	}
	data, err := os.ReadFile(to)
	if err != nil {
		t.Fatal(err)
	}
	marked, err := png.Decode(bytes.NewReader(data))
	if corner := faces[0].box.Min; err != nil || color.NRGBAModel.Convert(marked.At(corner.X, corner.Y)) != markColor {
		t.Errorf("the saved image has no mark at %v: %v", corner, err)
	}
}
