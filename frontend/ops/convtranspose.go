package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A transposed convolution adds input i times tap t to position i*stride + t*dilation.
// Written as step*stride + phase, a position is reached only by the taps of its phase, and
// over the steps those form an ordinary convolution. So no zero is ever multiplied.

// maxTransposedTaps bounds the kernel size and stride of a transposed convolution.
const maxTransposedTaps = 1 << 20

// phaseRun is consecutive phases of an axis that one convolution computes as channels.
// Phase number p of the run uses taps firstTap + p + j*tapStep, for j below taps, on the
// inputs step - lag - j*inputStep.
type phaseRun struct{ phases, firstTap, taps, lag int }

// transposedAxis is one spatial axis of a transposed convolution.
type transposedAxis struct {
	runs               []phaseRun
	tapStep, inputStep int
	reach              int     // how far before its step an output's earliest input lies
	steps              dim.Dim // how many steps hold a position that survives the crop
}

func newTransposedAxis(kernel, stride, dilation int) transposedAxis {
	common := stride
	for rest := dilation; rest != 0; {
		common, rest = rest, common%rest
	}
	a := transposedAxis{tapStep: stride / common, inputStep: dilation / common}
	byPhase := slices.Repeat([]phaseRun{{phases: 1}}, stride)
	for tap := range min(kernel, a.tapStep) {
		run := phaseRun{1, tap, (kernel - tap + a.tapStep - 1) / a.tapStep, tap * dilation / stride}
		byPhase[tap*dilation%stride] = run
		a.reach = max(a.reach, run.lag+(run.taps-1)*a.inputStep)
	}
	a.runs = []phaseRun{byPhase[0]}
	for _, next := range byPhase[1:] {
		last := &a.runs[len(a.runs)-1]
		if next.taps == last.taps && next.lag == last.lag && (next.taps == 0 || next.firstTap == last.firstTap+last.phases) {
			last.phases++
		} else {
			a.runs = append(a.runs, next)
		}
	}
	return a
}

// ConvolveTransposed is the transposed convolution of the first input by the second. Unless pads is nil,
// it takes the place of the attribute.
func ConvolveTransposed(n *lowering.Node, pads *ir.Value) *ir.Value {
	x := n.In(0)
	w := filtersFor(n, x, n.In(1))
	s := slidingAttrs(n, w.Shape[2:])
	if rank := len(s.kernel); pads != nil {
		amounts := n.AsSizes(n.ReadDims(n.Conform(pads, dim.List(2*rank), "the list of pads")), "a pad")
		if s.autoPad != "VALID" {
			s.before, s.after = amounts[:rank], amounts[rank:]
		}
	}
	kernel, ok := dim.Consts(s.kernel)
	if !ok {
		lowering.Refusef("the kernel's size %v must be known at compile time; give the weight a shape with --shape", s.kernel)
	}
	groups := n.Int("group", 1)
	if groups < 1 || slices.Min(kernel) < 1 || max(slices.Max(kernel), slices.Max(s.strides)) > maxTransposedTaps {
		ir.Failf("group %d, kernel size %v or strides %v are out of range", groups, kernel, s.strides)
	}
	n.Unify(w.Shape[0], x.Shape[1], "weight has %d input channels, input has %d")
	n.Require(dim.Equal(w.Shape[0].Mod(dim.Of(groups)), dim.Zero), "%d input channels do not divide into %d groups", w.Shape[0], dim.Of(groups))
	sizes := transposedSizes(n, x, s)

	axes := make([]transposedAxis, len(kernel))
	before, after := make([]dim.Dim, len(axes)), make([]dim.Dim, len(axes))
	shape := []dim.Dim{x.Shape[0], w.Shape[1].Times(groups)}
	for i := range axes {
		stride := dim.Of(s.strides[i])
		first, end := s.before[i].Div(stride), s.before[i].Add(sizes[i]).CeilDiv(stride)
		axes[i] = newTransposedAxis(kernel[i], s.strides[i], s.dilations[i])
		axes[i].steps = end.Sub(first)
		before[i], after[i] = dim.Of(axes[i].reach).Sub(first), end.Sub(x.Shape[2+i])
		shape = append(shape, axes[i].steps.Mul(stride))
	}
	t := transposedConv{n, padTrailing(n, x, n.Like(x, 0), before, after), w, groups, axes}
	y := n.Reshape(t.interleave(nil), shape...)
	for i, size := range sizes {
		y = n.Slice(y, 2+i, s.before[i].Mod(dim.Of(s.strides[i])), size)
	}
	return y
}

