package codegen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// stepsPerFunction keeps functions small enough for Go to inline into, and to compile quickly.
const stepsPerFunction = 50

// stepWriter writes the methods of the frame that make up a run.
type stepWriter struct {
	*generator
	functions []jen.Code
	sizing    []jen.Code            // the methods that only work out and check sizes
	texts     map[*ir.Tensor]string // the variables that hold constant strings
	tables    []jen.Code
	provided  map[*plan.Step]bool // reservations that are made as the run starts
	within    string              // the heading of the step whose inner steps are being written
	unpolled  int                 // estimated cycles since the context was last checked
}

// runFiles writes the steps of every graph, the arithmetic on their sizes, and their launchers.
func (g *generator) runFiles() (steps, sizes, launchers *jen.File) {
	steps, sizes, launchers = g.newFile(), g.newFile(), g.newFile()
	var sizing []jen.Code
	for _, graph := range g.graphs {
		w := &stepWriter{generator: graph, texts: map[*ir.Tensor]string{}, provided: map[*plan.Step]bool{}}
		declareAll(steps, w.declarations())
		sizing = append(sizing, w.sizing...)
	}
	g.declareSites(steps)
	declareAll(launchers, g.launchers.declarations)
	sizes.Add(comment("The extents of the frame that holds a run's memory."))
	sizes.Const().Defs(
		runtimeName("InputCount").Op("=").Lit(g.most(func(g *generator) int { return len(g.plan.Inputs) })),
		runtimeName("OutputCount").Op("=").Lit(g.most(func(g *generator) int { return len(g.plan.Outputs) })),
		runtimeName("SymbolCount").Op("=").Lit(g.most(func(g *generator) int { return len(inputSymbols(g.plan).axes) })),
		runtimeName("SlotCount").Op("=").Lit(g.plan.Slots+g.plan.TextSlots),
		runtimeName("SegmentCount").Op("=").Lit(len(g.weights.segments)),
		runtimeName("StateCount").Op("=").Lit(g.most(func(g *generator) int { return len(g.plan.States) })),
		runtimeName("ShapeInts").Op("=").Lit(g.most(func(g *generator) int { return g.shapeInts })),
		runtimeName("OperandCount").Op("=").Lit(g.launchers.mostOperands),
		runtimeName("ExtentCount").Op("=").Lit(g.launchers.mostExtents),
		runtimeName("Instrumented").Op("=").Lit(g.Instrument),
	)
	sizes.Line().Add(comment("rtSizes holds the sizes that are known only at run time. Those that follow from one are numbered after it."))
	sizes.Type().Add(runtimeName("Sizes")).Struct(g.sizeFields()...)
	declareAll(sizes, sizing)
	return steps, sizes, launchers
}

func declareAll(file *jen.File, declarations []jen.Code) {
	for _, declaration := range declarations {
		file.Line().Add(declaration)
	}
}

