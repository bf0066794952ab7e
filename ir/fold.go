package ir

import (
	"reflect"
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// maxSymbolic is the most elements that are tracked as dims, and that a Builder folds.
	maxSymbolic = 4096
	// Evaluating a constant may compute MaxFolded elements, and foldsPerStored more for
	// each stored element that it comes from.
	MaxFolded, foldsPerStored = 1 << 26, 64
	// maxDegree is the most sizes that shape arithmetic multiplies together.
	maxDegree = 2 * MaxRank
)

// IsConstant reports whether v can be computed at compile time.
func (v *Value) IsConstant() bool { return v.Node != nil && v.Node.constant }

// foldCost is what evaluating a constant takes, with all that it is computed from.
type foldCost struct {
	stored float64 // elements of the Consts that it reads
	work   float64 // elements computed, a multiplication and addition counting for a sixteenth
}

// markConstant decides whether n can be computed at compile time, in time and memory that
// are in proportion to the model's size. What cannot is left to each run.
func (n *Node) markConstant() {
	n.constant, n.sealed, n.cost = false, false, foldCost{}
	if len(n.Regions) > 0 || n.HasEffect() {
		return
	}
	for _, v := range n.Inputs {
		if !v.IsConstant() {
			return
		}
		n.sealed = n.sealed || v.Node.sealed
		n.cost = foldCost{n.cost.stored + v.Node.cost.stored, n.cost.work + v.Node.cost.work}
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
		n.constant, n.sealed, n.cost.stored = true, op.Tensor.IsSealed(), elements
		return
	case *MatMul:
		n.cost.work += float64(elements * float64(n.Inputs[0].Dim(-1).Offset()/16))
	case *Conv:
		n.cost.work += float64(elements * float64(dim.Product(n.Inputs[1].Shape[1:]...).Offset()/16))
	}
	n.cost.work += elements
	n.constant = n.cost.work <= MaxFolded+float64(foldsPerStored*n.cost.stored) &&
		!slices.ContainsFunc(DimsOf(n.Op), func(d dim.Dim) bool { return !d.IsConst() })
}

// DimsOf returns the dims among an operation's attributes.
func DimsOf(op Op) []dim.Dim {
	var dims []dim.Dim
	var collect func(v reflect.Value)
	collect = func(v reflect.Value) {
		switch {
		case v.Type() == reflect.TypeFor[dim.Dim]():
			dims = append(dims, v.Interface().(dim.Dim))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				collect(v.Field(i))
			}
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				collect(v.Index(i))
			}
		}
	}
	collect(reflect.ValueOf(op).Elem())
	return dims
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

// Symbolic returns the elements of a small integer or boolean tensor, if they are known
// as dims. They must not be changed.
func (v *Value) Symbolic() ([]dim.Dim, bool) {
	if op, ok := OpOf[*Dims](v); ok {
		return op.Elems, true
	}
	if count, _ := v.StaticCount(); count > maxSymbolic || !isSymbolicType(v.Elem) {
		return nil, false
	}
	if t := v.Constant(); t != nil {
		return dim.List(t.Ints()...), true
	}
	return nil, false
}