// transposedSizes returns the spatial sizes of the output, and resolves the padding in s.
func transposedSizes(n *lowering.Node, x *ir.Value, s sliding) []dim.Dim {
	rank := len(s.kernel)
	extra, given := PerAxis(n, "output_padding", rank, 0), n.Ints("output_shape")
	if len(given) == rank+2 {
		given = given[2:]
	} else if len(given) != 0 {
		given = PerAxis(n, "output_shape", rank, 0)
	}
	sizes := make([]dim.Dim, rank)
	for i, size := range x.Shape[2:] {
		full := size.Plus(-1).Times(s.strides[i]).Add(s.span(i)).Plus(extra[i])
		switch {
		case len(given) > 0:
			sizes[i] = dim.Of(given[i])
		case s.keepsSize():
			sizes[i] = size.Times(s.strides[i])
		default:
			sizes[i] = full.Sub(s.before[i]).Sub(s.after[i])
		}
		n.Require(n.Facts().LessEqual(dim.Zero, sizes[i]), "the output would have size %d along axis %d", sizes[i], dim.Of(2+i))
		if len(given) > 0 || s.keepsSize() {
			s.splitPadding(i, n.Facts().Max(full.Sub(sizes[i]), dim.Zero))
		}
	}
	return sizes
}

// transposedConv builds the phases of a transposed convolution.
type transposedConv struct {
	*lowering.Node
	padded, w *ir.Value
	groups    int
	axes      []transposedAxis
}

// interleave returns [batch, groups, filters, steps, phases, steps, phases, ...], with the
// phases of the leading axes limited to the chosen runs.
func (t transposedConv) interleave(chosen []phaseRun) *ir.Value {
	axis := len(chosen)
	if axis == len(t.axes) {
		return t.convolveRuns(chosen)
	}
	var parts []*ir.Value
	for _, run := range t.axes[axis].runs {
		parts = append(parts, t.interleave(append(slices.Clip(chosen), run)))
	}
	return t.Concat(4+2*axis, parts...)
}

func (t transposedConv) convolveRuns(runs []phaseRun) *ir.Value {
	rank, groups := len(runs), dim.Of(t.groups)
	batch, channels, filters := t.padded.Shape[0], t.w.Shape[0].Div(groups), t.w.Shape[1]
	var phases, taps, steps []dim.Dim
	result, order := []dim.Dim{batch, groups, filters}, []int{0, 1, 2 + rank}
	for i, run := range runs {
		phases, taps, steps = append(phases, dim.Of(run.phases)), append(taps, dim.Of(run.taps)), append(steps, t.axes[i].steps)
		result, order = append(result, steps[i], phases[i]), append(order, 3+rank+i, 2+i)
	}
	if slices.Contains(taps, dim.Zero) {
		return t.Full(t.padded.Elem, 0, result...)
	}

	// The weight as [groups, phases..., filters, channels, taps...], its taps reversed.
	x, conv := t.padded, ir.Conv{Strides: slices.Repeat([]int{1}, rank), Groups: t.groups}
	view := &ir.View{Start: make([]dim.Dim, 2+rank), Axes: make([]ir.ViewAxis, 3+2*rank)}
	view.Axes[0] = ir.ViewAxis{From: 0, Step: channels}
	view.Axes[1+rank], view.Axes[2+rank] = ir.ViewAxis{From: 1, Step: dim.One}, ir.ViewAxis{From: 0, Step: dim.One}
	for i, run := range runs {
		a := t.axes[i]
		view.Start[2+i] = dim.Of(run.firstTap + (run.taps-1)*a.tapStep)
		view.Axes[1+i], view.Axes[3+rank+i] = ir.ViewAxis{From: 2 + i, Step: dim.One}, ir.ViewAxis{From: 2 + i, Step: dim.Of(-a.tapStep)}
		span := (run.taps - 1) * a.inputStep
		x = t.Slice(x, 2+i, dim.Of(a.reach-run.lag-span), a.steps.Plus(span))
		conv.Dilations = append(conv.Dilations, a.inputStep)
	}
	outputs := slices.Concat([]dim.Dim{groups}, phases, []dim.Dim{filters})
	w := t.View(t.w, view, slices.Concat(outputs, []dim.Dim{channels}, taps))
	y := t.Conv(x, t.Flatten(w, 0, len(outputs)), conv)
	return t.Transpose(t.SplitAxis(y, 1, outputs...), order...)
}
