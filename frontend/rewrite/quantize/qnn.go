package quantize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/rewrite"
	"github.com/onnxc/onnxc/ir"
)

// QNN computes on integers only in a *unit*: a node with a DequantizeLinear before each float
// operand, and nothing but a QuantizeLinear after each result. This file decides which nodes
// are units, and on what grids; units.go writes them.

// prepareForQNN leaves each Gemm a plain product with at most a bias, and declares every type.
func (q *Quantizer) prepareForQNN() error {
	root := q.Float.Graph
	names, constants := onnx.NewNamer(root), constantsOf(root)
	for _, g := range slices.Collect(root.Graphs()) {
		b, nodes := builder{g, names, q.Float.Opsets[""]}, g.Nodes
		g.Nodes = nil
		for _, n := range nodes {
			if !is(n, "Gemm") || isPlainGemm(n, constants) {
				g.Nodes = append(g.Nodes, n)
				continue
			}
			b.asMatMul(n, func(x string) string {
				return b.computeAs(n, "Gemm", []string{x, n.Inputs[1]}, onnx.IntAttr("transB", n.IntOr("transB", 0)))
			})
		}
	}
	declared, err := rewrite.Optimize(q.Float, rewrite.Options{Disable: rewrite.Names()})
	if err != nil {
		return err
	}
	q.Float = declared.Model
	for _, in := range root.Inputs {
		if t := in.Type; t == nil || !t.HasShape || slices.ContainsFunc(t.Shape, func(d onnx.Dim) bool { return d.Size < 0 }) {
			q.Notes = append(q.Notes, fmt.Sprintf("QNN needs fixed sizes, and input %q is %v; give them with --dim or --shape, or else when the session is made", in.Name, t))
			break
		}
	}
	return nil
}

func isPlainGemm(n *onnx.Node, constants map[string]*ir.Tensor) bool {
	l := layerAt(n, constants)
	hasPlainBias := n.Input(2) == "" || l != nil && l.bias != nil
	return hasPlainBias && n.FloatOr("alpha", 1) == 1 && n.FloatOr("beta", 1) == 1 && n.IntOr("transA", 0) == 0
}

// keepsGrid reports whether a unit's results must be on its input's grid.
func keepsGrid(n *onnx.Node) bool { return moves(n) || is(n, "MaxPool", "Resize") }

func isNormalization(n *onnx.Node) bool {
	return is(n, "LayerNormalization", "InstanceNormalization", "BatchNormalization")
}

// unitOperands returns the inputs that a unit of n reads on 16-bit grids, or nil if there is no such unit.
func unitOperands(n *onnx.Node) []int {
	switch {
	case len(n.Outputs) != 1 && !is(n, "Split"), is(n, "GatherND"):
		return nil
	case is(n, "Add", "Sub", "Mul", "Div", "PRelu", "Max", "Min", "Concat", "MatMul", "Gemm", "GridSample"):
		return ir.Iota(len(n.Inputs))
	case is(n, "Where"):
		return []int{1, 2}
	case keepsGrid(n), isNormalization(n),
		is(n, "Relu", "LeakyRelu", "Elu", "Gelu", "Clip", "HardSwish", "HardSigmoid", "Sigmoid", "Tanh", "Softmax", "LogSoftmax", "Abs", "Neg"),
		is(n, "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceSum", "ReduceMin", "ReduceMax", "LpNormalization", "LRN", "Pad"):
		return []int{0}
	}
	return nil
}

// operandNames returns the values that n reads on 16-bit grids if it is a unit.
func (q *Quantizer) operandNames(n *onnx.Node) (names []string) {
	if l := q.layerOf[n]; l != nil && l.takesBytes() {
		return n.Inputs[:1]
	}
	for _, i := range unitOperands(n) {
		names = append(names, n.Input(i))
	}
	return names
}

// unitValues returns the float32 values, other than constants, that a unit might read or give.
func (q *Quantizer) unitValues() map[string]bool {
	types, values := declaredTypes(q.Float.Graph), map[string]bool{}
	for _, n := range q.flow.nodes {
		operands := q.operandNames(n)
		if operands == nil {
			continue
		}
		for _, name := range slices.Concat(operands, n.Outputs) {
			if t := types[name]; t != nil && t.Kind == onnx.KindTensor && t.Elem == ir.Float32 {
				values[name] = true
			}
		}
	}
	return values
}

