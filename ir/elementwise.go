package ir

import (
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Fn is a function of corresponding elements. Its value names its kernel in rt/kernels,
// which documents it.
type Fn string

// The elementwise functions.
const (
	Add        Fn = "Add"
	Sub        Fn = "Sub"
	Mul        Fn = "Mul"
	Div        Fn = "Div"
	Mod        Fn = "Mod"
	Rem        Fn = "Rem"
	Pow        Fn = "Pow"
	Min        Fn = "Min"
	Max        Fn = "Max"
	Neg        Fn = "Neg"
	Abs        Fn = "Abs"
	Floor      Fn = "Floor"
	Ceil       Fn = "Ceil"
	Round      Fn = "Round"
	Sqrt       Fn = "Sqrt"
	Exp        Fn = "Exp"
	Log        Fn = "Log"
	Tanh       Fn = "Tanh"
	Sigmoid    Fn = "Sigmoid"
	Erf        Fn = "Erf"
	Softplus   Fn = "Softplus"
	Sin        Fn = "Sin"
	Cos        Fn = "Cos"
	Atan       Fn = "Atan"
	Tan        Fn = "Tan"
	Asin       Fn = "Asin"
	Acos       Fn = "Acos"
	Sinh       Fn = "Sinh"
	Cosh       Fn = "Cosh"
	Asinh      Fn = "Asinh"
	Acosh      Fn = "Acosh"
	Atanh      Fn = "Atanh"
	Equal      Fn = "Equal"
	Less       Fn = "Less"
	LessEqual  Fn = "LessEqual"
	And        Fn = "And"
	Or         Fn = "Or"
	Xor        Fn = "Xor"
	Not        Fn = "Not"
	BitwiseAnd Fn = "BitwiseAnd"
	BitwiseOr  Fn = "BitwiseOr"
	BitwiseXor Fn = "BitwiseXor"
	BitwiseNot Fn = "BitwiseNot"
	ShiftLeft  Fn = "ShiftLeft"
	ShiftRight Fn = "ShiftRight"
	Scramble   Fn = "Scramble"   // hashes an int32
	Select     Fn = "Select"     // condition, then, else
	Convert    Fn = "Convert"    // between numeric types, or from bool to one
	RoundHalf  Fn = "RoundHalf"  // float32 to the nearest float16
	Quantize   Fn = "Quantize"   // x, scale, zero point
	Dequantize Fn = "Dequantize" // q, scale, zero point
)

// IsApproximate reports whether fn's last bit differs between implementations anyway, and
// a last bit of its argument matters no more than that.
func (fn Fn) IsApproximate() bool {
	return fn == Exp || fn == Tanh || fn == Sigmoid || fn == Erf || fn == Softplus
}

// Jumps reports whether the last bit of an argument can change a result of this type by much.
func (fn Fn) Jumps(result DType) bool {
	switch fn {
	case Floor, Ceil, Round, RoundHalf, Mod, Rem:
		return true
	}
	return !result.IsFloat()
}

// Elementwise applies Fn to inputs that all have the output's shape.
type Elementwise struct{ Fn Fn }

// Name implements Op.
func (*Elementwise) Name() string { return "elementwise" }

// Call implements Library.
func (e *Elementwise) Call(n *Node) *Call {
	if e.Fn == Convert && n.Inputs[0].Elem == Bool {
		return &Call{Func: library.ConvertBool}
	}
	return &Call{Func: library.Func(e.Fn)}
}

// Operands returns the inputs of the node that makes v, if that applies fn.
func Operands(v *Value, fn Fn) ([]*Value, bool) {
	if op, ok := OpOf[*Elementwise](v); ok && op.Fn == fn {
		return v.Node.Inputs, true
	}
	return nil, false
}

// ConstantLast orders the two operands of a commutative function.
func ConstantLast(xs []*Value) (*Value, *Value) {
	if source, _ := SplitView(xs[0]); source.IsConstant() {
		return xs[1], xs[0]
	}
	return xs[0], xs[1]
}

// BroadcastAll stretches xs to their common shape.
func (b *Builder) BroadcastAll(xs ...*Value) []*Value {
	shapes := make([][]dim.Dim, len(xs))
	for i, x := range xs {
		shapes[i] = x.Shape
	}
	shape := b.BroadcastShape(shapes...)
	stretched := make([]*Value, len(xs))
	for i, x := range xs {
		stretched[i] = b.Broadcast(x, shape)
	}
	return stretched
}

// Apply applies fn, which is not Convert, to operands that broadcast together.
func (b *Builder) Apply(fn Fn, xs ...*Value) *Value {
	elem := xs[0].Elem
	switch fn {
	case Equal, Less, LessEqual:
		elem = Bool
	case Select, Dequantize:
		elem = xs[1].Elem
	case Quantize:
		elem = xs[2].Elem
	}
	return b.ApplyAs(fn, elem, xs...)
}

// ApplyAs is Apply with the element type of the result given.
func (b *Builder) ApplyAs(fn Fn, elem DType, xs ...*Value) *Value {
	xs = b.BroadcastAll(xs...)
	return b.Emit1(&Elementwise{fn}, Type{elem, xs[0].Shape}, xs...)
}

// Add returns x + y.
func (b *Builder) Add(x, y *Value) *Value { return b.Apply(Add, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *Value) *Value { return b.Apply(Sub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y *Value) *Value { return b.Apply(Mul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y *Value) *Value { return b.Apply(Div, x, y) }

// Cast converts numbers and booleans to the storage type of elem, and labels them elem.
// It does not round to a narrow type.
func (b *Builder) Cast(x *Value, elem DType) *Value {
	switch {
	case x.Elem.Storage() == elem.Storage():
		return b.Retype(x, elem)
	case elem == Bool:
		return b.Apply(Not, b.Apply(Equal, x, b.Like(x, 0)))
	}
	return b.ApplyAs(Convert, elem, x)
}

// ToUnsigned returns int8 values as uint8, 128 higher.
func (b *Builder) ToUnsigned(v *Value) *Value {
	wide := b.Cast(v, Int32)
	return b.Cast(b.Add(wide, b.Like(wide, 128)), Uint8)
}
