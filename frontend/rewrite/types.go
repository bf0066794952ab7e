package rewrite

import (
	"maps"
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir/dim"
)

// declareTypes writes what inference found into the model's declarations. Where it found
// nothing, the model's own stay.
func (o *optimizer) declareTypes() {
	// For naming an axis, unlike for rewriting, input axes of one name count as equal.
	first, namesake := map[string]dim.Dim{}, map[dim.Dim]dim.Dim{}
	for _, symbol := range slices.SortedFunc(maps.Keys(o.facts.InputDims), dim.Compare) {
		if name := o.facts.InputDims[symbol]; name != "" {
			if _, ok := first[name]; !ok {
				first[name] = symbol
			}
			namesake[symbol] = first[name]
		}
	}
	for _, g := range editableGraphs(o.model.Graph) {
		declared, isOutput := map[string]*onnx.ValueInfo{}, map[string]bool{}
		for _, v := range g.ValueInfo {
			declared[v.Name] = v
		}
		for _, out := range g.Outputs {
			isOutput[out.Name] = true
		}
		g.ValueInfo = nil
		for _, n := range g.Nodes {
			for _, name := range n.Outputs {
				v := declared[name]
				if v == nil {
					v = &onnx.ValueInfo{Name: name}
				}
				o.declare(v, namesake)
				if v.Type != nil && !isOutput[name] {
					g.ValueInfo = append(g.ValueInfo, v)
				}
			}
		}
		for _, v := range slices.Concat(g.Inputs, g.Outputs) {
			o.declare(v, namesake)
		}
	}
}

func (o *optimizer) declare(v *onnx.ValueInfo, namesake map[dim.Dim]dim.Dim) {
	fact := o.facts.Values[v.Name]
	if fact == nil {
		return
	}
	t := &onnx.Type{Elem: fact.Elem, HasShape: true, Shape: slices.Repeat([]onnx.Dim{{Size: -1}}, fact.Rank())}
	if v.Type != nil {
		t.Denotation = v.Type.Denotation
		if len(v.Type.Shape) == fact.Rank() {
			copy(t.Shape, v.Type.Shape)
		}
	}
	for axis, d := range fact.Shape {
		followsInputs := false
		name := o.facts.InputDims[d.Substitute(func(symbol dim.Dim) dim.Dim {
			_, isInput := o.facts.InputDims[symbol]
			followsInputs = followsInputs || isInput
			if same, ok := namesake[symbol]; ok {
				return same
			}
			return symbol
		})]
		// A declared size stays only where it depends on data or on an unknown operator.
		switch size, isConst := d.Const(); {
		case isConst:
			t.Shape[axis].Size, t.Shape[axis].Name = int64(size), ""
		case name != "":
			t.Shape[axis].Size, t.Shape[axis].Name = -1, name
		case followsInputs:
			t.Shape[axis].Size = -1
		}
	}
	v.Type = t
}
