package kernels

import "math"

// Convert converts numbers. Integers wrap around. A float becomes an integer by
// truncation to int64 if the target has 64 bits or is uint32, and else to int32; NaN
// and what is out of that range give its least value, which then wraps to the target.
// Only a uint64 has a range of its own, up to 2^64.
func Convert[To, From Number](out Tensor[To], x Tensor[From]) {
	if !isFloat[From]() || isFloat[To]() {
		for i := range out.Data {
			out.Data[i] = To(x.Data[i])
		}
		return
	}
	limit, bit31 := float64(1<<31), int64(1<<31)
	if To(bit31) > 0 {
		limit = 1 << 63
	}
	for i := range out.Data {
		switch v := float64(x.Data[i]); {
		case v >= -limit && v < limit:
			out.Data[i] = To(int64(v))
		case v >= 1<<63 && v < 1<<64 && uint64(To(0)-1) == math.MaxUint64 && To(0)-1 > 0:
			out.Data[i] = To(uint64(v))
		default:
			out.Data[i] = To(int64(-limit))
		}
	}
}

// ConvertBool converts booleans to 0 and 1.
func ConvertBool[T Number](out Tensor[T], x Tensor[bool]) {
	for i := range out.Data {
		out.Data[i] = 0
		if x.Data[i] {
			out.Data[i] = 1
		}
	}
}

// RoundHalf rounds to the nearest float16.
func RoundHalf(out, x Tensor[float32]) {
	for i := range out.Data {
		out.Data[i] = RoundFloat(float64(x.Data[i]), Float16, false)
	}
}

// Quantized is the set of types that Quantize makes.
type Quantized interface {
	int8 | uint8 | int16 | uint16
}

// Quantize computes x / scale, rounds it with ties to even, adds zero and saturates.
// NaN gives the least value.
func Quantize[Q Quantized](out Tensor[Q], x, scale Tensor[float32], zero Tensor[Q]) {
	most := Q(1)
	for most<<1|1 > most {
		most = most<<1 | 1
	}
	least := ^most
	for i := range out.Data {
		out.Data[i] = least
		if v := math.RoundToEven(float64(x.Data[i]/scale.Data[i])) + float64(zero.Data[i]); v > float64(least) {
			out.Data[i] = Q(min(v, float64(most)))
		}
	}
}

// Dequantize computes (q - zero) * scale.
func Dequantize[Q Quantized | int32](out Tensor[float32], q Tensor[Q], scale Tensor[float32], zero Tensor[Q]) {
	for i := range out.Data {
		out.Data[i] = float32(int32(q.Data[i])-int32(zero.Data[i])) * scale.Data[i]
	}
}
