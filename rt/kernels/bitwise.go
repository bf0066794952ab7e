package kernels

// BitwiseAnd computes x & y.
func BitwiseAnd[T Integer](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] & y.Data[i]
	}
}

// BitwiseOr computes x | y.
func BitwiseOr[T Integer](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] | y.Data[i]
	}
}

// BitwiseXor computes x ^ y.
func BitwiseXor[T Integer](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] ^ y.Data[i]
	}
}

// ShiftLeft computes x << y. A negative y, like one beyond the width, shifts every bit out.
func ShiftLeft[T Integer](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] << uint64(y.Data[i])
	}
}

// ShiftRight computes x >> y, which copies a sign bit. It takes y as ShiftLeft does.
func ShiftRight[T Integer](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] >> uint64(y.Data[i])
	}
}

// BitwiseNot flips every bit.
func BitwiseNot[T Integer](out, x Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = ^x.Data[i]
	}
}

// WrapBits keeps the low bits of x, and extends the sign if T has one.
func WrapBits[T int8 | uint8](out, x Tensor[T], bits int) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] << (8 - bits) >> (8 - bits)
	}
}