func isSymbolicType(elem DType) bool { return elem == Bool || elem.IsInteger() && elem != Uint64 }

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
	if n.markConstant(); !n.constant {
		return b.foldSymbolic(n)
	}
	if _, isView := n.Op.(*View); isView {
		// A broadcast stays one, so that passes see which axes a constant varies along.
		if have, _ := n.Inputs[0].StaticCount(); largest > have {
			return nil
		}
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

// foldSymbolic does shape arithmetic: it folds a node whose inputs are known as dims.
func (b *Builder) foldSymbolic(n *Node) []*Value {
	if len(n.Outputs) != 1 || len(n.Inputs) == 0 || !isSymbolicType(n.Output().Elem) {
		return nil
	}
	for _, v := range n.Inputs {
		if _, isDims := OpOf[*Dims](v); !isDims && !v.IsConstant() {
			return nil
		}
	}
	inputs := make([][]dim.Dim, len(n.Inputs))
	for i, v := range n.Inputs {
		var ok bool
		if inputs[i], ok = v.Symbolic(); !ok {
			return nil
		}
	}
	shape, _ := dim.Consts(n.Output().Shape)
	elems := make([]dim.Dim, product(shape))
	ok := false
	switch op := n.Op.(type) {
	case *View, *Reshape, *Concat, *Pad:
		ok = moveDims(elems, n, inputs)
	case *Gather:
		ok = n.Inputs[1].IsConstant() && moveDims(elems, n, inputs[:1])
	case *Elementwise:
		ok = b.mapDims(elems, op.Fn, n.Output().Elem, inputs)
	case *Reduce:
		if ok = len(elems) == 1 && len(inputs[0]) > 0; ok {
			elems[0] = inputs[0][0]
			for _, d := range inputs[0][1:] {
				ok = ok && b.mapDims(elems, op.Fn, n.Output().Elem, [][]dim.Dim{{elems[0]}, {d}})
			}
		}
	}
	if !ok {
		return nil
	}
	return []*Value{b.DimTensor(n.Output().Elem, elems, shape...)}
}

// moveDims runs a node that only moves the elements of its leading inputs, on their positions.
func moveDims(elems []dim.Dim, n *Node, inputs [][]dim.Dim) bool {
	if slices.ContainsFunc(DimsOf(n.Op), func(d dim.Dim) bool { return !d.IsConst() }) {
		return false
	}
	e := newEvaluator()
	moved := &Node{Op: n.Op, Inputs: slices.Clone(n.Inputs), Outputs: []*Value{{Type: Type{Int64, n.Output().Shape}}}}
	var all []dim.Dim
	for i, input := range inputs {
		shape, _ := dim.Consts(n.Inputs[i].Shape)
		positions := NewTensor(Int64, shape...)
		for j := range input {
			positions.SetInt(j, int64(len(all)+j))
		}
		all = append(all, input...)
		moved.Inputs[i] = &Value{Type: Type{Int64, n.Inputs[i].Shape}}
		e.values[moved.Inputs[i]] = positions
	}
	if e.demand(moved.Inputs...) != nil || e.node(moved) != nil {
		return false
	}
	for i, position := range e.values[moved.Output()].Ints() {
		elems[i] = all[position]
	}
	return true
}

func (b *Builder) mapDims(elems []dim.Dim, fn Fn, elem DType, inputs [][]dim.Dim) bool {
	args := make([]dim.Dim, 3)
	for i := range elems {
		for j, input := range inputs {
			args[j] = input[i]
		}
		d, ok := b.applyToDims(fn, args[0], args[1], args[2])
		if !ok || isUnwieldy(d) || !b.fits(d, elem) {
			return false
		}
		elems[i] = d
	}
	return true
}

// fits reports whether d is within the range of elem. Sizes that a model keeps in int32
// are held to that range by a guard.
func (b *Builder) fits(d dim.Dim, elem DType) bool {
	if elem == Int64 || elem == Bool {
		return true
	}
	least, most := elem.Limits()
	if lo, hi := d.Bounds(); least <= float64(lo) && float64(hi) <= most {
		return true
	}
	if elem != Int32 || d.IsConst() || d.HasSigned() {
		return false
	}
	const message = "the size %d does not fit in an int32"
	b.Require(dim.LessEqual(dim.Of(int64(least)), d), message, d)
	b.Require(dim.LessEqual(d, dim.Of(int64(most))), message, d)
	return true
}

func (b *Builder) applyToDims(fn Fn, x, y, z dim.Dim) (dim.Dim, bool) {
	facts := b.Facts()
	switch fn {
	case Add:
		return x.Add(y), true
	case Sub:
		return x.Sub(y), true
	case Mul, And:
		return x.Mul(y), true
	case Neg:
		return x.Times(-1), true
	case Abs:
		return facts.Max(x, x.Times(-1)), true
	case Div, Mod, Rem:
		_, exact := x.DivExact(y)
		// Div and Rem truncate, which is flooring only where the signs agree.
		if y == dim.Zero || fn != Mod && !exact && (!facts.AtMost(dim.Zero, x) || !facts.AtMost(dim.Zero, y)) {
			return x, false
		}
		b.Require(dim.Not(facts.Equal(y, dim.Zero)), "integer division by zero")
		if fn == Div {
			return x.Div(y), true
		}
		return x.Mod(y), true
	case Min:
		return facts.Min(x, y), true
	case Max:
		return facts.Max(x, y), true
	case Equal:
		return facts.Equal(x, y), true
	case Less:
		return facts.Less(x, y), true
	case LessEqual:
		return facts.LessEqual(x, y), true
	case Or:
		return dim.Or(x, y), true
	case Xor:
		return dim.Select(x, dim.Not(y), y), true
	case Not:
		return dim.Not(x), true
	case Select:
		return dim.Select(x, y, z), true
	case Convert:
		return x, true
	}
	return x, false
}

// isUnwieldy reports whether a dim has grown too long to compute with.
func isUnwieldy(d dim.Dim) bool {
	terms := d.Terms()
	return len(terms) > 64 || len(terms) > 0 && len(terms[0].Atoms) > maxDegree
}
