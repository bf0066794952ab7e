package choose

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/contract"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Taps rewrites a convolution that would spend much of its time on padding, as a widely
// dilated one does, as a sum over its taps: each is a pointwise convolution of the part of
// the input that it reaches.
func Taps(p *ir.Program) {
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		conv, ok := n.Op.(*ir.Conv)
		if !ok || n.Output().Elem != ir.Float32 || slices.Max(conv.Strides) != 1 {
			return nil
		}
		padded, w := n.Inputs[0], n.Inputs[1]
		pad, ok := ir.OpOf[*ir.Pad](padded)
		if !ok || !padded.Node.Inputs[1].IsSplat(0) || !slices.Equal(padded.Shape[:2], padded.Node.Inputs[0].Shape[:2]) || !paysToSplit(n, conv, pad) {
			return nil
		}
		if known := w.Folded(); known == nil || !b.AdmitsFinite(known) {
			return nil
		}
		ones := slices.Repeat([]int{1}, len(conv.Strides))
		pointwise := &ir.Conv{Strides: ones, Dilations: ones, Groups: conv.Groups}
		sum, shape := b.Full(ir.Float32, 0, n.Output().Shape...), n.Output().Shape
		var addTaps func(x, w *ir.Value, before, after []dim.Dim)
		addTaps = func(x, w *ir.Value, before, after []dim.Dim) {
			axis := len(before)
			if axis == len(shape) {
				part := b.Emit1(pointwise, ir.TypeOf(ir.Float32, slices.Concat(shape[:2], x.Shape[2:])...), x, w)
				if !slices.Equal(part.Shape, shape) {
					part = b.Emit1(&ir.Pad{Before: before, After: after}, n.Output().Type, part, b.Like(part, 0))
				}
				sum = b.Add(sum, part)
				return
			}
			for tap := range int(w.Shape[axis].Offset()) {
				shift := pad.Before[axis].Plus(-tap * conv.Dilations[axis-2])
				first := dim.Min(dim.Max(shift, dim.Zero), shape[axis])
				end := dim.Max(dim.Min(x.Shape[axis].Add(shift), shape[axis]), first)
				if end != first {
					addTaps(b.Slice(x, axis, dim.Max(shift.Times(-1), dim.Zero), end.Sub(first)), b.Slice(w, axis, dim.Of(tap), dim.One),
						append(slices.Clip(before), first), append(slices.Clip(after), shape[axis].Sub(end)))
				}
			}
		}
		addTaps(padded.Node.Inputs[0], w, make([]dim.Dim, 2), make([]dim.Dim, 2))
		return ir.One(sum)
	})
}

// paysToSplit weighs the share of products that fall on padding against writing and adding
// a result for each tap.
func paysToSplit(n *ir.Node, conv *ir.Conv, pad *ir.Pad) bool {
	const mostTaps = 9
	weights, fixed := dim.Consts(n.Inputs[1].Shape)
	before, known := dim.Consts(pad.Before)
	taps := contract.TypicalCount(n.Inputs[1].Shape[2:])
	if !fixed || !known || taps == 1 || taps > mostTaps || weights[1] == 0 {
		return false
	}
	useful := 1.0
	for axis := 2; axis < len(weights); axis++ {
		size := int(contract.TypicalCount(n.Inputs[0].Node.Inputs[0].Shape[axis : axis+1]))
		outputs, reached := int(contract.TypicalCount(n.Output().Shape[axis:axis+1])), 0
		for tap := range weights[axis] {
			shift := before[axis] - tap*conv.Dilations[axis-2]
			reached += max(min(size+shift, outputs)-max(shift, 0), 0)
		}
		useful = useful * float64(reached) / float64(outputs*weights[axis])
	}
	const (
		channelsPerResult = 8   // whose products take as long as writing and adding a tap's result
		worthwhileShare   = 0.9 // of the whole convolution's time
		winogradShare     = 0.4 // the same where Winograd's algorithm competes
	)
	limit := worthwhileShare
	if slices.Max(conv.Dilations) == 1 {
		limit = winogradShare
	}
	return useful+channelsPerResult/float64(weights[1]) < limit
}
