package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

const (
	// largestSize is beyond any axis or stride of a tensor that fits in memory.
	largestSize = 1 << 46
	// smallSize is the greatest bound that a kernel is told of.
	smallSize = 1 << 12
	// largestHiddenFactor is the most by which a parameter may be a multiple of an atom. A larger
	// factor says that an axis is long, which the cost models should know.
	largestHiddenFactor = 8
	// mostTriedTerms is how many terms of a sum are tried as the one that its parameter replaces.
	mostTriedTerms = 4
)

// parameters hides from a kernel how its run-time sizes come about. The kernel sees $0, $1 and so on
// where the program has (height+1)/2 or 2*width, so layers that differ only in that get the same code.
type parameters struct {
	hidden  map[dim.Dim]dim.Dim // each dim of the node, in terms of the parameters so far
	order   []dim.Dim           // the keys of hidden
	symbols []dim.Dim
	values  []dim.Dim // of the symbols
}

// newParameters finds parameters for the dims of some operands and of their operation.
func newParameters(operands []kernel.Operand, others []dim.Dim) *parameters {
	ps := &parameters{hidden: map[dim.Dim]dim.Dim{}}
	var sizes, strides []dim.Dim
	for _, o := range operands {
		sizes, strides = append(sizes, o.Shape...), append(strides, o.Strides...)
	}
	// A stride is a product of the sizes inside it, so those with the fewest factors come first.
	slices.SortStableFunc(strides, func(a, b dim.Dim) int { return cmp.Compare(degree(a), degree(b)) })
	for _, d := range slices.Concat(sizes, strides, others) {
		if _, seen := ps.hidden[d]; !seen && !d.IsConst() {
			ps.hidden[d] = d
			ps.order = append(ps.order, d)
		}
	}
	for _, size := range sizes {
		ps.hideSize(size)
	}
	for _, d := range ps.order {
		ps.hideSum(ps.withoutFactors(ps.hidden[d]), false)
		for a := firstVisible(ps.hidden[d]); a != nil; a = firstVisible(ps.hidden[d]) {
			ps.replace(a, 1, ps.add(a.Dim(), false))
		}
	}
	return ps
}

func degree(d dim.Dim) int {
	if d.IsConst() {
		return 0
	}
	return len(d.Terms()[0].Atoms)
}

// firstVisible returns an atom of d that is not a parameter, or nil.
func firstVisible(d dim.Dim) *dim.Atom {
	for _, term := range d.Terms() {
		if i := slices.IndexFunc(term.Atoms, func(a *dim.Atom) bool { return !a.IsParameter() }); i >= 0 {
			return term.Atoms[i]
		}
	}
	return nil
}

// hideSize makes a parameter of an axis's size, less any padding.
func (ps *parameters) hideSize(size dim.Dim) {
	d := ps.hide(size)
	if least, _ := d.Variable().Bounds(); least >= 0 && d.Offset() > 0 {
		ps.hideSum(d.Variable(), false)
	} else {
		ps.hideSum(d, true)
	}
}

// withoutFactors returns the part of a stride that is the size of its outermost axis.
func (ps *parameters) withoutFactors(stride dim.Dim) dim.Dim {
	if stride.IsConst() {
		return stride
	}
	for _, symbol := range ps.symbols {
		if quotient, exact := stride.DivExact(symbol); exact {
			stride = quotient
		}
	}
	if stride.IsConst() {
		return stride
	}
	quotient, _ := stride.Variable().DivExact(dim.Of(stride.Terms()[0].Coef))
	return quotient
}

// hideSum makes one parameter of a sum of atoms, none of which is a parameter yet.
func (ps *parameters) hideSum(sum dim.Dim, isSize bool) {
	terms := sum.Terms()
	if degree(sum) != 1 || slices.ContainsFunc(terms, func(t dim.Term) bool { return t.Atoms[0].IsParameter() }) {
		return
	}
	// The other atoms of a sum must vanish with it, or the kernel would have more to work out, not less.
	for _, term := range terms[:min(len(terms), mostTriedTerms)] {
		a, factor := term.Atoms[0], term.Coef
		if factor < 1 || factor > largestHiddenFactor || !ps.alwaysTimes(a, factor) {
			continue
		}
		before, rest := maps.Clone(ps.hidden), sum.Sub(a.Dim().Times(int(factor)))
		ps.replace(a, factor, ps.add(sum, isSize).Sub(rest))
		if !slices.ContainsFunc(rest.Terms(), func(t dim.Term) bool { return ps.shows(t.Atoms[0]) }) {
			return
		}
		ps.hidden, ps.symbols, ps.values = before, ps.symbols[:len(ps.symbols)-1], ps.values[:len(ps.values)-1]
	}
}

