// Package vmath has the elementary functions, written against the vector
// builder. It is the compiler's insides, not an API.
package vmath

import "github.com/onnxc/onnxc/codegen/vec"

// Exp is that function of each lane.
func Exp(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Log is that function of each lane.
func Log(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Tanh is that function of each lane.
func Tanh(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Sigmoid is that function of each lane.
func Sigmoid(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Erf is that function of each lane.
func Erf(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Gelu is that function of each lane.
func Gelu(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// GeluTanh is that function of each lane.
func GeluTanh(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Softplus is that function of each lane.
func Softplus(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Sin is that function of each lane.
func Sin(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Cos is that function of each lane.
func Cos(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Atan is that function of each lane.
func Atan(b *vec.Builder, x vec.Vec) vec.Vec { panic("vmath: not written yet") }

// Pow is x to the power y.
func Pow(b *vec.Builder, x, y vec.Vec) vec.Vec { panic("vmath: not written yet") }
