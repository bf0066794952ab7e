package ir

import (
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Call applies a function of rt/kernels to the node's outputs, its inputs and Params, in
// that order. Go infers the kernel's type arguments from the tensors.
type Call struct {
	Func   library.Func
	Params []Param
}

// Name implements Op.
func (*Call) Name() string { return "call" }

// Call implements Library.
func (c *Call) Call(*Node) *Call { return c }

// Param is an argument of a kernel that is not a tensor.
type Param struct {
	Kind  ParamKind
	Ints  []dim.Dim // one for KindInt and KindBool
	Float float64
	Text  string
}

// ParamKind is the Go type of a Param.
type ParamKind uint8

// The kinds of parameter.
const (
	KindInt   ParamKind = iota // int; if constant, any integer type
	KindInts                   // []int
	KindBool                   // bool
	KindFloat                  // float64
	KindText                   // string
)

// IntParam returns a constant integer parameter.
func IntParam(n int) Param { return DimParam(dim.Of(n)) }

// DimParam returns an int parameter that may be known only at run time.
func DimParam(d dim.Dim) Param { return Param{Kind: KindInt, Ints: []dim.Dim{d}} }

// IntsParam returns a constant []int parameter. Long tables belong in constant inputs.
func IntsParam(ns []int) Param { return DimsParam(dim.List(ns...)) }

// DimsParam returns an []int parameter that may be known only at run time.
func DimsParam(ds []dim.Dim) Param { return Param{Kind: KindInts, Ints: ds} }

// BoolParam returns a bool parameter.
func BoolParam(b bool) Param {
	if b {
		return Param{Kind: KindBool, Ints: []dim.Dim{dim.One}}
	}
	return Param{Kind: KindBool, Ints: []dim.Dim{dim.Zero}}
}

// FloatParam returns a float64 parameter.
func FloatParam(x float64) Param { return Param{Kind: KindFloat, Float: x} }

// TextParam returns a string parameter.
func TextParam(s string) Param { return Param{Kind: KindText, Text: s} }

// Call adds a call of an rt kernel with one output.
func (b *Builder) Call(name library.Func, output Type, inputs []*Value, params ...Param) *Value {
	return b.CallN(name, []Type{output}, inputs, params...)[0]
}

// CallN adds a call of an rt kernel. An output that nothing reads is its scratch memory.
func (b *Builder) CallN(name library.Func, outputs []Type, inputs []*Value, params ...Param) []*Value {
	return b.Emit(&Call{name, params}, inputs, outputs...)
}
