package quantize

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// An activation has one scale, so its small channels get few steps. Equalising multiplies each
// channel by a gain, and divides the weights that read it. The float model computes the same.

// equalizer changes the float model and the statistics together.
type equalizer struct {
	*Quantizer
	root         builder
	onGrid       map[string]bool
	initializers map[string]*onnx.Initializer
	graphOf      map[*onnx.Node]*onnx.Graph
}

// equalize returns the taps as they are afterwards.
func (q *Quantizer) equalize(taps []tap) []tap {
	g := q.Float.Graph
	e := equalizer{q, builder{g, onnx.NewNamer(g), q.Float.Opsets[""]}, q.valuesOnGrid(Choose(q.Layers...)), map[string]*onnx.Initializer{}, map[*onnx.Node]*onnx.Graph{}}
	for sub := range g.Graphs() {
		for _, init := range sub.Initializers {
			e.initializers[init.Name] = init
		}
		for _, n := range sub.Nodes {
			e.graphOf[n] = sub
		}
	}
	taps = slices.Clone(taps)
	for i, t := range taps {
		taps[i] = e.equalizeTap(t)
	}
	nameNodes(g)
	q.flow = newFlow(g, q.Layers)
	return taps
}

// The factors by which the squared error must fall. A Mul takes time in every run.
const leastIfFolded, leastIfMultiplied = 1.25, 2

func (e equalizer) equalizeTap(t tap) tap {
	const leastRows = 64 // fewer say little of each channel's range
	seen, readers := e.seen[t], e.equalizableReaders(t)
	if seen == nil || !seen.hasMoments() || seen.rows < leastRows {
		return t
	}
	if len(readers) == 0 {
		return e.equalizeResult(t)
	}
	producer := e.foldableProducer(t, len(readers))
	if producer == nil && e.onGrid[t.name] {
		return t
	}
	gains, benefit := bestGains(seen, readers)
	if benefit < leastIfFolded || producer == nil && benefit < leastIfMultiplied {
		return t
	}
	seen.multiply(gains)
	for _, l := range readers {
		e.rescale(l, func(channel int, row []float32) {
			first, taps := l.inputChannels(channel)
			for k := range row {
				row[k] /= gains[first+k/taps]
			}
		})
	}
	if producer != nil {
		e.foldInto(producer, gains)
		return t
	}
	scaled := e.root.names.Fresh(t.name + "_equalized")
	e.insertMul(readers[0].node, 0, t, gains, scaled)
	for _, l := range readers {
		l.node.Inputs[0] = scaled
	}
	return e.rename(t, scaled)
}

// equalizeResult equalises a convolution's result on its way to an activation function that
// takes floats, and divides by the gains before that.
func (e equalizer) equalizeResult(t tap) tap {
	l := e.layerOf[e.flow.producers[t.name]]
	takesBytes := func(n *onnx.Node) bool { return !e.needsFloats(n) }
	if l == nil || !e.onGrid[t.name] || !e.canFold(l, t) || slices.ContainsFunc(e.flow.readers[t.name], takesBytes) {
		return t
	}
	gains := e.seen[t].gains(slices.Max(strengths))
	inverses, logBenefit := make([]float32, len(gains)), 0.0
	for c, gain := range gains {
		inverses[c] = 1 / gain
		logBenefit += 2 * math.Log(float64(gain)) / float64(len(gains))
	}
	if logBenefit < math.Log(leastIfMultiplied) {
		return t
	}
	e.seen[t].multiply(gains)
	e.foldInto(l, gains)
	scaled := e.rename(t, e.root.names.Fresh(t.name+"_equalized"))
	l.node.Outputs[0] = scaled.name
	e.insertMul(l.node, 1, scaled, inverses, t.name)
	return scaled
}

func (e equalizer) rename(t tap, name string) tap {
	renamed := tap{name, t.channels, t.rank}
	e.seen[renamed] = e.seen[t]
	delete(e.seen, t)
	return renamed
}

// ownsWeight reports whether the layer is to be quantised, and nothing else reads its weight.
func (e equalizer) ownsWeight(l *Layer) bool {
	w := l.weights[0]
	return (l.kind == dense || l.kind == convolution) && slices.Contains(e.Layers, l) && w.twin == nil && w.name == w.source && len(e.flow.readers[w.name]) == 1 && !e.flow.escapes[w.name]
}

// equalizableReaders returns the layers that read a tap, or nil unless all can take gains.
func (e equalizer) equalizableReaders(t tap) (readers []*Layer) {
	for _, n := range e.flow.readers[t.name] {
		l := e.layerOf[n]
		if l == nil {
			continue
		}
		onlyMultiplies := l.tap() == t && !slices.Contains(n.Inputs[1:], t.name)
		roundsInput := e.Options.Static || suitsDynamic(l)
		sameGraph := len(readers) == 0 || e.graphOf[n] == e.graphOf[readers[0].node]
		if !onlyMultiplies || !roundsInput || !sameGraph || !e.ownsWeight(l) {
			return nil
		}
		readers = append(readers, l)
	}
	return readers
}

// foldableProducer returns the layer whose channels are the tap's, but for a Relu, if only layers read them.
func (e equalizer) foldableProducer(t tap, layers int) *Layer {
	n := e.flow.producers[t.name]
	if n == nil || len(e.flow.readers[t.name]) != layers || e.flow.escapes[t.name] {
		return nil
	}
	if is(n, "Relu") {
		n = e.flow.producers[n.Inputs[0]]
		if e.layerOf[n] == nil || e.flow.activated(n) != t.name {
			return nil
		}
	}
	if l := e.layerOf[n]; l != nil && e.canFold(l, t) {
		return l
	}
	return nil
}

// canFold reports whether gains for the channels of a tap on l's result can go into l's constants.
func (e equalizer) canFold(l *Layer, t tap) bool {
	sameAxis := (l.kind == convolution) == (t.rank > 2) && l.weights[0].channels() == t.channels
	return e.ownsWeight(l) && sameAxis && (l.bias != nil || l.node.Input(2) == "")
}

// rescale gives a layer new weights, each channel of which change has changed.
func (e equalizer) rescale(l *Layer, change func(channel int, row []float32)) {
	w := l.weights[0]
	t := w.mapChannels(change)
	w.tensor, e.initializers[w.name].Tensor = t, t
}

func (e equalizer) foldInto(l *Layer, gains []float32) {
	e.rescale(l, func(channel int, row []float32) {
		for k := range row {
			row[k] *= gains[channel]
		}
	})
	if l.bias == nil {
		return
	}
	bias := slices.Clone(ir.Data[float32](l.bias))
	for c := range bias {
		bias[c] *= gains[c]
	}
	l.bias = ir.VectorOf(bias...)
	l.node.Inputs[2] = e.root.constant(l.node.Inputs[2]+"_equalized", l.bias)
}

// insertMul defines result as the tap times a factor for each channel, offset places after a node.
func (e equalizer) insertMul(n *onnx.Node, offset int, t tap, factors []float32, result string) {
	b := builder{e.graphOf[n], e.root.names, e.root.opset}
	at := slices.Index(b.graph.Nodes, n) + offset
	rest := slices.Clone(b.graph.Nodes[at:])
	b.graph.Nodes = b.graph.Nodes[:at]
	stored := b.constant(result+"_gains", ir.TensorOf(factors, channelShape(t.channels, max(t.rank-2, 0))...))
	b.define([]string{result}, "Mul", []string{t.name, stored})
	b.graph.Nodes = append(b.graph.Nodes, rest...)
}