// declarations writes the methods of the frame that run the graph, and their tables.
func (w *stepWriter) declarations() []jen.Code {
	symbols, checks := w.bindInputs()
	w.sizing = w.capacityFunctions()
	var body []jen.Code
	if w.Profile {
		body = append(body, jen.If(frame("parent").Op("==").Nil()).Block(lap(jen.Id("stepCount").Op("+").Lit(1)), lap(jen.Id("stepCount"))))
	}
	if blocks := w.inBlocks(); blocks != nil {
		body = append(body, blocks)
	}
	body = append(body, frame("Start").Call(jen.Lit(w.plan.ArenaBytes)))
	sites := w.nextSites(w.plan.AllSteps()...)
	w.meets, body = !sites.isEmpty(), sites.guardedFor(body)
	general := w.plan.General
	if general != nil {
		w.sizes.branch(func() {
			usual := jen.Return(w.sizes.condition(general.Unless, true))
			w.sizing = append(w.sizing, w.frameMethod("hasUsualSizes", "reports whether the inputs' sizes are those that the faster steps presume.").
				Params().Bool().Block(append(w.sizes.flush(), usual)...))
		})
		body = append(body, jen.If(jen.Op("!").Add(frame(w.private("hasUsualSizes"))).Call()).Block(frame(w.private("runGeneral")).Call(), jen.Return()))
	}
	w.sizes.branch(func() { body = append(body, w.version("checkSizes", w.plan.Steps)...) })
	w.sizing = slices.Insert(w.sizing, 0, jen.Code(w.frameMethod("readSizes", "takes the sizes from inputs that have been bound, and works out what follows from them.").
		Params().Block(slices.Concat(symbols, w.sizes.takeSettled(), checks)...)))
	if general != nil {
		steps := append(sites.guardedFor([]jen.Code{frame(w.private("readGeneralSizes")).Call()}), w.version("checkGeneralSizes", general.Steps)...)
		w.functions = append(w.functions, w.frameMethod("runGeneral", "serves unusual shapes: axes of one name that differ, or empty ones.").Params().Block(steps...))
		w.sizing = append(w.sizing, w.frameMethod("readGeneralSizes", "works out the further sizes that unusual shapes need.").Params().Block(w.sizes.takeSettled()...))
	}
	return slices.Concat([]jen.Code{w.frameMethod("run", "computes the outputs.").Params().Block(body...)}, w.functions, w.tables)
}

// frameMethod starts the declaration of the graph's own version of a method of the frame.
func (g *generator) frameMethod(name, doc string) *jen.Statement {
	return comment(g.private(name) + " " + doc).Line().Func().Params(frameParam()).Id(g.private(name))
}

// version writes the usual or the general steps. The guards that they start with go in a method of this name.
func (w *stepWriter) version(checks string, steps []*plan.Step) (code []jen.Code) {
	var guards []jen.Code
	for ; len(steps) > 0 && isGuard(steps[0]); steps = steps[1:] {
		statements, _ := w.step(steps[0])
		guards = append(guards, statements...)
	}
	providedBefore := len(w.provided)
	guards = append(guards, w.foresee(steps)...)
	if guards != nil {
		w.sizing = append(w.sizing, w.frameMethod(checks, "rejects inputs whose sizes the model's nodes, or the memory limit, cannot take.").Params().Block(guards...))
		code = append(code, frame(w.private(checks)).Call())
	}
	if len(w.provided) > providedBefore {
		code = append(code, frame("Provide").Call(jen.Lit(w.plan.Slots)))
	}
	code = w.nextSites(steps...).guardedFor(code)
	rest, _ := w.block(steps)
	return append(code, rest...)
}

func isGuard(step *plan.Step) bool {
	_, ok := step.Action.(*plan.Guard)
	return ok
}

// derive returns what works out the sizes that the expressions made since its last call need.
func (w *stepWriter) derive() []jen.Code {
	const mostInline = 2
	assignments := w.sizes.flush()
	if len(assignments) <= mostInline {
		return assignments
	}
	name := "deriveSizes" + strconv.Itoa(len(w.sizing)+1)
	w.sizing = append(w.sizing, w.frameMethod(name, "works out sizes that follow from what the run has found.").Params().Block(assignments...))
	return []jen.Code{frame(w.private(name)).Call()}
}

