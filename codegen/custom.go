package codegen

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// customFunction is a function that New takes. It serves the nodes of one operator whose
// inputs, outputs and attributes have the same types.
type customFunction struct {
	name       string // starts the names of its declarations
	call       *plan.Custom
	attributes []ir.Attribute // one of each name that any of the nodes has
}

func (c *customFunction) funcType() string       { return c.name + "Op" }
func (c *customFunction) option() string         { return "With" + c.funcType() }
func (c *customFunction) attributesType() string { return c.name + "Attributes" }

func (c *customFunction) findAttribute(name string) int {
	return slices.IndexFunc(c.attributes, func(a ir.Attribute) bool { return a.Name == name })
}

func (c *customFunction) serves(call *plan.Custom) bool {
	for _, a := range call.Attributes {
		if i := c.findAttribute(a.Name); i >= 0 && (c.attributes[i].Form != a.Form || c.attributes[i].Value.Elem != a.Value.Elem) {
			return false
		}
	}
	return c.call.Operator == call.Operator && signatureText(c.call) == signatureText(call)
}

// fieldNames returns the Go names of the attributes.
func (c *customFunction) fieldNames() []string {
	var names []string
	for _, a := range c.attributes {
		names = append(names, a.Name)
	}
	fields, _ := FieldNames(names, nil) // only a rename can fail
	return fields
}

// customParams returns the type of a call's function, with these parameters before the tensors.
func customParams(call *plan.Custom, leading ...jen.Code) *jen.Statement {
	params := leading
	for i, input := range call.Inputs {
		params = append(params, jen.Id("in"+strconv.Itoa(call.Positions[i])).Add(tensorType(input.Elem)))
	}
	for i, result := range call.Results {
		params = append(params, jen.Id("out"+strconv.Itoa(i)).Op("*").Add(tensorType(result.Elem)))
	}
	return jen.Func().Params(params...).Error()
}

// customFunctionFor returns the function that a step calls, which it adds if it is the first to.
func (g *generator) customFunctionFor(call *plan.Custom) *customFunction {
	at := slices.IndexFunc(g.customs, func(c *customFunction) bool { return c.serves(call) })
	if at < 0 {
		base := FieldName(call.Operator[strings.LastIndex(call.Operator, ".")+1:])
		name := base
		for n := 2; slices.ContainsFunc(g.customs, func(c *customFunction) bool { return c.name == name }); n++ {
			name = base + strconv.Itoa(n)
		}
		at = len(g.customs)
		g.customs = append(g.customs, &customFunction{name: name, call: call})
	}
	c := g.customs[at]
	for _, a := range call.Attributes {
		if c.findAttribute(a.Name) < 0 {
			c.attributes = append(c.attributes, a)
		}
	}
	return c
}

// declareCustoms writes the API of the custom operators that the steps call.
func (g *generator) declareCustoms(file *jen.File) {
	declare := func(doc string, code ...jen.Code) { file.Line().Add(comment(doc)).Line().Add(code...) }
	for _, c := range g.customs {
		operator := quoted(c.call.Operator)
		declare(c.attributesType()+" holds those of one node of "+operator+". Any that it lacks are zero.",
			jen.Type().Id(c.attributesType()).StructFunc(func(fields *jen.Group) {
				for i, name := range c.fieldNames() {
					fields.Id(name).Add(attributeType(c.attributes[i])).Tag(map[string]string{"onnx": c.attributes[i].Name})
				}
			}))
		declare(c.funcType()+" computes the custom operator "+operator+", perhaps for many runs at once.\n"+
			"It must neither change its attributes and inputs nor keep any argument. An output comes as zeros\n"+
			"of its declared shape. Where the function chooses a size, that comes as 0 and Data as empty: it\n"+
			"appends to Data or replaces it, and sets Shape unless len(Data) settles it.",
			jen.Type().Id(c.funcType()).Add(customParams(c.call, jen.Id("ctx").Qual("context", "Context"), jen.Id("attributes").Op("*").Id(c.attributesType()))))
		declare(c.option()+" supplies "+operator+". New fails without it.",
			jen.Func().Id(c.option()).Params(jen.Id("op").Id(c.funcType())).Id("Option").Block(
				jen.If(jen.Id("op").Op("==").Nil()).Block(jen.Return(jen.Nil())),
				jen.Return(runtimeName("WithCustom").Call(jen.Lit(c.option()), jen.Id("op")))))
	}
}

// requireCustoms writes the statements by which New checks that it has every function.
func (g *generator) requireCustoms(body *jen.Group) {
	for _, c := range g.customs {
		body.Add(returnIfError(jen.Id("m").Dot("engine").Dot("RequireCustom").Call(jen.Lit(c.option()), stringLiteral(quoted(c.call.Operator))), jen.Nil()))
	}
}

