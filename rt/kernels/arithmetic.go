package kernels

import (
	"errors"
	"math"
	"unsafe"
)

// Add computes x + y. Integers wrap around.
func Add[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] + y.Data[i]
	}
}

// Sub computes x - y. Integers wrap around.
func Sub[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] - y.Data[i]
	}
}

// Mul computes x * y. Integers wrap around.
func Mul[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] * y.Data[i]
	}
}

func divisionByZero() error { return errors.New("integer division by zero") }

// Div computes x / y. Integers truncate.
func Div[T Number](out, x, y Tensor[T]) error {
	for i := range out.Data {
		if !isFloat[T]() && y.Data[i] == 0 {
			return divisionByZero()
		}
		out.Data[i] = x.Data[i] / y.Data[i]
	}
	return nil
}

// Rem computes the remainder of x / y that has the sign of x.
func Rem[T Number](out, x, y Tensor[T]) error {
	for i := range out.Data {
		switch a, b := x.Data[i], y.Data[i]; {
		case isFloat[T]():
			out.Data[i] = remainder(a, b)
		case b == 0:
			return divisionByZero()
		default:
			out.Data[i] = a - a/b*b
		}
	}
	return nil
}

// remainder is math.Mod. For float32 with a quotient below 2^24, float64 has every step exactly.
func remainder[T Number](x, y T) T {
	a, b := float64(x), float64(y)
	if quotient := a / b; unsafe.Sizeof(x) == 4 && math.Abs(quotient) < 1<<24 && math.Abs(b) <= math.MaxFloat32 {
		return T(math.Copysign(a-float64(float64(int32(quotient))*b), a))
	}
	return T(math.Mod(a, b))
}

// Mod computes the remainder of x / y that has the sign of y.
func Mod[T Number](out, x, y Tensor[T]) error {
	if err := Rem(out, x, y); err != nil {
		return err
	}
	for i, r := range out.Data {
		if r != 0 && (r < 0) != (y.Data[i] < 0) {
			out.Data[i] += y.Data[i]
		} else if r == 0 && isFloat[T]() {
			out.Data[i] = T(math.Copysign(0, float64(y.Data[i])))
		}
	}
	return nil
}

// Pow raises x to the power y. Integers wrap around, and truncate for a negative y.
func Pow[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		base, exponent := x.Data[i], y.Data[i]
		if isFloat[T]() {
			out.Data[i] = T(math.Pow(float64(base), float64(exponent)))
			continue
		}
		power := T(1)
		if exponent < 0 && base != 1 && base+1 != 0 {
			power = 0
		}
		for bits := uint64(exponent); bits > 0; bits >>= 1 {
			if bits&1 == 1 {
				power *= base
			}
			base *= base
		}
		out.Data[i] = power
	}
}

// Min computes the lesser of x and y; NaN if either is.
func Min[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = min(x.Data[i], y.Data[i])
	}
}

// Max computes the greater of x and y; NaN if either is.
func Max[T Number](out, x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = max(x.Data[i], y.Data[i])
	}
}

// Neg computes -x.
func Neg[T Number](out, x Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = -x.Data[i]
	}
}

// Abs computes the magnitude of x.
func Abs[T Number](out, x Tensor[T]) {
	for i := range out.Data {
		if v := x.Data[i]; v <= 0 {
			out.Data[i] = 0 - v
		} else {
			out.Data[i] = v
		}
	}
}

// Equal computes x == y.
func Equal[T Element](out Tensor[bool], x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] == y.Data[i]
	}
}

// Less computes x < y.
func Less[T Number](out Tensor[bool], x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] < y.Data[i]
	}
}

// LessEqual computes x <= y.
func LessEqual[T Number](out Tensor[bool], x, y Tensor[T]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] <= y.Data[i]
	}
}

// And computes x && y.
func And(out, x, y Tensor[bool]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] && y.Data[i]
	}
}

// Or computes x || y.
func Or(out, x, y Tensor[bool]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] || y.Data[i]
	}
}

// Xor computes x != y.
func Xor(out, x, y Tensor[bool]) {
	for i := range out.Data {
		out.Data[i] = x.Data[i] != y.Data[i]
	}
}

// Not computes !x.
func Not(out, x Tensor[bool]) {
	for i := range out.Data {
		out.Data[i] = !x.Data[i]
	}
}

// Select takes x where cond holds, and y elsewhere.
func Select[T any](out Tensor[T], cond Tensor[bool], x, y Tensor[T]) {
	for i := range out.Data {
		if cond.Data[i] {
			out.Data[i] = x.Data[i]
		} else {
			out.Data[i] = y.Data[i]
		}
	}
}

// Arange counts up from 0.
func Arange(out Tensor[int64], s *Schedule) { countUp(out.Data, 0, 1, s) }

// Progression counts from a start by a step, and wraps around.
func Progression(out, start, step Tensor[int64], s *Schedule) {
	countUp(out.Data, start.Data[0], step.Data[0], s)
}

func countUp(out []int64, start, step int64, s *Schedule) {
	for first, end := range s.Parts(len(out), 1) {
		countPart(out[first:end], start+int64(first)*step, step)
	}
}

func countPart(out []int64, next, step int64) {
	for twice := 2 * step; len(out) >= 4; out, next = out[4:], next+2*twice {
		out[0], out[1], out[2], out[3] = next, next+step, next+twice, next+twice+step
	}
	for i := range out {
		out[i] = next + int64(i)*step
	}
}
