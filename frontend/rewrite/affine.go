package rewrite

import (
	"math"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// layer is a node whose output channels are linear in a constant weight and an optional bias,
// its inputs 1 and 2.
type layer struct {
	node       *onnx.Node
	weight     *ir.Tensor
	channels   int
	channelOf  func(element int) int // of the weight
	rank, axis int                   // of the output, and its channel axis
	bias       []float64             // nil if it has none
	takesBias  bool
}

// foldAffine moves a BatchNormalization, or arithmetic with a constant for each channel, into
// the weights and bias of the Conv, ConvTranspose, Gemm, MatMul or BatchNormalization before it.
func foldAffine(e *editor, n *onnx.Node) bool {
	if e.opset < 7 { // operands were aligned by attributes
		return false
	}
	if isInferenceNorm(n) {
		l := e.layerOf(n.Input(0))
		if l == nil || l.axis != 1 {
			return false
		}
		scale, shift := e.normalization(n, l.channels)
		return scale != nil && e.rescale(l, n, scale, shift)
	}
	if !is(n, "Add", "Sub", "Mul", "Div") {
		return false
	}
	for _, pair := range operands(n) {
		l := e.layerOf(pair[0])
		if l == nil {
			continue
		}
		values := l.perChannel(e.constants[pair[1]])
		if values == nil {
			continue
		}
		for i, x := range values {
			if is(n, "Sub") {
				values[i] = -x
			} else if is(n, "Div") {
				values[i] = 1 / x
			}
		}
		if is(n, "Mul", "Div") {
			return e.rescale(l, n, values, nil)
		}
		return e.rescale(l, n, nil, values)
	}
	return false
}

func isInferenceNorm(n *onnx.Node) bool {
	return is(n, "BatchNormalization") && len(n.Outputs) == 1 && n.IntOr("training_mode", 0) == 0 && n.IntOr("spatial", 1) == 1
}

// layerOf describes the node that computes name, if nothing else reads that and it is a layer.
func (e *editor) layerOf(name string) *layer {
	n := e.onlyFrom(name, "Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization")
	if n == nil {
		return nil
	}
	w := e.constants[n.Input(1)]
	if w == nil || w.Len() == 0 || len(w.Shape) == 0 || !w.Elem.IsFloat() {
		return nil
	}
	rank, row := len(w.Shape), w.Len()/w.Shape[0]
	l := &layer{node: n, weight: w, channels: w.Shape[0], rank: rank, axis: 1, takesBias: true}
	l.channelOf = func(i int) int { return i / row }
	byColumn := func() {
		l.channels = w.Shape[rank-1]
		l.channelOf = func(i int) int { return i % l.channels }
	}
	x, known := e.typeOf(n.Input(0))
	switch groups := n.IntOr("group", 1); {
	case is(n, "Conv") && rank >= 3, is(n, "Gemm") && rank == 2 && n.IntOr("transB", 0) != 0:
	case is(n, "Gemm") && rank == 2:
		byColumn()
	case is(n, "ConvTranspose") && rank >= 3 && groups > 0 && w.Shape[0]%groups == 0:
		l.channels = w.Shape[1] * groups
		perGroup, taps := w.Len()/groups, row/w.Shape[1]
		l.channelOf = func(i int) int { return i/perGroup*w.Shape[1] + i%row/taps }
	case is(n, "MatMul") && rank >= 2:
		byColumn()
		l.rank = 1
		if known && x.Rank() >= 2 {
			l.rank = max(rank, x.Rank())
		}
		l.axis, l.takesBias = l.rank-1, l.rank == 2 // as a Gemm
	case isInferenceNorm(n) && rank == 1 && known && x.Rank() >= 2 && x.Elem == w.Elem:
		l.rank = x.Rank()
	default:
		return nil
	}
	if n.Input(2) == "" {
		return l
	}
	if !is(n, "Gemm") {
		l.bias = vector(e.constants[n.Input(2)], l.channels)
	} else {
		l.bias = l.perChannel(e.constants[n.Input(2)])
		for i := range l.bias {
			l.bias[i] *= float64(n.FloatOr("beta", 1))
		}
	}
	if l.bias == nil {
		return nil
	}
	return l
}

// vector returns the elements of t if it is a float vector of the given length.
func vector(t *ir.Tensor, length int) []float64 {
	if t == nil || !t.Elem.IsFloat() || !slices.Equal(t.Shape, []int{length}) {
		return nil
	}
	values := make([]float64, length)
	for i := range values {
		values[i] = t.Float(i)
	}
	return values
}

// perChannel returns t's value for each channel, if t broadcasts to the layer's output and
// varies along no other axis.
func (l *layer) perChannel(t *ir.Tensor) []float64 {
	if t == nil || t.Elem != l.weight.Elem || len(t.Shape) > l.rank {
		return nil
	}
	if t.Len() == 1 {
		return slices.Repeat([]float64{t.Float(0)}, l.channels)
	}
	if axis := l.axis - (l.rank - len(t.Shape)); axis < 0 || t.Shape[axis] != t.Len() {
		return nil
	}
	return vector(t.Reshaped(t.Len()), l.channels)
}

// normalization returns a BatchNormalization as x*scale + shift, or nil if it is not constant.
func (e *editor) normalization(n *onnx.Node, channels int) (scale, shift []float64) {
	get := func(i int) []float64 { return vector(e.constants[n.Input(i)], channels) }
	scale, shift = get(1), get(2)
	mean, variance := get(3), get(4)
	if scale == nil || shift == nil || mean == nil || variance == nil {
		return nil, nil
	}
	for c := range scale {
		scale[c] /= math.Sqrt(variance[c] + float64(n.FloatOr("epsilon", 1e-5)))
		shift[c] -= float64(mean[c] * scale[c])
	}
	return scale, shift
}

// rescale replaces n, which is the layer's output times scale plus shift; either may be nil.
func (e *editor) rescale(l *layer, n *onnx.Node, scale, shift []float64) bool {
	weightName, elem := l.node.Input(1), l.weight.Elem
	switch {
	case shift != nil && !l.takesBias:
		return false
	case elem.IsNarrow() && (scale != nil || l.bias != nil): // rounding the new constants would cost accuracy
		return false
	case scale != nil && fileBytes(elem, l.weight.Len()) > maxGrowth && (e.uses[weightName] > 1 || e.otherGraphReads(weightName)): // it would be stored twice
		return false
	}
	weight, bias := l.weight, ir.NewTensor(elem, l.channels)
	if scale != nil {
		weight = ir.NewTensor(elem, l.weight.Shape...)
		for i := range weight.Len() {
			weight.SetFloat(i, l.weight.Float(i)*scale[l.channelOf(i)])
		}
	}
	for c := range l.channels {
		x := 0.0
		if l.bias != nil {
			x = l.bias[c]
		}
		if scale != nil {
			x = float64(x * scale[c])
		}
		if shift != nil {
			x += shift[c]
		}
		bias.SetFloat(c, x)
	}
	if scale != nil && !isFinite(weight) || !isFinite(bias) {
		return false
	}
	fused, stem := absorb(l.node, n), strings.TrimSuffix(weightName, "_folded")
	if scale != nil {
		fused.Inputs[1] = e.constant(stem+"_folded", weight)
	}
	if shift != nil || l.bias != nil {
		setInput(fused, 2, e.constant(stem+"_bias", bias))
		takeAttr(fused, "beta")
		if is(fused, "MatMul") {
			fused.OpType = "Gemm"
		}
	}
	e.emit(fused)
	return true
}

func isFinite(t *ir.Tensor) bool {
	for i := range t.Len() {
		if x := t.Float(i); math.IsNaN(x) || math.IsInf(x, 0) {
			return false
		}
	}
	return true
}
