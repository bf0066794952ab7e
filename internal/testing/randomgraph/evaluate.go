package randomgraph

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

const (
	// rounding is the relative error that an inexact operator is taken to add to its operands and results.
	rounding = 1e-6
	// margin is a value's tolerance, in multiples of its estimated error.
	margin = 4
	// A node is left out if its results are larger, or their relative error greater, than these.
	maxMagnitude, maxError = 1e4, 1e-3
	// maxExtreme is maxMagnitude for extreme inputs. It leaves room for partial sums.
	maxExtreme = 1e30
	// maxFactor is a size at which no sum of products overflows.
	maxFactor = 1e15
)

// exactOperators add no rounding error of their own.
var exactOperators = []string{
	"Abs", "ArgMax", "ArgMin", "Cast", "Ceil", "Clip", "Compress", "Concat", "DepthToSpace", "Equal", "Expand", "Flatten", "Floor",
	"Gather", "GatherElements", "GlobalMaxPool", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Max", "MaxPool", "Min", "Neg",
	"NonZero", "OneHot", "Pad", "ReduceMax", "ReduceMin", "Relu", "Reshape", "Round", "ScatterElements", "Shape", "Sign", "Slice", "SpaceToDepth", "Split",
	"Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where",
}

// finiteOperators have no one right result for a NaN or an infinity.
var finiteOperators = []string{"Cast", "DFT", "STFT", "QuantizeLinear", "DynamicQuantizeLinear"}

// isSpecial reports whether x is beyond rounding: not finite, or the greatest number, as masks use it.
func isSpecial(x float64) bool { return !(math.Abs(x) < math.MaxFloat32) }

// mayRead reports whether an operator's result is specified, given the special elements of its operands.
func mayRead(op string, operands []*Value) bool {
	some := func(kind func(float64) bool) bool {
		return slices.ContainsFunc(operands, func(v *Value) bool { return v.holds(kind) })
	}
	if some(func(x float64) bool { return math.Abs(x) == math.MaxFloat32 }) {
		// Whether other arithmetic overflows on the way depends on its order.
		return op == "Add" || op == "Softmax" || op != "Cast" && slices.Contains(exactOperators, op)
	}
	if op == "GRU" || op == "LSTM" {
		// A gate has only absolute accuracy, in ONNX Runtime too, and a large state magnifies that.
		return !some(func(x float64) bool { return math.Abs(x) > 200 })
	}
	return !slices.Contains(finiteOperators, op) || !some(isSpecial)
}

// dividesByNoise reports whether a divisor may round to 0. Nudging does not show that in x / x.
func (g *generator) dividesByNoise(n *onnx.Node) bool {
	if n.OpType != "Div" {
		return false
	}
	divisor := g.lookup(n.Inputs[1:])[0]
	return divisor.holds(func(x float64) bool { return math.Abs(x) < divisor.Tolerance })
}

// evaluate fills in the results of a node. It reports false if the node is invalid, too large,
// or so sensitive to rounding, as a comparison of nearly equal numbers is, that right answers could differ.
func (g *generator) evaluate(n *onnx.Node, results []*Value) bool {
	if g.trusted {
		return g.evaluateOnly(n, results)
	}
	own := rounding
	if g.exact || slices.Contains(exactOperators, n.OpType) {
		own = 0
	}
	floor, mostError := 0.0, maxError
	if g.rounded {
		mostError *= 30
	}
	if g.mayRound(n) && !g.exact {
		own, floor = roundedError, roundedFloor
	}
	read, limit := g.lookup(n.Reads()), maxMagnitude
	if !mayRead(n.OpType, read) || g.dividesByNoise(n) {
		return false
	}
	if g.extreme || g.maxElements == maxRow {
		limit = maxExtreme
	}
	for set := range Sets {
		program, operands := g.lower(n, set)
		if program == nil || !g.isAffordable(program) {
			return false
		}
		run := func(nudge func(v *Value, t *ir.Tensor) *ir.Tensor) []*ir.Tensor {
			var inputs []*ir.Tensor
			for _, v := range operands {
				inputs = append(inputs, nudge(v, v.Tensors[set]))
			}
			outputs, _ := program.Eval(inputs)
			return outputs
		}
		scale, uncertain := 0.0, false
		outputs := run(func(v *Value, t *ir.Tensor) *ir.Tensor {
			if t.Elem.IsFloat() {
				scale, uncertain = max(scale, magnitude(t)), uncertain || v.slack+own > 0
			}
			return t
		})
		if outputs == nil {
			return false
		}
		moved := make([]float64, len(outputs))
		for _, direction := range []float64{1, -1} {
			if !uncertain {
				break
			}
			nudged := run(func(v *Value, t *ir.Tensor) *ir.Tensor { return perturbed(v, t, direction*(v.slack+own*magnitude(t))) })
			if nudged == nil {
				return false
			}
			for i, t := range outputs {
				moved[i] = max(moved[i], distance(t, nudged[i]))
			}
		}
		for i, t := range outputs {
			size, v := 0.0, results[i]
			if t.Elem.IsFloat() {
				size = magnitude(t)
				moved[i] += own*(size+min(scale, 1)) + floor
			}
			// A product that overflows when it is rounded by itself may not in a fused sum.
			if own > 0 && scale > maxFactor && t.Elem == ir.Float32 && slices.ContainsFunc(ir.Data[float32](t), func(x float32) bool { return isSpecial(float64(x)) }) {
				return false
			}
			if !(size <= limit && moved[i] <= mostError*max(size, 0.1)) || t.Len() > g.maxElements*6 {
				return false
			}
			v.Tensors[set], v.slack = t, max(v.slack, moved[i])
			v.Tolerance = margin * v.slack
		}
	}
	// Otherwise roots of negative numbers would soon leave little but NaN.
	isOdd := func(v *Value) bool { return v.holds(isSpecial) }
	if slices.ContainsFunc(results, isOdd) && !slices.ContainsFunc(read, isOdd) && (!g.extreme || g.chance(0.7)) {
		return false
	}
	return !slices.ContainsFunc(results, func(v *Value) bool {
		return slices.ContainsFunc(v.Tensors[:], func(t *ir.Tensor) bool { return len(t.Shape) != v.rank() || v.rank() > 6 })
	})
}

