package ir

import (
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// maxSymbolic is the most elements that are tracked as dims, and that a Builder folds.
	maxSymbolic = 4096
	// minQuantised is the fewest quantised weights that a Builder leaves so, since a kernel may multiply them as bytes.
	minQuantised = 256
	// Evaluating a constant may compute MaxFolded elements, and foldsPerStored more for
	// each stored element that it comes from.
	MaxFolded, foldsPerStored = 1 << 26, 64
	// productsPerElement multiply-adds are taken to cost what one element of other work does.
	productsPerElement = 16
)

// IsConstant reports whether v can be computed at compile time.
func (v *Value) IsConstant() bool { return v.Node != nil && v.Node.constant }

// foldCost is what evaluating a constant takes, with all that it is computed from.
type foldCost struct {
	stored float64 // elements of the Consts that it reads
	work   float64 // elements computed, with their products
	// known is set if the value follows from constants alone. It may be too costly by itself, and
	// not as a part of another: a zero point that is broadcast to the size of its weights.
	known bool
}

// markConstant decides whether n can be computed at compile time, in time and memory that
// are in proportion to the model's size. What cannot is left to each run.
func (n *Node) markConstant() {
	n.constant, n.sealed, n.cost = false, false, foldCost{}
	if len(n.Regions) > 0 || n.HasEffect() {
		return
	}
	for _, v := range n.Inputs {
		if v.Node == nil || !v.Node.cost.known {
			return
		}
		n.sealed = n.sealed || v.Node.sealed
		n.cost = foldCost{stored: n.cost.stored + v.Node.cost.stored, work: n.cost.work + v.Node.cost.work}
	}
	elements := 0.0
	for _, v := range n.Outputs {
		count, ok := v.StaticCount()
		if !ok {
			return
		}
		if n.sealed && v.Elem == String { // strings lie in the code, not among the weights
			return
		}
		elements += float64(count)
	}
	switch op := n.Op.(type) {
	case *Const:
		n.constant, n.sealed, n.cost = true, op.Tensor.IsSealed(), foldCost{stored: elements, known: true}
		return
	case *MatMul:
		n.cost.work += float64(elements * float64(n.Inputs[0].Dim(-1).Offset()/productsPerElement))
	case *Conv:
		n.cost.work += float64(elements * float64(dim.Product(n.Inputs[1].Shape[1:]...).Offset()/productsPerElement))
	}
	n.cost.work += elements
	n.cost.known = hasConstantDims(n.Op)
	n.constant = n.cost.known && n.cost.work <= MaxFolded+float64(foldsPerStored*n.cost.stored)
}

func hasConstantDims(op Op) bool {
	_, constant := dim.Consts(DimsOf(op))
	return constant
}

// Constant is Folded for a caller that reads the elements: it returns nil if they would be sealed.
func (v *Value) Constant() *Tensor {
	if v.IsSealed() {
		return nil
	}
	return v.Folded()
}

// IsSealed reports whether v is a constant that comes from a sealed tensor.
func (v *Value) IsSealed() bool { return v.IsConstant() && v.Node.sealed }

// Folded computes v, or returns nil if that takes run-time data or fails. The result may be
// sealed. It keeps nothing: ask once for a large value.
func (v *Value) Folded() *Tensor {
	if !v.IsConstant() {
		return nil
	}
	e := newEvaluator()
	if e.demand(v) != nil {
		return nil
	}
	return e.values[v]
}

// Splat returns the value of every element of v, if it is a constant number or boolean
// (as 0 or 1), however it is broadcast. Integers that float64 would round do not count.
func (v *Value) Splat() (float64, bool) {
	v = beforeRearranging(v)
	c, ok := OpOf[*Const](v)
	if !ok || v.Elem == String || c.Tensor.Len() == 0 || c.Tensor.IsSealed() {
		return 0, false
	}
	bytes, size := c.Tensor.Bytes(), v.Elem.Size()
	if string(bytes[size:]) != string(bytes[:len(bytes)-size]) {
		return 0, false
	}
	x := c.Tensor.Float(0)
	return x, v.Elem.IsFloat() || -1<<53 < x && x < 1<<53
}

// IsSplat reports whether every element of v is known to be x.
func (v *Value) IsSplat(x float64) bool {
	value, ok := v.Splat()
	return ok && value == x
}

// Uniform is Splat as a scalar, or nil. It also finds a single sealed number, however that is broadcast.
func (v *Value) Uniform() *Tensor {
	if x, ok := v.Splat(); ok {
		t := NewTensor(v.Elem.Storage())
		t.SetFloat(0, x)
		return t
	}
	if c, ok := OpOf[*Const](beforeRearranging(v)); ok && c.Tensor.IsSealed() && c.Tensor.Len() == 1 {
		return c.Tensor.Reshaped().As(v.Elem.Storage())
	}
	return nil
}

func beforeRearranging(v *Value) *Value {
	for v.Node != nil && len(v.Node.Inputs) == 1 && isRearrangement(v.Node.Op) {
		v = v.Node.Inputs[0]
	}
	return v
}

func isRearrangement(op Op) bool {
	switch op.(type) {
	case *View, *Reshape:
		return true
	}
	return false
}

// fold returns what a small node's outputs come to at compile time, or nil.
func (b *Builder) fold(n *Node) []*Value {
	switch n.Op.(type) {
	case *Const, *Dims:
		return nil
	}
	largest := 0
	for _, v := range n.Outputs {
		count, ok := v.StaticCount()
		if !ok || count > maxSymbolic {
			return nil
		}
		largest = max(largest, count)
	}
	n.markConstant()
	if !n.constant {
		return b.foldSymbolic(n)
	}
	if _, isView := n.Op.(*View); isView {
		// A broadcast stays one, so that passes see which axes a constant varies along.
		if have, _ := n.Inputs[0].StaticCount(); largest > have {
			return nil
		}
	}
	if op, ok := n.Op.(*Elementwise); ok && op.Fn == Dequantize && n.Inputs[0].Elem.Size() == 1 && largest >= minQuantised {
		return nil
	}
	e := newEvaluator()
	if e.demand(n.Inputs...) != nil || e.fold(n) != nil {
		return nil // the run reports it, if it gets there
	}
	folded := make([]*Value, len(n.Outputs))
	for i, v := range n.Outputs {
		folded[i] = b.Const(e.values[v])
	}
	return folded
}
