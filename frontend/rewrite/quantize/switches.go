package quantize

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// Switchable is a model that computes every layer both ways. One more input says which results
// count, so one build serves to try any Choice.
type Switchable struct {
	Model *onnx.Model
	Input string

	quantizer *Quantizer
	values    []string // those that may be on the grid; their switches follow the layers'
}

// Switchable returns the model in which each run chooses the layers to quantise.
func (q *Quantizer) Switchable() *Switchable {
	w := q.newWriter(Choose(q.Layers...))
	s := &Switchable{Input: w.names.Fresh("switches"), quantizer: q}
	w.switches, w.roundsBlocks = s, true
	s.Model = w.model()
	g := s.Model.Graph
	g.Inputs = append(slices.Clip(g.Inputs), &onnx.ValueInfo{Name: s.Input, Type: onnx.TypeOf(s.Switches(nil))})
	return s
}

// Switches returns the value of Input with which Model computes what Quantize(choice) does,
// or AsInONNXRuntime(choice) where there is that.
func (s *Switchable) Switches(choice Choice) *ir.Tensor {
	var switches []bool
	for _, l := range s.quantizer.Layers {
		switches = append(switches, choice[l])
	}
	onGrid := s.quantizer.valuesOnGrid(choice)
	for _, name := range s.values {
		switches = append(switches, onGrid[name])
	}
	return ir.VectorOf(switches...)
}

// switchAt returns an element of the switches.
func (w *writer) switchAt(index int) string {
	return w.compute("switch", "Gather", []string{w.switches.Input, w.constant("switch_index", scalar(ir.Int64, float64(index)))})
}

// switchedNode adds n both ways, under l's switch.
func (w *writer) switchedNode(l *Layer, n *onnx.Node) {
	float, quantized := w.copyOf(n), n.Clone()
	float.Name = ""
	for i, name := range n.Outputs {
		if name != "" {
			float.Outputs[i], quantized.Outputs[i] = w.names.Fresh(name+"_exact"), w.names.Fresh(name+"_inexact")
		}
	}
	results := slices.Clone(quantized.Outputs)
	w.add(float)
	w.quantizedNode(n, quantized)
	on := w.switchAt(slices.Index(w.Layers, l))
	for i, name := range n.Outputs {
		if name != "" {
			w.define([]string{name}, "Where", []string{on, results[i], float.Outputs[i]})
		}
	}
}

// readOnGrid returns a value that is on the grid, as a reader other than a quantised layer sees it.
func (w *writer) readOnGrid(x string) string {
	if w.switches == nil {
		return w.throughGrid(x)
	}
	return w.once(purpose{source: x, form: "switched"}, func() []string {
		on := w.switchAt(len(w.Layers) + len(w.switches.values))
		w.switches.values = append(w.switches.values, x)
		return []string{w.compute(x+"_switched", "Where", []string{on, w.throughGrid(x), x})}
	})[0]
}
