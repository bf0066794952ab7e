package report

import (
	"cmp"
	"fmt"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// parameters counts the weights: the elements of constants, but for scalars and for the
// types that hold shapes, indices and masks.
func parameters(g *onnx.Graph) (count int64) {
	add := func(t *ir.Tensor) {
		if t != nil && len(t.Shape) > 0 && t.Elem.IsNumber() && t.Elem != ir.Int64 {
			count += int64(t.Len())
		}
	}
	for sub := range g.Graphs() {
		for _, init := range sub.Initializers {
			add(init.Tensor)
		}
	}
	for n := range g.AllNodes() {
		for _, a := range n.Attrs {
			if n.OpType == "Constant" || n.Domain == "ai.onnx.ml" {
				add(a.Tensor)
				count += int64(len(a.Floats))
			}
		}
	}
	return count
}

// multiplyAdds counts those of the matrix products, convolutions and recurrent cells in a
// region that no pass has seen: the dearer branch of an If, and one iteration of a Loop.
func multiplyAdds(r *ir.Region) (total dim.Dim) {
	for _, n := range r.Nodes {
		if len(n.Outputs) > 0 && n.Output().IsConstant() {
			continue
		}
		var count dim.Dim
		switch n.Op.(type) {
		case *ir.MatMul, *ir.BlockMatMul:
			count = n.Output().Count().Mul(n.Inputs[0].Dim(-1))
		case *ir.Conv:
			count = n.Output().Count().Mul(dim.Product(n.Inputs[1].Shape[1:]...))
		case *ir.Recurrence:
			count = n.Inputs[0].Count().Mul(n.Inputs[1].Dim(-1))
		}
		for _, inner := range n.Regions {
			if cost := multiplyAdds(inner); cost.Nominal() > count.Nominal() {
				count = cost
			}
		}
		total = total.Add(count)
	}
	return total
}

// growingBuffers counts the buffers outside the fixed arena, whose sizes follow the inputs.
func growingBuffers(p *plan.Plan) (count int) {
	for _, life := range plan.Lifetimes(p.Steps) {
		if kind := life.Buffer.Kind; kind == kernel.Slot || kind == kernel.TextSlot {
			count++
		}
	}
	return count
}

// symbolNames adds to the model's names for input sizes a name such as "image[2]" for the rest.
func symbolNames(p *ir.Program) map[int]string {
	names := map[int]string{}
	for i, port := range p.Inputs {
		first := ir.FirstValue(p.Inputs, i)
		if port.Optional {
			first++ // past the flag that says whether it is there
		}
		for axis, d := range p.Body.Params[first].Shape {
			if id, ok := d.Symbol(); ok && names[id] == "" {
				names[id] = cmp.Or(p.SymbolNames[id], fmt.Sprintf("%s[%d]", port.Name, axis))
			}
		}
	}
	return names
}
