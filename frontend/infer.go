package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Facts is what lowering reveals about a model's values, by name.
type Facts struct {
	// Values has each tensor of known rank as a value of a scratch program, from which its
	// type, its constant elements or its elements as sizes can be had.
	Values map[string]*ir.Value
	// Rejected says, for the outputs of a known operator, why it could not be lowered.
	Rejected map[string]error
	// InputDims has the declared name, or "", of each symbol for an axis of an input. Every
	// axis has its own symbol, because one name may stand for different sizes.
	InputDims map[dim.Dim]string
}

// Infer lowers as much of a model as it can. What an unknown or rejected operator gives has
// the declared type and rank but unknown sizes, or else is unknown, as is all that follows
// from it. No name may be defined in two graphs of the model.
func Infer(model *onnx.Model) (*Facts, error) {
	model, err := model.InlineFunctions()
	if err != nil {
		return nil, err
	}
	facts := &Facts{map[string]*ir.Value{}, map[string]error{}, map[dim.Dim]string{}}
	f := inference{Facts: facts, Builder: ir.NewProgram(), scope: &scope{values: map[string]lowering.Value{}}}
	for _, in := range model.Graph.RunInputs() {
		t, ok := f.openType(in.Type)
		if !ok {
			continue
		}
		for i, d := range in.Type.Shape {
			if d.Size >= 0 {
				t.Shape[i] = dim.Of(d.Size)
			} else {
				facts.InputDims[t.Shape[i]] = d.Name
			}
		}
		f.declare(in.Name, t)
	}
	f.graph(model.Graph)
	return facts, nil
}

// inference is the state of Infer within one graph.
type inference struct {
	*Facts
	*ir.Builder
	scope *scope
	loops int // around the graph
}

func (f inference) nested() inference {
	return inference{f.Facts, f.Nested(), &scope{outer: f.scope, values: map[string]lowering.Value{}}, f.loops}
}

func (f inference) set(name string, v *ir.Value) {
	if name != "" && v != nil {
		f.scope.values[name], f.Values[name] = lowering.Tensor{Value: v}, v
	}
}

// declare makes name a value of which only the type is known.
func (f inference) declare(name string, t ir.Type) { f.set(name, f.Region.NewParam(t)) }

// openType returns a declared type with a new symbol for every size.
func (f inference) openType(declared *onnx.Type) (ir.Type, bool) {
	if declared == nil || declared.Kind != onnx.KindTensor || !declared.HasShape || declared.Elem.Storage() == ir.Invalid {
		return ir.Type{}, false
	}
	t := ir.Type{Elem: declared.Elem}
	for range declared.Shape {
		t.Shape = append(t.Shape, f.Program.NewSize())
	}
	return t, true
}

// graph infers g, whose inputs are set, and returns its outputs: nil where unknown.
func (f inference) graph(g *onnx.Graph) []*ir.Value {
	for _, init := range g.Initializers {
		f.set(init.Name, f.Const(init.Tensor))
	}
	declared := map[string]*onnx.Type{}
	for _, v := range slices.Concat(g.ValueInfo, g.Outputs) {
		declared[v.Name] = v.Type
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs { // a loop body is inferred more than once
			delete(f.Values, name)
			delete(f.Rejected, name)
		}
		switch {
		case n.Domain == "" && n.OpType == "If":
			f.branches(n)
		case n.Domain == "" && (n.OpType == "Loop" || n.OpType == "Scan"):
			f.loop(n)
		case !Supports(n) || f.lower(n) != nil:
			for _, name := range n.Outputs {
				if t, ok := f.openType(declared[name]); ok {
					f.declare(name, t)
				}
			}
		}
	}
	outputs := make([]*ir.Value, len(g.Outputs))
	for i, out := range g.Outputs {
		outputs[i] = f.Values[out.Name]
	}
	return outputs
}

// lower infers a known operator, if its inputs are known.
func (f inference) lower(n *onnx.Node) error {
	if slices.ContainsFunc(n.Reads(), func(name string) bool { return f.scope.lookup(name) == nil }) {
		return nil
	}
	// A result whose rank depends on the run stays unknown.
	err := attempt(func() { blame(f.Program, n, func() { catchUndecided(func() { f.scope.lowerNode(f.Builder, n) }) }) })
	for _, name := range n.Outputs {
		if t, ok := f.scope.values[name].(lowering.Tensor); ok && err == nil {
			f.Values[name] = t.Value
		} else if err != nil && name != "" {
			delete(f.scope.values, name)
			f.Rejected[name] = err
		}
	}
	return err
}

func subgraph(n *onnx.Node, name string) *onnx.Graph {
	if a := n.Attr(name); a != nil {
		return a.Graph
	}
	return nil
}

func (f inference) branches(n *onnx.Node) {
	yes, no := subgraph(n, "then_branch"), subgraph(n, "else_branch")
	if yes == nil || no == nil || len(n.Inputs) != 1 || len(yes.Outputs) != len(n.Outputs) || len(no.Outputs) != len(n.Outputs) {
		return
	}
	if condition := f.Values[n.Inputs[0]]; condition != nil && condition.Elem == ir.Bool {
		if known, ok := condition.Symbolic(); ok && len(known) == 1 && known[0].IsConst() {
			taken := yes
			if known[0] == dim.Zero {
				taken = no
			}
			for i, v := range f.graph(taken) {
				f.set(n.Outputs[i], v)
			}
			return
		}
	}
	first, second := f.nested().graph(yes), f.nested().graph(no)
	for i, name := range n.Outputs {
		if first[i] != nil && second[i] != nil && first[i].Elem == second[i].Elem && first[i].Rank() == second[i].Rank() {
			f.declare(name, f.join(first[i].Type, second[i].Type))
		}
	}
}

