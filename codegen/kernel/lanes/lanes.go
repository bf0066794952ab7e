// Package lanes evaluates an ir.Expr on vectors, as the kernels of package rt would on
// elements. A float32 lane is itself, an integer lane is its value as an int32 (a uint32's is its
// bits), and a bool lane is a mask. Elements of 64 bits are the lanes of long vectors.
package lanes

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

var memoryTypes = map[ir.DType]vec.Type{
	ir.Float32: vec.F32, ir.Int32: vec.I32, ir.Bool: vec.Bool,
	ir.Uint8: vec.U8, ir.Int8: vec.I8, ir.Uint16: vec.U16, ir.Int16: vec.I16,
	ir.Uint32: vec.I32, ir.Float64: vec.F64, ir.Int64: vec.I64, ir.Uint64: vec.I64,
}

// IsLong reports whether an element of this type takes a lane of a long vector.
func IsLong(elem ir.DType) bool { return elem.Size() == 8 }

// Holds reports whether a short lane holds the value of an element of this type. Every kernel
// family takes such elements. Maps also take the other numbers, where that is Worthwhile.
func Holds(elem ir.DType) bool {
	_, ok := memoryTypes[elem.Storage()]
	return ok && !IsLong(elem) && elem != ir.Uint32
}

// Worthwhile reports whether vector code should work on a tensor of this type. Models compute
// their shapes and positions in small tensors of int64, and those would not repay a kernel.
func Worthwhile(t ir.Type) bool {
	const mostPlainFloats, mostPlainIntegers = 32, 4096 // more than a matrix of unknown sizes is taken to have
	switch count := t.Count().Nominal(); {
	case Holds(t.Elem):
		return true
	case t.Elem.IsFloat():
		return count > mostPlainFloats
	default:
		return t.Elem.IsInteger() && count > mostPlainIntegers
	}
}

// Type returns the form in memory of an element that a lane holds.
func Type(elem ir.DType) vec.Type {
	t, ok := memoryTypes[elem.Storage()]
	if !ok {
		panic("lanes: a lane cannot hold " + elem.String())
	}
	return t
}

// Supports reports whether fn can be evaluated on these types, all of which a lane Holds.
func Supports(fn ir.Fn, result ir.DType, args ...ir.DType) bool {
	return Holds(result) && !slices.ContainsFunc(args, func(t ir.DType) bool { return !Holds(t) }) && Computes(fn, result, args...)
}

// Computes is Supports for lanes of any length. For a reduction, pass its element type as the
// result and the one argument.
func Computes(fn ir.Fn, result ir.DType, args ...ir.DType) bool {
	all := append([]ir.DType{result}, args...)
	if slices.ContainsFunc(all, func(t ir.DType) bool { return !t.IsNumber() && t != ir.Bool }) {
		return false
	}
	switch fn {
	case ir.Convert:
		return result.IsNumber() && (!slices.Contains(all, ir.Uint64) || !slices.ContainsFunc(all, ir.DType.IsFloat))
	case ir.Add, ir.Sub, ir.Mul, ir.Min, ir.Max, ir.Neg, ir.Abs, ir.Quantize, ir.Dequantize:
		return result.IsNumber()
	case ir.Equal, ir.Less, ir.LessEqual, ir.And, ir.Or, ir.Xor, ir.Not, ir.Select:
		return true
	case ir.Scramble:
		return result == ir.Int32
	case ir.BitwiseAnd, ir.BitwiseOr, ir.BitwiseXor, ir.BitwiseNot:
		return result.IsInteger()
	case ir.ShiftLeft, ir.ShiftRight:
		return result.IsUnsigned()
	case ir.Div, ir.Pow, ir.Rem, ir.Mod:
		return result.IsFloat()
	}
	return result.IsFloat() && floatFunctions[fn] != nil
}

// Load reads n adjacent elements.
func Load(b *vec.Builder, elem ir.DType, p vec.Ptr, n vec.Int) vec.Vec {
	return b.LoadAs(Type(elem), p, n)
}

