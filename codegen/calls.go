package codegen

import (
	"math"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/internal/prune"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
	"github.com/onnxc/onnxc/rt/engine"
)

// call writes the call of a plain Go kernel. One that may be long shares the run's threads and context.
func (w *stepWriter) call(who jen.Code, step *plan.Step, a *plan.Call) jen.Code {
	signature, err := prune.SignatureOf(string(a.Func))
	if err != nil {
		panic(err) // the builder has checked the call
	}
	if signature.Params[len(signature.Params)-1] == "*Schedule" {
		call := w.kernelCall(a, signature, jen.Id("s"), w.wholeTensor("TensorOn", "s"), schedule())
		if signature.ReturnsError {
			return scheduled(who, jen.Return(call))
		}
		return scheduled(who, call, jen.Return(jen.Nil()))
	}
	if cycles := elementCycles(step, a); cycles > 0 && mayBeLong(a.Operands[0], cycles) {
		return w.callInParts(who, a, signature, cycles)
	}
	call := w.kernelCall(a, signature, jen.Id("f"), w.wholeTensor("TensorAt", "f"))
	if signature.ReturnsError {
		return frame("Check").Call(who, call)
	}
	return call
}

// callInParts calls a kernel that goes element by element on one part of its tensors after another.
func (w *stepWriter) callInParts(who jen.Code, a *plan.Call, signature prune.Signature, cycles int) jen.Code {
	call := w.kernelCall(a, signature, jen.Id("s"), func(o kernel.Operand) jen.Code {
		return runtimeName("PartAt").Types(goType(o.Elem)).Call(w.address(o), jen.Id("first"), jen.Id("end"))
	})
	if signature.ReturnsError {
		call = jen.If(jen.Err().Op(":=").Add(call), jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Err()))
	}
	parts := jen.Id("s").Dot("Work").Dot("Parts").Call(w.sizes.index(a.Operands[0].Count()), jen.Lit(cycles))
	return scheduled(who, jen.For(jen.List(jen.Id("first"), jen.Id("end")).Op(":=").Range().Add(parts)).Block(call), jen.Return(jen.Nil()))
}

// scheduled runs statements with a seat named s.
func scheduled(who jen.Code, body ...jen.Code) jen.Code {
	return frame("Schedule").Call(who, jen.Func().Params(frameParam(), jen.Id("s").Op("*").Add(runtimeName("Seat"))).Error().Block(body...))
}

func schedule() jen.Code { return jen.Op("&").Id("s").Dot("Work") }

// wholeTensor returns what writes an operand, by a function that keeps its shape with the frame or the seat.
func (w *stepWriter) wholeTensor(function, keeper string) func(kernel.Operand) jen.Code {
	return func(o kernel.Operand) jen.Code {
		args := append([]jen.Code{jen.Id(keeper), w.address(o)}, w.sizes.list(o.Shape, w.sizes.index)...)
		return runtimeName(function).Types(goType(o.Elem)).Call(args...)
	}
}

// kernelCall writes a kernel's name and arguments. ring keeps its lists of integers.
func (w *stepWriter) kernelCall(a *plan.Call, signature prune.Signature, ring *jen.Statement, tensor func(kernel.Operand) jen.Code, last ...jen.Code) jen.Code {
	var args, params []jen.Code
	ints := 0
	for _, o := range a.Operands {
		args = append(args, tensor(o))
		ints += o.Rank()
	}
	for i, p := range a.Params {
		params = append(params, w.param(p, signature.Params[len(args)+i], ring))
		ints += len(p.Ints)
	}
	w.shapeInts = max(w.shapeInts, ints)
	params = append(params, last...)
	if len(params) > 0 {
		args = append(args, jen.List(params...))
	}
	return runtimeName(string(a.Func)).Add(argumentLines(args))
}

func argumentLines(args []jen.Code) jen.Code {
	return jen.Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true}, args...)
}

// Rough processor cycles for one element. They decide on threads, and on how often the context is asked.
const (
	arithmeticCycles = 2
	conversionCycles = 8
	functionCycles   = 50
	textCycles       = 300
)