// add returns a new parameter for a value. Its bounds are loose, so that they do not tell layers apart.
func (ps *parameters) add(value dim.Dim, isSize bool) dim.Dim {
	least, most := value.Bounds()
	switch {
	case least < 0 && !isSize:
		least, most = math.MinInt64, math.MaxInt64
	case most <= smallSize:
		least, most = 0, max(most, 1)
	case most <= largestSize || isSize || !value.HasSigned():
		least, most = 0, largestSize
	default:
		least, most = 0, math.MaxInt64
	}
	return ps.addWithin(value, least, most)
}

func (ps *parameters) addWithin(value dim.Dim, least, most int64) dim.Dim {
	symbol := dim.Parameter(len(ps.symbols), least, most)
	value = ps.reveal(value) // a group may have formed around earlier parameters
	ps.symbols, ps.values = append(ps.symbols, symbol), append(ps.values, value)
	return symbol
}

func (ps *parameters) anyTerm(holds func(dim.Term) bool) bool {
	return slices.ContainsFunc(ps.order, func(d dim.Dim) bool { return slices.ContainsFunc(ps.hidden[d].Terms(), holds) })
}

// shows reports whether an atom is yet to be hidden.
func (ps *parameters) shows(a *dim.Atom) bool {
	return ps.anyTerm(func(t dim.Term) bool { return slices.Contains(t.Atoms, a) })
}

// alwaysTimes reports whether an atom occurs only as a multiple of a factor.
func (ps *parameters) alwaysTimes(a *dim.Atom, factor int64) bool {
	return !ps.anyTerm(func(t dim.Term) bool {
		coef := t.Coef
		for _, other := range t.Atoms {
			if other == a && coef%factor != 0 {
				return true
			} else if other == a {
				coef /= factor
			}
		}
		return false
	})
}

// replace puts a value in place of factor*a everywhere.
func (ps *parameters) replace(a *dim.Atom, factor int64, value dim.Dim) {
	for _, d := range ps.order {
		if !slices.ContainsFunc(ps.hidden[d].Terms(), func(t dim.Term) bool { return slices.Contains(t.Atoms, a) }) {
			continue
		}
		products := []dim.Dim{dim.Of(ps.hidden[d].Offset())}
		for _, term := range ps.hidden[d].Terms() {
			coef, product := term.Coef, dim.One
			for _, other := range term.Atoms {
				if other == a {
					coef, product = coef/factor, product.Mul(value)
				} else {
					product = product.Mul(other.Dim())
				}
			}
			products = append(products, product.Mul(dim.Of(coef)))
		}
		ps.hidden[d] = dim.Sum(products...)
	}
}

// hide returns one of the node's dims in terms of the parameters.
func (ps *parameters) hide(d dim.Dim) dim.Dim {
	if d.IsConst() {
		return d
	}
	return ps.hidden[d]
}

// reveal undoes hide, for any dim.
func (ps *parameters) reveal(d dim.Dim) dim.Dim {
	if len(ps.symbols) == 0 || d.LastSymbol() < ps.symbols[0].LastSymbol() {
		return d
	}
	return d.Substitute(func(symbol dim.Dim) dim.Dim {
		if i := slices.Index(ps.symbols, symbol); i >= 0 {
			return ps.values[i]
		}
		return symbol
	})
}

func mapDims(ds []dim.Dim, change func(dim.Dim) dim.Dim) []dim.Dim {
	changed := make([]dim.Dim, len(ds))
	for i, d := range ds {
		changed[i] = change(d)
	}
	return changed
}

func (ps *parameters) hideOperands(operands []kernel.Operand) []kernel.Operand {
	operands = slices.Clone(operands)
	for i, o := range operands {
		operands[i].Shape, operands[i].Strides = mapDims(o.Shape, ps.hide), mapDims(o.Strides, ps.hide)
	}
	return operands
}

// hideOp returns the operation with its own dims hidden.
func hideOp[O ir.Op](ps *parameters, op O) O {
	if len(ps.symbols) == 0 {
		return op
	}
	return ir.ReplaceDims(op, ps.hide)
}

// bind returns the step's action for a launch that is in terms of the parameters.
func (ps *parameters) bind(l *kernel.Launch) *Launch {
	action := &Launch{Launch: l, Operands: slices.Clone(l.Operands)}
	for i, o := range l.Operands {
		o.Buffer.Shape = mapDims(o.Buffer.Shape, ps.reveal) // the kernel may have made the buffer
		o.Shape, o.Strides, o.Offset = mapDims(o.Shape, ps.reveal), mapDims(o.Strides, ps.reveal), ps.reveal(o.Offset)
		action.Operands[i] = o
	}
	for _, d := range l.Dims() {
		action.Parameters = append(action.Parameters, d.Symbols()...)
	}
	slices.SortFunc(action.Parameters, dim.Compare)
	action.Parameters = slices.Compact(action.Parameters)
	action.Arguments = mapDims(action.Parameters, ps.reveal)
	return action
}
