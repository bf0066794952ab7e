package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// sliding is how a kernel moves over the spatial axes, those from the third on.
type sliding struct {
	kernel             []dim.Dim
	strides, dilations []int
	before, after      []dim.Dim
	autoPad            string
}

// spatialRank returns the number of spatial axes of x, which must have one.
func spatialRank(x *ir.Value) int {
	if x.Rank() < 3 {
		ir.Failf("the input has shape %v, but needs a batch axis, a channel axis and a spatial one", x.Shape)
	}
	return x.Rank() - 2
}

// PerAxis returns a list attribute of count values that are no smaller than least, the default.
func PerAxis(n *lowering.Node, name string, count, least int) []int {
	values := n.Ints(name)
	if len(values) == 0 {
		return slices.Repeat([]int{least}, count)
	}
	if len(values) != count {
		ir.Failf("attribute %q is %v, but must have %d values", name, values, count)
	}
	if slices.Min(values) < least || slices.Max(values) > dim.MaxSize {
		ir.Failf("attribute %q is %v, but its values must be from %d to %d", name, values, least, dim.MaxSize)
	}
	return values
}

// slidingAttrs reads the attributes that convolutions and pools share. It leaves auto_pad unresolved.
func slidingAttrs(n *lowering.Node, kernel []dim.Dim) sliding {
	rank := len(kernel)
	pads := PerAxis(n, "pads", 2*rank, 0)
	s := sliding{
		kernel:    kernel,
		strides:   PerAxis(n, "strides", rank, 1),
		dilations: PerAxis(n, "dilations", rank, 1),
		before:    dim.List(pads[:rank]...),
		after:     dim.List(pads[rank:]...),
		autoPad:   n.Choice("auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""),
	}
	if s.autoPad == "VALID" {
		clear(s.before)
		clear(s.after)
	}
	return s
}

// slidingOver is slidingAttrs with the padding resolved for the input x.
func slidingOver(n *lowering.Node, x *ir.Value, kernel []dim.Dim) sliding {
	s := slidingAttrs(n, kernel)
	if s.keepsSize() {
		for i, size := range x.Shape[2:] {
			reach := size.CeilDiv(dim.Of(s.strides[i])).Plus(-1).Times(s.strides[i]).Add(s.span(i))
			total := reach.Sub(size)
			if !dim.AtMost(dim.Of(s.strides[i]), s.span(i)) {
				total = n.Facts().Max(total, dim.Zero)
			}
			s.splitPadding(i, total)
		}
	}
	return s
}

// keepsSize reports whether auto_pad asks for one output for each stride.
func (s sliding) keepsSize() bool { return s.autoPad == "SAME_UPPER" || s.autoPad == "SAME_LOWER" }

// splitPadding halves an axis's padding. An odd cell goes last only for SAME_UPPER.
func (s sliding) splitPadding(axis int, total dim.Dim) {
	half := total.Div(dim.Of(2))
	s.before[axis], s.after[axis] = total.Sub(half), half
	if s.autoPad == "SAME_UPPER" {
		s.before[axis], s.after[axis] = half, total.Sub(half)
	}
}

// span returns the distance from a kernel's first tap to its last, both included.
func (s sliding) span(axis int) dim.Dim {
	return s.kernel[axis].Plus(-1).Times(s.dilations[axis]).Plus(1)
}

// positions returns how many times the kernel fits along an axis of this size, once padded.
func positions(n *lowering.Node, s sliding, axis int, size dim.Dim) dim.Dim {
	padded := size.Add(s.before[axis]).Add(s.after[axis])
	count := padded.Sub(s.span(axis)).Div(dim.Of(s.strides[axis])).Plus(1)
	n.Require(n.Facts().LessEqual(dim.Zero, count), "a kernel that spans %d does not fit a padded input of size %d", s.span(axis), padded)
	return count
}

// padTrailing pads the last axes of x.
func padTrailing(n *lowering.Node, x, fill *ir.Value, before, after []dim.Dim) *ir.Value {
	lead := make([]dim.Dim, x.Rank()-len(before))
	return n.Pad(x, fill, slices.Concat(lead, before), slices.Concat(lead, after))
}

// axesFrom returns first, first+1, ..., rank-1.
func axesFrom(first, rank int) []int { return ir.Iota(rank)[first:] }

// PerChannel shapes a vector with an element for each channel of x so that it broadcasts against x.
func PerChannel(n *lowering.Node, vector, x *ir.Value, what string) *ir.Value {
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, which has no channel axis", x.Shape)
	}
	vector = n.Conform(n.Reshape(vector, vector.Count()), x.Shape[1:2], what)
	return n.Along(n.Cast(vector, x.Elem), 1, x.Rank())
}

// PlusChannelBias adds a bias, which may be nil, along the channel axis.
func PlusChannelBias(n *lowering.Node, x, bias *ir.Value) *ir.Value {
	if bias == nil {
		return x
	}
	return n.Add(x, PerChannel(n, bias, x, "the bias"))
}
