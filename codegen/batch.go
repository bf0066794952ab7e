package codegen

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"
)

// runSteps returns the statement that runs the graph's steps for one call.
func (g *generator) runSteps() jen.Code {
	if g.meets {
		return frame("Combine").Call(methodValue(g.private("run")))
	}
	return frame(g.private("run")).Call()
}

// runBody is the statements of a run that come before its steps, and after.
type runBody struct {
	prepare, finish []jen.Code
	undo            jen.Code // deferred as the steps start; may be nil
}

// alone returns the statements of a call of one item.
func (g *generator) alone(model *jen.Statement, body runBody) []jen.Code {
	return slices.Concat(g.acquire(model, jen.Id("ctx"), "in", "out"), body.prepare,
		[]jen.Code{body.undo, g.runSteps()}, body.finish, []jen.Code{jen.Return(jen.Nil())})
}

// together returns the statements of a call of several items. Each of lists is a parameter, whose
// item both halves of the body know as in, out or s. check starts the first.
func (g *generator) together(body runBody, lists []string, check ...jen.Code) []jen.Code {
	length := func(name string) *jen.Statement { return jen.Len(jen.Id(name)) }
	var unequal, names, items []jen.Code
	for _, name := range lists {
		own, item := name, jen.Op("&").Id(name).Index(jen.Id("i"))
		if name == "streams" {
			own, item = "s", jen.Id(name).Index(jen.Id("i"))
		}
		if name != "in" {
			unequal = append(unequal, length(name).Op("!=").Add(length("in")))
		}
		names, items = append(names, jen.Id(own)), append(items, item)
	}
	// A half need not use every list, nor a model have inputs.
	half := func(code ...jen.Code) jen.Code {
		return jen.Func().Params(frameParam(), jen.Id("i").Int()).Block(slices.Concat([]jen.Code{
			jen.List(names...).Op(":=").List(items...),
			jen.List(slices.Repeat([]jen.Code{jen.Id("_")}, len(names))...).Op("=").List(names...),
		}, code)...)
	}
	last := len(lists) - 1
	return []jen.Code{
		jen.If(jen.Custom(jen.Options{Separator: "||"}, unequal...)).Block(jen.Return(g.specName().Dot("Error").
			Call(jen.Id("ErrInput"), jen.Lit(strings.Join(lists[:last], ", ")+" and "+lists[last]+" differ in length")))),
		jen.Id("prepare").Op(":=").Add(half(slices.Concat(check, body.prepare)...)),
		jen.Id("finish").Op(":=").Add(half(slices.Concat([]jen.Code{body.undo, frame("Conclude").Call()}, body.finish)...)),
		jen.Return(jen.Id("m").Dot("engine").Dot("RunItems").
			Call(jen.Id("ctx"), jen.Op("&").Add(g.specName()), length("in"), methodValue(g.private("run")), jen.Id("prepare"), jen.Id("finish"))),
	}
}

func (g *generator) itemsSignature(inputs, outputs string, more ...jen.Code) jen.Code {
	return jen.Params(slices.Concat([]jen.Code{jen.Id("ctx").Qual("context", "Context")}, more,
		[]jen.Code{jen.Id("in").Index().Id(g.public(inputs)), jen.Id("out").Index().Id(g.public(outputs))})...).Error()
}

const itemsDoc = "Items have their own shapes, and each gets what\n" +
	"it would get alone, up to rounding. One that fails leaves the others whole: the error joins an\n" +
	"*ItemError for each. No item's outputs may share memory with another's inputs or outputs."

func (g *generator) declareRunAll(declare func(doc string, code ...jen.Code), body runBody) {
	declare("RunAll is Run for many items, which share the reading of the weights.\n"+itemsDoc,
		jen.Func().Params(modelParam()).Id(g.runName()+"All").Add(g.itemsSignature("Inputs", "Outputs")).
			Block(g.together(body, []string{"in", "out"})...))
}

func (g *generator) declareStepAll(declare func(doc string, code ...jen.Code), body runBody) {
	streams := jen.Id("streams").Index().Op("*").Id(g.public("Stream"))
	declare("StepAll is Step for many of the Model's streams, which share the reading of the weights.\n"+itemsDoc,
		jen.Func().Params(modelParam()).Id(g.private("StepAll")).Add(g.itemsSignature("StepInputs", "StepOutputs", streams)).
			Block(g.together(body, []string{"streams", "in", "out"},
				frame("CheckStream").Call(jen.Id("s").Op("!=").Nil().Op("&&").Id("s").Dot("model").Op("==").Id("m")),
				jen.Id("s").Dot("carry").Dot("Enlist").Call(jen.Id("f")))...))
}
