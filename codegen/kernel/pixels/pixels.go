// Package pixels generates the kernels that turn pictures into a model's input, a row at a time.
// A row is first packed, to a 32-bit word for each pixel with red in the lowest byte; then resized
// across, to a plane of floats for each channel; then mixed with its neighbours and normalised.
// The engine's ImageSpec gives each kernel's parameters.
package pixels

import "github.com/onnxc/onnxc/codegen/vec"

// Order is which channels a model takes.
type Order uint8

// The orders.
const (
	RGB Order = iota
	BGR
	Gray
)

// Channels returns their number.
func (o Order) Channels() int {
	if o == Gray {
		return 1
	}
	return 3
}

// Format says how pixel values from 0 to 255 become the elements of an input.
type Format struct {
	Order        Order
	Gain, Bias   [3]float32 // for each of the model's channels
	Pad          [3]float32 // the pixel beside a letterboxed picture, likewise
	Elem         vec.Type   // F32 or U8
	ChannelsLast bool
	Overshoots   bool // the filter has negative weights, so results are clamped
	Rounds       bool // the result along each axis is rounded and clamped
}

// toLevel rounds a resized value to a whole one from 0 to 255, as Pillow does.
func toLevel(b *vec.Builder, value vec.Vec) vec.Vec {
	return b.Clamp(b.Floor(b.Add(value, b.Splat(0.5))), b.Zero(), b.Splat(255))
}

// Across returns the kernel that resizes a packed row. It reads the starts in whole vectors.
func (f Format) Across(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " resizes a row of pixels.", Pointers: 4, Ints: 2, Body: func(b *vec.Builder) {
		width, taps := b.Int(0), b.Int(1)
		b.Over("pixels").ForLanes(width, func(i, count vec.Int) {
			starts := b.Pointer(2).Index(i, 4)
			pixels, weights := b.PtrVar(b.Pointer(1)), b.PtrVar(b.Pointer(3).Index(i, 4))
			sums := []vec.Vec{b.Var(b.Zero()), b.Var(b.Zero()), b.Var(b.Zero())}
			addTaps := func(n int) {
				for _, pixel := range neighbours(b, pixels, starts, n) {
					weight := b.LoadN(weights, count)
					for c, sum := range sums {
						b.Accumulate(sum, byteOf(b, pixel, c), weight)
					}
					b.Advance(weights, width.Times(4))
				}
				b.Advance(pixels, vec.Const(4*n))
			}
			left := taps
			for n := min(b.Lanes, 4); n > 0; n /= 2 {
				b.Over("taps").Repeat(left.Div(vec.Const(n)), func() { addTaps(n) })
				left = left.Mod(vec.Const(n))
			}
			for c := 0; f.Rounds && c < len(sums); c++ {
				sums[c] = toLevel(b, sums[c])
			}
			for c, channel := range f.arrange(b, sums[0], sums[1], sums[2]) {
				b.StoreN(b.Pointer(0).Index(i.Add(width.Times(c)), 4), channel, count)
			}
		})
	}}
}

// neighbours returns n vectors: in each lane, the pixels from that lane's start on. Short loads
// and a transposition are several times as fast as gathers.
func neighbours(b *vec.Builder, pixels, starts vec.Ptr, n int) []vec.Vec {
	rows := make([]vec.Vec, b.Lanes)
	for lane := range rows {
		rows[lane] = b.LoadN(pixels.Index(b.LoadInt(vec.I32, starts.At(4*lane)), 4), vec.Const(n))
	}
	return b.Transpose(rows)[:n]
}

func (f Format) arrange(b *vec.Builder, red, green, blue vec.Vec) []vec.Vec {
	switch f.Order {
	case BGR:
		return []vec.Vec{blue, green, red}
	case Gray: // by BT.601, in a form that leaves a gray pixel as it is
		return []vec.Vec{b.FMA(b.Sub(red, green), b.Splat(0.299), b.FMA(b.Sub(blue, green), b.Splat(0.114), green))}
	}
	return []vec.Vec{red, green, blue}
}

// Down returns the kernel that mixes a ring of resized rows into a row of the input.
func (f Format) Down(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " mixes resized rows, and normalises them.", Pointers: 3, Ints: 5, Body: func(b *vec.Builder) {
		width, plane, taps, oldest, weightStride := b.Int(0), b.Int(1), b.Int(2), b.Int(3), b.Int(4)
		b.Over("pixels").ForLanes(width, func(i, count vec.Int) {
			sums := make([]vec.Vec, f.Order.Channels())
			for c := range sums {
				sums[c] = b.Var(b.Zero())
			}
			slot, weights := b.IntVar(oldest), b.PtrVar(b.Pointer(2))
			b.Over("taps").Repeat(taps, func() {
				row, weight := b.Pointer(1).Index(slot.Mul(width.Times(len(sums))).Add(i), 4), b.Broadcast(weights)
				for c, sum := range sums {
					b.Accumulate(sum, b.LoadN(row.Index(width.Times(c), 4), count), weight)
				}
				next := slot.Plus(1)
				b.SetInt(slot, next.Eq(taps).Select(vec.Const(0), next))
				b.Advance(weights, weightStride.Times(4))
			})
			for c, sum := range sums {
				if f.Rounds {
					sum = toLevel(b, sum)
				} else if f.Overshoots {
					sum = b.Clamp(sum, b.Zero(), b.Splat(255))
				}
				f.store(b, c, sum, i, count, plane)
			}
		})
	}}
}

// Fill returns the kernel that writes padding.
func (f Format) Fill(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " writes the padding beside a picture.", Pointers: 1, Ints: 2, Body: func(b *vec.Builder) {
		b.Over("pixels").ForLanes(b.Int(0), func(i, count vec.Int) {
			for c := range f.Order.Channels() {
				f.store(b, c, b.Splat(f.Pad[c]), i, count, b.Int(1))
			}
		})
	}}
}

// store normalises channel c of the pixels from i on, and writes it to the row at the first pointer.
func (f Format) store(b *vec.Builder, c int, value vec.Vec, i, count, plane vec.Int) {
	value = b.FMA(value, b.Splat(f.Gain[c]), b.Splat(f.Bias[c]))
	if f.Elem == vec.U8 {
		value = b.RoundToInt(b.Clamp(value, b.Zero(), b.Splat(255)))
	}
	size, channels := f.Elem.Size(), f.Order.Channels()
	if f.ChannelsLast && channels > 1 {
		b.StoreStrided(f.Elem, b.Pointer(0).Index(i.Times(channels).Plus(c), size), vec.Const(channels*size), value, count)
	} else {
		b.StoreAs(f.Elem, b.Pointer(0).Index(i.Add(plane.Times(c)), size), value, count)
	}
}