func attributeType(a ir.Attribute) *jen.Statement {
	switch a.Form {
	case ir.ListAttribute:
		return jen.Index().Add(goType(a.Value.Elem))
	case ir.TensorAttribute:
		return tensorType(a.Value.Elem)
	}
	return goType(a.Value.Elem)
}

func (w *stepWriter) attributeValue(a ir.Attribute) jen.Code {
	t := a.Value
	elements := make([]jen.Code, t.Len())
	for i := range elements {
		switch elem := t.Elem.Storage(); elem {
		case ir.String:
			elements[i] = jen.Lit(ir.Data[string](t)[i])
		case ir.Bool:
			elements[i] = jen.Lit(ir.Data[bool](t)[i])
		case ir.Float32:
			elements[i] = float32Literal(ir.Data[float32](t)[i])
		case ir.Float64:
			elements[i] = w.param(ir.FloatParam(t.Float(i)), "float64", jen.Id("f"))
		default:
			elements[i] = integerLiteral(elem, t.Int(i))
		}
	}
	list := jen.Index().Add(goType(t.Elem)).Values(elements...)
	switch a.Form {
	case ir.ListAttribute:
		return list
	case ir.TensorAttribute:
		shape := jen.Index().Int().Values(w.sizes.list(dim.List(t.Shape...), w.sizes.index)...)
		return tensorType(t.Elem).Values(jen.Id("Shape").Op(":").Add(shape), jen.Id("Data").Op(":").Add(list))
	}
	return elements[0]
}

func float32Literal(x float32) jen.Code {
	if wide := float64(x); math.IsNaN(wide) || math.IsInf(wide, 0) || x == 0 && math.Signbit(wide) {
		return jen.Qual("math", "Float32frombits").Call(jen.Id(fmt.Sprintf("%#x", math.Float32bits(x))))
	}
	return jen.Id(strconv.FormatFloat(float64(x), 'g', -1, 32))
}

// attributesTable declares a variable with a node's attributes, and returns its name.
func (w *stepWriter) attributesTable(c *customFunction, call *plan.Custom) string {
	name, names := w.private("attributes"+strconv.Itoa(len(w.tables)+1)), c.fieldNames()
	values := jen.Dict{}
	for _, a := range call.Attributes {
		values[jen.Id(names[c.findAttribute(a.Name)])] = w.attributeValue(a)
	}
	w.tables = append(w.tables, jen.Var().Id(name).Op("=").Id(c.attributesType()).Values(values))
	return name
}

// custom writes a call of the user's function, and what checks its outputs and takes their sizes.
func (w *stepWriter) custom(who jen.Code, a *plan.Custom) jen.Code {
	c, f := w.customFunctionFor(a), jen.Id("f")
	args := []jen.Code{frame("ctx"), jen.Op("&").Id(w.attributesTable(c, a))}
	ints := 0
	for _, o := range a.Inputs {
		args = append(args, w.wholeTensor("TensorAt", "f")(o))
		ints += o.Rank()
	}
	w.shapeInts = max(w.shapeInts, ints)

	var before, after []jen.Code
	chosen := jen.Nil()
	if len(a.Symbols) > 0 {
		chosen = jen.Id("chosen")
		after = append(after, jen.Id("chosen").Op(":=").Index().Int64().Values(slices.Repeat([]jen.Code{jen.Lit(-1)}, len(a.Symbols))...))
	}
	for i, result := range a.Results {
		want := w.sizes.list(result.Shape, func(size dim.Dim) *jen.Statement {
			if k := slices.Index(a.Symbols, size); k >= 0 {
				return jen.Op("^").Lit(k)
			}
			return w.sizes.saturated(size)
		})
		name := jen.Id("out" + strconv.Itoa(i))
		before = append(before, jen.Add(name).Op(":=").Add(runtimeName("CustomOutput")).Types(goType(result.Elem)).Call(append([]jen.Code{f, who, jen.Lit(i)}, want...)...))
		args = append(args, name)
		after = append(after, runtimeName("AcceptCustom").Types(goType(result.Elem)).Call(f, who, jen.Lit(i), chosen))
	}
	for k, symbol := range a.Symbols {
		after = append(after, w.sizes.field(symbol.Atom()).Op("=").Id("chosen").Index(jen.Lit(k)))
		w.sizes.changed(symbol.Atom())
	}
	function := runtimeName("CustomFunction").Types(jen.Id(c.funcType())).Call(f, jen.Lit(c.option()))
	call := runtimeName("CallCustom").Call(f, who, jen.Func().Params().Error().Block(
		jen.Return(function.Add(argumentLines(args)))))
	return jen.Block(slices.Concat(before, []jen.Code{call}, after)...)
}

func (w *stepWriter) collect(a *plan.Collect) jen.Code {
	return runtimeName("CollectCustom").Types(goType(a.Dst.Elem)).Call(jen.Id("f"), jen.Lit(a.Result), w.address(a.Dst))
}

func signatureText(call *plan.Custom) string {
	return jen.Type().Id("_").Add(customParams(call)).GoString()
}
