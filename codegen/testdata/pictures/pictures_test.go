package pictures

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"harness/resize"
	"harness/seen"
)

// The workers must be tested on a machine of any size.
func init() { runtime.GOMAXPROCS(4) }

// onlyAt hides all of a picture's methods but those of image.Image.
type onlyAt struct{ image.Image }

// noise returns a random picture of each kind, cut from a larger one.
func noise(bounds image.Rectangle) []image.Image {
	random, outer := rand.NewChaCha8([32]byte{}), bounds.Inset(-3)
	rgba, nrgba, gray, indexed := image.NewRGBA(outer), image.NewNRGBA(outer), image.NewGray(outer), image.NewPaletted(outer, palette.Plan9)
	unaligned := &image.RGBA{Pix: make([]byte, 1+(4*bounds.Dx()+1)*bounds.Dy())[1:], Stride: 4*bounds.Dx() + 1, Rect: bounds}
	for _, pixels := range [][]byte{rgba.Pix, nrgba.Pix, gray.Pix, indexed.Pix, unaligned.Pix} {
		random.Read(pixels)
	}
	pictures := []image.Image{rgba.SubImage(bounds), nrgba.SubImage(bounds), gray.SubImage(bounds), indexed.SubImage(bounds), unaligned, onlyAt{rgba.SubImage(bounds)}}
	for ratio := image.YCbCrSubsampleRatio444; ratio <= image.YCbCrSubsampleRatio410; ratio++ {
		p := image.NewYCbCr(outer.Inset(-4), ratio)
		for _, plane := range [][]byte{p.Y, p.Cb, p.Cr} {
			random.Read(plane)
		}
		pictures = append(pictures, p.SubImage(bounds))
	}
	return pictures
}

// byResize returns what the operator Resize makes of a picture's pixels, as At gives them.
func byResize(t *testing.T, picture image.Image, size image.Point) *resize.Outputs {
	bounds := picture.Bounds()
	plane := bounds.Dx() * bounds.Dy()
	var in resize.Inputs
	in.X.Shape, in.X.Data = []int{1, 3, bounds.Dy(), bounds.Dx()}, make([]float32, 3*plane)
	in.Sizes.Data = []int64{1, 3, int64(size.Y), int64(size.X)}
	for i := range plane {
		c := color.RGBAModel.Convert(picture.At(bounds.Min.X+i%bounds.Dx(), bounds.Min.Y+i/bounds.Dx())).(color.RGBA)
		in.X.Data[i], in.X.Data[plane+i], in.X.Data[2*plane+i] = float32(c.R), float32(c.G), float32(c.B)
	}
	m, _ := resize.New()
	defer m.Close()
	var out resize.Outputs
	if err := m.Run(t.Context(), &in, &out); err != nil {
		t.Fatal(err)
	}
	return &out
}

