package codegen

import (
	"maps"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// modelFile writes the package's API.
func (g *generator) modelFile() *jen.File {
	file := g.newFile()
	file.HeaderComment(pkgdir.Record{
		Version: g.Info.CompilerVersion, SourceHash: g.packageInfo().SourceHash, Flags: g.packageFlags(), DataFiles: g.dataFiles(),
	}.Comment())
	file.PackageComment(g.packageDoc())
	declare := func(doc string, code ...jen.Code) { file.Line().Add(comment(doc)).Line().Add(code...) }

	declare("Model runs the model. It is safe for use by many goroutines at once.", jen.Type().Id("Model"), g.modelStruct())
	declare(g.newDoc(), g.newFunc())
	declare("Close waits for the runs under way, then frees the Model's memory and workers.",
		jen.Func().Params(modelParam()).Id("Close").Params().Error().Block(jen.Return(jen.Id("m").Dot("engine").Dot("Close").Call())))
	declare("Backend names the kernels that run on this processor: avx512+vnni, avx512, avx2+vnni, avx2,\nneon+i8mm, neon+dot, neon, wasm or purego.",
		jen.Func().Params(modelParam()).Id("Backend").Params().String().Block(jen.Return(tier("name"))))
	if g.weights.swappable != nil {
		declare(weightsHashDoc, weightsHashFunc())
	}
	if g.graph != "" {
		declare("Metadata describes the package as a whole. Each graph has a function like it.", metadataFunc("Metadata", g.packageInfo()))
	}
	for _, graph := range g.graphs {
		graph.declareGraph(file)
	}
	g.declareCustoms(file)
	g.weights.declare(file)
	if g.Profile {
		steps := jen.Make(jen.Index().Int64(), jen.Id("stepCount").Op("+").Lit(2))
		file.Line().Const().Id("stepCount").Op("=").Lit(len(g.result.Steps))
		file.Line().Var().Id("stopwatch").Op("=").Add(runtimeName("Stopwatch")).Values(jen.Id("Totals").Op(":").Add(steps), jen.Id("Counts").Op(":").Add(steps))
		declare("Profile returns the nanoseconds and executions of each step, and of one that does nothing.",
			jen.Func().Id("Profile").Params().Params(jen.List(jen.Id("totals"), jen.Id("counts")).Index().Int64()).Block(jen.Return(
				jen.Id("stopwatch").Dot("Totals").Index(jen.Op(":").Id("stepCount").Op("+").Lit(1)),
				jen.Id("stopwatch").Dot("Counts").Index(jen.Op(":").Id("stepCount").Op("+").Lit(1)))))
	}
	if g.Instrument {
		declare("Instrument sets where the package's memory comes from.",
			jen.Func().Id("Instrument").Params(jen.Id("allocate").Func().Params(jen.Int()).Add(unsafePointer())).
				Block(runtimeName("TestAllocator").Op("=").Id("allocate")))
	}
	return file
}

// declareGraph writes the part of the API that each graph has.
func (g *generator) declareGraph(file *jen.File) {
	declare := func(doc string, code ...jen.Code) { file.Line().Add(comment(g.ownWords(doc))).Line().Add(code...) }

	declare("Inputs holds what a run reads. A Shape may be nil where len(Data) settles it.", jen.Type().Id(g.public("Inputs")), g.inputsStruct(g.result.Inputs))
	declare("Outputs holds what a run writes, in the capacity that it finds there if that is enough.", jen.Type().Id(g.public("Outputs")), g.structOf(g.result.Outputs))
	declare("Run computes the outputs. An input may share memory with an output, and is then\n"+
		"overwritten; outputs must not overlap. After an error, the elements of out are unspecified.",
		jen.Func().Params(modelParam()).Id(g.runName()).Add(g.runSignature("Inputs", "Outputs")).Block(g.alone(jen.Id("m"), g.runBody())...))
	if g.plan.Program.Batch {
		g.declareRunAll(declare, g.runBody())
	}
	if len(g.plan.Program.States) > 0 {
		g.declareStream(declare)
	}
	declare("Metadata describes the model that the package was generated from.", metadataFunc(g.public("Metadata"), g.Info))
	g.declareImages(file)
	file.Line().Add(g.spec())
	for _, f := range g.result.Outputs {
		if f.Kind == ir.ZipMapPort {
			file.Line().Var().Id(keysName(f)).Op("=").Index().Add(goType(f.Keys.Elem), elementLiterals(f.Keys))
		}
	}
}

// tier refers to a field of what describes the kernels that run.
func tier(field string) *jen.Statement { return jen.Id("kernelsTier").Call().Dot(field) }

func modelParam() jen.Code { return jen.Id("m").Op("*").Id("Model") }

func returnIfError(call jen.Code, results ...jen.Code) jen.Code {
	return jen.If(jen.Err().Op(":=").Add(call), jen.Err().Op("!=").Nil()).Block(jen.Return(append(results, jen.Err())...))
}

func (g *generator) newDoc() string {
	const external = "New returns a Model. One of the options must be WithWeightsFile, WithMappedWeightsFile or\nWithWeights, to give it " + WeightsFile
	if g.weights.swappable != nil {
		return external + " or a file that onnxc weights has made for this package."
	}
	if g.weights.external {
		return external + "."
	}
	return "New returns a Model. It is cheap: the weights are used where they lie in the program."
}

func (g *generator) newFunc() jen.Code {
	engine := func(method string) *jen.Statement { return jen.Id("m").Dot("engine").Dot(method) }
	return jen.Func().Id("New").Params(jen.Id("options").Op("...").Id("Option")).Params(jen.Op("*").Id("Model"), jen.Error()).BlockFunc(func(body *jen.Group) {
		body.Id("m").Op(":=").New(jen.Id("Model"))
		body.Add(returnIfError(engine("Open").Call(jen.Lit(g.Package), jen.Id("kernelsSupported").Call(), jen.Id("options")), jen.Nil()))
		g.requireCustoms(body)
		body.Add(engine("SetPace").Call(tier("pace")))
		if g.weights.swappable != nil {
			body.Add(returnIfError(engine("LoadSwappable").Call(jen.Op("&").Id("weightsBlob")), jen.Nil()))
		} else if g.weights.external {
			body.Add(returnIfError(engine("LoadWeights").Call(jen.Op("&").Id("weightsBlob")), jen.Nil()))
		} else if len(g.weights.segments) > 0 {
			body.Add(returnIfError(engine("Embed").Call(jen.Id("weightsSegments")), jen.Nil()))
		}
		body.Return(jen.Id("m"), jen.Nil())
	})
}

func (g *generator) runSignature(inputs, outputs string) jen.Code {
	return jen.Params(jen.Id("ctx").Qual("context", "Context"), jen.Id("in").Op("*").Id(g.public(inputs)), jen.Id("out").Op("*").Id(g.public(outputs))).Params(jen.Err().Error())
}

// acquire returns the statements that check a method's pointers and give it a frame.
func (g *generator) acquire(engine *jen.Statement, ctx jen.Code, pointers ...string) []jen.Code {
	var missing []jen.Code
	for _, name := range pointers {
		missing = append(missing, jen.Id(name).Op("==").Nil())
	}
	return []jen.Code{
		jen.If(jen.Custom(jen.Options{Separator: "||"}, missing...)).Block(
			jen.Return(g.specName().Dot("Error").Call(jen.Id("ErrInput"), jen.Lit(strings.Join(pointers, " or ")+" is nil")))),
		jen.List(jen.Id("f"), jen.Err()).Op(":=").Add(engine).Dot("engine").Dot("Acquire").Call(ctx, jen.Op("&").Add(g.specName())),
		jen.If(jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Err())),
		jen.Defer().Add(frame("Release")).Call(jen.Op("&").Err()),
	}
}

