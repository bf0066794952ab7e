package pixels

import "github.com/onnxc/onnxc/codegen/vec"

func pack(b *vec.Builder, red, green, blue vec.Vec) vec.Vec {
	return b.Or(b.Or(red, b.ShiftLeft(green, 8)), b.ShiftLeft(blue, 16))
}

func bitsOf(b *vec.Builder, packed vec.Vec, i int) vec.Vec {
	if i > 0 {
		packed = b.ShiftRight(packed, 8*i)
	}
	return b.And(packed, b.SplatBits(0xff))
}

func byteOf(b *vec.Builder, packed vec.Vec, i int) vec.Vec { return b.ToFloat(bitsOf(b, packed, i)) }

// packEach stores, at the first pointer, as many packed pixels as the first integer says.
func packEach(b *vec.Builder, pixels func(i, count vec.Int) vec.Vec) {
	b.Over("pixels").ForLanes(b.Int(0), func(i, count vec.Int) {
		b.StoreN(b.Pointer(0).Index(i, 4), pixels(i, count), count)
	})
}

// byLane returns the argument of a Shuffle.
func byLane(b *vec.Builder, source func(lane int) int) []int {
	from := make([]int, b.Lanes)
	for lane := range from {
		from[lane] = source(lane)
	}
	return from
}

// FromGray returns the kernel that packs a row of an image.Gray.
func FromGray(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " packs a row of gray pixels.", Pointers: 2, Ints: 1, Body: func(b *vec.Builder) {
		packEach(b, func(i, count vec.Int) vec.Vec {
			gray := b.LoadAs(vec.U8, b.Pointer(1).Index(i, 1), count)
			return pack(b, gray, gray, gray)
		})
	}}
}

// FromBGRX returns the kernel that packs a row of words with blue in the lowest byte.
func FromBGRX(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " swaps red and blue in a row of pixels.", Pointers: 2, Ints: 1, Body: func(b *vec.Builder) {
		packEach(b, func(i, count vec.Int) vec.Vec {
			pixel := b.LoadN(b.Pointer(1).Index(i, 4), count)
			return pack(b, bitsOf(b, pixel, 2), bitsOf(b, pixel, 1), bitsOf(b, pixel, 0))
		})
	}}
}

// FromTriples returns the kernel that packs a row of RGB or BGR bytes.
func FromTriples(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " packs a row of pixels of three bytes.", Pointers: 2, Ints: 2, Body: func(b *vec.Builder) {
		firstShift, lastShift := b.SplatInt(b.Int(1)), b.SplatInt(vec.Const(16).Sub(b.Int(1)))
		packEach(b, func(i, count vec.Int) vec.Vec {
			var bytes [3]vec.Vec
			for k := range bytes {
				bytes[k] = b.LoadAs(vec.U8, b.Pointer(1).Index(i.Times(3), 1).At(k*b.Lanes), count.Times(3).Plus(-k*b.Lanes))
			}
			channel := func(c int) vec.Vec { return everyThird(b, bytes, c) }
			return b.Or(b.Or(b.ShiftLeftBy(channel(0), firstShift), b.ShiftLeft(channel(1), 8)), b.ShiftLeftBy(channel(2), lastShift))
		})
	}}
}

// everyThird returns the elements first, first+3 and so on of three vectors.
func everyThird(b *vec.Builder, run [3]vec.Vec, first int) vec.Vec {
	if b.Lanes == 1 {
		return run[first]
	}
	early := b.Shuffle(run[0], run[1], byLane(b, func(lane int) int {
		if at := 3*lane + first; at < 2*b.Lanes {
			return at
		}
		return -1
	}))
	return b.Shuffle(early, run[2], byLane(b, func(lane int) int {
		if at := 3*lane + first; at >= 2*b.Lanes {
			return at - b.Lanes
		}
		return lane
	}))
}

// FromRGBA returns the kernel that lays a row of an image.RGBA over the background.
func FromRGBA(name string) vec.Kernel { return overBackground(name, true) }

// FromNRGBA returns the same for an image.NRGBA.
func FromNRGBA(name string) vec.Kernel { return overBackground(name, false) }

