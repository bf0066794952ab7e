package harness

import (
	"cmp"
	"strconv"

	"github.com/dave/jennifer/jen"
)

const driverPath = Module + "/driver"

// mainFile returns the program that gives the packages to driver.Main.
func mainFile(packages []*Package) *jen.File {
	file, table := jen.NewFile("main"), jen.Dict{}
	for _, p := range packages {
		path := Module + "/" + p.Dir
		file.ImportAlias(path, "m"+strconv.Itoa(len(table)))
		fields := jen.Dict{
			jen.Id("Inputs"): jen.Qual(path, p.graph+"Inputs").Values(), jen.Id("Outputs"): jen.Qual(path, p.graph+"Outputs").Values(),
			jen.Id("Run"): jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.List(jen.Id("m"), jen.Id("in"), jen.Id("out")).Any()).Error().
				Block(jen.Return(argument(path, "m", "Model").Dot(cmp.Or(p.graph, "Run")).
					Call(jen.Id("ctx"), argument(path, "in", p.graph+"Inputs"), argument(path, "out", p.graph+"Outputs")))),
		}
		for name, has := range map[string]bool{"New": true, "WithThreads": true, "WithWeightsFile": p.External, "Profile": p.profile, "Instrument": p.instrument} {
			if has {
				fields[jen.Id(name)] = jen.Qual(path, name)
			}
		}
		if p.batch {
			fields[jen.Id("RunAll")] = runAllOf(path, p.graph)
		}
		if len(p.States) > 0 {
			fields[jen.Id("Streams")] = streamsOf(path)
		}
		table[jen.Lit(p.key())] = jen.Values(fields)
	}
	file.Func().Id("main").Params().Block(jen.Qual(driverPath, "Main").Call(jen.Map(jen.String()).Qual(driverPath, "Package").Values(table)))
	return file
}

// runAllOf returns the driver.Package.RunAll of a graph of the package at path.
func runAllOf(path, graph string) jen.Code {
	items := func(name, typeName string) jen.Code {
		return jen.Id(name).Assert(jen.Index().Qual(path, graph+typeName))
	}
	return jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.List(jen.Id("m"), jen.Id("in"), jen.Id("out")).Any()).Error().
		Block(jen.Return(argument(path, "m", "Model").Dot(cmp.Or(graph, "Run")+"All").Call(jen.Id("ctx"), items("in", "Inputs"), items("out", "Outputs"))))
}

// streamsOf returns the driver.Streams of the package at path.
func streamsOf(path string) jen.Code {
	fields := jen.Dict{
		jen.Id("New"): jen.Func().Params(jen.Id("m").Any()).Qual(driverPath, "Stream").Block(jen.Return(argument(path, "m", "Model").Dot("NewStream").Call())),
		jen.Id("Step"): jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.List(jen.Id("s"), jen.Id("in"), jen.Id("out")).Any()).Error().
			Block(jen.Return(argument(path, "s", "Stream").Dot("Step").Call(jen.Id("ctx"), argument(path, "in", "StepInputs"), argument(path, "out", "StepOutputs")))),
		jen.Id("SetState"): jen.Func().Params(jen.List(jen.Id("s"), jen.Id("state")).Any()).Error().
			Block(jen.Return(argument(path, "s", "Stream").Dot("SetState").Call(argument(path, "state", "State")))),
	}
	for _, name := range []string{"StepInputs", "StepOutputs", "State"} {
		fields[jen.Id(name)] = jen.Qual(path, name).Values()
	}
	return jen.Op("&").Qual(driverPath, "Streams").Values(fields)
}

// argument asserts that a parameter points to a type of the package at path.
func argument(path, name, typeName string) *jen.Statement {
	return jen.Id(name).Assert(jen.Op("*").Qual(path, typeName))
}
