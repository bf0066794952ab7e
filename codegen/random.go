package codegen

import "github.com/dave/jennifer/jen"

// RandField is the last field of the inputs of a model that draws random numbers.
const RandField = "Rand"

// inputsStruct declares the fields of inputs and, if the model draws random numbers, their source.
func (g *generator) inputsStruct(inputs []Field) jen.Code {
	if !g.result.Random {
		return g.structOf(inputs)
	}
	return g.structOf(inputs,
		comment("Rand gives each run one number, of which all its random numbers are a function.", "If it is nil, runs differ from each other."),
		jen.Id(RandField).Qual("math/rand/v2", "Source"))
}

// modelStruct declares the fields of a Model.
func (g *generator) modelStruct() jen.Code {
	fields := []jen.Code{jen.Id("engine").Add(runtimeName("Engine"))}
	if g.drawsRandomNumbers() {
		fields = append(fields, jen.Id("runs").Add(runtimeName("RunCounter")))
	}
	return jen.Struct(fields...)
}

// feedRandomness gives a run of this model its last input, if that is the program's Randomness.
func (g *generator) feedRandomness(model *jen.Statement) jen.Code {
	if !g.result.Random {
		return jen.Null()
	}
	return portCall("FeedRandomness", g.plan.Inputs[len(g.plan.Inputs)-1], jen.Id("in").Dot(RandField), jen.Op("&").Add(model).Dot("runs"))
}