// placeUnits sets grids and units from what the runs have shown.
func (q *Quantizer) placeUnits(taps []tap) {
	// Sixteen bits leave room for data that goes beyond the samples.
	const headroom = 1.5
	q.grids, q.units, q.constants = map[string]grid{}, map[*onnx.Node]*Layer{}, constantsOf(q.Float.Graph)
	peaks := map[string]float64{}
	for _, t := range taps {
		if seen := q.seen[t]; seen != nil {
			least, most := seen.extremes()
			q.grids[t.name], peaks[t.name] = gridOver(headroom*least, headroom*most, ir.Uint16), max(-least, most)
		}
	}
	for name, t := range q.constants {
		if t.Elem == ir.Float32 && allFinite(ir.Data[float32](t)) {
			q.grids[name], peaks[name] = gridOf(t, ir.Uint16), float64(peakOf(ir.Data[float32](t)))
		}
	}
	wide, delicate, preparing := q.wideValues(peaks), q.delicateValues(), q.preparingNodes()
	nearest := q.nearestLayers(preparing)
	var floats []*onnx.Node
	for _, n := range q.flow.nodes {
		operands := q.operandNames(n)
		values := slices.Concat(operands, n.Outputs)
		follows := anyOf(n.Outputs, q.flow.follows)
		isWanted := q.layerOf[n] == nil && operands != nil && slices.Contains(q.Layers, nearest[n])
		if isWanted && q.hasGrids(values) && !anyOf(values, wide) && !anyOf(values, delicate) && q.hasUnitConstants(n) {
			q.units[n] = nearest[n]
		} else if q.layerOf[n] == nil && follows && q.hasGrids(n.Inputs[:min(len(n.Inputs), 1)]) {
			floats = append(floats, n)
		}
		if q.units[n] != nil || slices.Contains(q.Layers, q.layerOf[n]) && q.fitsUnit(q.layerOf[n]) {
			q.fixResultGrids(n)
		}
	}
	if len(floats) > 0 {
		q.Notes = append(q.Notes, fmt.Sprintf("%d nodes, such as %v, stay in floating point, because QNN has no integer form of them or 16 bits cannot hold their values", len(floats), floats[0]))
	}
}

func (q *Quantizer) hasGrids(values []string) bool {
	return !slices.ContainsFunc(values, func(name string) bool { return q.grids[name].scale == 0 })
}

// hasUnitConstants reports whether a normalisation's scale and bias can be stored as integers.
func (q *Quantizer) hasUnitConstants(n *onnx.Node) bool {
	isStored := func(name string) bool { return q.constants[name] != nil && q.hasGrids([]string{name}) }
	return !isNormalization(n) || isStored(n.Input(1)) && (n.Input(2) == "" || isStored(n.Input(2)))
}

// fitsUnit reports whether a layer is a unit when it is quantised.
func (q *Quantizer) fitsUnit(l *Layer) bool {
	operands := q.operandNames(l.node)
	return operands != nil && q.hasGrids(operands) && q.hasGrids(l.node.Outputs)
}

// fixResultGrids gives a unit's results the grids that QNN prescribes, if it does.
func (q *Quantizer) fixResultGrids(n *onnx.Node) {
	const half = 1 << 15
	for _, y := range n.Outputs {
		switch {
		case keepsGrid(n):
			q.grids[y] = q.grids[n.Inputs[0]]
		case is(n, "Sigmoid", "Softmax"):
			q.grids[y] = grid{ir.Uint16, 0.5 / half, 0}
		case is(n, "Tanh"):
			q.grids[y] = grid{ir.Uint16, 1.0 / half, half}
		}
	}
}

