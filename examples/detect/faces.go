package main

import (
	"cmp"
	"context"
	"image"
	"math"
	"slices"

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
	in := yunet.Inputs{Input: []image.Image{photo}, InputSize: inputSize(bounds.Size())}
	var out yunet.Outputs
	if err := model.Run(ctx, &in, &out); err != nil {
		return nil, err
	}
	placement := in.InputPlacement(0)
	var faces []face
	for _, grid := range []struct {
		stride               int
		class, object, boxes []float32
	}{
		{8, out.Cls8.Data, out.Obj8.Data, out.Bbox8.Data},
		{16, out.Cls16.Data, out.Obj16.Data, out.Bbox16.Data},
		{32, out.Cls32.Data, out.Obj32.Data, out.Bbox32.Data},
	} {
		columns, pixels := in.InputSize.X/grid.stride, float64(grid.stride)
		for cell, class := range grid.class {
			score := math.Sqrt(float64(class * grid.object[cell]))
			if score < minScore {
				continue
			}
			// A box is its centre's offset from the cell, and the logarithms of its sizes, in cells.
			b := grid.boxes[4*cell:]
			x, y := float64(cell%columns)+float64(b[0]), float64(cell/columns)+float64(b[1])
			w, h := math.Exp(float64(b[2]))/2, math.Exp(float64(b[3]))/2
			left, top := placement.ToPicture((x-w)*pixels, (y-h)*pixels)
			right, bottom := placement.ToPicture((x+w)*pixels, (y+h)*pixels)
			if box := image.Rect(int(left), int(top), int(right), int(bottom)).Intersect(bounds); !box.Empty() {
				faces = append(faces, face{box, score})
			}
		}
	}
	return distinct(faces), nil
}

// inputSize returns a size of whole cells that holds the photo, shrunk if it is large.
func inputSize(photo image.Point) image.Point {
	scale := max(1, float64(max(photo.X, photo.Y))/maxSide)
	cells := func(side int) int { return int(math.Ceil(float64(side) / scale / cellSize)) }
	return image.Pt(cells(photo.X), cells(photo.Y)).Mul(cellSize)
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
