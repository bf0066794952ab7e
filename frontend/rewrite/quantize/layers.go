package quantize

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/rt/kernels"
)

// Layer is a node with constant weights. It is quantised whole or not at all.
type Layer struct {
	Name, Op string

	node    *onnx.Node
	kind    kind
	weights []*weight  // two in a recurrent layer, and otherwise one
	bias    *ir.Tensor // if it is a constant with one number for each channel
}

type kind int

const (
	dense       kind = iota // MatMul or Gemm, by a constant matrix
	convolution             // Conv
	transposed              // ConvTranspose
	table                   // Gather of rows
	other                   // anything else, whose weights are only stored in fewer bits
)

// weight is a constant input of a layer.
type weight struct {
	name   string
	input  int
	tensor *ir.Tensor
	axis   int     // along which the layer's output channels lie; each has a scale of its own
	twin   *weight // an embedding table with the same channels, as in a language model with tied weights
}

func (w *weight) channels() int { return w.tensor.Shape[w.axis] }

// depth is the number of weights in a channel.
func (w *weight) depth() int { return w.tensor.Len() / w.channels() }

// Weights returns the number of the layer's weights.
func (l *Layer) Weights() (count int) {
	for _, w := range l.weights {
		count += w.tensor.Len()
	}
	return count
}

// takesBytes reports whether the layer's first input may be quantised too.
func (l *Layer) takesBytes() bool {
	return l.kind == dense || l.kind == convolution || l.kind == transposed
}

// inputChannels returns the first channel of the input that a channel of a dense layer or a
// convolution reads, and how many of its weights in a row read each.
func (l *Layer) inputChannels(channel int) (first, taps int) {
	w := l.weights[0]
	taps = kernels.ElementCount(w.tensor.Shape[2:])
	return channel / (w.channels() / l.node.IntOr("group", 1)) * (w.depth() / taps), taps
}

// leastWeights is the size below which a layer saves too little to pay for its nodes and its error.
func (o Options) leastWeights(l *Layer) int {
	if o.To == Float16 || o.To == Int4 && l.kind != dense && l.kind != table {
		return 1024
	}
	return 256
}

// findLayers sets Layers and layerOf.
func (q *Quantizer) findLayers() error {
	if q.Options.To != Float16 {
		widenLayers(q.Float)
	}
	constants := constantsOf(q.Float.Graph)
	var found []*Layer
	for _, n := range nodesOf(q.Float.Graph) {
		if l := layerAt(n, constants); l != nil && l.weights[0].tensor.Elem == ir.Float32 {
			found = append(found, l)
		}
	}
	for _, name := range q.Options.Exclude {
		if !slices.ContainsFunc(found, func(l *Layer) bool { return l.Name == name }) {
			return fmt.Errorf("--exclude %s: the optimised model has no layer with weights of that name; --json lists the layers", name)
		}
	}
	// In a static model, a small layer in float32 would break a chain of integer ones.
	skipsSmall := !q.Options.Static && slices.ContainsFunc(found, func(l *Layer) bool { return l.Weights() >= q.Options.leastWeights(l) })
	for _, l := range found {
		if slices.Contains(q.Options.Exclude, l.Name) {
			q.layerOf[l.node] = l
			continue
		}
		fits, err := q.fitsFormat(l)
		if err != nil {
			return err
		}
		if fits && (!skipsSmall || l.Weights() >= q.Options.leastWeights(l)) {
			q.Layers, q.layerOf[l.node] = append(q.Layers, l), l
		}
	}
	findTwins(q.Layers)
	return nil
}

func constantsOf(root *onnx.Graph) map[string]*ir.Tensor {
	constants := map[string]*ir.Tensor{}
	for g := range root.Graphs() {
		for _, init := range g.Initializers {
			constants[init.Name] = init.Tensor
		}
	}
	return constants
}