// join returns a type that covers two of one rank.
func (f inference) join(a, b ir.Type) ir.Type {
	for axis, d := range b.Shape {
		if a.Shape[axis] != d {
			a.Shape = ir.WithDim(a.Shape, axis, f.Program.NewSize())
		}
	}
	return a
}

// maxLoopInference is how deep in loops types are inferred, since each level multiplies the work.
const maxLoopInference = 4

// loop infers a Loop or a Scan: it opens the sizes of the carried values until the body keeps them.
func (f inference) loop(n *onnx.Node) {
	body := subgraph(n, "body")
	if body == nil || f.loops >= maxLoopInference {
		return
	}
	shape, ok := f.loopShape(n, body)
	if !ok {
		return
	}
	outerSymbols := f.Program.Symbols
	var results []*ir.Value
	for settled := false; !settled; {
		inner := f.nested()
		inner.loops++
		for i, in := range body.Inputs {
			delete(f.Values, in.Name)
			if t := shape.params[i]; t != nil {
				inner.declare(in.Name, *t)
			}
		}
		results, settled = inner.graph(body)[shape.firstResult:], true
		for i := range shape.carried {
			settled = f.widen(&shape.params[shape.firstParam+i], results[i], outerSymbols) && settled
		}
	}
	for i, name := range n.Outputs {
		switch {
		case i < shape.carried && shape.params[shape.firstParam+i] != nil:
			f.declare(name, f.leave(*shape.params[shape.firstParam+i], outerSymbols))
		case i >= shape.carried && results[i] != nil:
			t := f.leave(results[i].Type, outerSymbols)
			if axis, ok := scanAxis(n, "scan_output_axes", i-shape.carried, t.Rank()+1); ok {
				f.declare(name, ir.TypeOf(t.Elem, slices.Insert(t.Shape, axis, shape.count)...))
			}
		}
	}
}

// loopShape is what a Loop and a Scan have in common.
type loopShape struct {
	params                  []*ir.Type // of the body; nil where unknown
	firstParam, firstResult int        // where the carried values start in the body's inputs and outputs
	carried                 int
	count                   dim.Dim // of iterations
}

func (f inference) loopShape(n *onnx.Node, body *onnx.Graph) (loopShape, bool) {
	shape := loopShape{params: make([]*ir.Type, len(n.Inputs)), count: f.Program.NewSize()}
	for i, name := range n.Inputs {
		if v := f.Values[name]; v != nil {
			shape.params[i] = &v.Type
		}
	}
	scanned := n.Attr("num_scan_inputs")
	switch {
	case n.OpType == "Loop":
		shape.firstParam, shape.firstResult, shape.carried = 2, 1, len(n.Inputs)-2
	case scanned != nil && scanned.Int > 0 && n.Opset >= 9:
		shape.carried = len(n.Inputs) - int(scanned.Int)
	default:
		return shape, false
	}
	if shape.carried < 0 || len(body.Inputs) != len(n.Inputs) || len(body.Outputs) < shape.firstResult+max(shape.carried, len(n.Outputs)) {
		return shape, false
	}
	for i, elem := range []ir.DType{ir.Int64, ir.Bool}[:shape.firstParam] {
		shape.params[i] = &ir.Type{Elem: elem}
		if declared := body.Inputs[i].Type; declared != nil && len(declared.Shape) == 1 {
			shape.params[i].Shape = []dim.Dim{dim.One}
		}
	}
	for i, t := range shape.params[shape.firstParam+shape.carried:] {
		if t == nil {
			continue
		}
		axis, ok := scanAxis(n, "scan_input_axes", i, t.Rank())
		if !ok {
			return shape, false
		}
		shape.count = t.Shape[axis]
		shape.params[shape.carried+i] = &ir.Type{Elem: t.Elem, Shape: slices.Delete(slices.Clone(t.Shape), axis, axis+1)}
	}
	return shape, true
}

func scanAxis(n *onnx.Node, attr string, i, rank int) (int, bool) {
	axis := int64(0)
	if a := n.Attr(attr); a != nil && i < len(a.Ints) {
		axis = a.Ints[i]
	}
	if axis < 0 {
		axis += int64(rank)
	}
	return int(axis), 0 <= axis && axis < int64(rank)
}

// widen makes a carried type cover the body's result too, and reports whether it already did.
// Symbols from outerSymbols on belong to the loop, and may change in every iteration.
func (f inference) widen(carried **ir.Type, result *ir.Value, outerSymbols int) bool {
	t := *carried
	if t == nil {
		return true
	}
	if result == nil || result.Elem != t.Elem || result.Rank() != t.Rank() {
		*carried = nil
		return false
	}
	for axis, d := range t.Shape {
		if d != result.Shape[axis] && d.LastSymbol() < outerSymbols {
			*carried = &ir.Type{Elem: t.Elem, Shape: ir.WithDim((*carried).Shape, axis, f.Program.NewSize())}
		}
	}
	return *carried == t
}

// leave returns a type of the loop's body as it is seen from outside.
func (f inference) leave(t ir.Type, outerSymbols int) ir.Type {
	t.Shape = slices.Clone(t.Shape)
	for axis, d := range t.Shape {
		if d.LastSymbol() >= outerSymbols {
			t.Shape[axis] = f.Program.NewSize()
		}
	}
	return t
}