func open(t *testing.T, options ...seen.Option) *seen.Model {
	m, err := seen.New(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func inputs(size image.Point, pictures ...image.Image) *seen.Inputs {
	return &seen.Inputs{Plain: pictures, PlainSize: size, Smooth: pictures, SmoothSize: size, Boxed: pictures[:1], Corner: pictures[:1], Gray: pictures}
}

func run(t *testing.T, m *seen.Model, in *seen.Inputs) *seen.Outputs {
	t.Helper()
	var out seen.Outputs
	if err := m.Run(t.Context(), in, &out); err != nil {
		t.Fatal(err)
	}
	return &out
}

func near(t *testing.T, what string, got, want []float32, limit float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= limit) {
			t.Errorf("%s: element %d is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}

func TestMatchesResize(t *testing.T) {
	m := open(t)
	for _, c := range []struct {
		bounds image.Rectangle
		size   image.Point
	}{
		{image.Rect(0, 0, 96, 54), image.Pt(32, 32)},
		{image.Rect(3, 5, 104, 42), image.Pt(37, 50)},
		{image.Rect(-21, -7, 30, 12), image.Pt(51, 19)},
		{image.Rect(-70, -30, -5, -1), image.Pt(1, 3)},
		{image.Rect(1, 1, 2, 2), image.Pt(17, 2)},
		{image.Rect(2, 0, 9, 5), image.Pt(70, 33)},
	} {
		pictures := noise(c.bounds)
		out, each := run(t, m, inputs(c.size, pictures...)), 3*c.size.X*c.size.Y
		if want := []int{len(pictures), 3, c.size.Y, c.size.X}; !slices.Equal(out.A.Shape, want) {
			t.Fatalf("the shape is %v, want %v", out.A.Shape, want)
		}
		for i, picture := range pictures {
			want, what := byResize(t, picture, c.size), fmt.Sprintf("picture %d, %T, %v to %v", i, picture, c.bounds, c.size)
			near(t, what, out.A.Data[i*each:], want.Plain.Data, 1)
			near(t, what+" with antialias", out.B.Data[i*each:], want.Smooth.Data, 1)
		}
	}
}

func TestOptions(t *testing.T) {
	m := open(t)
	for bounds, area := range map[image.Rectangle]image.Rectangle{
		image.Rect(10, 20, 100, 50): image.Rect(0, 5, 30, 15),
		image.Rect(0, 0, 22, 40):    image.Rect(9, 0, 20, 20),
		image.Rect(0, 0, 58, 40):    image.Rect(0, 0, 29, 20),
	} {
		picture := noise(bounds)[0]
		in := inputs(image.Point{}, picture)
		out, placement := run(t, m, in), in.BoxedPlacement(0)
		x, y := placement.ToPicture(float64(area.Max.X), float64(area.Min.Y))
		if placement.Area != area || x != float64(bounds.Max.X) || y != float64(bounds.Min.Y) || out.A.Shape[3] != bounds.Dx() {
			t.Fatalf("%v is placed at %v, with a corner at %v, %v; at its own size it is %v", bounds, placement, x, y, out.A.Shape)
		}
		small := byResize(t, picture, area.Size()).Plain.Data
		pixel := func(c int, p image.Point, pad float32) float32 {
			if !p.In(image.Rectangle{Max: area.Size()}) {
				return pad
			}
			return small[(c*area.Dy()+p.Y)*area.Dx()+p.X]
		}
		boxed, corner, bytes := make([]float32, 1800), make([]float32, 1800), make([]float32, 1800)
		for i := range 600 {
			p := image.Pt(i%30, i/30)
			for c := range 3 {
				boxed[3*i+c] = (pixel(2-c, p.Sub(area.Min), 114)/255 - []float32{0.1, 0.2, 0.3}[c]) / []float32{0.5, 0.25, 2}[c]
				corner[600*c+i], bytes[600*c+i] = pixel(c, p, 0), float32(out.D.Data[600*c+i])
			}
		}
		near(t, "boxed", out.C.Data, boxed, 1e-3)
		near(t, "corner", bytes, corner, 0.51)

		small = byResize(t, picture, image.Pt(11, 9)).Plain.Data
		gray := make([]float32, 99)
		for i := range gray {
			gray[i] = (0.299*small[i] + 0.587*small[99+i] + 0.114*small[198+i]) / 255
		}
		near(t, "gray", out.E.Data, gray, 1e-4)
	}
}

func TestThreadsAndAllocations(t *testing.T) {
	lone := open(t, seen.WithThreads(1))
	m := open(t)
	pictures := slices.DeleteFunc(noise(image.Rect(0, 0, 500, 300)), func(p image.Image) bool { _, allocates := p.(onlyAt); return allocates })
	in := inputs(image.Pt(200, 190), pictures...)
	want, out := run(t, lone, in), run(t, m, in)
	if !slices.Equal(out.A.Data, want.A.Data) || !slices.Equal(out.B.Data, want.B.Data) {
		t.Error("the results depend on the threads")
	}
	m.Close() // an idle Model allocates as it lets go of its memory
	if n := testing.AllocsPerRun(2, func() { _ = lone.Run(t.Context(), in, out) }); n > 0 {
		t.Errorf("%v allocations in a run", n)
	}
}

func TestMistakes(t *testing.T) {
	m := open(t)
	bounds := image.Rect(0, 0, 8, 8)
	good, short := image.NewGray(bounds), image.NewYCbCr(bounds, image.YCbCrSubsampleRatio420)
	short.Cr = short.Cr[:15]
	two := inputs(image.Point{}, good)
	two.Boxed = []image.Image{good, good}
	for want, in := range map[string]*seen.Inputs{
		`"plain": it is not set`:     {},
		"picture 1 is nil":           inputs(image.Point{}, good, nil),
		"picture 0 is nil":           inputs(image.Point{}, (*image.RGBA)(nil)),
		"is empty":                   inputs(image.Point{}, &image.RGBA{}),
		"too large":                  inputs(image.Point{}, image.Black),
		"picture 0 has too few":      inputs(image.Point{}, &image.RGBA{Pix: make([]byte, 255), Stride: 32, Rect: bounds}),
		"picture 1 has too few":      inputs(image.Point{}, good, short),
		"cannot be resized to (-1,":  inputs(image.Pt(-1, 4), good),
		"there are 2 pictures, want": two,
	} {
		if err := m.Run(t.Context(), in, &seen.Outputs{}); !errors.Is(err, seen.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := m.Run(t.Context(), inputs(image.Pt(1<<20, 1<<20), good), &seen.Outputs{}); !errors.Is(err, seen.ErrLimit) {
		t.Errorf("an absurd size gives %v", err)
	}
	run(t, m, inputs(image.Point{}, good))
}
