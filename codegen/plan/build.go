package plan

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// maxStaticBytes is the largest buffer in the arena. A larger one is reserved when it is
// reached, so that a run that does not get there is not refused for it.
const maxStaticBytes = 1 << 28

// Build plans a program, which it uses up.
func Build(program *ir.Program) (*Plan, error) { return NewShared().Build(program) }

// Build plans one more program of a package.
func (s *Shared) Build(program *ir.Program) (*Plan, error) {
	p := &planner{
		Plan:        &Plan{Shared: s, Program: program},
		operands:    map[*ir.Value]kernel.Operand{},
		homes:       map[*ir.Value]kernel.Operand{},
		growths:     map[*ir.Value]*growth{},
		overwriters: map[*ir.Node]bool{},
		reserved:    map[*kernel.Buffer]bool{},
	}
	if err := ir.Catch(p.build); err != nil {
		return nil, fmt.Errorf("planning memory: %w", err)
	}
	return p.Plan, nil
}

type planner struct {
	*Plan
	users       map[*ir.Value][]*ir.Node
	operands    map[*ir.Value]kernel.Operand // where each value computed so far lies
	homes       map[*ir.Value]kernel.Operand // where a value is to be written
	growths     map[*ir.Value]*growth        // of the values that are appended to in place
	delivered   map[*ir.Value]*kernel.Buffer // the outputs that the arms of an If write themselves
	overwriters map[*ir.Node]bool            // the nodes that overwrite a carried value in place
	reserved    map[*kernel.Buffer]bool
	stacking    bool // the steps are those of a Meet's Product
	vector      bool // the program has vector kernels, so copies may be some too

	steps   []*Step  // of the block under way
	scope   scope    // of the region under way
	current *ir.Node // that the next steps are for; may be nil
}

func (p *planner) build() {
	usual := p.Program
	for _, version := range usual.Versions() {
		kernel.ExpandComposites(version)
		usual.Symbols = max(usual.Symbols, version.Symbols)
	}
	p.Inputs, p.Outputs = portsOf(usual)
	if usual.General != nil {
		p.General = &General{Unless: usual.General.Unless}
		p.General.Inputs, p.General.Outputs = portsOf(usual.General.Program)
	}
	p.findStates()
	p.Steps = p.program(usual, p.Inputs, p.Outputs)
	if p.General != nil {
		p.General.Steps = p.program(usual.General.Program, p.General.Inputs, p.General.Outputs)
	}
	p.Symbols = usual.Symbols
	p.nameSymbols()
	p.nameKernels()
	p.placeWeights()
	p.placeBuffers()
}

func portsOf(program *ir.Program) (inputs, outputs []*kernel.Buffer) {
	for i, v := range program.Body.Params {
		inputs = append(inputs, &kernel.Buffer{Kind: kernel.Input, Elem: v.Elem, Shape: v.Shape, Place: i})
	}
	for i, v := range program.Body.Results {
		outputs = append(outputs, &kernel.Buffer{Kind: kernel.Output, Elem: v.Elem, Shape: v.Shape, Place: i})
	}
	return inputs, outputs
}

// program returns the steps of one version of the program.
func (p *planner) program(version *ir.Program, inputs, outputs []*kernel.Buffer) []*Step {
	p.users, p.vector = version.Users(), version.Vectorised
	body := version.Body
	body.Walk(func(n *ir.Node) { p.vector = p.vector || isVector(n.Op) })
	for i, v := range body.Params {
		p.operands[v] = p.port(inputs[i])
	}
	var results []kernel.Operand
	for i, output := range outputs {
		results = append(results, p.destination(body, body.Results[i], output))
	}
	return withoutIdleMeetings(p.block(func() {
		for _, v := range body.Params {
			p.widenForOtherReaders(v)
		}
		p.region(body, results)
		for i, v := range body.Results {
			p.originate(v)
			p.deliver(results[i], v)
		}
	}))
}

func isVector(op ir.Op) bool {
	switch op.(type) {
	case *ir.Map, kernel.Generator:
		return true
	}
	return false
}

func (p *planner) add(action Action) { p.steps = append(p.steps, p.step(action)) }

func (p *planner) step(action Action) *Step {
	s := &Step{Action: action, Node: p.current}
	if s.Node != nil {
		s.Origins = s.Node.Origins
	}
	return s
}

// originate attributes the next steps to the node that makes v.
func (p *planner) originate(v *ir.Value) { p.current = v.Node }

// block returns the steps that fill adds.
func (p *planner) block(fill func()) []*Step {
	outer, current := p.steps, p.current
	p.steps = nil
	fill()
	inner := p.steps
	p.steps, p.current = outer, current
	return inner
}

// region plans r's nodes. Its results are written straight to destinations where possible.
func (p *planner) region(r *ir.Region, destinations []kernel.Operand) {
	if len(p.scope.tenants) > 0 {
		postponeScatters(r)
	}
	hoistGuards(r)
	if len(p.scope.tenants) > 0 {
		p.scope.lastRead = lastReads(r)
	}
	p.assignHomes(r, destinations)
	for i, n := range r.Nodes {
		p.current, p.scope.at = n, i
		if !p.scatterInPlace(n) {
			p.node(n)
		}
		p.noteTenants(n.Outputs)
	}
}

