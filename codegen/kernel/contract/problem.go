package contract

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// The operands of a problem, in order. The epilogue's further inputs follow the result.
const (
	first = iota
	second
	result
)

// axis is one loop of a problem.
type axis struct {
	size    dim.Dim
	strides []dim.Dim // in bytes, for each operand; a depth axis has only the factors'
	source  []int     // of a depth axis: where each position lies in weights that are yet to be packed
}

func (a axis) moves(operand int) bool { return a.strides[operand] != dim.Zero }

// problem is a Product in terms of loops, with the layout that all machines share. It holds
// no operand, since a kernel's body keeps it alive.
type problem struct {
	types    []vec.Type // of each operand in memory
	epilogue ir.Expr
	factors  factors
	packed   bool         // the second factor is constant, so its layout is ours to choose
	form     weights.Form // of the packed weights
	banded   bool         // and a last operand tells which part of each panel is not zero
	staged   [result]bool // a factor that each run copies into panels
	panel    int          // columns in a panel
	dot      bool         // vectors run along the last depth axis instead, and are summed at the end

	outer []axis // a share has one position along each of these
	lane  axis   // vectors run along this one
	depth []axis // outermost first

	rounding rounding // of rounded factors
}

func newProblem(op *Product, operands []kernel.Operand) *problem {
	p, depth := &problem{epilogue: op.Epilogue, factors: op.factors(operands[first].Elem), packed: isPackable(operands[second])}, op.Depth
	for _, o := range operands {
		p.types = append(p.types, lanes.Type(o.Elem))
	}
	if operands[first].Elem.Size() < 4 {
		p.types[first], p.types[second], depth = vec.I32, vec.I32, depth-1
	}
	rank := operands[result].Rank()
	for i, size := range operands[result].Shape {
		p.outer = p.appendAxis(p.outer, axisOf(operands, i, size))
	}
	p.lane, p.outer = p.popAxis(p.outer)
	p.panel = PanelFor(p.lane.size.Typical())

	var summed []axis
	for i := rank; i < rank+depth; i++ {
		a := axisOf(operands[:result], i, operands[first].Shape[i])
		if p.packed {
			a.source = multiples(a.size, a.strides[second], operands[second].Elem.Size())
		}
		summed = append(summed, a)
	}
	// Summing in the order of the first factor's memory lets most axes merge.
	slices.SortStableFunc(summed, func(a, b axis) int {
		return cmp.Compare(magnitude(b.strides[first]), magnitude(a.strides[first]))
	})
	for _, a := range summed {
		p.depth = p.appendAxis(p.depth, a)
	}
	return p
}

// PanelFor returns the columns in a panel, for a matrix with so many in all.
func PanelFor(columns int) int {
	if columns <= target.PanelColumns/2 {
		return target.PanelColumns / 2
	}
	return target.PanelColumns
}

// isPackable reports whether an operand is constant and does not repeat its elements.
func isPackable(o kernel.Operand) bool {
	const mostRepeated = 4096 // so few elements may be stored even if they do repeat
	count, static := o.StaticCount()
	_, fixed := dim.Consts(o.Strides)
	stored, _ := ir.TypeOf(o.Elem, o.Buffer.Shape...).StaticCount()
	return o.Buffer.Kind == kernel.Constant && static && fixed && o.Offset.IsConst() && 0 < count && count <= max(stored, mostRepeated)
}

func axisOf(operands []kernel.Operand, i int, size dim.Dim) axis {
	a := axis{size: size, strides: make([]dim.Dim, len(operands))}
	for j, o := range operands {
		if o.Shape[i] != dim.One {
			a.strides[j] = o.Strides[i].Times(o.Elem.Size())
		}
	}
	return a
}

// multiples lists the positions, in elements, along an axis of constant size and stride.
func multiples(size, stride dim.Dim, elemSize int) []int {
	list := make([]int, size.Offset())
	for i := range list {
		list[i] = i * int(stride.Offset()) / elemSize
	}
	return list
}

// sums lists every a+b, with b running faster.
func sums(as, bs []int) []int {
	list := make([]int, 0, len(as)*len(bs))
	for _, a := range as {
		for _, b := range bs {
			list = append(list, a+b)
		}
	}
	return list
}

func magnitude(d dim.Dim) int { return max(d.Nominal(), -d.Nominal()) }

// appendAxis adds an inner loop, unless it is trivial or the last one can take it over.
func (p *problem) appendAxis(axes []axis, a axis) []axis {
	if a.size == dim.One {
		return axes
	}
	if len(axes) == 0 {
		return []axis{a}
	}
	last := &axes[len(axes)-1]
	outer := ir.StridedAxis{Size: last.size, Strides: slices.Clone(last.strides)}
	if a.source != nil { // packing puts the weights wherever the loop needs them
		outer.Strides[second] = a.strides[second].Mul(a.size)
	}
	merged, ok := outer.Merge(ir.StridedAxis{Size: a.size, Strides: a.strides})
	if !ok {
		return append(axes, a)
	}
	if a.source != nil {
		a.source = sums(last.source, a.source)
	}
	a.size = merged.Size
	*last = a
	return axes
}

// popAxis takes the innermost of some axes, or gives one of size 1.
func (p *problem) popAxis(axes []axis) (axis, []axis) {
	if len(axes) == 0 {
		return p.unitAxis(), nil
	}
	return axes[len(axes)-1], axes[:len(axes)-1]
}

func (p *problem) unitAxis() axis { return axis{size: dim.One, strides: make([]dim.Dim, len(p.types))} }

func sizeOf(axes []axis) dim.Dim {
	size := dim.One
	for _, a := range axes {
		size = size.Mul(a.size)
	}
	return size
}

// chooseForm settles whether to use dot products.
func (p *problem) chooseForm() {
	_, cycles := p.cheapestTile(target.Lead)
	p.dot = p.dotCycles(target.Lead) < cycles
}
