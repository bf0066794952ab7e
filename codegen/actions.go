package codegen

import (
	"math"
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/internal/prune"
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

func unsafePointer() *jen.Statement { return jen.Qual("unsafe", "Pointer") }

func (w *stepWriter) slot(b *kernel.Buffer) int {
	if b.Kind == kernel.TextSlot {
		return w.plan.Slots + b.Place
	}
	return b.Place
}

// base returns the memory that a buffer lies in, and the bytes in that before it.
func (w *stepWriter) base(b *kernel.Buffer) (*jen.Statement, int) {
	switch {
	case b.Kind == kernel.Static:
		return frame("arena"), b.Place
	case b.Kind == kernel.Input:
		return frame("inputs").Index(jen.Lit(b.Place)).Dot("data"), 0
	case b.Kind == kernel.Output:
		return frame("outputs").Index(jen.Lit(b.Place)).Dot("data"), 0
	case b.Kind != kernel.Constant:
		return frame("slots").Index(jen.Lit(w.slot(b))).Dot("data"), 0
	case b.Data.Len() == 0:
		return frame("arena"), 0
	case b.Elem == ir.String:
		return unsafePointer().Call(jen.Op("&").Id(w.textTable(b.Data))), 0
	}
	segment, offset := w.weights.locate(b.Place)
	return frame("weights").Index(jen.Lit(segment)), offset
}

func (w *stepWriter) textTable(t *ir.Tensor) string {
	if w.texts[t] == "" {
		w.texts[t] = w.private("texts" + strconv.Itoa(len(w.texts)+1))
		w.tables = append(w.tables, jen.Var().Id(w.texts[t]).Op("=").Index(jen.Op("...")).String().Add(elementLiterals(t)))
	}
	return w.texts[t]
}

// elementLiterals writes the strings or integers of t between braces.
func elementLiterals(t *ir.Tensor) jen.Code {
	var rows []jen.Code
	for first := 0; first < t.Len(); first += 8 {
		rows = append(rows, jen.ListFunc(func(row *jen.Group) {
			for i := first; i < min(first+8, t.Len()); i++ {
				if t.Elem == ir.String {
					row.Lit(ir.Data[string](t)[i])
				} else {
					row.Add(number(t.Int(i)))
				}
			}
		}))
	}
	return lines(rows...)
}

// address points to an operand's first element. That of an empty operand could lie outside
// the buffer, where the garbage collector must never see a pointer, so it is the buffer's start.
func (w *stepWriter) address(o kernel.Operand) *jen.Statement {
	base, place := w.base(o.Buffer)
	size, fixed := ir.TypeOf(o.Buffer.Elem, o.Buffer.Shape...).StaticCount()
	offset, placed := o.Offset.Const()
	var unsure []dim.Dim // the sizes that may be 0
	for _, d := range o.Shape {
		if least, _ := d.Bounds(); least <= 0 && !slices.Contains(unsure, d) {
			unsure = append(unsure, d)
		}
	}
	bytes := func() jen.Code {
		if o.Elem == ir.String {
			return jen.Op("-").Int64().Call(runtimeName("TextSize")).Op("*").Int64().Call(w.sizes.wide(o.Offset))
		}
		return w.sizes.wide(o.Offset.Times(o.Elem.Size()).Plus(place))
	}
	switch isInside := placed && (offset == 0 || fixed && offset > 0 && offset < size); {
	case o.Offset == dim.Zero && place == 0:
		return base
	case !isInside && unsure != nil && (o.Buffer.Kind == kernel.Slot || o.Buffer.Kind == kernel.TextSlot):
		return frame("InSlot").Call(jen.Lit(w.slot(o.Buffer)), bytes())
	case !isInside && unsure != nil:
		return runtimeName("Within").Call(append([]jen.Code{base, bytes()}, w.sizes.list(unsure, w.sizes.wide)...)...)
	case placed && o.Elem != ir.String:
		return jen.Qual("unsafe", "Add").Call(base, w.sizes.index(dim.Of(offset*o.Elem.Size()+place)))
	case placed:
		return jen.Qual("unsafe", "Add").Call(base, jen.Op("-").Add(runtimeName("TextSize")).Op("*").Add(w.sizes.index(o.Offset)))
	}
	return jen.Qual("unsafe", "Add").Call(base, bytes())
}

func (w *stepWriter) reserve(who jen.Code, a *plan.Reserve) jen.Code {
	b := a.Buffer
	args := append([]jen.Code{who, jen.Lit(w.slot(b)), elemSize(b.Elem)}, w.sizes.list(b.Shape, w.sizes.checked)...)
	switch {
	case b.Kind == kernel.Output:
		return frame("ReserveOutput").Call(args[1:]...)
	case a.Keep:
		return frame("Enlarge").Call(args...)
	}
	return frame("Reserve").Call(args...)
}

func (w *stepWriter) store(a *plan.Store) jen.Code {
	elem := a.Dst.Elem.Storage()
	values := w.sizes.list(a.Elems, func(d dim.Dim) *jen.Statement {
		switch {
		case elem == ir.Bool:
			return w.sizes.condition(d, true)
		case elem == ir.Int64:
			return w.sizes.wide(d)
		case d.IsConst():
			return integerLiteral(elem, d.Offset())
		}
		return goType(elem).Call(w.sizes.wide(d))
	})
	if len(values) == 0 {
		return jen.Null()
	}
	array := func() *jen.Statement { return jen.Index(jen.Lit(len(values))).Add(goType(elem)) }
	return jen.Op("*").Parens(jen.Op("*").Add(array())).Call(w.address(a.Dst)).Op("=").Add(array()).Values(values...)
}

// integerLiteral returns n wrapped around to an integer type.
func integerLiteral(elem ir.DType, n int64) *jen.Statement {
	spare := 64 - elem.Bits()
	if elem.IsUnsigned() {
		return jen.Id(strconv.FormatUint(uint64(n)<<spare>>spare, 10))
	}
	return number(n << spare >> spare)
}

func (w *stepWriter) call(who jen.Code, a *plan.Call) jen.Code {
	signature, err := prune.SignatureOf(a.Func)
	if err != nil {
		panic(err) // the builder has checked the call
	}
	var args []jen.Code
	ints := 0
	for _, o := range a.Operands {
		tensor := append([]jen.Code{jen.Id("f"), w.address(o)}, w.sizes.list(o.Shape, w.sizes.index)...)
		args, ints = append(args, runtimeName("TensorAt").Types(goType(o.Elem)).Call(tensor...)), ints+o.Rank()
	}
	var params []jen.Code
	for i, p := range a.Params {
		params, ints = append(params, w.param(p, signature.Params[len(args)+i])), ints+len(p.Ints)
	}
	if params != nil {
		args = append(args, jen.List(params...))
	}
	w.shapeInts = max(w.shapeInts, ints)
	call := runtimeName(a.Func).Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true}, args...)
	if signature.ReturnsError {
		return frame("Check").Call(who, call)
	}
	return call
}

