package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// FindIndependentRows sets Program.RowInputs if it can prove that each row of every output, along
// its first axis, follows from that row of some inputs, and not from the other rows or their number.
// It changes no node. A run can then take a huge batch in blocks, by the steps that it has anyway.
func FindIndependentRows(p *ir.Program) {
	isPlain := func(port ir.Port) bool { return port.Width() == 1 }
	body := p.Body
	if len(p.States) > 0 || p.Randomness != nil || len(body.Results) == 0 || body.Results[0].Rank() == 0 ||
		!all(slices.Concat(p.Inputs, p.Outputs), isPlain) {
		return
	}
	r := newRowProof(p)
	if len(r.symbols) == 0 || !r.sortNodes(body) {
		return
	}
	for _, v := range body.Results {
		if v.Rank() == 0 || r.Spell(v.Shape[0]) != r.Units || !r.isRowwise(v, 0) {
			return
		}
	}
	p.RowInputs = make([]bool, len(body.Params))
	for i, v := range body.Params {
		p.RowInputs[i] = r.bound[v]
	}
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(element T) bool { return !holds(element) })
}

// rowProof presumes two rows or more, which is all that blocks need: a size of 0 or 1 may be special.
type rowProof struct {
	ir.AxisMap
	symbols []dim.Dim // that are the number of rows
	// These depend on the rows, or on their number.
	boundSymbols map[dim.Dim]bool
	bound        map[*ir.Value]bool
	proved       map[ir.AxisOf]bool
}

func newRowProof(p *ir.Program) *rowProof {
	r := &rowProof{boundSymbols: map[dim.Dim]bool{}, bound: map[*ir.Value]bool{}, proved: map[ir.AxisOf]bool{}}
	var leading []dim.Dim
	for _, v := range p.Body.Params {
		if v.Rank() > 0 {
			leading = append(leading, v.Shape[0])
		}
	}
	add := func(symbols []dim.Dim) {
		for _, symbol := range symbols {
			if slices.Contains(leading, symbol) && !slices.Contains(r.symbols, symbol) {
				r.symbols = append(r.symbols, symbol)
			}
		}
	}
	add(p.Body.Results[0].Shape[0].Symbols())
	name := func(symbol dim.Dim) string { return p.SymbolNames[symbol.LastSymbol()] }
	for _, other := range leading {
		if len(r.symbols) > 0 && name(other) != "" && name(other) == name(r.symbols[0]) {
			add(other.Symbols())
		}
	}
	for _, n := range p.Body.Nodes {
		if guard, ok := n.Op.(*ir.Guard); ok {
			if pair := guard.Cond.Symbols(); len(pair) == 2 && guard.Cond == dim.Equal(pair[0], pair[1]) &&
				slices.Contains(r.symbols, pair[0]) != slices.Contains(r.symbols, pair[1]) {
				add(pair)
			}
		}
	}
	// The parameter is the number of rows, whichever symbol has it.
	r.Units = dim.Parameter(0, 2, ir.MostBlockedRows)
	r.boundSymbols[r.Units] = true
	spelled := map[dim.Dim]dim.Dim{}
	r.Spell = func(d dim.Dim) dim.Dim {
		if _, known := spelled[d]; !known {
			spelled[d] = d.Substitute(func(symbol dim.Dim) dim.Dim {
				if slices.Contains(r.symbols, symbol) {
					return r.Units
				}
				return symbol
			})
		}
		return spelled[d]
	}
	return r
}

func (r *rowProof) isFreeDim(d dim.Dim) bool {
	return d.IsConst() || !slices.ContainsFunc(r.Spell(d).Symbols(), func(symbol dim.Dim) bool { return r.boundSymbols[symbol] })
}