// wideValues returns those whose small elements matter beside far larger ones. They are masks
// and fill values, which the samples may show only as zeros, and boxes beside scores; and what
// follows from these, up to a node that brings them back into range.
func (q *Quantizer) wideValues(peaks map[string]float64) map[string]bool {
	const leastFill, mostSpread = 1e3, 64
	wide := map[string]bool{}
	for name, peak := range peaks {
		wide[name] = !q.flow.follows[name] && (peak >= leastFill || peak == 0 && q.constants[name] == nil)
	}
	for name, t := range q.constants {
		wide[name] = wide[name] || t.Elem == ir.Float32 && !q.hasGrids([]string{name})
	}
	for _, n := range q.flow.nodes {
		isDwarfed := func(name string) bool { return peaks[name] > 0 && peaks[name]*mostSpread < peaks[n.Outputs[0]] }
		carried := n.Inputs
		switch {
		case q.layerOf[n] != nil, !readsElements(n), isNormalization(n), is(n, "Softmax", "Sigmoid", "Tanh", "Exp", "ReduceMax", "ReduceMin"):
			continue
		case is(n, "Clip", "Div", "Resize"):
			carried = n.Inputs[:1]
		case is(n, "Where"):
			carried = n.Inputs[1:]
		}
		if anyOf(carried, wide) || is(n, "Concat") && slices.ContainsFunc(n.Inputs, isDwarfed) {
			for _, y := range n.Outputs {
				wide[y] = y != ""
			}
		}
	}
	return wide
}

// delicateValues returns those that must not be rounded to zero: divisors and the arguments of
// roots and logarithms, back through any filter bank to the squares that they are sums of.
func (q *Quantizer) delicateValues() map[string]bool {
	var magnified []string
	for _, n := range q.flow.nodes {
		exponent := q.constants[n.Input(1)]
		switch {
		case is(n, "Log", "Sqrt", "Reciprocal"), is(n, "Pow") && (exponent == nil || exponent.Len() != 1 || exponent.Float(0) < 1):
			magnified = append(magnified, n.Inputs[0])
		case is(n, "Div") && q.constants[n.Input(1)] == nil:
			magnified = append(magnified, n.Input(1))
		}
	}
	delicate := q.flow.upstream(magnified, func(n *onnx.Node) bool { return keepsMagnitudes(n) || slices.Contains(q.Bases, q.layerOf[n]) })
	for name := range q.constants { // other nodes may share them
		delete(delicate, name)
	}
	return delicate
}

// preparingNodes returns those whose results go only into quantised layers. Other work ahead of the
// first is on sizes, positions, masks and spectra, which must stay exact.
func (q *Quantizer) preparingNodes() map[*onnx.Node]bool {
	preparing := map[*onnx.Node]bool{}
	goesElsewhere := func(y string) bool {
		return q.flow.escapes[y] || slices.ContainsFunc(q.flow.readers[y], func(reader *onnx.Node) bool {
			isInput := slices.Contains(q.operandNames(reader), y)
			return !isInput || !slices.Contains(q.Layers, q.layerOf[reader]) && !preparing[reader]
		})
	}
	for _, n := range slices.Backward(q.flow.nodes) {
		preparing[n] = q.layerOf[n] == nil && !slices.ContainsFunc(n.Outputs, goesElsewhere)
	}
	return preparing
}

// nearestLayers returns the layer that each node comes after or, if that is not quantised, the one that it prepares for.
func (q *Quantizer) nearestLayers(preparing map[*onnx.Node]bool) map[*onnx.Node]*Layer {
	nearest := map[*onnx.Node]*Layer{}
	for _, n := range q.flow.nodes {
		nearest[n] = q.layerOf[n]
		for _, name := range n.Reads() {
			if nearest[n] == nil && readsElements(n) {
				nearest[n] = nearest[q.flow.producers[name]]
			}
		}
		for _, body := range bodies(n) {
			for _, inner := range body.Nodes {
				nearest[n] = cmp.Or(nearest[inner], nearest[n])
			}
		}
	}
	for _, n := range slices.Backward(q.flow.nodes) {
		for _, y := range n.Outputs {
			if readers := q.flow.readers[y]; preparing[n] && len(readers) > 0 && !slices.Contains(q.Layers, nearest[n]) {
				nearest[n] = nearest[readers[0]]
			}
		}
	}
	return nearest
}
