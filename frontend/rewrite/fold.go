package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// weightElements is the size from which a constant of a small type counts as compressed weights.
const weightElements = 1024

// foldConstants replaces nodes whose results are known by initialisers. It works backwards,
// so that of a chain only the end is computed and stored.
func foldConstants(o *optimizer, g *onnx.Graph) int {
	widened := 0
	if o.widensWeights {
		widened = o.edit(g).apply(widenWeights)
	}
	e := o.edit(g)
	foldable := e.foldable()
	results := map[string]*ir.Tensor{}
	needed := map[string]bool{}
	for _, out := range g.Outputs {
		needed[out.Name] = true
	}
	for _, n := range slices.Backward(g.Nodes) {
		wanted := slices.DeleteFunc(slices.Clone(n.Outputs), func(name string) bool { return !needed[name] })
		if len(wanted) == 0 || e.evaluate(wanted, foldable, results) {
			continue
		}
		for _, name := range n.Reads() {
			needed[name] = true
		}
	}
	return widened + e.apply(func(e *editor, n *onnx.Node) bool {
		folded := false
		for _, name := range n.Outputs {
			if t := results[name]; t != nil {
				e.define(name, t)
				folded = true
			}
		}
		return folded
	})
}

// widenWeights stores the result of a cast from 16-bit floats to float32.
func widenWeights(e *editor, n *onnx.Node) bool {
	t := e.constants[n.Input(0)]
	to, _ := e.typeOf(n.Outputs[0])
	if !is(n, "Cast", "CastLike") || t == nil || !t.Elem.IsFloat() || t.Elem.Bits() != 16 || to.Elem != ir.Float32 {
		return false
	}
	if !e.expandsWeights(n) { // it is folded anyway
		return false
	}
	e.widened = t.Elem
	e.define(n.Outputs[0], rounded(t).As(ir.Float32))
	return true
}

// expandsWeights reports whether n is part of how the model stores or declares low precision.
// Accelerators recognise a quantised model by these nodes, and folding them grows the file.
func (e *editor) expandsWeights(n *onnx.Node) bool {
	if !is(n, "Cast", "CastLike") {
		return is(n, "QuantizeLinear", "DequantizeLinear")
	}
	from, _ := e.typeOf(n.Input(0))
	to, _ := e.typeOf(n.Outputs[0])
	count, _ := from.StaticCount()
	return count >= weightElements && from.Elem != ir.Bool && from.Elem.Bits() <= 16 && to.Elem.Bits() > from.Elem.Bits()
}

// evaluate adds all of names to results, or none.
func (e *editor) evaluate(names []string, foldable map[string]bool, results map[string]*ir.Tensor) bool {
	if slices.ContainsFunc(names, func(name string) bool { return !foldable[name] }) {
		return false
	}
	tensors := make([]*ir.Tensor, len(names))
	for i, name := range names {
		fact := e.facts.Values[name]
		tensors[i] = fact.Constant()
		if tensors[i] == nil {
			return false
		}
		tensors[i] = rounded(tensors[i].As(fact.Elem))
	}
	for i, name := range names {
		results[name] = tensors[i]
	}
	return true
}

// rounded returns t with the values that a file of its type can hold.
func rounded(t *ir.Tensor) *ir.Tensor {
	if !t.Elem.IsNarrow() || !t.Elem.IsFloat() {
		return t
	}
	values := slices.Clone(ir.Data[float32](t))
	for i, x := range values {
		values[i] = kernels.RoundFloat(float64(x), kernels.FloatFormat(t.Elem), false)
	}
	return ir.TensorOf(values, t.Shape...).As(t.Elem)
}

func isRandom(n *onnx.Node) bool {
	return is(n, "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial", "Dropout")
}
