package frontend

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// controlOperators are those that hold graphs. Their graphs read the values of s.
func (s *scope) controlOperators() []lowering.Operator {
	return []lowering.Operator{
		{Name: "If", Since: 1, Lower: s.lowerIf},
		{Name: "Loop", Since: 1, Lower: s.lowerLoop},
		{Name: "Scan", Since: 8, Lower: s.lowerScan},
		{Name: "SequenceMap", Since: 17, Lower: s.lowerSequenceMap},
	}
}

// tensorsOf returns values that must be tensors of one rank.
func tensorsOf(b *ir.Builder, values []lowering.Value, what string) []*ir.Value {
	xs := make([]*ir.Value, len(values))
	for i, v := range values {
		if a, ok := v.(lowering.AnyRank); ok {
			v = a.Require(b, a.Padded.Rank(), what)
		}
		t, ok := v.(lowering.Tensor)
		if !ok {
			ir.Failf("%s is %s, but must be a tensor", what, lowering.DescribeValue(v))
		}
		xs[i] = t.Value
	}
	return xs
}

// valuesFrom returns the inputs from one on, all of which are required.
func valuesFrom(n *lowering.Node, first int) []lowering.Value {
	var values []lowering.Value
	for i := first; i < len(n.Inputs); i++ {
		values = append(values, n.Value(i))
	}
	return values
}

func (s *scope) lowerLoop(n *lowering.Node) {
	body, carried := n.Graph("body"), valuesFrom(n, 2)
	declared := body.RunInputs()
	if len(declared) != 2+len(carried) || len(body.Outputs) < 1+len(carried) {
		ir.Failf("the body has %d inputs and %d outputs, which does not fit %d carried values", len(declared), len(body.Outputs), len(carried))
	}
	limit, proceed := n.DimScalar(dim.Of(math.MaxInt64)), n.Scalar(ir.Bool, 1)
	if n.Has(0) {
		limit = lowering.ScalarOf(n.Builder, n.Value(0), ir.Int64, "the trip count")
	}
	if n.Has(1) {
		proceed = lowering.ScalarOf(n.Builder, n.Value(1), ir.Bool, "the condition")
	}
	s = s.nested()
	for _, name := range n.Source.Reads() {
		switch v := s.lookup(name); v.(type) {
		case lowering.Sequence, lowering.List:
			s.values[name] = lowering.Indexed(n.Builder, v)
		}
	}
	firstSymbol := n.Program.Symbols
	starts := func() bool {
		for i := range 2 { // the trip count and the condition
			if n.Has(i) && lowering.Decide(n.Builder, n.Facts().LessEqual(n.Dims(i)[0], dim.Zero)) {
				return false
			}
		}
		return true
	}
	n.Give(loopOrUnroll(n.Builder, limit, proceed, starts, carried, func(b *ir.Builder, iteration *ir.Value, carried []lowering.Value) (*ir.Value, []lowering.Value) {
		inputs := []lowering.Value{asDeclared(b, iteration, declared[0]), asDeclared(b, b.Scalar(ir.Bool, 1), declared[1])}
		results := s.lowerGraph(b, body, append(inputs, carried...), firstSymbol)
		// This counts even where the node has no condition, which is how ONNX Script writes a for with a break.
		return lowering.ScalarOf(b, results[0], ir.Bool, "the body's condition"), results[1:]
	})...)
}

// asDeclared gives a loop's own scalar the shape [1] if the body asks for that.
func asDeclared(b *ir.Builder, scalar *ir.Value, declared *onnx.ValueInfo) lowering.Value {
	if declared.Type != nil && len(declared.Type.Shape) == 1 {
		return lowering.Tensor{Value: b.Unsqueeze(scalar, 0)}
	}
	return lowering.Tensor{Value: scalar}
}

// scanner is a Scan's body with its attributes. Each list has an entry for every scanned input or output.
type scanner struct {
	outer                           *scope
	n                               *lowering.Node
	body                            *onnx.Graph
	backwardInputs, backwardOutputs []int
	firstSymbol                     int
}

// perScan returns a list attribute with one entry for each of count tensors, 0 by default.
func perScan(n *lowering.Node, name string, count int) []int {
	entries := n.Ints(name)
	if len(entries) == 0 {
		return make([]int, count)
	}
	if len(entries) != count {
		ir.Failf("attribute %q has %d entries, but must have %d", name, len(entries), count)
	}
	return entries
}

