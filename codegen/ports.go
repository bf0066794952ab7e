package codegen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// symbolTable numbers the distinct sizes of the inputs that are not constant, as engine.Frame.Bind sets them.
type symbolTable struct{ axes []dim.Dim }

func inputSymbols(p *plan.Plan) symbolTable {
	var table symbolTable
	for _, input := range p.Boundary() {
		for _, d := range input.Shape {
			if !d.IsConst() && !slices.Contains(table.axes, d) {
				table.axes = append(table.axes, d)
			}
		}
	}
	return table
}

// shape writes a shape in the form of engine.InputSpec.
func (t symbolTable) shape(shape []dim.Dim) jen.Code {
	return jen.Index().Int().ValuesFunc(func(sizes *jen.Group) {
		for _, d := range shape {
			if size, ok := d.Const(); ok {
				sizes.Lit(size)
			} else {
				sizes.Op("^").Lit(slices.Index(t.axes, d))
			}
		}
	})
}

// likely returns, for each size, a constant or the first size that it equals in the usual run or by its name.
func (t symbolTable) likely(p *plan.Plan) []dim.Dim {
	usual, likely := make([]dim.Dim, len(t.axes)), make([]dim.Dim, len(t.axes))
	for i, input := range p.Boundary() {
		for axis, d := range input.Shape {
			if k := slices.Index(t.axes, d); k >= 0 {
				usual[k] = p.Inputs[i].Shape[axis]
			}
		}
	}
	nameOf := func(d dim.Dim) string {
		if id, ok := d.Symbol(); ok {
			return p.Program.SymbolNames[id]
		}
		return ""
	}
	for k, size := range usual {
		if size.IsConst() {
			likely[k] = size
			continue
		}
		likely[k] = t.axes[slices.IndexFunc(usual, func(other dim.Dim) bool { return other == size || nameOf(size) != "" && nameOf(size) == nameOf(other) })]
	}
	return likely
}

// bindInputs returns the code that sets the symbols, and that which checks the axes that follow from them.
func (w *stepWriter) bindInputs() (code, checks []jen.Code) {
	for k, d := range inputSymbols(w.plan).axes {
		size := frame("symbols").Index(jen.Lit(k))
		if _, ok := d.Symbol(); ok {
			code = append(code, w.sizes.field(d.Atom()).Op("=").Add(size))
			continue
		}
		shapeOf := func(f Field) []dim.Dim { return w.plan.Boundary()[f.Tensors()[0].Place].Shape }
		field := w.result.Inputs[slices.IndexFunc(w.result.Inputs, func(f Field) bool { return slices.Contains(shapeOf(f), d) })]
		message := fmt.Sprintf("axis %d has size %%d, but the other inputs make it %%d", slices.Index(shapeOf(field), d))
		check := jen.If(jen.Add(size).Op("!=").Add(w.sizes.wide(d))).Block(
			frame("Reject").Call(stringLiteral("input "+quoted(field.Name)), jen.Lit(message), size, w.sizes.wide(d)))
		checks = append(checks, check)
	}
	return code, checks
}

// spec declares the description of the boundary.
func (g *generator) spec() jen.Code {
	table := inputSymbols(g.plan)
	var inputs, outputs []jen.Code
	for _, field := range g.result.Inputs {
		for _, b := range field.Buffers {
			shape := g.plan.Boundary()[b.Place].Shape
			inputs = append(inputs, jen.Values(stringLiteral("input "+quoted(field.Name)), stringLiteral(g.sizes.shapeText(shape)), table.shape(shape)))
		}
	}
	if g.result.Random {
		shape := g.plan.Program.Randomness.Shape
		inputs = append(inputs, jen.Values(jen.Lit(RandField), stringLiteral(g.sizes.shapeText(shape)), table.shape(shape)))
	}
	for _, field := range g.result.Outputs {
		for range field.Buffers {
			outputs = append(outputs, stringLiteral("output "+quoted(field.Name)))
		}
	}
	fields := []jen.Code{
		jen.Id("Name").Op(":").Lit(g.errorPrefix()),
		jen.Id("Inputs").Op(":").Index().Add(runtimeName("InputSpec"), lines(inputs...)),
		jen.Id("Outputs").Op(":").Index().String().Add(lines(outputs...)),
	}
	if likely := table.likely(g.plan); !slices.Equal(likely, table.axes) {
		fields = append(fields, jen.Id("Likely").Op(":").Add(table.shape(likely)))
	}
	if len(g.rules) > 0 {
		fields = append(fields, jen.Id("Rules").Op(":").Index().Add(runtimeName("SizeRule"), lines(g.ruleSpecs(table)...)))
	}
	if len(g.plan.Program.States) > 0 {
		fields = append(fields, jen.Id("States").Op(":").Index().Add(runtimeName("StateSpec"), lines(g.stateSpecs(table)...)))
	}
	return jen.Var().Add(g.specName()).Op("=").Add(runtimeName("Spec"), lines(fields...))
}