// block writes steps, in functions of their own if they are many, and returns how many it left inline.
func (w *stepWriter) block(steps []*plan.Step) (code []jen.Code, inline int) {
	var calls, plain []jen.Code // plain is the statements since the last step that has a site
	var nodes []ir.Origin
	sites, ownSites := w.nextSites(steps...), w.nextSites()
	flush := func() { code, plain = append(code, sites.guardedFor(plain)...), nil }
	split := func() {
		flush()
		name := w.private("steps" + strconv.Itoa(len(w.functions)+1))
		w.functions = append(w.functions, jen.Func().Params(frameParam()).Id(name).Params().Block(code...))
		call := frame(name).Call()
		if nodes != nil {
			call.Add(comment(originText(nodes[0]) + " to " + originText(nodes[len(nodes)-1])))
		}
		if ownSites.last = len(w.sites); !sites.isEmpty() {
			call = jen.If(ownSites.call("Reaches")).Block(call)
		}
		calls = append(calls, call)
		code, nodes, inline, ownSites = nil, nil, 0, w.nextSites()
	}
	previous := w.within
	for _, step := range steps {
		if w.provided[step] {
			continue
		}
		if inline >= stepsPerFunction {
			split()
			previous = ""
		}
		into := &plain
		if !sites.isEmpty() && !w.nextSites(step).isEmpty() {
			flush()
			into, previous = &code, ""
		}
		statements, count := w.step(step)
		// A step's reservations, guards and work make one paragraph.
		if heading := w.heading(step); heading != previous {
			if len(*into) > 0 {
				*into = append(*into, jen.Empty())
			}
			previous = heading
			if heading != "" {
				*into = append(*into, comment(heading))
			}
		}
		*into = append(*into, statements...)
		nodes = append(nodes, step.Origins...)
		inline += count
	}
	if calls == nil {
		flush()
		return code, inline
	}
	split()
	return calls, len(calls)
}

// heading lists the ONNX nodes that a step stands for.
func (w *stepWriter) heading(step *plan.Step) string {
	const width, most = 100, 24
	var text []string
	for i, origin := range step.Origins[:min(len(step.Origins), most)] {
		if name, last := originText(origin), len(text)-1; i > 0 && len(text[last])+len(name) < width {
			text[last] += ", " + name
		} else {
			text = append(text, name)
		}
	}
	if len(step.Origins) > most {
		text[len(text)-1] += fmt.Sprintf(" and %d more", len(step.Origins)-most)
	}
	return strings.Join(text, ",\n")
}

func (w *stepWriter) step(step *plan.Step) (code []jen.Code, count int) {
	who := culprit(step.Origins)
	switch a := step.Action.(type) {
	case *plan.If:
		return w.branch(a)
	case *plan.Loop:
		return w.loop(a)
	case *plan.Meet:
		return w.meet(step, a)
	case *plan.Bind:
		return w.bind(who, a.Symbols, w.sizes.list(a.Values, w.sizes.checked), a.Values), 1
	case *plan.Read:
		value := jen.Op("*").Parens(jen.Op("*").Add(goType(a.Src.Elem))).Call(w.address(a.Src))
		if a.Src.Elem == ir.Bool {
			value = runtimeName("OneIf").Call(value)
		}
		return w.bind(who, []dim.Dim{a.Symbol}, []jen.Code{value}, nil), 1
	case *plan.Guard:
		args := append([]jen.Code{who, stringLiteral(a.Message)}, w.sizes.list(a.Args, w.sizes.wide)...)
		code = []jen.Code{jen.If(w.sizes.condition(a.Cond, false)).Block(frame("Reject").Call(args...))}
	case *plan.Reserve:
		code = []jen.Code{w.reserve(who, a)}
	case *plan.Extend:
		return w.extend(a), 1
	case *plan.Store:
		code = []jen.Code{w.store(a)}
	case *plan.Launch:
		code = w.work(step, a.Kernel, onItsTiers(a, w.launch(who, a)), launchCycles(a))
	case *plan.Call:
		code = w.work(step, string(a.Func), w.call(who, step, a), engine.CallCycles)
	case *plan.Custom:
		code = []jen.Code{frame("Poll").Call(), w.custom(who, a)}
	case *plan.Collect:
		code = []jen.Code{w.collect(a)}
	case *plan.Copy:
		code = w.work(step, "CopyStrided", w.copy(who, a), copyCycles(a))
	}
	return append(w.derive(), code...), 1
}

