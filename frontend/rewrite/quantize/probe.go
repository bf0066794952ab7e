package quantize

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// tap is a value to watch, as rows of channels.
type tap struct {
	name     string
	channels int
	rank     int // if above 2, the channels are axis 1; otherwise they are last
}

// tap returns the tap on the layer's input, which is the zero tap if it has none.
func (l *Layer) tap() tap {
	if !l.takesBytes() {
		return tap{}
	}
	x, w := l.node.Inputs[0], l.weights[0]
	switch shape := w.tensor.Shape; {
	case l.kind == convolution:
		return tap{x, shape[1] * l.node.IntOr("group", 1), len(shape)}
	case l.kind == transposed:
		return tap{x, shape[0], len(shape)}
	case l.node.IntOr("transA", 0) != 0:
		return tap{x, 1, 0}
	}
	return tap{x, w.depth(), 0}
}

// Probe is the float model with more outputs, which summarise its activations. The summaries
// are made in the graph, so they run as vector code and no activation has to outlive its readers.
//
// Each such output is a series of records: a tap's index, its number of rows, and its sample's size
// and step; the minimum, maximum, sum and sum of squares of each channel; and the sample.
type Probe struct {
	Model *onnx.Model

	quantizer  *Quantizer
	names      *onnx.Namer
	taps       []tap
	outputs    []string
	parts      map[string]string // for each output of the float model that was joined, its labels
	sampleSize int               // about how many elements of a value are sampled in a run; 0 for none
}

// Probe returns the model to run on the given number of samples. Give each run's outputs to
// Observe, and then call Finish, before quantising.
func (q *Quantizer) Probe(samples int) *Probe {
	const sampledInAll, leastSampled = 1 << 17, 1 << 9
	p := &Probe{Model: new(*q.Float), quantizer: q, names: onnx.NewNamer(q.Float.Graph), taps: q.taps()}
	if q.Options.Static && q.Options.For != QNN {
		p.sampleSize = max(sampledInAll/samples, leastSampled)
	}
	g := q.Float.Graph.Clone()
	p.Model.Graph, p.outputs = g, p.watch(g)
	p.parts = labelParts(builder{g, p.names, q.Float.Opsets[""]}, q.flow)
	for _, name := range slices.Concat(p.outputs, slices.Sorted(maps.Values(p.parts))) {
		g.Outputs = append(g.Outputs, &onnx.ValueInfo{Name: name})
	}
	return p
}

// Parts returns, from the outputs of a run, a number for each element of one of the float model's
// outputs. It tells which of the parts that the output was joined from has the element, and is nil if there are none.
func (p *Probe) Parts(output string, outputs map[string]onnx.Value) []int32 {
	if p.parts[output] == "" {
		return nil
	}
	return ir.Data[int32](outputs[p.parts[output]].Tensor)
}

// taps lists the inputs of layers, and the other values that need a range.
func (q *Quantizer) taps() (taps []tap) {
	for _, l := range q.Layers {
		if l.takesBytes() && !slices.Contains(taps, l.tap()) {
			taps = append(taps, l.tap())
		}
	}
	declared, onGrid := declaredTypes(q.Float.Graph), q.valuesOnGrid(Choose(q.Layers...))
	ranged := onGrid
	if q.Options.For == QNN {
		ranged = q.unitValues()
	}
	for _, name := range slices.Sorted(maps.Keys(ranged)) {
		if q.flow.gridSource(name, onGrid) != name || slices.ContainsFunc(taps, func(t tap) bool { return t.name == name }) {
			continue
		}
		if t := declared[name]; t != nil && len(t.Shape) > 2 && t.Shape[1].Size > 0 {
			taps = append(taps, tap{name, int(t.Shape[1].Size), len(t.Shape)})
		} else {
			taps = append(taps, tap{name, 1, 0})
		}
	}
	return taps
}

// watch adds the records of the values that g and its bodies define, and returns the vectors that hold them.
func (p *Probe) watch(g *onnx.Graph) (vectors []string) {
	b, nodes := builder{g, p.names, helperOpset}, g.Nodes
	g.Nodes = nil
	tapsOf := map[string][]int{}
	for i, t := range p.taps {
		tapsOf[t.name] = append(tapsOf[t.name], i)
	}
	record := func(name string) {
		for _, i := range tapsOf[name] {
			vectors = append(vectors, p.record(b, i))
		}
	}
	for _, in := range g.Inputs {
		record(in.Name)
	}
	for _, n := range nodes {
		g.Nodes = append(g.Nodes, n)
		if vector := p.watchBodies(b, n); vector != "" {
			vectors = append(vectors, vector)
		}
		for _, name := range n.Outputs {
			record(name)
		}
	}
	return vectors
}

