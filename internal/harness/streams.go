package harness

import "github.com/dave/jennifer/jen"

// streamsOf returns the driver.Streams of the package at path.
func streamsOf(driver, path string) jen.Code {
	argument := func(name, typeName string) *jen.Statement {
		return jen.Id(name).Assert(jen.Op("*").Qual(path, typeName))
	}
	fields := jen.Dict{
		jen.Id("New"): jen.Func().Params(jen.Id("m").Any()).Qual(driver, "Stream").Block(jen.Return(argument("m", "Model").Dot("NewStream").Call())),
		jen.Id("Step"): jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.List(jen.Id("s"), jen.Id("in"), jen.Id("out")).Any()).Error().
			Block(jen.Return(argument("s", "Stream").Dot("Step").Call(jen.Id("ctx"), argument("in", "StepInputs"), argument("out", "StepOutputs")))),
		jen.Id("SetState"): jen.Func().Params(jen.List(jen.Id("s"), jen.Id("state")).Any()).Error().
			Block(jen.Return(argument("s", "Stream").Dot("SetState").Call(argument("state", "State")))),
	}
	for _, name := range []string{"StepInputs", "StepOutputs", "State"} {
		fields[jen.Id(name)] = jen.Qual(path, name).Values()
	}
	return jen.Op("&").Qual(driver, "Streams").Values(fields)
}