// layerAt returns the layer that n is, or nil.
func layerAt(n *onnx.Node, constants map[string]*ir.Tensor) *Layer {
	rank := func(i int) int {
		if t := constants[n.Input(i)]; t != nil && t.Elem.IsFloat() && t.Len() > 0 {
			return len(t.Shape)
		}
		return 0
	}
	layer := func(k kind, axis int, inputs ...int) *Layer {
		l := &Layer{Name: n.Name, Op: n.OpType, node: n, kind: k}
		for _, i := range inputs {
			l.weights = append(l.weights, &weight{name: n.Inputs[i], input: i, tensor: constants[n.Inputs[i]], axis: axis})
		}
		if bias := constants[n.Input(2)]; rank(2) == 1 && l.takesBytes() && bias.Len() == l.weights[0].channels() {
			l.bias = bias
		}
		return l
	}
	switch groups := n.IntOr("group", 1); {
	case is(n, "MatMul", "Gemm") && rank(1) == 2:
		if n.IntOr("transB", 0) != 0 {
			return layer(dense, 0, 1)
		}
		return layer(dense, 1, 1)
	case is(n, "MatMul") && rank(1) > 2:
		return layer(other, rank(1)-1, 1)
	case is(n, "MatMul", "Gemm") && rank(0) >= 2 && n.IntOr("transA", 0) == 0:
		return layer(other, rank(0)-2, 0)
	case is(n, "Conv") && rank(1) >= 3 && groups > 0 && constants[n.Inputs[1]].Shape[0]%groups == 0:
		return layer(convolution, 0, 1)
	case is(n, "ConvTranspose") && rank(1) >= 3 && groups > 1: // axis 1 would give all groups the same scales
		return layer(other, 0, 1)
	case is(n, "ConvTranspose") && rank(1) >= 3:
		return layer(transposed, 1, 1)
	case is(n, "Gather") && rank(0) == 2 && len(n.Inputs) == 2 && slices.Contains([]int{0, -2}, n.IntOr("axis", 0)):
		return layer(table, 0, 0)
	case n.Domain == "" && slices.Contains([]string{"LSTM", "GRU", "RNN"}, n.OpType) && rank(1) == 3 && rank(2) == 3:
		return layer(other, 1, 1, 2)
	}
	return nil
}

// fitsFormat reports whether the format can hold the layer's weights, and leaves a note if not.
func (q *Quantizer) fitsFormat(l *Layer) (bool, error) {
	const largestScaled = 1e30
	limit := float32(largestScaled)
	if q.Options.To == Float16 {
		limit = largestFloat16
	}
	for _, w := range l.weights {
		for _, x := range ir.Data[float32](w.tensor) {
			if x >= -limit && x <= limit {
				continue
			}
			if math.IsNaN(float64(x)) {
				return false, fmt.Errorf("%v: its weights %q hold NaN; export the model again", l.node, w.name)
			}
			q.Notes = append(q.Notes, fmt.Sprintf("%v stays in float32, because %s cannot hold its weight %g", l.node, q.Options.To, x))
			return false, nil
		}
	}
	return true, nil
}

// findTwins pairs each matrix with an embedding table that has the same channels.
func findTwins(layers []*Layer) {
	for _, embedding := range layers {
		if embedding.kind != table {
			continue
		}
		for _, l := range layers {
			if l.kind == dense && sameChannels(l.weights[0], embedding.weights[0]) {
				l.weights[0].twin = embedding.weights[0]
			}
		}
	}
}

func sameChannels(a, b *weight) bool {
	if a.channels() != b.channels() || a.depth() != b.depth() {
		return false
	}
	first, second := make([]float32, a.depth()), make([]float32, a.depth())
	for c := range a.channels() {
		if !slices.Equal(a.channel(c, first), b.channel(c, second)) {
			return false
		}
	}
	return true
}

// channel copies the weights of channel c into row, and returns that.
func (w *weight) channel(c int, row []float32) []float32 {
	values, inner := ir.Data[float32](w.tensor), kernels.ElementCount(w.tensor.Shape[w.axis+1:])
	stride := w.channels() * inner
	if inner == 1 {
		for k := range row {
			row[k] = values[k*stride+c]
		}
		return row
	}
	for outer := range len(row) / inner {
		copy(row[outer*inner:], values[outer*stride+c*inner:][:inner])
	}
	return row
}

// mapChannels returns the weights with each channel as change leaves it.
func (w *weight) mapChannels(change func(channel int, row []float32)) *ir.Tensor {
	t, row := ir.NewTensor(ir.Float32, w.tensor.Shape...), make([]float32, w.depth())
	values, inner := ir.Data[float32](t), kernels.ElementCount(w.tensor.Shape[w.axis+1:])
	for c := range w.channels() {
		change(c, w.channel(c, row))
		for outer := range len(row) / inner {
			copy(values[(outer*w.channels()+c)*inner:], row[outer*inner:][:inner])
		}
	}
	return t
}
