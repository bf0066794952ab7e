package codegen

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir/dim"
)

func withoutState(fields []Field) []Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.IsState })
}

func (g *generator) stateSpecs(table symbolTable) []jen.Code {
	var specs []jen.Code
	for _, state := range g.plan.States {
		fields := []jen.Code{
			jen.Id("Input").Op(":").Lit(state.Input.Place), jen.Id("Output").Op(":").Lit(state.Output.Place),
			jen.Id("ElemSize").Op(":").Add(elemSize(state.Input.Elem)),
			jen.Id("Start").Op(":").Add(table.shape(state.Start)), jen.Id("Axis").Op(":").Lit(state.Axis),
			jen.Id("Once").Op(":").Lit(state.Once),
		}
		if state.Packed {
			fields = append(fields, jen.Id("Pack").Op(":").Add(runtimeName("PackRows")), jen.Id("Widen").Op(":").Add(runtimeName("WidenRows")))
		}
		specs = append(specs, jen.Values(fields...))
	}
	return specs
}

// capacityFunctions declares the two ways to set the symbols that say how states lie.
func (w *stepWriter) capacityFunctions() []jen.Code {
	if w.plan.Appends == dim.Zero {
		return nil
	}
	body := func(appends, settled jen.Code, capacity func(k int, state plan.State) jen.Code) (code []jen.Code) {
		w.sizes.branch(func() {
			code = append(code, w.sizes.field(w.plan.Appends.Atom()).Op("=").Add(appends), w.sizes.field(w.plan.Settled.Atom()).Op("=").Add(settled))
			for k, state := range w.plan.States {
				if state.Axis >= 0 {
					value := capacity(k, state)
					code = append(append(code, w.sizes.flush()...), w.sizes.field(state.InputCapacity.Atom()).Op("=").Add(value))
				}
			}
		})
		return code
	}
	separate := body(jen.Lit(0), jen.Lit(0), func(_ int, state plan.State) jen.Code {
		return w.sizes.wide(w.plan.Boundary()[state.Input.Place].Shape[state.Axis])
	})
	stack := body(jen.Lit(1), jen.Id("carry").Dot("Settled").Call(jen.Id("f")), func(k int, _ plan.State) jen.Code {
		return jen.Id("carry").Dot("Capacity").Call(jen.Lit(k))
	})
	return []jen.Code{
		w.frameMethod("separateStates", "makes the input and the output of each growing state dense tensors of their own.").Params().Block(separate...),
		w.frameMethod("stackStates", "lets the output of each growing state lie on top of its input, which has room to spare.").Params(jen.Id("carry").Op("*").Add(runtimeName("Carry"))).Block(stack...),
	}
}

func (w *stepWriter) extend(a *plan.Extend) []jen.Code {
	starts := jen.Nil()
	if a.Starts != nil {
		starts = runtimeName("Elements").Types(jen.Int64()).Call(w.address(*a.Starts), w.sizes.index(a.Starts.Count()))
	}
	capacity := w.plan.States[a.State].InputCapacity.Atom()
	statement := w.sizes.field(capacity).Op("=").Add(frame("ExtendState")).Call(jen.Lit(a.State), w.sizes.checked(a.Length), starts)
	w.sizes.changed(capacity)
	return append(w.derive(), statement)
}

