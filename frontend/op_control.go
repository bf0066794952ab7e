package frontend

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// controlOperators are those that hold graphs. They look operators up themselves, so a
// variable that listed them would depend on its own value.
func controlOperators() []operator {
	return []operator{
		{"If", 1, lowerIf},
		{"Loop", 1, lowerLoop},
		{"Scan", 8, lowerScan},
		{"SequenceMap", 17, lowerSequenceMap},
	}
}

func tensorsOf(values []value, what string) []*ir.Value {
	xs := make([]*ir.Value, len(values))
	for i, v := range values {
		t, ok := v.(tensor)
		if !ok {
			ir.Failf("%s is %s, but must be a tensor", what, describeValue(v))
		}
		xs[i] = t.Value
	}
	return xs
}

// valuesFrom returns the inputs from one on, all of which are required.
func (n *node) valuesFrom(first int) []value {
	var values []value
	for i := first; i < len(n.inputs); i++ {
		values = append(values, n.value(i))
	}
	return values
}

func lowerLoop(n *node) {
	body, carried := n.graph("body"), n.valuesFrom(2)
	declared := body.RunInputs()
	if len(declared) != 2+len(carried) || len(body.Outputs) < 1+len(carried) {
		ir.Failf("the body has %d inputs and %d outputs, which does not fit %d carried values", len(declared), len(body.Outputs), len(carried))
	}
	limit, proceed := n.DimScalar(dim.Of(math.MaxInt64)), n.Scalar(ir.Bool, 1)
	if n.has(0) {
		limit = scalarOf(n.Builder, n.inputs[0], ir.Int64, "the trip count")
	}
	if n.has(1) {
		proceed = scalarOf(n.Builder, n.inputs[1], ir.Bool, "the condition")
	}
	n.give(loop(n.Builder, limit, proceed, carried, func(b *ir.Builder, iteration *ir.Value, carried []value) (*ir.Value, []value) {
		yes := b.Scalar(ir.Bool, 1)
		inputs := []value{asDeclared(b, iteration, declared[0]), asDeclared(b, yes, declared[1])}
		results := n.scope.lowerGraph(b, body, append(inputs, carried...))
		if n.has(0) && !n.has(1) {
			return yes, results[1:] // a plain counted loop ignores the body's condition
		}
		return scalarOf(b, results[0], ir.Bool, "the body's condition"), results[1:]
	})...)
}

// asDeclared gives a loop's own scalar the shape [1] if the body asks for that.
func asDeclared(b *ir.Builder, scalar *ir.Value, declared *onnx.ValueInfo) value {
	if declared.Type != nil && len(declared.Type.Shape) == 1 {
		return tensor{b.Unsqueeze(scalar, 0)}
	}
	return tensor{scalar}
}

// scanner is a Scan's body with its attributes. Each list has an entry for every scanned input or output.
type scanner struct {
	n                               *node
	body                            *onnx.Graph
	backwardInputs, backwardOutputs []int
}

// perScan returns a list attribute with one entry for each of count tensors, 0 by default.
func (n *node) perScan(name string, count int) []int {
	entries := n.ints(name)
	if len(entries) == 0 {
		return make([]int, count)
	}
	if len(entries) != count {
		ir.Failf("attribute %q has %d entries, but must have %d", name, len(entries), count)
	}
	return entries
}

func lowerScan(n *node) {
	n.need("num_scan_inputs")
	first := 0
	if n.opset < 9 {
		first = 1
	}
	body, inputs, scans := n.graph("body"), tensorsOf(n.valuesFrom(first), "an input"), n.int("num_scan_inputs", 0)
	if scans < 1 || scans > len(inputs) || len(body.Outputs) < len(inputs)-scans {
		ir.Failf("num_scan_inputs is %d, which does not fit %d inputs and the body's %d outputs", scans, len(inputs), len(body.Outputs))
	}
	states, xs := inputs[:len(inputs)-scans], inputs[len(inputs)-scans:]
	stacks := len(body.Outputs) - len(states)
	if n.opset < 9 {
		n.out(scanner{n, body, n.perScan("directions", scans), make([]int, stacks)}.scanBatch(states, xs)...)
		return
	}
	for i, axis := range n.perScan("scan_input_axes", scans) {
		xs[i] = n.MoveAxis(xs[i], axis, 0)
	}
	s := scanner{n, body, n.perScan("scan_input_directions", scans), n.perScan("scan_output_directions", stacks)}
	outputs := s.scan(n.Builder, states, xs)
	for i, axis := range n.perScan("scan_output_axes", stacks) {
		outputs[len(states)+i] = n.MoveAxis(outputs[len(states)+i], 0, axis)
	}
	n.out(outputs...)
}

