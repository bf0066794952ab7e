// Command detect prints the faces in a JPEG or PNG file, and saves a PNG with boxes around them.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"log"
	"os"

	"github.com/disintegration/imaging"

	"example.com/detect/yunet"
)

//go:generate go tool onnxc compile yunet.onnx -o yunet --image input=bgr,scale=1,antialias,letterbox

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Print("usage: detect PHOTO MARKED.png")
		os.Exit(2)
	}
	faces, err := run(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range faces {
		fmt.Printf("%v\t%.2f\n", f.box, f.score)
	}
}

func run(from, to string) ([]face, error) {
	photo, err := imaging.Open(from, imaging.AutoOrientation(true)) // image.Decode would ignore the EXIF
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	model, err := yunet.New()
	if err != nil {
		return nil, err
	}
	faces, err := findFaces(context.Background(), model, photo)
	if err := errors.Join(err, model.Close()); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	if err := png.Encode(&file, mark(photo, faces)); err != nil {
		return nil, err
	}
	return faces, os.WriteFile(to, file.Bytes(), 0o666)
}

var markColor = color.NRGBA{G: 255, A: 255}

// mark returns a copy of the photo with a frame inside each face's box.
func mark(photo image.Image, faces []face) image.Image {
	marked := imaging.Clone(photo)
	for _, f := range faces {
		inside := f.box.Inset(1 + marked.Rect.Dx()/400)
		for y := f.box.Min.Y; y < f.box.Max.Y; y++ {
			for x := f.box.Min.X; x < f.box.Max.X; x++ {
				if !image.Pt(x, y).In(inside) {
					marked.SetNRGBA(x, y, markColor)
				}
			}
		}
	}
	return marked
}
