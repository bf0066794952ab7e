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

// resizeTable says how one axis is resized: position i is a weighted sum of taps pixels, from starts[i] on.
type resizeTable struct {
	taps    int
	starts  []int32   // followed by a vector of zeros
	weights []float32 // [taps, len(starts)]
	memory  memoryBlock
}

// planResize fills a table as ONNX's linear Resize does, with half-pixel coordinates: what
// lies beyond the picture repeats its edge. Antialiasing widens the triangle when shrinking.
func planResize(f *Frame, who string, t *resizeTable, from, to int, antialias bool) {
	step, radius := float64(from)/float64(to), 1.0
	if antialias {
		radius = max(step, 1)
	}
	reach := int(math.Ceil(2 * radius))
	t.taps = min(reach, from)
	var account memoryBlock
	bytes := f.charge(who, &account, 4, []int64{int64(t.taps + 1), int64(to)})
	f.used -= int64(bytes) // the next picture takes its place
	data := t.memory.fit(bytes+cacheLine, 0, false)
	clearBytes(data, bytes+cacheLine, false)
	t.starts, t.weights = Elements[int32](data, to), Elements[float32](unsafe.Add(data, 4*to+cacheLine), t.taps*to)
	for i := range to {
		centre := (float64(i)+0.5)*step - 0.5
		first := int(math.Floor(centre-radius)) + 1
		start, total := max(min(first, from-t.taps), 0), 0.0
		for j := first; j < first+reach; j++ {
			total += max(radius-math.Abs(float64(j)-centre), 0)
		}
		for j := first; j < first+reach; j++ {
			tap := max(min(j, from-1), 0) - start
			t.weights[tap*to+i] += float32(max(radius-math.Abs(float64(j)-centre), 0) / total)
		}
		t.starts[i] = int32(start)
	}
}

// resizeImage writes one picture, and any padding, to its part of the input.
func resizeImage(f *Frame, who string, spec *ImageSpec, picture image.Image, at Placement, dst unsafe.Pointer) {
	r, pixelBytes := f.resizer, spec.ElemSize
	if spec.ChannelsLast {
		pixelBytes *= spec.Channels
	}
	r.source, _ = sourceOf(picture)
	r.spec, r.rowBytes, r.plane = spec, at.Size.X*pixelBytes, at.Size.X*at.Size.Y
	r.corner = unsafe.Add(dst, at.Area.Min.Y*r.rowBytes+at.Area.Min.X*pixelBytes)
	for y := 0; y < at.Size.Y && at.Area.Size() != at.Size; y++ {
		row := unsafe.Add(dst, y*r.rowBytes)
		if y < at.Area.Min.Y || y >= at.Area.Max.Y {
			spec.Fill(row, at.Size.X, r.plane)
		} else if at.Area.Max.X < at.Size.X {
			spec.Fill(row, at.Area.Min.X, r.plane)
			spec.Fill(unsafe.Add(row, at.Area.Max.X*pixelBytes), at.Size.X-at.Area.Max.X, r.plane)
		}
	}
	planResize(f, who, &r.across, r.source.width, at.Area.Dx(), spec.Antialias)
	planResize(f, who, &r.down, r.source.height, at.Area.Dy(), spec.Antialias)
	width, height := int64(at.Area.Dx()), int64(at.Area.Dy())
	scratchBytes := 4 * (int64(r.source.width) + int64(r.down.taps*spec.Channels)*width)
	scratch := f.Scratch(who, scratchBytes)
	if r.source.kind != otherPixels {
		freshRows := min(int64(r.source.height)/height+1, int64(r.down.taps))
		cycles := freshRows*(int64(r.source.width)+2*width*int64(r.across.taps)) + width*int64(r.down.taps)
		f.Launch(who, height, cycles, scratchBytes, resizeShare)
		return
	}
	// The caller's own methods run on the caller's goroutine only.
	resizeRows(r, scratch, 0, int(height), func(y int, buffer unsafe.Pointer) unsafe.Pointer {
		f.Poll()
		packAnyRow(picture, r.source.left, r.source.top+y, Elements[uint32](buffer, r.source.width))
		return buffer
	})
}

func resizeShare(f *Frame, scratch unsafe.Pointer, first, end int) {
	r := f.resizer
	resizeRows(r, scratch, first, end, func(y int, buffer unsafe.Pointer) unsafe.Pointer { return packRow(r.spec, &r.source, y, buffer) })
}

// resizeRows writes some rows of the picture's area. scratch holds one packed row, and then a
// ring of the latest rows that have been resized across, so that none is resized twice.
func resizeRows(r *imageResizer, scratch unsafe.Pointer, first, end int, packed func(y int, buffer unsafe.Pointer) unsafe.Pointer) {
	width, taps, ring := len(r.across.starts), r.down.taps, unsafe.Add(scratch, 4*r.source.width)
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