// evaluateOnly fills in the results of a node whatever they are. It reports false if the node is invalid.
func (g *generator) evaluateOnly(n *onnx.Node, results []*Value) bool {
	for set := range Sets {
		program, operands := g.lower(n, set)
		if program == nil {
			return false
		}
		outputs, err := program.Eval(tensorsOf(operands, set))
		if err != nil {
			return false
		}
		for i, t := range outputs {
			results[i].Tensors[set] = t
		}
	}
	return true
}

// lower returns the program for one node at the shapes of a data set, or nil, and its inputs.
func (g *generator) lower(n *onnx.Node, set int) (*ir.Program, []*Value) {
	graph := &onnx.Graph{Nodes: []*onnx.Node{n}}
	var operands []*Value
	for _, v := range g.lookup(graph.Captures()) {
		if v.constant && v.slack == 0 {
			graph.Initializers = append(graph.Initializers, &onnx.Initializer{Name: v.Name, Tensor: v.Tensors[set]})
		} else {
			operands = append(operands, v)
			graph.Inputs = append(graph.Inputs, &onnx.ValueInfo{Name: v.Name, Type: onnx.TypeOf(v.Tensors[set])})
		}
	}
	for _, name := range n.Outputs {
		graph.Outputs = append(graph.Outputs, &onnx.ValueInfo{Name: name})
	}
	program, _ := frontend.Lower(newModel(graph), frontend.Options{})
	return program, operands
}

func (g *generator) isAffordable(program *ir.Program) bool {
	affordable := true
	program.Body.Walk(func(n *ir.Node) {
		for _, v := range n.Outputs {
			count, static := v.StaticCount()
			affordable = affordable && (!static || count <= 64*g.maxElements)
		}
	})
	return affordable
}

// magnitude returns the size of the largest element that is not special.
func magnitude(t *ir.Tensor) float64 {
	most := 0.0
	if t.Elem == ir.Float32 {
		for _, x := range ir.Data[float32](t) {
			if size := math.Abs(float64(x)); size > most && !isSpecial(size) {
				most = size
			}
		}
		return most
	}
	for i := range t.Len() {
		most = max(most, math.Abs(t.Float(i)))
	}
	return most
}

// perturbed moves each element of v's tensor by between a half and all of amount, up or down in a fixed pattern.
func perturbed(v *Value, t *ir.Tensor, amount float64) *ir.Tensor {
	if !t.Elem.IsFloat() {
		return t
	}
	moved, state := ir.NewTensor(t.Elem, t.Shape...), uint64(0)
	for _, letter := range v.Name {
		state = state*31 + uint64(letter)
	}
	for i := range t.Len() {
		state = (state^state>>29)*6364136223846793005 + 1442695040888963407
		fraction := float64(int64(state)) / (1 << 64)
		x := t.Float(i)
		if !isSpecial(x) {
			x += float64(amount * (fraction + math.Copysign(0.5, fraction)))
		}
		moved.SetFloat(i, x)
	}
	return moved
}

// distance is the greatest difference between two tensors, or infinite if shapes, integers or special elements differ.
func distance(a, b *ir.Tensor) float64 {
	if !slices.Equal(a.Shape, b.Shape) || !a.Elem.IsFloat() && !a.Equal(b) {
		return math.Inf(1)
	}
	most := 0.0
	for i := 0; i < a.Len() && a.Elem.IsFloat(); i++ {
		switch x, y := a.Float(i), b.Float(i); {
		case !isSpecial(x) && !isSpecial(y):
			most = max(most, math.Abs(x-y))
		case x != y && (!math.IsNaN(x) || !math.IsNaN(y)):
			return math.Inf(1)
		}
	}
	return most
}