// elementKernels has the kernels that go element by element, besides the cheap ones of ir.Elementwise.
var elementKernels = func() map[library.Func]int {
	cycles := map[library.Func]int{}
	for cost, names := range map[int][]library.Func{
		arithmeticCycles: {library.WrapBits, library.Reinterpret, library.CheckIndices, library.LookupInRange},
		conversionCycles: {
			library.Div, library.Sqrt, library.Quantize, library.NarrowFloats, library.NarrowToE8M0,
			library.FloatCodes, library.FloatsOfCodes, library.HashWords,
		},
		functionCycles: {
			library.Mod, library.Rem, library.Pow, library.Exp, library.Log, library.Tanh, library.Sigmoid, library.Erf,
			library.Softplus, library.Sin, library.Cos, library.Tan, library.Asin, library.Acos, library.Atan,
			library.Sinh, library.Cosh, library.Asinh, library.Acosh, library.Atanh, library.RoundHalf, library.Probit,
		},
		textCycles: {library.FormatNumbers, library.ParseNumbers, library.HashStrings, library.JoinStrings, library.ChangeCase},
	} {
		for _, name := range names {
			cycles[name] = cost
		}
	}
	return cycles
}()

// elementCycles returns the work for one element, or 0 unless the kernel goes element by element.
func elementCycles(step *plan.Step, a *plan.Call) int {
	if _, ok := step.Node.Op.(*ir.Elementwise); ok {
		return max(elementKernels[a.Func], arithmeticCycles)
	}
	return elementKernels[a.Func]
}

// mayBeLong reports whether work on each element of an operand may be worth two threads.
func mayBeLong(o kernel.Operand, elementCycles int) bool {
	return !dim.AtMost(o.Count(), dim.Of(2*engine.ThreadCycles/elementCycles))
}

func (w *stepWriter) param(p ir.Param, goType string, ring *jen.Statement) jen.Code {
	switch p.Kind {
	case ir.KindInt:
		if elem, sized := ir.ParseDType(goType); sized && elem.IsInteger() && p.Ints[0].IsConst() {
			return integerLiteral(elem, p.Ints[0].Offset())
		} else if sized {
			return jen.Id(goType).Call(w.sizes.wide(p.Ints[0]))
		}
		return w.sizes.saturated(p.Ints[0])
	case ir.KindInts:
		return ring.Clone().Dot("Ints").Call(w.sizes.list(p.Ints, w.sizes.saturated)...)
	case ir.KindBool:
		if p.Ints[0].IsConst() {
			return jen.Lit(p.Ints[0] != dim.Zero)
		}
		return w.sizes.condition(p.Ints[0], true)
	case ir.KindFloat:
		if x := p.Float; math.IsNaN(x) || math.IsInf(x, 0) || x == 0 && math.Signbit(x) {
			return jen.Id(goType).Call(jen.Qual("math", "Float64frombits").Call(jen.Id("0x" + strconv.FormatUint(math.Float64bits(x), 16))))
		}
		return jen.Lit(p.Float)
	default:
		return stringLiteral(p.Text)
	}
}

func copyCycles(a *plan.Copy) int {
	if count, known := a.Dst.StaticCount(); known {
		return arithmeticCycles * min(count, engine.CallCycles)
	}
	return engine.CallCycles
}

func (w *stepWriter) copy(who jen.Code, a *plan.Copy) jen.Code {
	operands, elem := []kernel.Operand{a.Dst, a.Src}, goType(a.Dst.Elem)
	var args []jen.Code
	if a.Dst.IsDense() && a.Src.IsDense() && !mayBeLong(a.Dst, 1) {
		for _, o := range operands {
			args = append(args, runtimeName("Elements").Types(elem).Call(w.address(o), w.sizes.index(o.Count())))
		}
		return jen.Copy(args[0], args[1])
	}
	for _, o := range operands {
		whole := w.plan.Extent(o.Buffer)
		strided := []jen.Code{jen.Id("s"), w.address(whole), w.sizes.index(whole.Count()), w.sizes.index(o.Offset)}
		args = append(args, runtimeName("StridedOn").Types(elem).Call(append(strided, w.sizes.list(o.Strides, w.sizes.index)...)...))
	}
	w.shapeInts = max(w.shapeInts, 3*a.Dst.Rank())
	args = append(args, jen.List(jen.Id("s").Dot("Ints").Call(w.sizes.list(a.Dst.Shape, w.sizes.index)...), schedule()))
	return scheduled(who, runtimeName("CopyStrided").Add(argumentLines(args)), jen.Return(jen.Nil()))
}