func overBackground(name string, premultiplied bool) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " lays a row of pixels over the background.", Pointers: 2, Ints: 2, Body: func(b *vec.Builder) {
		const widened = 257.0 / 256 // package draw works in 16 bits, and drops the lower 8
		background := b.SplatInt(b.Int(1))
		packEach(b, func(i, count vec.Int) vec.Vec {
			pixel := b.LoadN(b.Pointer(1).Index(i, 4), count)
			opacity := b.Mul(byteOf(b, pixel, 3), b.Splat(widened/255))
			transparency, gain := b.Sub(b.Splat(widened), opacity), opacity
			if premultiplied {
				gain = b.Splat(widened)
			}
			channel := func(c int) vec.Vec {
				level := b.FMA(byteOf(b, pixel, c), gain, b.Mul(byteOf(b, background, c), transparency))
				return b.TruncToInt(b.AtMost(level, b.Splat(255)))
			}
			return pack(b, channel(0), channel(1), channel(2))
		})
	}}
}

// FromYCbCr returns the kernel that packs a row whose Cb and Cr have a plane each.
func FromYCbCr(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " converts a row of pixels to RGB.", Pointers: 5, Ints: 2, Body: func(b *vec.Builder) {
		for shift := range 3 {
			b.If(b.Int(1).Eq(vec.Const(shift)), func() {
				convertRow(b, b.Pointer(4), func(c int, i, count vec.Int) vec.Vec {
					v := b.LoadAs(vec.U8, b.Pointer(2+c).Index(i.Shr(vec.Const(shift)), 1), count.CeilDiv(vec.Const(1<<shift)))
					if shift == 0 || b.Lanes == 1 {
						return v
					}
					return b.Shuffle(v, v, byLane(b, func(lane int) int { return lane >> shift }))
				})
			})
		}
	}}
}

// FromNV12 returns the kernel that packs a row whose Cb and Cr come in turn, for each two pixels.
func FromNV12(name string) vec.Kernel {
	return vec.Kernel{Name: name, Doc: name + " converts a row of NV12 pixels to RGB.", Pointers: 4, Ints: 1, Body: func(b *vec.Builder) {
		convertRow(b, b.Pointer(3), func(c int, i, count vec.Int) vec.Vec {
			if b.Lanes == 1 {
				return b.LoadAs(vec.U8, b.Pointer(2).Index(i.And(vec.Const(^1)), 1).At(c), count)
			}
			pairs := b.LoadAs(vec.U8, b.Pointer(2).Index(i, 1), count.Plus(1).And(vec.Const(^1)))
			return b.Shuffle(pairs, pairs, byLane(b, func(lane int) int { return lane&^1 + c }))
		})
	}}
}

// convertRow packs the luma at the second pointer by the engine's colorMatrix. chroma loads Cb for c = 0, and Cr for 1.
func convertRow(b *vec.Builder, matrix vec.Ptr, chroma func(c int, i, count vec.Int) vec.Vec) {
	entry := func(k int) vec.Vec { return b.Broadcast(matrix.At(4 * k)) }
	gain, bias, crRed, cbGreen, crGreen, cbBlue := entry(0), entry(1), entry(2), entry(3), entry(4), entry(5)
	packEach(b, func(i, count vec.Int) vec.Vec {
		luma := b.AddI32(b.MulI32(b.LoadAs(vec.U8, b.Pointer(1).Index(i, 1), count), gain), bias)
		level := func(difference vec.Vec) vec.Vec {
			return b.MinI32(b.MaxI32(b.ShiftRightSigned(b.AddI32(luma, difference), 16), b.Zero()), b.SplatI32(255))
		}
		cb, cr := b.SubI32(chroma(0, i, count), b.SplatI32(128)), b.SubI32(chroma(1, i, count), b.SplatI32(128))
		return pack(b, level(b.MulI32(cr, crRed)), level(b.AddI32(b.MulI32(cb, cbGreen), b.MulI32(cr, crGreen))), level(b.MulI32(cb, cbBlue)))
	})
}