// work surrounds a statement that takes time with its shapes and, when one is due, a look at the context.
func (w *stepWriter) work(step *plan.Step, name string, statement jen.Code, cycles int) []jen.Code {
	info := StepInfo{Kernel: name, Shapes: w.operandsText(step.Operands(), w.sizes.shapeText), Nodes: step.Origins}
	code := []jen.Code{comment(w.operandsText(step.Operands(), w.sizes.fieldsText)), statement}
	w.unpolled += cycles
	if w.unpolled > engine.CallCycles {
		code = append([]jen.Code{frame("Poll").Call()}, code...)
		w.unpolled = cycles
	}
	if w.Profile {
		code = append(code, lap(jen.Lit(len(w.result.Steps))))
	}
	w.result.Steps = append(w.result.Steps, info)
	return code
}

func lap(step jen.Code) jen.Code { return jen.Id("stopwatch").Dot("Lap").Call(step) }

func (w *stepWriter) operandsText(operands []kernel.Operand, shapeText func([]dim.Dim) string) string {
	const most = 8
	var texts []string
	for _, o := range operands[:min(len(operands), most)] {
		texts = append(texts, o.Elem.String()+shapeText(o.Shape))
	}
	if len(operands) > most {
		texts = append(texts, "...")
	}
	return strings.Join(texts, ", ")
}

// bind assigns symbols. A size is checked unless known, if given, proves it valid.
func (w *stepWriter) bind(who jen.Code, symbols []dim.Dim, values []jen.Code, known []dim.Dim) []jen.Code {
	var targets, sources []jen.Code
	for i, symbol := range symbols {
		valid := symbol.Atom().Kind != dim.KindSize
		if known != nil {
			if known[i] == symbol {
				continue
			}
			lo, hi := known[i].Bounds()
			valid = valid || lo >= 0 && hi <= dim.MaxSize
		}
		if !valid {
			values[i] = frame("CheckSize").Call(who, values[i])
		}
		targets, sources = append(targets, w.sizes.field(symbol.Atom())), append(sources, values[i])
		w.sizes.changed(symbol.Atom())
	}
	if targets == nil {
		return w.derive()
	}
	return append(w.derive(), jen.List(targets...).Op("=").List(sources...))
}

func (w *stepWriter) branch(a *plan.If) ([]jen.Code, int) {
	sites, cond := w.nextSites(slices.Concat(a.Then, a.Else)...), w.sizes.condition(a.Cond, true)
	if !sites.isEmpty() {
		cond = isRunning().Op("&&").Add(cond).Op("||").Add(w.nextSites(a.Then...).call("Seeks"))
	}
	statement := jen.If(cond)
	code, total := sites.guardedFor(w.derive()), 1
	before, after := w.unpolled, 0
	for i, steps := range [][]*plan.Step{a.Then, a.Else} {
		w.unpolled = before
		w.sizes.branch(func() {
			own := w.nextSites(steps...)
			body, count := w.block(steps)
			total += count
			switch {
			case i == 0:
				statement.Block(body...)
			case len(body) == 0:
			case sites.isEmpty():
				statement.Else().Block(body...)
			default:
				statement.Else().If(own.call("Reaches")).Block(body...)
			}
		})
		after = max(after, w.unpolled)
	}
	w.unpolled = after
	return append(code, statement), total
}

func (w *stepWriter) loop(a *plan.Loop) ([]jen.Code, int) {
	plan.Walk(a.Body, func(step *plan.Step) {
		for _, symbol := range step.Assigns() {
			w.sizes.changed(symbol.Atom())
		}
	})
	var code []jen.Code
	total, sites := 1, w.nextSites(a.Body...)
	w.sizes.branch(func() {
		exit := jen.If(w.sizes.condition(a.Cond, false)).Block(jen.Break())
		code = append(sites.guardedFor(append(w.derive(), exit, frame("Poll").Call())), jen.Empty())
		w.unpolled = 0
		body, count := w.block(a.Body)
		code = append(code, body...)
		total += count
	})
	w.unpolled = engine.CallCycles
	if !sites.isEmpty() {
		return []jen.Code{jen.For(sites.call("Reaches")).Block(code...)}, total
	}
	return []jen.Code{jen.For().Block(code...)}, total
}
