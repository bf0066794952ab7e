package codegen

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/internal/pkgdir"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/engine"
)

// SelfTest is the data for a Go test and benchmark in the generated package.
type SelfTest struct {
	Sets      []TestSet
	Tolerance engine.Tolerance
}

// TestSet is the inputs of one run and the outputs that it must give, by their ONNX names.
type TestSet struct {
	Name            string
	Inputs, Outputs map[string]TestValue
}

// TestValue is the value of a port.
type TestValue struct {
	Kind   ir.PortKind // a sequence of maps is a SequencePort
	Absent bool        // it is an empty optional
	Tensor *ir.Tensor  // a tensor, or the values of a map
	Keys   *ir.Tensor  // of a map
	Items  []TestValue // of a sequence
}

// selfTestName names the files of the graph's test. It has a number for the graph, whose name could read as a system's.
func (g *generator) selfTestName() string {
	if g.graph == "" {
		return "model_test"
	}
	return fmt.Sprintf("model_%d_test", slices.Index(g.graphs, g)+1)
}

// testWriter writes values as Go literals, with their numbers in a data file.
type testWriter struct {
	data     pkgdir.File
	variable string // that embeds it
}

func (w *testWriter) elements(t *ir.Tensor) *jen.Statement {
	if t.Elem == ir.String {
		return jen.Index().String().Add(elementLiterals(t))
	}
	offset := w.data.Size()
	w.data.Chunks = append(w.data.Chunks, t.Bytes())
	return runtimeName("TestElements").Types(goType(t.Elem)).Call(jen.Id(w.variable), number(offset), jen.Lit(t.Len()))
}

func (w *testWriter) tensor(v TestValue, elem ir.DType) (jen.Code, error) {
	if v.Absent || v.Kind != ir.TensorPort || v.Tensor.Elem.Storage() != elem.Storage() {
		return nil, fmt.Errorf("it is not a tensor of %v", elem)
	}
	shape := jen.Index().Int().ValuesFunc(func(sizes *jen.Group) {
		for _, size := range v.Tensor.Shape {
			sizes.Lit(size)
		}
	})
	return tensorType(elem).Values(jen.Id("Shape").Op(":").Add(shape), jen.Id("Data").Op(":").Add(w.elements(v.Tensor))), nil
}

func (w *testWriter) entries(v TestValue, key, elem ir.DType) (jen.Code, error) {
	if v.Kind != ir.MapPort || v.Keys.Len() > 0 && ((v.Keys.Elem == ir.String) != (key == ir.String) || v.Tensor.Elem.Storage() != elem.Storage()) {
		return nil, fmt.Errorf("it is not a map from %v to %v", key, elem)
	}
	if v.Keys.Len() == 0 {
		return jen.Map(goType(key)).Add(goType(elem)).Values(), nil
	}
	return runtimeName("Zip").Call(jen.Index().Add(goType(key), elementLiterals(v.Keys)), w.elements(v.Tensor)), nil
}

func (w *testWriter) value(f Field, v TestValue) (jen.Code, error) {
	if f.Optional && v.Absent {
		return jen.Nil(), nil
	}
	tensors := f.Tensors()
	switch {
	case f.Optional:
		f.Optional, f.Buffers = false, tensors
		code, err := w.value(f, v)
		return jen.Op("&").Add(code), err
	case f.Kind == ir.TensorPort:
		return w.tensor(v, tensors[0].Elem)
	case f.Kind == ir.MapPort:
		return w.entries(v, tensors[0].Elem, tensors[1].Elem)
	case v.Kind != ir.SequencePort:
		return nil, fmt.Errorf("it is not a sequence")
	}
	items := make([]jen.Code, len(v.Items))
	for i, item := range v.Items {
		var err error
		if f.Kind == ir.ZipMapPort {
			items[i], err = w.entries(item, f.Keys.Elem, tensors[0].Elem)
		} else {
			items[i], err = w.tensor(item, tensors[0].Elem)
		}
		if err != nil {
			return nil, err
		}
	}
	return fieldType(f).Add(lines(items...)), nil
}

func (w *testWriter) fields(typeName string, fields []Field, values map[string]TestValue) (jen.Code, error) {
	var code []jen.Code
	for _, f := range fields {
		v, ok := values[f.Name]
		if !ok {
			return nil, fmt.Errorf("it has no value for %q", f.Name)
		}
		literal, err := w.value(f, v)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", f.Name, err)
		}
		code = append(code, jen.Id(f.GoName).Op(":").Add(literal))
	}
	return jen.Id(typeName).Add(lines(code...)), nil
}