func (p *planner) node(n *ir.Node) {
	inputs := make([]kernel.Operand, len(n.Inputs))
	for i, v := range n.Inputs {
		inputs[i] = p.operands[v]
	}
	switch op := n.Op.(type) {
	case *ir.Const:
		p.operands[n.Output()] = kernel.Weights(op.Tensor)
	case *ir.Dims:
		p.add(&Store{p.outputs(n)[0], op.Elems})
	case *ir.ReadDim:
		p.add(&Read{n.Defines[0], inputs[0]})
	case *ir.Guard:
		p.add(&Guard{op})
	case *ir.View, *ir.Reshape, *ir.Dense:
		p.operands[n.Output()] = p.alias(n, inputs[0])
	case *ir.Concat:
		if g := p.growths[n.Output()]; g != nil {
			p.appendInPlace(n, g, inputs)
			break
		}
		for i, part := range parts(n, p.outputs(n)[0]) {
			p.copyPart(part, inputs[i])
		}
	case *ir.Pad:
		p.pad(n, op, inputs)
	case *ir.Custom:
		p.custom(n, op, inputs)
	case *ir.If:
		p.branch(n)
	case *ir.Loop:
		p.loop(n, op)
	case *ir.Map:
		if outputs := p.outputs(n); !allEmpty(outputs) {
			p.launchMap(op, inputs, outputs)
		}
	case kernel.Generator:
		if outputs := p.outputs(n); !allEmpty(outputs) {
			p.generate(op, inputs, outputs)
		}
	case ir.Library:
		if part, ok := p.overwrittenPart(n); ok {
			p.copy(part, inputs[1])
			p.operands[n.Output()] = inputs[0]
			break
		}
		if p.appendToState(n, inputs) {
			break
		}
		for i := range inputs {
			inputs[i] = p.dense(inputs[i])
		}
		p.add(&Call{op.Call(n), append(p.outputs(n), inputs...)})
	default:
		ir.Failf("nothing runs the operation %s", op.Name())
	}
}

func allEmpty(operands []kernel.Operand) bool {
	return !slices.ContainsFunc(operands, func(o kernel.Operand) bool { return o.Count() != dim.Zero })
}

// alias returns where the output of a View, Reshape or Dense lies: within its input, or else within a copy of that.
func (p *planner) alias(n *ir.Node, input kernel.Operand) kernel.Operand {
	if view, ok := n.Op.(*ir.View); ok {
		return input.View(view, n.Output().Shape)
	}
	layouts := ir.Layouts{Placed: func(v *ir.Value) []dim.Dim { return p.operands[v].Strides }}
	if layouts.NeedsCopy(n) {
		input = p.dense(input)
	}
	input.Type, input.Strides = n.Output().Type, layouts.Strides(n.Output())
	return input
}

// outputs finds and reserves the memory of n's outputs.
func (p *planner) outputs(n *ir.Node) []kernel.Operand {
	outputs := make([]kernel.Operand, len(n.Outputs))
	for i, v := range n.Outputs {
		outputs[i] = p.home(v)
		p.reserve(outputs[i].Buffer)
		p.operands[v] = outputs[i]
	}
	return outputs
}

// home returns where v is to be written: in a buffer of its own unless it has been given a place.
func (p *planner) home(v *ir.Value) kernel.Operand {
	if _, ok := p.homes[v]; !ok {
		p.homes[v] = temp(v.Type)
	}
	return p.homes[v]
}

func temp(t ir.Type) kernel.Operand { return kernel.Temp(t.Elem, t.Shape...) }

// reserve makes room for a buffer, the first time that it is asked.
func (p *planner) reserve(buffer *kernel.Buffer) {
	if !p.reserved[buffer] {
		p.reserveAgain(buffer)
	}
}

func (p *planner) reserveAgain(buffer *kernel.Buffer) {
	if _, ok := p.extended[buffer]; ok {
		p.reserveExtended(buffer, nil)
		return
	}
	p.reserved[buffer] = true
	count, _ := ir.TypeOf(buffer.Elem, buffer.Shape...).StaticCount()
	if buffer.Kind == kernel.Static && (count > maxStaticBytes/buffer.Elem.Size() || p.stacking) {
		buffer.Kind = kernel.Slot
	}
	switch buffer.Kind {
	case kernel.Slot, kernel.TextSlot, kernel.Output:
		p.add(&Reserve{Buffer: buffer})
	}
}

// hoistGuards moves each guard up to where its symbols are bound. Bad shapes then fail
// before any work, and every size is valid by the time that a buffer is reserved early.
func hoistGuards(r *ir.Region) {
	boundAfter := bindings(r)
	waiting := make([][]*ir.Node, len(r.Nodes)+1)
	for _, n := range r.Nodes {
		if _, ok := n.Op.(*ir.Guard); ok {
			at := boundAfter(ir.DimsOf(n.Op)...)
			waiting[at] = append(waiting[at], n)
		}
	}
	nodes := waiting[0]
	for i, n := range r.Nodes {
		if _, ok := n.Op.(*ir.Guard); !ok {
			nodes = append(append(nodes, n), waiting[i+1]...)
		}
	}
	r.Nodes = nodes
}

// bindings returns a function that tells how many of r's nodes must run before dims have values.
func bindings(r *ir.Region) func(dims ...dim.Dim) int {
	after := map[dim.Dim]int{}
	for i, n := range r.Nodes {
		for _, symbol := range n.Defines {
			after[symbol] = i + 1
		}
	}
	return dim.NewRanking(func(symbol dim.Dim) int { return after[symbol] }).Highest
}