func (p *Probe) record(b builder, index int) string {
	t := p.taps[index]
	op := func(op string, inputs []string, attrs ...*onnx.Attr) string {
		return b.compute("probe", op, inputs, attrs...)
	}
	sizes := func(values ...int) string { return b.constant("probe", intVector(values...)) }
	x := t.name
	if q := p.quantizer; q.flow.droppable[x] || q.Options.For == QNN { // whose taps include masked scores
		x = b.finite(x)
	}
	if t.rank > 2 {
		x = op("Transpose", []string{x}, onnx.IntsAttr("perm", slices.Concat([]int{0}, ir.Iota(t.rank)[2:], []int{1})...))
	}
	rows, dropsAxis := b.reshape(x, -1, t.channels), onnx.IntAttr("keepdims", 0)
	reduce := func(name string) string { return op(name, []string{rows}, onnx.IntsAttr("axes", 0), dropsAxis) }
	parts := []string{reduce("ReduceMin"), reduce("ReduceMax"), op("ReduceSum", []string{rows, sizes(0)}, dropsAxis), reduce("ReduceSumSquare")}
	sampled := []string{sizes(0, 0)}
	if p.sampleSize > 0 {
		// The step is 6n+1, so that it does not keep to a few channels.
		flat := b.reshape(rows, -1)
		sixths := op("Div", []string{op("Add", []string{op("Shape", []string{flat}), sizes(2 * p.sampleSize)}), sizes(6 * p.sampleSize)})
		step := op("Add", []string{op("Mul", []string{sixths, sizes(6)}), sizes(1)})
		picked := op("Slice", []string{flat, sizes(0), sizes(math.MaxInt), sizes(0), step})
		parts, sampled = append(parts, picked), []string{op("Shape", []string{picked}), step}
	}
	count := op("Gather", []string{op("Shape", []string{rows}), sizes(0)})
	head := b.cast(op("Concat", append([]string{sizes(index), count}, sampled...), onnx.IntAttr("axis", 0)), ir.Float32)
	return op("Concat", append([]string{head}, parts...), onnx.IntAttr("axis", 0))
}

// watchBodies has a control-flow node, the last one that b has, give its bodies' records in one
// more output. It returns that, or "" if there are none.
func (p *Probe) watchBodies(b builder, n *onnx.Node) string {
	graphs := bodies(n)
	if n.OpType == "SequenceMap" || len(graphs) == 0 {
		return ""
	}
	var vectors [][]string
	for _, g := range graphs {
		vectors = append(vectors, p.watch(g))
	}
	if len(slices.Concat(vectors...)) == 0 {
		return ""
	}
	none, result := b.constant("probe", ir.NewTensor(ir.Float32, 0)), p.names.Fresh("probe")
	start, place := none, len(graphs[0].Outputs)
	skipped := 0            // the body's outputs that are not the node's
	if n.OpType == "Loop" { // a value that is carried round may grow
		start, place, skipped = p.names.Fresh("probe"), len(n.Inputs)-1, 1
		vector := &onnx.Type{Elem: ir.Float32, HasShape: true, Shape: []onnx.Dim{{Size: -1}}}
		graphs[0].Inputs, n.Inputs = append(graphs[0].Inputs, &onnx.ValueInfo{Name: start, Type: vector}), append(n.Inputs, none)
	}
	for i, g := range graphs {
		all := builder{g, p.names, helperOpset}.compute("probe", "Concat", append([]string{start}, vectors[i]...), onnx.IntAttr("axis", 0))
		g.Outputs = slices.Insert(g.Outputs, place, &onnx.ValueInfo{Name: all})
	}
	for len(n.Outputs) < place-skipped {
		n.Outputs = append(n.Outputs, "")
	}
	n.Outputs = slices.Insert(n.Outputs, place-skipped, result)
	for _, name := range []string{"scan_output_axes", "scan_output_directions"} {
		if a := n.Attr(name); a != nil {
			a.Ints = append(slices.Clip(a.Ints), 0)
		}
	}
	return b.reshape(result, -1)
}

// Observe adds the records among the outputs of one run of Model.
func (p *Probe) Observe(outputs map[string]onnx.Value) error {
	const headLength = 4
	for _, name := range p.outputs {
		for rest := ir.Data[float32](outputs[name].Tensor); len(rest) > 0; {
			t, rows, sampled, step := p.taps[int(rest[0])], float64(rest[1]), int(rest[2]), int(rest[3])
			summary, picked := rest[headLength:][:4*t.channels], rest[headLength+4*t.channels:][:sampled]
			rest = rest[headLength+len(summary)+sampled:]
			if rows == 0 {
				continue
			}
			if !allFinite(summary[:2*t.channels]) {
				return fmt.Errorf("the model's value %q is NaN or infinite, so it has no range", t.name)
			}
			seen := p.quantizer.seen
			if seen[t] == nil {
				seen[t] = newStatistics(t.channels)
			}
			seen[t].add(rows, summary, sample{picked, step})
		}
	}
	return nil
}

// Finish equalises channels, and chooses the range of each static activation.
func (p *Probe) Finish() {
	q := p.quantizer
	if q.Options.To == Int8 && q.Options.For != QNN {
		p.taps = q.equalize(p.taps)
	}
	switch {
	case !q.Options.Static:
		return
	case q.Options.For == QNN:
		q.placeUnits(p.taps)
	default:
		q.chooseGrids(p.taps)
	}
	unreached := slices.DeleteFunc(slices.Clone(q.Layers), func(l *Layer) bool {
		_, hasRange := q.grids[l.tap().name]
		return hasRange || !l.takesBytes()
	})
	if len(unreached) > 0 {
		q.Notes = append(q.Notes, fmt.Sprintf("the data gives no range to the input of %d of the layers, such as %v, so only their weights are quantised", len(unreached), unreached[0].node))
	}
}

// chooseGrids sets the grids of bytes.
func (q *Quantizer) chooseGrids(taps []tap) {
	onGrid := q.valuesOnGrid(Choose(q.Layers...))
	own := map[string]grid{}
	for _, t := range taps {
		if seen := q.seen[t]; seen != nil {
			own[t.name] = seen.bestGrid(q.Options.Symmetric)
		}
	}
	q.flow.untieSums(own, onGrid)
	q.grids = map[string]grid{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(onGrid))) {
		if g, ok := own[q.flow.gridSource(name, onGrid)]; ok {
			q.grids[name] = g
		}
	}
}
