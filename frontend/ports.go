package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// addInput adds a port and its parameters, and returns the value that the graph sees.
func addInput(b *ir.Builder, input *onnx.ValueInfo, options Options, ties *ties) lowering.Value {
	port, t := ir.Port{Name: input.Name, Doc: input.Doc}, input.Type
	b.Origins = []ir.Origin{{Name: input.Name, OpType: "input"}}
	var present *ir.Value
	if t != nil && t.Kind == onnx.KindOptional {
		port.Optional, t = true, t.Inner
		present = b.Region.NewParam(ir.TypeOf(ir.Bool))
	}
	inner := t
	if t != nil && (t.Kind == onnx.KindSequence || t.Kind == onnx.KindMap && !port.Optional) {
		inner = t.Inner
	}
	if inner == nil || inner.Kind != onnx.KindTensor || inner.Elem.Storage() == ir.Invalid {
		ir.Failf("input %q has type %v, which is not supported", input.Name, input.Type)
	}
	port.Elem = inner.Elem
	channelsLast := slices.Contains(options.ChannelsLast, input.Name)
	var v lowering.Value
	switch t.Kind {
	case onnx.KindSequence:
		port.Kind, v = ir.SequencePort, sequenceParam(b, inner)
	case onnx.KindMap:
		if t.Key != ir.String && !t.Key.IsInteger() {
			ir.Failf("input %q has type %v, which is not supported", input.Name, input.Type)
		}
		length := b.Program.NewSize()
		keys := b.Region.NewParam(ir.TypeOf(t.Key, length))
		values := b.Region.NewParam(ir.TypeOf(port.Elem, length))
		port.Kind, v = ir.MapPort, lowering.Dictionary{Keys: keys, Values: values}
	default:
		if !t.HasShape {
			ir.Failf("input %q has no rank; give one with --shape %s=1,3,224,224", input.Name, escaped(input.Name))
		}
		shape := inputShape(b.Program, t, ties, !port.Optional)
		v = lowering.Tensor{Value: tensorParam(b, input.Name, ir.TypeOf(t.Elem, shape...), channelsLast)}
	}
	if channelsLast {
		checkChannels(input.Name, v)
	}
	b.Program.Inputs = append(b.Program.Inputs, port)
	if port.Optional {
		return lowering.Maybe{Present: present, Content: v}
	}
	return v
}

// inputShape gives each dynamic axis its own symbol, or what an earlier round has tied that to.
func inputShape(p *ir.Program, t *onnx.Type, ties *ties, mayTie bool) []dim.Dim {
	shape := make([]dim.Dim, len(t.Shape))
	for i, d := range t.Shape {
		if d.Size >= 0 {
			shape[i] = dim.Of(d.Size)
			continue
		}
		symbol := p.NewSize()
		shape[i] = symbol
		if mayTie {
			shape[i] = ties.declare(symbol, d.Name)
		}
		if shape[i] == symbol && d.Name != "" {
			p.SymbolNames[symbol.LastSymbol()] = d.Name
		}
	}
	return shape
}

func tensorParam(b *ir.Builder, name string, t ir.Type, channelsLast bool) *ir.Value {
	tooLarge := func(d dim.Dim) bool { return d.Offset() > dim.MaxSize }
	if count, _ := t.StaticCount(); count >= 1<<48 || slices.ContainsFunc(t.Shape, tooLarge) {
		ir.Failf("input %q has shape %v, which is too large", name, t.Shape)
	}
	if !channelsLast || t.Rank() < 3 {
		return b.Region.NewParam(t)
	}
	t.Shape = slices.Concat(t.Shape[:1], t.Shape[2:], t.Shape[1:2])
	return b.MoveAxis(b.Region.NewParam(t), -1, 1)
}

func checkChannels(name string, v lowering.Value) {
	if t, ok := v.(lowering.Tensor); !ok || t.Rank() < 3 {
		ir.Failf("--channels-last %s: it is %s, but needs batch, channel and spatial axes", name, lowering.DescribeValue(v))
	}
}