// exchange puts the statements that move the ports' values around some that come before the steps, and after.
func exchange(inputs, outputs []Field, before []jen.Code, after ...jen.Code) (body runBody) {
	for _, f := range inputs {
		body.prepare = append(body.prepare, feed(f, "in"))
	}
	body.finish = after
	for _, f := range outputs {
		body.prepare, body.finish = append(body.prepare, offer(f)), append(body.finish, deliver(f))
	}
	body.prepare = append(body.prepare, before...)
	return body
}

func (g *generator) runBody() runBody {
	before := []jen.Code{g.feedRandomness(jen.Id("m")), frame("Bind").Call(), frame(g.private("readSizes")).Call()}
	if g.plan.Appends != dim.Zero {
		before = append(before, frame(g.private("separateStates")).Call())
	}
	return exchange(g.result.Inputs, g.result.Outputs, before)
}

func metadataFunc(name string, info engine.Info) jen.Code {
	var fields, properties []jen.Code
	for _, field := range [][2]string{
		{"Producer", info.Producer}, {"ProducerVersion", info.ProducerVersion}, {"Graph", info.Graph}, {"Doc", info.Doc},
		{"Domain", info.Domain}, {"SourceHash", info.SourceHash}, {"CompilerVersion", info.CompilerVersion},
	} {
		if field[1] != "" {
			fields = append(fields, jen.Id(field[0]).Op(":").Lit(field[1]))
		}
	}
	if info.ModelVersion != 0 {
		fields = append(fields, jen.Id("ModelVersion").Op(":").Add(number(info.ModelVersion)))
	}
	for _, key := range slices.Sorted(maps.Keys(info.Properties)) {
		properties = append(properties, jen.Lit(key).Op(":").Lit(info.Properties[key]))
	}
	fields = append(fields, jen.Id("Properties").Op(":").Map(jen.String()).String().Add(lines(properties...)))
	return jen.Func().Id(name).Params().Id("Info").Block(jen.Return(jen.Id("Info").Add(lines(fields...))))
}