// selfTestFiles returns the test's source and its data.
func (g *generator) selfTestFiles() (*jen.File, pkgdir.File, error) {
	w := &testWriter{pkgdir.File{Name: g.selfTestName() + ".bin"}, g.private("testData")}
	var sets []jen.Code
	for _, set := range g.SelfTest.Sets {
		in, err := w.fields(g.public("Inputs"), g.result.Inputs, set.Inputs)
		if err != nil {
			return nil, w.data, fmt.Errorf("--with-test: %s: %w", set.Name, err)
		}
		want, err := w.fields(g.public("Outputs"), g.result.Outputs, set.Outputs)
		if err != nil {
			return nil, w.data, fmt.Errorf("--with-test: %s: %w", set.Name, err)
		}
		sets = append(sets, lines(jen.Lit(set.Name), in, want))
	}
	tolerance, options := g.SelfTest.Tolerance, jen.Null()
	if g.weights.external {
		options = jen.Id("WithWeightsFile").Call(jen.Lit(WeightsFile))
	}
	fatal := func(tb string, call jen.Code) jen.Code {
		return jen.If(jen.Err().Op(":=").Add(call), jen.Err().Op("!=").Nil()).Block(jen.Id(tb).Dot("Fatal").Call(jen.Err()))
	}
	run := func(tb string) jen.Code {
		return fatal(tb, jen.Id("m").Dot(g.runName()).Call(jen.Id(tb).Dot("Context").Call(), jen.Op("&").Id("set").Dot("in"), jen.Op("&").Id("out")))
	}
	eachSet := func(tb, typeName string, body ...jen.Code) []jen.Code {
		param := jen.Id(tb).Op("*").Qual("testing", typeName)
		return []jen.Code{
			jen.Id("m").Op(":=").Id(g.private("newTestModel")).Call(jen.Id(tb)),
			jen.For(jen.List(jen.Id("_"), jen.Id("set")).Op(":=").Range().Id(g.private("testSets")).Call()).Block(
				jen.Id(tb).Dot("Run").Call(jen.Id("set").Dot("name"), jen.Func().Params(param).
					Block(append([]jen.Code{jen.Var().Id("out").Id(g.public("Outputs")), run(tb)}, body...)...))),
		}
	}
	var checks []jen.Code
	for _, f := range g.result.Outputs {
		valueOf := func(of *jen.Statement) jen.Code { return jen.Qual("reflect", "ValueOf").Call(of.Dot(f.GoName)) }
		checks = append(checks, jen.If(
			jen.Err().Op(":=").Id(g.private("testTolerance")).Dot("Difference").Call(valueOf(jen.Id("out")), valueOf(jen.Id("set").Dot("want"))), jen.Err().Op("!=").Nil(),
		).Block(jen.Id("t").Dot("Errorf").Call(jen.Lit(f.GoName+": %v"), jen.Err())))
	}

	file := g.newFile()
	file.Anon("embed")
	file.Comment("//go:embed " + w.data.Name).Line().Var().Id(g.private("testData")).String()
	file.Line().Var().Id(g.private("testTolerance")).Op("=").Add(runtimeName("Tolerance")).Values(
		jen.Id("Rtol").Op(":").Lit(tolerance.Rtol), jen.Id("Atol").Op(":").Lit(tolerance.Atol), jen.Id("RelativeL2").Op(":").Lit(tolerance.RelativeL2))
	file.Line().Type().Id(g.private("testSet")).Struct(jen.Id("name").String(), jen.Id("in").Id(g.public("Inputs")), jen.Id("want").Id(g.public("Outputs")))
	file.Line().Func().Id(g.private("testSets")).Params().Index().Id(g.private("testSet")).Block(jen.Return(jen.Index().Id(g.private("testSet")).Add(lines(sets...))))
	file.Line().Func().Id(g.private("newTestModel")).Params(jen.Id("tb").Qual("testing", "TB")).Op("*").Id("Model").Block(
		jen.List(jen.Id("m"), jen.Err()).Op(":=").Id("New").Call(options),
		jen.If(jen.Err().Op("!=").Nil()).Block(jen.Id("tb").Dot("Fatal").Call(jen.Err())),
		jen.Id("tb").Dot("Cleanup").Call(jen.Func().Params().Block(fatal("tb", jen.Id("m").Dot("Close").Call()))),
		jen.Return(jen.Id("m")))
	file.Line().Func().Id(g.private("TestModel")).Params(jen.Id("t").Op("*").Qual("testing", "T")).Block(eachSet("t", "T", checks...)...)
	file.Line().Func().Id(g.private("BenchmarkModel")).Params(jen.Id("b").Op("*").Qual("testing", "B")).Block(
		eachSet("b", "B", jen.Id("b").Dot("ReportAllocs").Call(), jen.For(jen.Id("b").Dot("Loop").Call()).Block(run("b")))...)
	return file, w.data, nil
}
