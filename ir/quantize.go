package ir

// QuantizeToRange quantises x to uint8 on a grid that spans its values and zero.
func (b *Builder) QuantizeToRange(x *Value) (q, scale, zero *Value) {
	x = b.Cast(x, Float32)
	extreme := func(fn Fn) *Value {
		return b.Apply(fn, b.Reshape(b.Reduce(fn, x, Iota(x.Rank())...)), b.Like(x, 0))
	}
	least, most := extreme(Min), extreme(Max)
	scale = b.Apply(Select, b.Apply(Equal, least, most), b.Like(x, 1), b.Div(b.Sub(most, least), b.Like(x, 255)))
	zero = b.Apply(Quantize, b.Apply(Neg, least), scale, b.Scalar(Uint8, 0))
	return b.Apply(Quantize, x, scale, zero), scale, zero
}
