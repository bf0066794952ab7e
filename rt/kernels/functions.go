package kernels

import "math"

// mapFloat applies f in double precision.
func mapFloat[T Float](out, x Tensor[T], f func(float64) float64) {
	for i := range out.Data {
		out.Data[i] = T(f(float64(x.Data[i])))
	}
}

// Floor rounds down.
func Floor[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Floor) }

// Ceil rounds up.
func Ceil[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Ceil) }

// Round rounds to the nearest integer, ties to even.
func Round[T Float](out, x Tensor[T]) { mapFloat(out, x, math.RoundToEven) }

// Sqrt computes the square root.
func Sqrt[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Sqrt) }

// Exp computes the exponential.
func Exp[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Exp) }

// Log computes the natural logarithm.
func Log[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Log) }

// Tanh computes the hyperbolic tangent.
func Tanh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Tanh) }

// Erf computes the error function.
func Erf[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Erf) }

// Sin computes the sine.
func Sin[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Sin) }

// Cos computes the cosine.
func Cos[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Cos) }

// Atan computes the arctangent.
func Atan[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Atan) }

// Sigmoid computes 1 / (1 + exp(-x)).
func Sigmoid[T Float](out, x Tensor[T]) { mapFloat(out, x, logistic) }

// Softplus computes log(1 + exp(x)) without overflow.
func Softplus[T Float](out, x Tensor[T]) { mapFloat(out, x, softplus) }

func logistic(x float64) float64 {
	if x < -40 { // the 1 is lost, and exp(-x) overflows before the result is 0
		return math.Exp(x)
	}
	return 1 / (1 + math.Exp(-x))
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
