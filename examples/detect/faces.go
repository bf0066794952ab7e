package main

import (
	"cmp"
	"context"
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"

	"example.com/detect/yunet"
)

const (
	maxSide    = 640 // larger photos are shrunk, since the model knows faces up to about 300 pixels
	cellSize   = 32  // the model takes any width and height that are multiples of this
	minScore   = 0.7
	maxOverlap = 0.3
)

type face struct {
	box   image.Rectangle
	score float64
}

// findFaces returns the faces in a photo, the surest first.
func findFaces(ctx context.Context, model *yunet.Model, photo image.Image) ([]face, error) {
	bounds := photo.Bounds()
	scale := max(1, float64(max(bounds.Dx(), bounds.Dy()))/maxSide)
	in := yunet.Inputs{Input: planes(photo, scale)}
	var out yunet.Outputs
	if err := model.Run(ctx, &in, &out); err != nil {
		return nil, err
	}
	var faces []face
	for _, grid := range []struct {
		stride               int
		class, object, boxes []float32
	}{
		{8, out.Cls8.Data, out.Obj8.Data, out.Bbox8.Data},
		{16, out.Cls16.Data, out.Obj16.Data, out.Bbox16.Data},
		{32, out.Cls32.Data, out.Obj32.Data, out.Bbox32.Data},
	} {
		columns, pixels := in.Input.Shape[3]/grid.stride, float64(grid.stride)*scale
		for cell, class := range grid.class {
			score := math.Sqrt(float64(class * grid.object[cell]))
			if score < minScore {
				continue
			}
			// A box is its centre's offset from the cell, and the logarithms of its sizes, in cells.
			b := grid.boxes[4*cell:]
			x, y := float64(cell%columns)+float64(b[0]), float64(cell/columns)+float64(b[1])
			w, h := math.Exp(float64(b[2]))/2, math.Exp(float64(b[3]))/2
			box := image.Rect(int((x-w)*pixels), int((y-h)*pixels), int((x+w)*pixels), int((y+h)*pixels))
			if box = box.Add(bounds.Min).Intersect(bounds); !box.Empty() {
				faces = append(faces, face{box, score})
			}
		}
	}
	return distinct(faces), nil
}

// planes shrinks a photo by scale, pads it to whole cells, and returns its blue, green and red planes.
func planes(photo image.Image, scale float64) yunet.Tensor[float32] {
	size := photo.Bounds().Size()
	shrunk := image.Rect(0, 0, int(math.Ceil(float64(size.X)/scale)), int(math.Ceil(float64(size.Y)/scale)))
	width, height := (shrunk.Dx()+cellSize-1)/cellSize*cellSize, (shrunk.Dy()+cellSize-1)/cellSize*cellSize
	canvas := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.BiLinear.Scale(canvas, shrunk, photo, photo.Bounds(), draw.Src, nil)
	data := make([]float32, 0, 3*width*height)
	for _, channel := range []int{2, 1, 0} {
		for i := range width * height {
			data = append(data, float32(canvas.Pix[4*i+channel]))
		}
	}
	return yunet.Tensor[float32]{Shape: []int{1, 3, height, width}, Data: data}
}

// distinct keeps the surest of each group of overlapping boxes.
func distinct(faces []face) []face {
	slices.SortStableFunc(faces, func(a, b face) int { return cmp.Compare(b.score, a.score) })
	var kept []face
	for _, f := range faces {
		if !slices.ContainsFunc(kept, func(k face) bool { return overlap(k.box, f.box) > maxOverlap }) {
			kept = append(kept, f)
		}
	}
	return kept
}

// overlap returns the area of the intersection over that of the union.
func overlap(a, b image.Rectangle) float64 {
	area := func(r image.Rectangle) float64 { return float64(r.Dx() * r.Dy()) }
	both := area(a.Intersect(b))
	return both / (area(a) + area(b) - both)
}
