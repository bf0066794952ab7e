package rt

// RoundQuantized rounds to a narrow floating-point format.
func RoundQuantized(out, x Tensor[float32], format FloatFormat, saturate bool) {
	for i, v := range x.Data {
		out.Data[i] = RoundFloat(float64(v), format, saturate)
	}
}