// LoadStrided reads n elements that lie stride elements apart. With the constant stride 0,
// every lane gets the element.
func LoadStrided(b *vec.Builder, elem ir.DType, p vec.Ptr, stride, n vec.Int) vec.Vec {
	if stride.Is(0) {
		return Broadcast(b, elem, p)
	}
	return b.LoadStrided(Type(elem), p, stride.Times(elem.Size()), n)
}

// Broadcast reads one element into every lane.
func Broadcast(b *vec.Builder, elem ir.DType, p vec.Ptr) vec.Vec { return b.BroadcastAs(Type(elem), p) }

// Store writes the first n lanes to adjacent elements.
func Store(b *vec.Builder, elem ir.DType, p vec.Ptr, v vec.Vec, n vec.Int) {
	b.StoreAs(Type(elem), p, v, n)
}

// StoreStrided writes the first n lanes to elements that lie stride elements apart.
func StoreStrided(b *vec.Builder, elem ir.DType, p vec.Ptr, stride vec.Int, v vec.Vec, n vec.Int) {
	b.StoreStrided(Type(elem), p, stride.Times(elem.Size()), v, n)
}

// Constant is a number, or a boolean given as 0 or 1, in every lane. The greatest integer of
// 64 bits is given as the float64 that it rounds to.
func Constant(b *vec.Builder, elem ir.DType, value float64) vec.Vec {
	switch {
	case elem == ir.Float64:
		return b.SplatF64(value)
	case elem == ir.Uint64 && value == 0x1p64:
		return b.SplatI64(-1)
	case elem == ir.Int64 && value == 0x1p63:
		return b.SplatI64(math.MaxInt64)
	case IsLong(elem):
		return b.SplatI64(int64(value))
	case elem.IsFloat():
		return b.Splat(float32(value))
	case elem == ir.Bool && value != 0:
		return b.SplatI32(-1)
	}
	return b.SplatI32(int32(int64(value)))
}

// Eval computes the results of an expression without reductions, such as an epilogue. It
// calls input at most once for each input, where that is first needed.
func Eval(b *vec.Builder, e ir.Expr, input func(i int) vec.Vec) []vec.Vec {
	e = Simplify(e)
	values := NewValues(b, e.Terms, func(term int) (vec.Vec, bool) {
		if t := e.Terms[term]; t.Kind == ir.InputTerm {
			return input(t.Input), true
		}
		return vec.Vec{}, false
	})
	results := make([]vec.Vec, len(e.Results))
	for i, term := range e.Results {
		results[i] = values.Of(term)
	}
	return results
}

// Values computes terms on demand, each once, for one vector of elements.
type Values struct {
	b     *vec.Builder
	terms []ir.Term
	given func(term int) (vec.Vec, bool)
	known []vec.Vec
}

// NewValues starts an evaluation. given is asked for each term before it is computed, and
// must supply at least the inputs and the reductions.
func NewValues(b *vec.Builder, terms []ir.Term, given func(term int) (vec.Vec, bool)) *Values {
	return &Values{b, terms, given, make([]vec.Vec, len(terms))}
}

// Of returns the value of a term.
func (v *Values) Of(term int) vec.Vec {
	if !v.known[term].IsSet() {
		v.known[term] = v.compute(term)
	}
	return v.known[term]
}

func (v *Values) compute(term int) vec.Vec {
	if x, ok := v.given(term); ok {
		return x
	}
	t := v.terms[term]
	if t.Kind == ir.ConstTerm {
		return Constant(v.b, t.Elem, t.Value)
	}
	// Computed operands come first, so that no loaded one waits in a register meanwhile.
	for _, arg := range t.Args {
		if v.terms[arg].Kind == ir.ApplyTerm {
			v.Of(arg)
		}
	}
	args := make([]vec.Vec, len(t.Args))
	for i, arg := range t.Args {
		args[i] = v.Of(arg)
	}
	return Apply(v.b, v.terms, term, args)
}
