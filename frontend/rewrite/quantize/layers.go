package quantize

import (
	"cmp"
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

	// See sharing.go for these.
	sharers        []*Layer // those with the same first weight, itself included; the owner is first
	lends, borrows bool
	isTied         bool // it is a table that a product reads too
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
	source string // the initialiser, of which it may be the transpose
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

// findLayers sets Layers, layerOf and flow.
func (q *Quantizer) findLayers() error {
	constants, sources := weightsOf(q.Float.Graph)
	var found []*Layer
	for _, n := range nodesOf(q.Float.Graph) {
		if l := layerAt(n, constants); l != nil && l.weights[0].tensor.Elem == ir.Float32 {
			for _, w := range l.weights {
				w.source = cmp.Or(sources[w.name], w.name)
			}
			found, q.layerOf[n] = append(found, l), l
		}
	}
	for _, name := range q.Options.Exclude {
		if !slices.ContainsFunc(found, func(l *Layer) bool { return l.Name == name }) {
			return fmt.Errorf("--exclude %s: the optimised model has no layer with weights of that name; --json lists the layers", name)
		}
	}
	groupSharers(found)
	kept, err := q.keptInFloat(found)
	if err != nil {
		return err
	}
	q.Layers = slices.DeleteFunc(found, func(l *Layer) bool { return kept[l] })
	// In a static model, a small layer in float32 would break a chain of integer ones.
	isLarge := func(l *Layer) bool { return l.Weights() >= q.Options.leastWeights(l.Owner()) }
	if !q.Options.Static && slices.ContainsFunc(q.Layers, isLarge) {
		q.Layers = slices.DeleteFunc(q.Layers, func(l *Layer) bool { return !isLarge(l.Owner()) })
	}
	q.flow = newFlow(q.Float.Graph, q.Layers)
	if q.Options.For == "" { // an accelerator wants each reader's weights in a form of its own
		findTwins(q.Layers)
		findBorrowers(q.Layers)
	}
	for _, l := range q.Owners() {
		l.lends = q.needsWidened(l.weights[0].source, l)
	}
	return nil
}

// keptInFloat returns the layers that are excluded or that rounding would ruin, and those that share their weights.
func (q *Quantizer) keptInFloat(layers []*Layer) (Choice, error) {
	spectra := newFlow(q.Float.Graph, layers).logSpectra(q.layerOf)
	var kept []*Layer
	for _, l := range layers {
		if slices.Contains(q.Options.Exclude, l.Name) {
			kept = append(kept, l)
			continue
		}
		fits, err := q.fitsFormat(l)
		switch {
		case err != nil:
			return nil, err
		case !fits:
			kept = append(kept, l)
		case l.kind != table && len(l.weights) == 1 && (spectra[l.node.Outputs[0]] || l.weights[0].isFixedBasis()):
			q.Bases = append(q.Bases, l)
		}
	}
	if len(q.Bases) > 0 {
		q.Notes = append(q.Notes, fmt.Sprintf("%d of the layers, such as %v, stay in float32: their weights serve as a fixed basis or a filter bank, whose quiet bands rounding would bury", len(q.Bases), q.Bases[0].node))
	}
	return Choose(slices.Concat(kept, q.Bases)...), nil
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
	const leastScaled, largestScaled = 1000 * leastScale, 1e30
	least, most := float32(leastScaled), float32(largestScaled)
	if q.Options.To == Float16 {
		most = largestFloat16
	}
	for _, w := range l.weights {
		values := ir.Data[float32](w.tensor)
		if slices.ContainsFunc(values, func(x float32) bool { return math.IsNaN(float64(x)) }) {
			return false, fmt.Errorf("%v: its weights %q hold NaN; export the model again", l.node, w.name)
		}
		if peak := peakOf(values); peak > most || peak > 0 && peak < least {
			q.Notes = append(q.Notes, fmt.Sprintf("%v stays in float32, because %s cannot hold its weight %g", l.node, q.Options.To, peak))
			return false, nil
		}
	}
	return true, nil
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
