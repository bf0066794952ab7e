package rewrite

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// channelsLast moves axis 1 of the named inputs and outputs to the end, by Transposes that
// later passes merge with the model's own.
func (o *optimizer) channelsLast(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if o.opset == 0 { // the model has operators of other domains only
		o.opset, o.model.Opsets[""] = 13, 13
	}
	if err := o.infer(); err != nil {
		return err
	}
	g := o.model.Graph
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		isNamed := func(v *onnx.ValueInfo) bool { return v.Name == name }
		inputs, outputs := filter(g.Inputs, isNamed), filter(g.Outputs, isNamed)
		ports := slices.Concat(inputs, outputs)
		if len(ports) == 0 {
			return fmt.Errorf("--channels-last %s: the model has no such input or output", name)
		}
		rank := 0
		if fact := o.facts.Values[name]; fact != nil {
			rank = fact.Rank()
		} else if ports[0].Type != nil {
			rank = len(ports[0].Type.Shape)
		}
		if rank < 3 {
			return fmt.Errorf("--channels-last %s: it must be a tensor of at least 3 axes, batch and channels first, but is %v", name, ports[0].Type)
		}
		axes := make([]int64, rank)
		for i := range axes {
			axes[i] = int64(i)
		}
		inner := o.names.Fresh(name + "_channels_first")
		renameValues(g, map[string]string{name: inner})
		for _, port := range ports {
			port.Name = name
			if port.Type != nil && len(port.Type.Shape) == rank {
				shape := port.Type.Shape
				port.Type = new(*port.Type)
				port.Type.Shape = slices.Concat(shape[:1], shape[2:], shape[1:2])
			}
		}
		transpose := func(from, to string, perm ...[]int64) *onnx.Node {
			return &onnx.Node{
				OpType: "Transpose", Opset: o.opset, Inputs: []string{from}, Outputs: []string{to},
				Attrs: []*onnx.Attr{onnx.IntsAttr("perm", slices.Concat(perm...)...)},
			}
		}
		if len(inputs) > 0 {
			g.Nodes = slices.Insert(g.Nodes, 0, transpose(name, inner, axes[:1], axes[rank-1:], axes[1:rank-1]))
		} else {
			g.Nodes = append(g.Nodes, transpose(inner, name, axes[:1], axes[2:], axes[1:2]))
		}
		delete(o.constants, name)
	}
	o.index()
	return nil
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}