func tensorType(elem ir.DType) *jen.Statement { return jen.Id("Tensor").Types(goType(elem)) }

func fieldType(f Field) *jen.Statement {
	if f.image != nil {
		return jen.Index().Qual("image", "Image")
	}
	t := jen.Null()
	if f.Optional {
		t.Op("*")
	}
	switch tensors := f.Tensors(); f.Kind {
	case ir.SequencePort:
		return t.Index().Add(tensorType(tensors[0].Elem))
	case ir.ZipMapPort:
		return t.Index().Map(goType(f.Keys.Elem)).Add(goType(tensors[0].Elem))
	case ir.MapPort:
		return t.Map(goType(tensors[0].Elem)).Add(goType(tensors[1].Elem))
	default:
		return t.Add(tensorType(tensors[0].Elem))
	}
}

// GoType returns the field's type as Go source.
func (f Field) GoType() string {
	return strings.TrimPrefix(jen.Type().Id("_").Add(fieldType(f)).GoString(), "type _ ")
}

func (g *generator) structOf(fields []Field, more ...jen.Code) jen.Code {
	return jen.StructFunc(func(group *jen.Group) {
		for _, f := range fields {
			if f.Doc != "" {
				group.Add(comment(quoted(f.Doc)))
			}
			note := [...]string{ir.SequencePort: "a sequence", ir.ZipMapPort: "a map for each row", ir.MapPort: "a map"}[f.Kind]
			if f.Kind == ir.TensorPort {
				note = f.Shape
			}
			if f.Elem.IsNarrow() {
				note += ", " + f.Elem.String() + " in the model"
			}
			if f.Optional {
				note += ", or nil"
			}
			for _, rule := range f.Rules {
				note += "; " + rule
			}
			group.Id(f.GoName).Add(fieldType(f)).Tag(map[string]string{"onnx": f.Name}).Add(comment(note))
			if f.image != nil {
				f.image.declareSize(group)
			}
		}
		for _, code := range more {
			group.Add(code)
		}
	})
}

// portCall calls one of rt's functions for the tensors of a port, from b on.
func portCall(function string, b *kernel.Buffer, args ...jen.Code) *jen.Statement {
	return runtimeName(function).Call(append([]jen.Code{jen.Id("f"), jen.Lit(b.Place)}, args...)...)
}

// feed gives the run a field of the struct called in.
func feed(f Field, in string) jen.Code {
	if f.image != nil {
		return portCall("FeedImages", f.Buffers[0], imageArguments(f, in)...)
	}
	function := [...]string{ir.TensorPort: "Feed", ir.SequencePort: "FeedSequence", ir.MapPort: "FeedMap"}[f.Kind]
	value, first := jen.Id(in).Dot(f.GoName), f.Tensors()[0]
	if !f.Optional {
		return portCall(function, first, value)
	}
	absent := portCall(function, first, jen.Index().Add(tensorType(first.Elem)).Call(jen.Nil()))
	if f.Kind == ir.TensorPort {
		args := []jen.Code{jen.Lit(first.Place), elemSize(first.Elem)}
		for _, d := range first.Shape {
			args = append(args, number(d.Offset()))
		}
		absent = frame("FeedZeros").Call(args...)
	}
	return jen.If(portCall("FeedPresence", f.Buffers[0], jen.Add(value).Op("!=").Nil())).
		Block(portCall(function, first, jen.Op("*").Add(value))).
		Else().Block(absent)
}

// offer lends the run the capacity of a field of out.
func offer(f Field) jen.Code {
	switch {
	case f.Kind != ir.TensorPort:
		return jen.Null()
	case f.Optional:
		return portCall("OfferOptional", f.Tensors()[0], jen.Id("out").Dot(f.GoName))
	}
	return portCall("Offer", f.Buffers[0], jen.Id("out").Dot(f.GoName))
}

// deliver sets a field of out.
func deliver(f Field) jen.Code {
	args := []jen.Code{jen.Op("&").Id("out").Dot(f.GoName)}
	presence := portCall("DeliverPresence", f.Buffers[0], args[0])
	if f.Optional {
		args[0] = jen.Id("out").Dot(f.GoName)
	}
	if f.Kind == ir.ZipMapPort {
		args = append(args, jen.Id(keysName(f)))
	}
	function := [...]string{ir.TensorPort: "Deliver", ir.SequencePort: "DeliverSequence", ir.ZipMapPort: "DeliverMaps"}[f.Kind]
	if f.VariesInRank {
		function = "DeliverAtRank"
	}
	if f.Optional {
		return jen.If(presence).Block(portCall(function, f.Tensors()[0], args...))
	}
	return portCall(function, f.Buffers[0], args...)
}

// keysName names the variable that holds the keys of a ZipMap output.
func keysName(f Field) string { return fmt.Sprint("mapKeys", f.Buffers[0].Place) + f.graph }
