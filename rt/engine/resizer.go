package engine

import (
	"image"
	"math"
	"unsafe"
)

// imageResizer holds a frame's inputs that are made from pictures, and the picture under way.
type imageResizer struct {
	inputs       [InputCount]memoryBlock
	across, down resizeTable
	source       pixelSource
	spec         *ImageSpec
	corner       unsafe.Pointer // of the picture's area in the input
	rowBytes     int            // of the input
	plane        int            // its pixels
}

func (r *imageResizer) trim() {
	for i := range r.inputs {
		r.inputs[i].trim()
	}
}

// resizeTable says how one axis is resized: position i is a weighted sum of taps pixels, from starts[i] on.
type resizeTable struct {
	taps    int
	starts  []int32   // followed by a vector of zeros
	weights []float32 // [taps, len(starts)]
	memory  memoryBlock
}

// filterWeight returns the weight of a pixel at some distance, in units of the filter's scale.
func filterWeight(spec *ImageSpec, distance float64) float64 {
	d, slope := math.Abs(distance), -0.75 // of the cubic at a distance of 1, as in OpenCV and ONNX
	if spec.AsPillow {
		slope = -0.5
	}
	switch {
	case !spec.Bicubic:
		return max(1-d, 0)
	case d < 1:
		return 1 + d*d*((slope+2)*d-slope-3)
	case d < 2:
		return slope * (d - 1) * (d - 2) * (d - 2)
	}
	return 0
}

// planResize fills a table for count positions, from skipped on, of an axis that is resized from one
// length to another. It follows ONNX's Resize, with half-pixel coordinates. Antialiasing widens the
// filter when shrinking. It returns the pixels that the table reads, and counts its starts from the first.
func planResize(f *Frame, who string, spec *ImageSpec, t *resizeTable, from, to, skipped, count int) (firstRead, endRead int) {
	step, scale := float64(from)/float64(to), 1.0
	if spec.Antialias {
		scale = max(step, 1)
	}
	radius := scale
	if spec.Bicubic {
		radius *= 2
	}
	reach := int(math.Ceil(2 * radius))
	t.taps = min(reach, from)
	var account memoryBlock
	bytes := f.charge(who, &account, 4, []int64{int64(t.taps + 1), int64(count)})
	f.used -= int64(bytes) // the next picture takes its place
	data := t.memory.fit(bytes+cacheLine, 0, false)
	clearBytes(data, bytes+cacheLine, false)
	t.starts, t.weights = Elements[int32](data, count), Elements[float32](unsafe.Add(data, 4*count+cacheLine), t.taps*count)
	for i := range count {
		centre := (float64(skipped+i)+0.5)*step - 0.5
		first := int(math.Floor(centre-radius)) + 1
		start, end, total := max(min(first, from-t.taps), 0), first+reach, 0.0
		if spec.AsPillow {
			first, end = max(first, 0), min(end, from)
		}
		for j := first; j < end; j++ {
			total += filterWeight(spec, (float64(j)-centre)/scale)
		}
		for j := first; j < end; j++ {
			tap := max(min(j, from-1), 0) - start
			t.weights[tap*count+i] += float32(filterWeight(spec, (float64(j)-centre)/scale) / total)
		}
		if i == 0 {
			firstRead = start
		}
		t.starts[i], endRead = int32(start-firstRead), start+t.taps
	}
	return firstRead, endRead
}

// resizeImage writes one picture, and any padding, to its part of the input.
func resizeImage(f *Frame, who string, spec *ImageSpec, picture image.Image, at Placement, dst unsafe.Pointer) {
	r, pixelBytes := f.resizer.(*imageResizer), spec.ElemSize
	if spec.ChannelsLast {
		pixelBytes *= spec.Channels
	}
	shown := at.Area.Intersect(image.Rectangle{Max: at.Size})
	r.spec, r.rowBytes, r.plane = spec, at.Size.X*pixelBytes, at.Size.X*at.Size.Y
	r.corner = unsafe.Add(dst, shown.Min.Y*r.rowBytes+shown.Min.X*pixelBytes)
	for y := 0; y < at.Size.Y && shown.Size() != at.Size; y++ {
		row := unsafe.Add(dst, y*r.rowBytes)
		if y < shown.Min.Y || y >= shown.Max.Y {
			spec.Fill(row, at.Size.X, r.plane)
		} else if shown.Max.X < at.Size.X {
			spec.Fill(row, shown.Min.X, r.plane)
			spec.Fill(unsafe.Add(row, shown.Max.X*pixelBytes), at.Size.X-shown.Max.X, r.plane)
		}
	}
	var read image.Rectangle
	read.Min.X, read.Max.X = planResize(f, who, spec, &r.across, at.Picture.Dx(), at.Area.Dx(), shown.Min.X-at.Area.Min.X, shown.Dx())
	read.Min.Y, read.Max.Y = planResize(f, who, spec, &r.down, at.Picture.Dy(), at.Area.Dy(), shown.Min.Y-at.Area.Min.Y, shown.Dy())
	read = read.Add(at.Picture.Min)
	r.source, _ = sourceOf(picture)
	r.source.cut(read)
	width, height := int64(shown.Dx()), int64(shown.Dy())
	scratchBytes := 4 * (int64(read.Dx()) + int64(r.down.taps*spec.Channels)*width)
	scratch := f.Scratch(who, scratchBytes)
	if r.source.kind != otherPixels {
		freshRows := min(int64(read.Dy())/height+1, int64(r.down.taps))
		cycles := freshRows*(int64(read.Dx())+2*width*int64(r.across.taps)) + width*int64(r.down.taps)
		f.Launch(who, height, cycles, scratchBytes, resizeShare)
		return
	}
	// The caller's own methods run on the caller's goroutine only.
	resizeRows(r, scratch, 0, int(height), func(y int, buffer unsafe.Pointer) unsafe.Pointer {
		f.Poll()
		packAnyRow(picture, read.Min.X, read.Min.Y+y, spec.Background, Elements[uint32](buffer, read.Dx()))
		return buffer
	})
}

func resizeShare(f *Frame, scratch unsafe.Pointer, first, end int) {
	r := f.resizer.(*imageResizer)
	resizeRows(r, scratch, first, end, func(y int, buffer unsafe.Pointer) unsafe.Pointer { return packRow(r.spec, &r.source, y, buffer) })
}

// resizeRows writes some rows of the picture's area. scratch holds one packed row, and then a
// ring of the latest rows that have been resized across, so that none is resized twice.
func resizeRows(r *imageResizer, scratch unsafe.Pointer, first, end int, packed func(y int, buffer unsafe.Pointer) unsafe.Pointer) {
	width, taps, ring := len(r.across.starts), r.down.taps, unsafe.Add(scratch, 4*r.source.bounds.Dx())
	next := 0
	for y := first; y < end; y++ {
		start := int(r.down.starts[y])
		for next = max(next, start); next < start+taps; next++ {
			slot := unsafe.Add(ring, next%taps*4*width*r.spec.Channels)
			r.spec.Across(slot, packed(next, scratch), unsafe.Pointer(&r.across.starts[0]), unsafe.Pointer(&r.across.weights[0]), width, r.across.taps)
		}
		r.spec.Down(unsafe.Add(r.corner, y*r.rowBytes), ring, unsafe.Pointer(&r.down.weights[y]), width, r.plane, taps, start%taps, len(r.down.starts))
	}
}