func (w *stepWriter) param(p ir.Param, goType string) jen.Code {
	switch p.Kind {
	case ir.KindInt:
		if elem, sized := ir.ParseDType(goType); sized && elem.IsInteger() && p.Ints[0].IsConst() {
			return integerLiteral(elem, p.Ints[0].Offset())
		} else if sized {
			return jen.Id(goType).Call(w.sizes.wide(p.Ints[0]))
		}
		return w.sizes.saturated(p.Ints[0])
	case ir.KindInts:
		return frame("Ints").Call(w.sizes.list(p.Ints, w.sizes.saturated)...)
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
		return 2 * min(count, engine.CallCycles)
	}
	return engine.CallCycles
}

func (w *stepWriter) copy(a *plan.Copy) jen.Code {
	operands, elem := []kernel.Operand{a.Dst, a.Src}, goType(a.Dst.Elem)
	var args []jen.Code
	if !slices.ContainsFunc(operands, func(o kernel.Operand) bool { return !o.IsDense() }) {
		for _, o := range operands {
			args = append(args, runtimeName("Elements").Types(elem).Call(w.address(o), w.sizes.index(o.Count())))
		}
		return jen.Copy(args[0], args[1])
	}
	for _, o := range operands {
		whole := w.plan.Extent(o.Buffer)
		strided := []jen.Code{jen.Id("f"), w.address(whole), w.sizes.index(whole.Count()), w.sizes.index(o.Offset)}
		args = append(args, runtimeName("StridedAt").Types(elem).Call(append(strided, w.sizes.list(o.Strides, w.sizes.index)...)...))
	}
	w.shapeInts = max(w.shapeInts, 3*a.Dst.Rank())
	args = append(args, frame("Ints").Call(w.sizes.list(a.Dst.Shape, w.sizes.index)...))
	return runtimeName("CopyStrided").Custom(jen.Options{Open: "(", Close: ")", Separator: ",", Multi: true}, args...)
}