// scan runs the body along the first axis of xs, and returns the last states and the stacked outputs.
func (s scanner) scan(b *ir.Builder, states, xs []*ir.Value) []*ir.Value {
	length := xs[0].Shape[0]
	for _, x := range xs {
		length = b.Unify(length, x.Shape[0], "the scanned inputs have lengths %d and %d")
	}
	oriented := func(b *ir.Builder, x *ir.Value, backward int) *ir.Value {
		if backward == 0 {
			return x
		}
		return b.SliceStep(x, 0, length.Plus(-1), length, dim.Of(-1))
	}
	outputs := tensorsOf(repeat(b, length, collectAll(nil, states), func(b *ir.Builder, index dim.Dim, inputs []value) []value {
		for i, x := range xs {
			inputs = append(inputs, tensor{b.Index(oriented(b, x, s.backwardInputs[i]), 0, index)})
		}
		return s.n.scope.lowerGraph(b, s.body, inputs)
	}), "a state")
	for i, backward := range s.backwardOutputs {
		outputs[len(states)+i] = oriented(b, outputs[len(states)+i], backward)
	}
	return outputs
}

// scanBatch is the Scan of opset 8, where everything has a batch axis and each row its own length.
func (s scanner) scanBatch(states, xs []*ir.Value) []*ir.Value {
	n := s.n
	batch, longest := xs[0].Shape[0], xs[0].Shape[ir.Axis(1, xs[0].Rank())]
	for _, x := range slices.Concat(states, xs) {
		n.Unify(batch, x.Shape[ir.Axis(0, x.Rank())], "the inputs have batch sizes %d and %d")
	}
	for _, x := range xs {
		n.Unify(longest, x.Shape[ir.Axis(1, x.Rank())], "the scanned inputs have lengths %d and %d")
	}
	return tensorsOf(repeat(n.Builder, batch, nil, func(b *ir.Builder, row dim.Dim, _ []value) []value {
		length := longest
		if n.has(0) {
			length = b.ReadSize(b.Index(b.Conform(n.in(0), []dim.Dim{batch}, "sequence_lens"), 0, row))
			b.Require(b.Facts().LessEqual(length, longest), "a sequence length of %d exceeds the inputs' %d", length, longest)
		}
		var rowStates, rowInputs []*ir.Value
		for _, x := range states {
			rowStates = append(rowStates, b.Index(x, 0, row))
		}
		for _, x := range xs {
			rowInputs = append(rowInputs, b.Slice(b.Index(x, 0, row), 0, dim.Zero, length))
		}
		outputs := s.scan(b, rowStates, rowInputs)
		for i, y := range outputs[len(states):] {
			outputs[len(states)+i] = b.Concat(0, y, b.Full(y.Elem, 0, ir.WithDim(y.Shape, 0, longest.Sub(length))...))
		}
		return collectAll(nil, outputs)
	}), "an output")
}

func lowerSequenceMap(n *node) {
	body, inputs := n.graph("body"), n.valuesFrom(0)
	length := lengthOf(n.sequence(0))
	for _, v := range inputs {
		if formOf(v).isSequence() {
			length = n.Unify(length, lengthOf(v), "the sequences have lengths %d and %d")
		}
	}
	mapItem := func(b *ir.Builder, index dim.Dim, mapped []value) []value {
		items := slices.Clone(inputs)
		for i, v := range inputs {
			if formOf(v).isSequence() {
				items[i] = tensor{itemAt(b, v, index)}
			}
		}
		for i, x := range tensorsOf(n.scope.lowerGraph(b, body, items), "an output of the body") {
			mapped[i] = insertItem(b, mapped[i], x, lengthOf(mapped[i]))
		}
		return mapped
	}
	mapped := make([]value, len(body.Outputs))
	for i, output := range body.Outputs {
		mapped[i] = list{elem: ir.Float32}
		if output.Type != nil && output.Type.Elem.Storage() != ir.Invalid {
			mapped[i] = list{elem: output.Type.Elem}
		}
	}
	if count, known := length.Const(); known && count <= maxUnrolled {
		for i := range count {
			mapped = mapItem(n.Builder, dim.Of(i), mapped)
		}
	} else {
		mapped = repeat(n.Builder, length, mapped, mapItem)
	}
	n.give(mapped...)
}

// maxUnrolled is the longest list for which SequenceMap repeats its body in place of a loop.
const maxUnrolled = 16
