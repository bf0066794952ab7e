// Package recognize reads a handwritten digit from an image with the compiled model.
package recognize

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"

	"github.com/onnxc/onnxc/examples/digits/digitnet"
)

const (
	side     = 8    // of the images that the model takes
	maxSide  = 2048 // of the images that are decoded
	leastInk = 64   // of 255: fainter marks do not count towards the digit's box
)

// ErrImage is wrapped by errors that are the image's fault.
var ErrImage = errors.New("unusable image")

// Guess is the likeliest digit.
type Guess struct {
	Digit       int     `json:"digit"`
	Probability float32 `json:"probability"`
}

// File reads one digit, dark on light or light on dark, from a picture file. It is safe from many goroutines.
func File(ctx context.Context, model *digitnet.Model, data []byte) (Guess, error) {
	pixels, err := Pixels(data)
	if err != nil {
		return Guess{}, err
	}
	var in digitnet.Inputs
	var out digitnet.Outputs
	in.Image.Data = pixels // its length settles the batch size
	if err := model.Run(ctx, &in, &out); err != nil {
		return Guess{}, err
	}
	return Likeliest(out.Probabilities.Data), nil
}

// Pixels returns the model's input for a picture file, such as a PNG or a JPEG.
func Pixels(data []byte) ([]float32, error) {
	pixels, err := prepare(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrImage, err)
	}
	return pixels, nil
}

// Likeliest reads the model's output.
func Likeliest(probabilities []float32) Guess {
	best := slices.Max(probabilities)
	return Guess{slices.Index(probabilities, best), best}
}

// prepare makes an image like those that the model learnt from: ink from 0 to 1, centred
// in a square that it fills.
func prepare(data []byte) ([]float32, error) {
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if max(size.Width, size.Height) > maxSide {
		return nil, fmt.Errorf("it is %d by %d pixels; the limit is %d a side", size.Width, size.Height, maxSide)
	}
	picture, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return nil, err
	}
	ink, box := findInk(picture)
	if box.Empty() {
		return nil, errors.New("it is blank")
	}
	length := max(box.Dx(), box.Dy())
	square := image.NewGray(image.Rect(0, 0, length, length))
	draw.Copy(square, image.Pt(length-box.Dx(), length-box.Dy()).Div(2), ink, box, draw.Src, nil)
	small := image.NewGray(image.Rect(0, 0, side, side))
	draw.CatmullRom.Scale(small, small.Rect, square, square.Rect, draw.Src, nil)
	darkest := float32(max(slices.Max(small.Pix), 1))
	pixels := make([]float32, side*side)
	for i, v := range small.Pix {
		pixels[i] = float32(v) / darkest
	}
	return pixels, nil
}

// findInk returns how much each pixel differs from the paper in the corner, and the box
// around those that differ much.
func findInk(picture image.Image) (ink *image.Gray, box image.Rectangle) {
	ink = image.NewGray(picture.Bounds())
	draw.Draw(ink, ink.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(ink, ink.Rect, picture, ink.Rect.Min, draw.Over)
	paper := ink.Pix[0]
	for i, v := range ink.Pix {
		ink.Pix[i] = max(v, paper) - min(v, paper)
		if ink.Pix[i] > leastInk {
			x, y := i%ink.Stride, i/ink.Stride
			box = box.Union(image.Rect(x, y, x+1, y+1))
		}
	}
	return ink, box
}