func (g *generator) declareStream(declare func(doc string, code ...jen.Code)) {
	inputs, outputs := withoutState(g.result.Inputs), withoutState(g.result.Outputs)
	stream := func(method string) *jen.Statement {
		return jen.Func().Params(jen.Id("s").Op("*").Id(g.public("Stream"))).Id(method)
	}
	carry := func(method string) *jen.Statement { return jen.Id("s").Dot("carry").Dot(method) }
	spec := jen.Op("&").Add(g.specName())
	var states []Field
	var copies, feeds []jen.Code
	for _, f := range g.result.Inputs {
		if k := slices.IndexFunc(g.plan.States, func(s plan.State) bool { return s.Input == f.Buffers[0] }); k >= 0 {
			states, feeds = append(states, f), append(feeds, feed(f, "state"))
			copies = append(copies, jen.Id(f.GoName).Op(":").Add(runtimeName("CopyState")).Types(goType(f.Buffers[0].Elem)).
				Call(jen.Op("&").Id("s").Dot("carry"), spec, jen.Lit(k)))
		}
	}
	step := exchange(inputs, outputs,
		[]jen.Code{g.feedRandomness(jen.Id("s").Dot("model")), carry("Lend").Call(jen.Id("f")), frame(g.private("readSizes")).Call()},
		carry("Advance").Call(jen.Id("f")))
	if g.plan.Appends != dim.Zero {
		step.prepare = append(step.prepare, frame(g.private("stackStates")).Call(jen.Op("&").Id("s").Dot("carry")))
		step.undo = jen.Defer().Add(carry("Restore")).Call(spec)
	}

	declare("StepInputs is Inputs without the state.", jen.Type().Id(g.public("StepInputs")), g.inputsStruct(inputs))
	declare("StepOutputs is Outputs without the state.", jen.Type().Id(g.public("StepOutputs")), g.structOf(outputs))
	declare("State is what a Stream carries from one step to the next.", jen.Type().Id(g.public("State")), g.structOf(states))
	declare("Stream runs the model step by step, feeding its state back. It belongs to one goroutine\nat a time; many streams may share a Model.",
		jen.Type().Id(g.public("Stream")).Struct(jen.Id("model").Op("*").Id("Model"), jen.Id("carry").Add(runtimeName("Carry"))))
	declare("NewStream returns a stream whose state is zero. An axis that grows starts empty, and other\ndynamic axes are bound by the first step.",
		jen.Func().Params(modelParam()).Id("New"+g.public("Stream")).Params().Op("*").Id(g.public("Stream")).
			Block(jen.Return(jen.Op("&").Id(g.public("Stream")).Values(jen.Id("model").Op(":").Id("m")))))
	declare("Step is Run on the stream's state. A step that fails or is cancelled leaves the stream as it was.",
		stream("Step").Add(g.runSignature("StepInputs", "StepOutputs")).
			Block(g.alone(jen.Id("s").Dot("model"), step)...))
	if g.plan.Program.Batch {
		g.declareStepAll(declare, step)
	}
	declare("Reset returns the stream to its start.", stream("Reset").Params().Block(carry("Reset").Call()))
	declare("Len returns the number of positions in the state that grows, or 0 if none does.",
		stream("Len").Params().Int().Block(jen.Return(carry("Len").Call(spec))))
	declare("Truncate keeps the first n positions, in constant time. It is an error, which changes\nnothing, if there are fewer or if some state cannot be wound back.",
		stream("Truncate").Params(jen.Id("n").Int()).Error().Block(jen.Return(carry("Truncate").Call(spec, jen.Id("n")))))
	declare("Clone returns an independent stream at the same point.", stream("Clone").Params().Op("*").Id(g.public("Stream")).Block(
		jen.Id("clone").Op(":=").Op("&").Id(g.public("Stream")).Values(jen.Id("model").Op(":").Id("s").Dot("model")),
		carry("CopyTo").Call(spec, jen.Op("&").Id("clone").Dot("carry")),
		jen.Return(jen.Id("clone"))))
	declare("State returns a copy of the state. A tensor that the first step has yet to set or shape is\nthe zero Tensor.",
		stream("State").Params().Op("*").Id(g.public("State")).Block(jen.Return(jen.Op("&").Id(g.public("State")).Add(lines(copies...)))))
	declare("SetState replaces the state with a copy of the given one. After an error it is unchanged.",
		stream("SetState").Params(jen.Id("state").Op("*").Id(g.public("State"))).Params(jen.Err().Error()).Block(slices.Concat(
			g.acquire(jen.Id("s").Dot("model"), jen.Qual("context", "Background").Call(), "state"),
			feeds, []jen.Code{carry("Adopt").Call(jen.Id("f")), jen.Return(jen.Nil())})...))
}
