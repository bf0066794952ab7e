package speed

import (
	"bytes"
	"image"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/image/draw"

	"harness/cropped"
	"harness/plain"
	"harness/smooth"
)

const side = 640

func frame() *image.YCbCr {
	picture := image.NewYCbCr(image.Rect(0, 0, 1920, 1080), image.YCbCrSubsampleRatio420)
	for _, plane := range [][]byte{picture.Y, picture.Cb, picture.Cr} {
		for i := range plane {
			plane[i] = byte(112 + rand.N(32)) // nothing saturates, so the baseline's branches are predictable
		}
	}
	return picture
}

// measure also reports the fastest call, which a busy machine disturbs least.
func measure(b *testing.B, call func() error) {
	least := time.Hour
	b.ReportAllocs()
	for b.Loop() {
		start := time.Now()
		if err := call(); err != nil {
			b.Fatal(err)
		}
		least = min(least, time.Since(start))
	}
	b.ReportMetric(float64(least), "min-ns")
}

func BenchmarkImage(b *testing.B) {
	m, _ := plain.New(plain.WithThreads(1))
	in, out := &plain.Inputs{X: []image.Image{frame()}}, &plain.Outputs{}
	measure(b, func() error { return m.Run(b.Context(), in, out) })
}

func BenchmarkImageAntialias(b *testing.B) {
	m, _ := smooth.New(smooth.WithThreads(1))
	in, out := &smooth.Inputs{X: []image.Image{frame()}}, &smooth.Outputs{}
	measure(b, func() error { return m.Run(b.Context(), in, out) })
}

func BenchmarkImageCropBicubic(b *testing.B) {
	m, _ := cropped.New(cropped.WithThreads(1))
	in, out := &cropped.Inputs{X: []image.Image{frame()}}, &cropped.Outputs{}
	measure(b, func() error { return m.Run(b.Context(), in, out) })
}

func BenchmarkFrame(b *testing.B) {
	m, _ := plain.New(plain.WithThreads(1))
	pix := bytes.Repeat(frame().Y, 4)
	for _, format := range []string{plain.NV12, plain.I420, plain.BGR, plain.RGBA} {
		in, out := &plain.Inputs{X: []image.Image{&plain.Frame{Format: format, Width: 1920, Height: 1080, Pix: pix}}}, &plain.Outputs{}
		b.Run(format, func(b *testing.B) { measure(b, func() error { return m.Run(b.Context(), in, out) }) })
	}
}

func BenchmarkApproxBiLinearAndLoop(b *testing.B) {
	picture, canvas, planes := frame(), image.NewRGBA(image.Rect(0, 0, side, side)), make([]float32, 3*side*side)
	measure(b, func() error {
		draw.ApproxBiLinear.Scale(canvas, canvas.Rect, picture, picture.Rect, draw.Src, nil)
		for i := range side * side {
			pixel := canvas.Pix[4*i:][:3]
			planes[i], planes[side*side+i], planes[2*side*side+i] = float32(pixel[0])*(1.0/255), float32(pixel[1])*(1.0/255), float32(pixel[2])*(1.0/255)
		}
		return nil
	})
}