func (s *scope) lowerScan(n *lowering.Node) {
	n.Need("num_scan_inputs")
	first := 0
	if n.Opset < 9 {
		first = 1
	}
	body, inputs, scans := n.Graph("body"), tensorsOf(n.Builder, valuesFrom(n, first), "an input"), n.Int("num_scan_inputs", 0)
	if scans < 1 || scans > len(inputs) || len(body.Outputs) < len(inputs)-scans {
		ir.Failf("num_scan_inputs is %d, which does not fit %d inputs and the body's %d outputs", scans, len(inputs), len(body.Outputs))
	}
	states, xs := inputs[:len(inputs)-scans], inputs[len(inputs)-scans:]
	stacks := len(body.Outputs) - len(states)
	if n.Opset < 9 {
		n.Out(scanner{s, n, body, perScan(n, "directions", scans), make([]int, stacks), n.Program.Symbols}.scanBatch(states, xs)...)
		return
	}
	for i, axis := range perScan(n, "scan_input_axes", scans) {
		xs[i] = n.MoveAxis(xs[i], axis, 0)
	}
	loop := scanner{s, n, body, perScan(n, "scan_input_directions", scans), perScan(n, "scan_output_directions", stacks), n.Program.Symbols}
	outputs := loop.scan(n.Builder, states, xs)
	for i, axis := range perScan(n, "scan_output_axes", stacks) {
		outputs[len(states)+i] = n.MoveAxis(outputs[len(states)+i], 0, axis)
	}
	n.Out(outputs...)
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
	starts := func() bool {
		return length.LastSymbol() >= s.firstSymbol || !lowering.Decide(b, b.Facts().LessEqual(length, dim.Zero))
	}
	outputs := tensorsOf(b, repeat(b, length, starts, lowering.CollectAll(nil, states), func(b *ir.Builder, index dim.Dim, inputs []lowering.Value) []lowering.Value {
		for i, x := range xs {
			inputs = append(inputs, lowering.Tensor{Value: b.Index(oriented(b, x, s.backwardInputs[i]), 0, index)})
		}
		return s.outer.lowerGraph(b, s.body, inputs, s.firstSymbol)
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
	return tensorsOf(n.Builder, repeat(n.Builder, batch, nil, nil, func(b *ir.Builder, row dim.Dim, _ []lowering.Value) []lowering.Value {
		length := longest
		if n.Has(0) {
			length = b.ReadSize(b.Index(b.Conform(n.In(0), []dim.Dim{batch}, "sequence_lens"), 0, row))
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
		return lowering.CollectAll(nil, outputs)
	}), "an output")
}

func (s *scope) lowerSequenceMap(n *lowering.Node) {
	body, inputs := n.Graph("body"), valuesFrom(n, 0)
	length := lowering.LengthOf(n.Sequence(0))
	for _, v := range inputs {
		if lowering.FormOf(v).IsSequence() {
			length = n.Unify(length, lowering.LengthOf(v), "the sequences have lengths %d and %d")
		}
	}
	for i, v := range inputs {
		inputs[i] = lowering.Indexed(n.Builder, v)
	}
	firstSymbol := n.Program.Symbols
	mapItem := func(b *ir.Builder, index dim.Dim, mapped []lowering.Value) []lowering.Value {
		items := slices.Clone(inputs)
		for i, v := range inputs {
			if lowering.FormOf(v).IsSequence() {
				items[i] = lowering.ItemAt(b, v, index)
			}
		}
		for i, v := range s.lowerGraph(b, body, items, firstSymbol) {
			mapped[i] = lowering.InsertItem(b, mapped[i], v, lowering.LengthOf(mapped[i]))
		}
		return mapped
	}
	mapped := make([]lowering.Value, len(body.Outputs))
	for i, output := range body.Outputs {
		mapped[i] = lowering.List{Elem: ir.Float32}
		if output.Type != nil && output.Type.Elem.Storage() != ir.Invalid {
			mapped[i] = lowering.List{Elem: output.Type.Elem}
		}
	}
	if count, known := length.Const(); known && count <= maxUnrolled {
		for i := range count {
			n.InIteration(n.DimScalar(dim.Of(i)), func() { mapped = mapItem(n.Builder, dim.Of(i), mapped) })
		}
	} else {
		mapped = repeat(n.Builder, length, nil, mapped, mapItem)
	}
	n.Give(mapped...)
}
