package kernels

import "math"

// Tan computes the tangent.
func Tan[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Tan) }

// Asin computes the arcsine.
func Asin[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Asin) }

// Acos computes the arccosine.
func Acos[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Acos) }

// Sinh computes the hyperbolic sine.
func Sinh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Sinh) }

// Cosh computes the hyperbolic cosine.
func Cosh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Cosh) }

// Asinh computes the inverse hyperbolic sine.
func Asinh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Asinh) }

// Acosh computes the inverse hyperbolic cosine.
func Acosh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Acosh) }

// Atanh computes the inverse hyperbolic tangent.
func Atanh[T Float](out, x Tensor[T]) { mapFloat(out, x, math.Atanh) }
