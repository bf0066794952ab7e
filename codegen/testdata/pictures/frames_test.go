package pictures

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"harness/seen"
)

// frames returns random ones of each format: with tight rows and with gaps, in one slice and in planes.
func frames(width, height int) []seen.Frame {
	random := rand.NewChaCha8([32]byte{})
	bytes := func(count int) []byte {
		pix := make([]byte, 1+count)[1:] // at an odd address
		random.Read(pix)
		return pix
	}
	columns, rows, plane := (width+1)/2, (height+1)/2, width*height
	all := []seen.Frame{
		{Format: seen.RGB, Pix: bytes(3 * plane)},
		{Format: seen.BGR, Pix: bytes(3*plane + 5*(height-1)), Stride: 3*width + 5},
		{Format: seen.RGBA, Pix: bytes(4 * plane)},
		{Format: seen.BGRX, Pix: bytes(4*plane + height), Stride: 4*width + 1},
		{Format: seen.Gray, Pix: bytes(plane)},
		{Format: seen.NV12, Pix: bytes(plane + 2*columns*rows)},
		{Format: seen.NV12, Pix: bytes(plane), Cb: bytes((2*columns + 3) * rows), ChromaStride: 2*columns + 3, BT709: true},
		{Format: seen.I420, Pix: bytes(plane + 2*columns*rows), FullRange: true},
		{Format: seen.I420, Pix: bytes(plane), Cb: bytes(columns * rows), Cr: bytes(columns * rows), FullRange: true, BT709: true},
	}
	for i := range all {
		all[i].Width, all[i].Height = width, height
	}
	return all
}

func TestWhereAFramesBytesLie(t *testing.T) {
	pix := make([]byte, 40)
	for i := range pix {
		pix[i] = byte(100 + i)
	}
	jpeg := func(y, cb, cr uint8) color.Color {
		return color.NRGBAModel.Convert(color.RGBAModel.Convert(color.YCbCr{y, cb, cr}))
	}
	for _, c := range []struct {
		frame seen.Frame
		want  color.Color // at 2, 2
	}{
		{seen.Frame{Format: seen.RGB}, color.NRGBA{124, 125, 126, 255}},
		{seen.Frame{Format: seen.BGR, Stride: 10}, color.NRGBA{128, 127, 126, 255}},
		{seen.Frame{Format: seen.RGBA}, color.NRGBA{132, 133, 134, 135}},
		{seen.Frame{Format: seen.BGRX}, color.NRGBA{134, 133, 132, 255}},
		{seen.Frame{Format: seen.Gray}, color.NRGBA{108, 108, 108, 255}},
		{seen.Frame{Format: seen.NV12}, jpeg(108, 115, 116)},
		{seen.Frame{Format: seen.NV12, Stride: 6}, jpeg(114, 126, 127)},
		{seen.Frame{Format: seen.I420}, jpeg(108, 112, 116)},
		{seen.Frame{Format: seen.I420, Stride: 6}, jpeg(114, 122, 128)},
		{seen.Frame{Format: seen.I420, Cb: pix[30:], Cr: pix, ChromaStride: 5}, jpeg(108, 136, 106)},
	} {
		f := c.frame
		f.Width, f.Height, f.Pix, f.FullRange = 3, 3, pix, true
		if got := f.SubImage(image.Rect(1, 1, 9, 9)).At(2, 2); got != c.want || f.ColorModel().Convert(got) != got {
			t.Errorf("%s with a stride of %d: got %v, want %v", f.Format, f.Stride, got, c.want)
		}
	}
}

func TestAFramesColours(t *testing.T) {
	for _, f := range []seen.Frame{{}, {FullRange: true}, {BT709: true}, {FullRange: true, BT709: true}} {
		redShare, blueShare, black, lumaSteps, chromaSteps := 0.299, 0.114, 16.0, 219.0, 224.0
		if f.BT709 {
			redShare, blueShare = 0.2126, 0.0722
		}
		if f.FullRange {
			black, lumaSteps, chromaSteps = 0, 255, 255
		}
		f.Format, f.Width, f.Height = seen.NV12, 1, 1
		for pix := range slices.Chunk(frames(100, 10)[0].Pix, 3) {
			f.Pix = pix
			luma := (float64(pix[0]) - black) / lumaSteps
			blue := luma + 2*(1-blueShare)*(float64(pix[1])-128)/chromaSteps
			red := luma + 2*(1-redShare)*(float64(pix[2])-128)/chromaSteps
			green := (luma - redShare*red - blueShare*blue) / (1 - redShare - blueShare)
			got := f.At(0, 0).(color.NRGBA)
			for c, want := range []float64{red, green, blue} {
				if level := float64([]uint8{got.R, got.G, got.B}[c]); math.Abs(level-255*min(max(want, 0), 1)) >= 1 {
					t.Fatalf("%+v is %v, want %v in channel %d", f, got, 255*want, c)
				}
			}
		}
	}
}

func TestBlackTextOnATransparentGround(t *testing.T) {
	picture := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	picture.SetNRGBA(1, 0, color.NRGBA{A: 255})
	out := run(t, open(t), inputs(image.Point{}, picture))
	near(t, "by default", out.A.Data, []float32{255, 0, 255, 0, 255, 0}, 0)
	near(t, "with a background", out.F.Data, []float32{10, 0, 120, 0, 250, 0}, 0)
}
