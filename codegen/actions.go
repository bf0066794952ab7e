package codegen

import (
	"slices"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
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
	case b.Kind == kernel.Stacked:
		return frame("stacked").Index(jen.Lit(b.Place)), 0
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
