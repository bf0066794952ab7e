package ir

import (
	"slices"

	"github.com/onnxc/onnxc/ir/dim"
)

// maxDegree is the most factors in a term of a dim.
const maxDegree = 2 * MaxRank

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
		known, ok := v.Symbolic()
		if !ok {
			return nil
		}
		inputs[i] = known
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
		ok = b.reduceDims(elems, op.Fn, n.Output().Elem, inputs[0])
	}
	if !ok {
		return nil
	}
	return []*Value{b.DimTensor(n.Output().Elem, elems, shape...)}
}

// moveDims runs a node that only moves the elements of its leading inputs, on their positions.
func moveDims(elems []dim.Dim, n *Node, inputs [][]dim.Dim) bool {
	if !hasConstantDims(n.Op) {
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

// reduceDims combines all of input into the one element of elems.
func (b *Builder) reduceDims(elems []dim.Dim, fn Fn, elem DType, input []dim.Dim) bool {
	if len(elems) != 1 || len(input) == 0 {
		return false
	}
	elems[0] = input[0]
	for _, d := range input[1:] {
		if !b.mapDims(elems, fn, elem, [][]dim.Dim{{elems[0]}, {d}}) {
			return false
		}
	}
	return true
}

// mapDims sets elems to fn of the inputs' corresponding elements, if dims can express that.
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
	return len(terms) > 0 && len(terms[0].Atoms) > maxDegree
}