// sortNodes finds what depends on the rows. It reports false if a node would tell a block from the whole batch.
func (r *rowProof) sortNodes(body *ir.Region) bool {
	for _, v := range body.Params {
		r.bound[v] = !all(v.Shape, r.isFreeDim)
		if r.bound[v] && (!slices.Contains(r.symbols, v.Shape[0]) || !all(v.Shape[1:], r.isFreeDim)) {
			return false
		}
	}
	for _, n := range body.Nodes {
		switch op := n.Op.(type) {
		case *ir.Custom, *ir.If, *ir.Loop:
			return false
		case *ir.Guard:
			if slices.Contains(r.Spell(op.Cond).Symbols(), r.Units) {
				return false
			}
		}
		bound := slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return r.bound[v] }) || !all(ir.DimsOf(n.Op), r.isFreeDim) ||
			slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return !all(v.Shape, r.isFreeDim) })
		for _, v := range n.Outputs {
			r.bound[v] = bound
		}
		for _, symbol := range n.Defines {
			r.boundSymbols[symbol] = bound
		}
	}
	return true
}

// isRowwise reports whether v has the rows along an axis, each with only what its own inputs give it.
func (r *rowProof) isRowwise(v *ir.Value, axis int) bool {
	key := ir.AxisOf{Value: v, Axis: axis}
	if _, known := r.proved[key]; !known {
		r.proved[key] = r.prove(v, axis)
	}
	return r.proved[key]
}

func (r *rowProof) prove(v *ir.Value, axis int) bool {
	each, divides := r.Spell(v.Shape[axis]).DivExact(r.Units)
	if !divides || !all(ir.WithDim(v.Shape, axis, each), r.isFreeDim) {
		return false
	}
	if v.Node == nil {
		return true
	}
	if gather, ok := v.Node.Op.(*ir.Gather); ok && gather.Axis == 0 && axis == 0 {
		if x, indices := v.Node.Inputs[0], v.Node.Inputs[1]; r.Spell(x.Shape[0]) == r.Spell(indices.Count()) && countsUp(indices, r.Spell) {
			return r.isRowwise(x, 0)
		}
	}
	axes, inputs := r.Inputs(v, axis), slices.Clone(v.Node.Inputs)
	if axes == nil || !all(ir.DimsOf(v.Node.Op), r.isFreeDim) {
		return false
	}
	if texts := r.textsOfNGrams(v); texts != nil {
		inputs[0] = texts
	}
	for i, input := range inputs {
		if axes[i] == ir.AllOf && r.bound[input] || axes[i] != ir.AllOf && !r.isRowwise(input, axes[i]) {
			return false
		}
	}
	return true
}

// textsOfNGrams returns the texts, one to a row, if v counts the n-grams of their tokens, and else nil. Tokens are
// padded to the longest text of the batch, but padding that is no word of the vocabulary counts for nothing.
func (r *rowProof) textsOfNGrams(v *ir.Value) *ir.Value {
	const markParam, paddingParam = 2, 3
	isCall := func(v *ir.Value, name library.Func) bool {
		call, ok := ir.OpOf[*ir.Call](v)
		return ok && call.Func == name
	}
	if !isCall(v, library.CountNGrams) || v.Rank() != 2 || !isCall(v.Node.Inputs[0], library.LookupInTable) {
		return nil
	}
	lookup := v.Node.Inputs[0].Node
	tokens, words := lookup.Inputs[0], lookup.Inputs[1].Constant()
	for tokens.Node != nil && ir.IsAlias(tokens.Node.Op) {
		source := tokens.Node.Inputs[0]
		if !slices.Equal(r.Inputs(tokens, 0), []int{0}) || !slices.Equal(ir.AxisMap{}.Inputs(tokens, tokens.Rank()-1), []int{source.Rank() - 1}) {
			return nil
		}
		tokens = source
	}
	if !isCall(tokens, library.Tokenize) || words == nil || words.IsSealed() {
		return nil
	}
	texts, params := tokens.Node.Inputs[0], tokens.Node.Op.(*ir.Call).Params
	if texts.Rank() == 0 || r.Spell(texts.Count()) != r.Spell(v.Shape[0]) || params[markParam].Ints[0] != dim.Zero ||
		slices.Contains(ir.Data[string](words), params[paddingParam].Text) {
		return nil
	}
	return texts
}