// sequenceParam takes only the rank from the declared type of the items.
func sequenceParam(b *ir.Builder, item *onnx.Type) lowering.Sequence {
	vector := func(elem ir.DType) *ir.Value { return b.Region.NewParam(ir.TypeOf(elem, b.Program.NewSize())) }
	s := lowering.Sequence{Data: vector(item.Elem), Dims: vector(ir.Int64), Ranks: vector(ir.Int64)}
	if item.HasShape {
		s.Item = lowering.ItemShape{Ranked: true, Sizes: slices.Repeat([]dim.Dim{lowering.Varying}, len(item.Shape))}
		misfits := b.ReadSize(b.Call(library.SequenceMisfits, ir.TypeOf(ir.Int64), []*ir.Value{s.Ranks}, ir.IntParam(len(item.Shape))))
		b.Require(dim.Equal(misfits, dim.Zero), "%d items do not have the declared rank, %d", misfits, dim.Of(len(item.Shape)))
	}
	return s
}

// addOutput adds a port and its results. Of the declared type it heeds only whether it is an optional.
func addOutput(b *ir.Builder, output *onnx.ValueInfo, v lowering.Value, options Options) {
	b.Origins = []ir.Origin{{Name: output.Name, OpType: "output"}}
	if output.Type != nil && output.Type.Kind != onnx.KindOptional {
		v = lowering.Unwrap(b, v)
	}
	if a, ok := v.(lowering.AnyRank); ok {
		v = fixRank(b, output.Name, a, options)
	}
	if slices.Contains(options.ChannelsLast, output.Name) {
		checkChannels(output.Name, v)
		v = lowering.Tensor{Value: b.MoveAxis(v.(lowering.Tensor).Value, 1, -1)}
	}
	f := lowering.FormOf(v)
	f.Optional = f.Optional || output.Type != nil && output.Type.Kind == onnx.KindOptional
	port := ir.Port{Name: output.Name, Doc: output.Doc, Optional: f.Optional, Elem: f.Elem, Keys: f.Keys}
	switch f.Kind {
	case lowering.ListForm, lowering.SequenceForm:
		port.Kind, f.Kind, f.Ranks = ir.SequencePort, lowering.SequenceForm, nil
	case lowering.AnyRankForm:
		port.VariesInRank = true
	case lowering.ZipMapForm:
		port.Kind = ir.ZipMapPort
	case lowering.DictionaryForm:
		ir.Failf("output %q is a map, which is not supported", output.Name)
	}
	for _, x := range f.Spread(b, v) {
		b.Region.Results = append(b.Region.Results, roundOutput(b, x))
	}
	b.Program.Outputs = append(b.Program.Outputs, port)
}

// fixRank gives an output the one rank that --state or --channels-last needs, if they name it.
func fixRank(b *ir.Builder, name string, a lowering.AnyRank, options Options) lowering.Value {
	for _, pair := range options.allStates() {
		if pair[1] == name {
			_, x := findPort(b.Program.Inputs, b.Region.Params, pair[0])
			return a.Require(b, x.Rank(), "the state")
		}
	}
	if slices.Contains(options.ChannelsLast, name) {
		return a.Require(b, a.Padded.Rank(), "a channels-last output")
	}
	return a
}

// roundOutput rounds a narrow float, which has been computed in float32, to its own type.
func roundOutput(b *ir.Builder, x *ir.Value) *ir.Value {
	if !x.Elem.IsNarrow() || !x.Elem.IsFloat() || x.Elem.Bits() < 16 {
		return x // no operator does arithmetic in fewer bits
	}
	n := lowering.NewNode(b, &onnx.Node{}, nil)
	return ops.CastTo(n, b.Retype(x, ir.Float32), x.Elem)
}

// findPort returns the index and the value of a state's port, which is known to exist.
func findPort(ports []ir.Port, values []*ir.Value, name string) (int, *ir.Value) {
	i := slices.IndexFunc(ports, func(port ir.Port) bool { return port.Name == name })
	if ports[i].Kind != ir.TensorPort || ports[i].Optional {
		ir.Failf("--state: %q is not a plain tensor", name)
	}
	return i, values[ir.FirstValue(ports, i)]
}
