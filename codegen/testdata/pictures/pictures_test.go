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
	for _, frame := range frames(bounds.Dx()+3, bounds.Dy()+4) {
		pictures = append(pictures, frame.SubImage(bounds.Sub(bounds.Min).Add(image.Pt(bounds.Min.X&3, bounds.Min.Y&3))))
	}
	return pictures
}

// byResize returns what the operator Resize makes of a picture's pixels, as At gives them, over white.
func byResize(t *testing.T, picture image.Image, size image.Point) *resize.Outputs {
	return byResizeOver(t, picture, size, color.RGBA{255, 255, 255, 255})
}

func byResizeOver(t *testing.T, picture image.Image, size image.Point, background color.RGBA) *resize.Outputs {
	bounds := picture.Bounds()
	plane := bounds.Dx() * bounds.Dy()
	var in resize.Inputs
	in.X.Shape, in.X.Data = []int{1, 3, bounds.Dy(), bounds.Dx()}, make([]float32, 3*plane)
	in.Sizes.Data = []int64{1, 3, int64(size.Y), int64(size.X)}
	for i := range plane {
		r, g, b, a := picture.At(bounds.Min.X+i%bounds.Dx(), bounds.Min.Y+i/bounds.Dx()).RGBA()
		over := func(level uint32, behind uint8) float32 {
			return float32(min(math.Floor((float64(level)+float64(behind)*float64(0xffff-a)/0xff)/256), 255))
		}
		in.X.Data[i], in.X.Data[plane+i], in.X.Data[2*plane+i] = over(r, background.R), over(g, background.G), over(b, background.B)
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
	return &seen.Inputs{
		Plain: pictures, PlainSize: size, Smooth: pictures, SmoothSize: size, Cubic: pictures, CubicSize: size,
		Boxed: pictures[:1], Corner: pictures[:1], Cropped: pictures[:1], Gray: pictures,
	}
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
			cubic := byResizeOver(t, picture, c.size, color.RGBA{10, 120, 250, 255}).Cubic.Data
			for k, level := range cubic {
				cubic[k] = min(max(level, 0), 255)
			}
			near(t, what+" with bicubic", out.F.Data[i*each:], cubic, 1)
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

func TestCrop(t *testing.T) {
	m := open(t)
	for _, c := range []struct {
		bounds image.Rectangle
		size   image.Point
		area   image.Rectangle
	}{
		{image.Rect(1, 3, 101, 51), image.Point{}, image.Rect(-13, 0, 37, 24)},
		{image.Rect(-9, -7, 21, 40), image.Pt(19, 20), image.Rect(-2, -8, 22, 29)},
		{image.Rect(0, 0, 15, 10), image.Pt(29, 29), image.Rect(-4, 2, 32, 26)},
	} {
		for _, picture := range noise(c.bounds) {
			in := inputs(image.Point{}, picture)
			in.CroppedSize = c.size
			out, placement := run(t, m, in), in.CroppedPlacement(0)
			if placement.Area != c.area {
				t.Fatalf("%v is placed at %v, want %v", c.bounds, placement.Area, c.area)
			}
			whole, size := byResizeOver(t, picture, c.area.Size(), color.RGBA{}).Plain.Data, placement.Size
			want := slices.Repeat([]float32{7}, 3*size.X*size.Y)
			for i := range want {
				if p := image.Pt(i%size.X, i/size.X%size.Y); p.In(c.area) {
					p = p.Sub(c.area.Min)
					want[i] = whole[(i/size.X/size.Y*c.area.Dy()+p.Y)*c.area.Dx()+p.X]
				}
			}
			near(t, fmt.Sprintf("%T of %v", picture, c.bounds), out.G.Data, want, 1)
		}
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
	for want, frame := range map[string]*seen.Frame{
		"is nil":                nil,
		`has the format "YUYV"`: {Format: "YUYV", Width: 2, Height: 2, Pix: make([]byte, 8)},
		"has a stride of fewer": {Format: seen.RGB, Width: 2, Height: 2, Stride: 2, Pix: make([]byte, 12)},
		"has too few":           {Format: seen.NV12, Width: 4, Height: 4, Pix: make([]byte, 23)},
		"has too few pixels":    {Format: seen.I420, Width: 3, Height: 3, Pix: make([]byte, 16)},
		"has too few pixels f":  {Format: seen.I420, Width: 3, Height: 3, Stride: math.MaxInt - 1, Pix: make([]byte, 17)},
		"is empty":              {Format: seen.Gray, Width: 2, Height: 2, Pix: make([]byte, 4), Crop: image.Rect(2, 2, 4, 4)},
	} {
		if err := m.Run(t.Context(), inputs(image.Point{}, frame), &seen.Outputs{}); !errors.Is(err, seen.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	run(t, m, inputs(image.Point{}, good))
}
