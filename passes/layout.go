package passes

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// VectorCode is what the layout pass needs to know of the kernels.
type VectorCode struct {
	Copies    func(ir.Type) bool // whether a Map should copy such a tensor
	Generates func(ir.Op) bool   // whether the operation is a kernel family's, which chose its layout
}

// ChooseLayouts permutes the axes of Maps, Concats, Pads and Gathers, so that each writes
// in the order in which its main input lies, or in which its reader needs it. A layout
// that a convolution chose so holds until something needs another. There the pass adds a
// copy, which fusion can merge with its neighbours.
func ChooseLayouts(p *ir.Program, code VectorCode) {
	p.Sweep()
	wishes, users := wishedOrders(p), p.Users()
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		switch op := n.Op.(type) {
		case *ir.Map:
			return code.layOutMap(b, n, op)
		case *ir.Concat, *ir.Pad:
			return ir.One(code.layOutParts(b, n, wishes[n.Output()], users[n.Output()]))
		case *ir.Gather:
			return ir.One(layOutGather(b, n, op))
		case *ir.Reshape, *ir.Dense:
			if ir.NeedsCopy(n) && code.Copies(n.Output().Type) {
				copied := b.CopyInOrder(n.Inputs[0], orderToAlias(n, ir.Spacing(n.Inputs[0])))
				return ir.One(b.Emit1(op, n.Output().Type, copied))
			}
		}
		return nil
	})
	b := &ir.Builder{Program: p, Region: p.Body}
	for i, v := range p.Body.Results {
		if v.Node != nil {
			b.Origins = v.Node.Origins
			p.Body.Results[i] = inOrder(b, v, ir.Iota(v.Rank()))
		}
	}
}

// isNatural reports whether an order leaves the axes that are longer than 1 as they are.
func isNatural(order []int, shape []dim.Dim) bool {
	return slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return shape[axis] == dim.One }))
}

func (code VectorCode) mainInput(inputs []*ir.Value) *ir.Value {
	return ir.Layouts{}.MainInput(inputs, code.Generates)
}

func (code VectorCode) layOutMap(b *ir.Builder, n *ir.Node, m *ir.Map) []*ir.Value {
	main := code.mainInput(n.Inputs)
	if main == nil || main.IsConstant() {
		return nil
	}
	order := ir.OrderBy(ir.Spacing(main))
	if isNatural(order, n.Output().Shape) {
		return nil
	}
	axes := slices.Sorted(slices.Values(ir.Pick(ir.Inverse(order), m.Axes)))
	permuted := &ir.Map{Expr: m.Expr, Shape: ir.Pick(m.Shape, order), Axes: axes}
	inputs := make([]*ir.Value, len(n.Inputs))
	for i, v := range n.Inputs {
		inputs[i] = b.Transpose(v, order...)
	}
	return emitPermuted(b, n, permuted, inputs, order)
}

// emitPermuted adds op, which is n with its axes in another order, and turns its outputs back.
func emitPermuted(b *ir.Builder, n *ir.Node, op ir.Op, inputs []*ir.Value, order []int) []*ir.Value {
	types := make([]ir.Type, len(n.Outputs))
	for i, v := range n.Outputs {
		types[i] = ir.TypeOf(v.Elem, ir.Pick(v.Shape, order)...)
	}
	outputs := slices.Clone(b.Emit(op, inputs, types...))
	for i, v := range outputs {
		outputs[i] = b.Transpose(v, ir.Inverse(order)...)
	}
	return outputs
}

// layOutParts orders a Concat or a Pad as its reader wishes, or else like its main part.
func (code VectorCode) layOutParts(b *ir.Builder, n *ir.Node, wish []int, users []*ir.Node) *ir.Value {
	parts := n.Inputs
	pad, isPad := n.Op.(*ir.Pad)
	if isPad {
		parts = parts[:1]
	}
	if wish == nil {
		wish = ir.Spacing(code.mainInput(parts))
	}
	order := ir.OrderBy(wish)
	for _, user := range users {
		if _, ok := user.Op.(*ir.Reshape); ok {
			order = orderToAlias(user, wish)
		}
	}
	inputs := slices.Clone(n.Inputs)
	for i, v := range parts {
		inputs[i] = b.Transpose(inOrder(b, v, order), order...)
	}
	if isPad {
		return emitPermuted(b, n, &ir.Pad{Before: ir.Pick(pad.Before, order), After: ir.Pick(pad.After, order)}, inputs, order)[0]
	}
	return emitPermuted(b, n, &ir.Concat{Axis: slices.Index(order, n.Op.(*ir.Concat).Axis)}, inputs, order)[0]
}

func layOutGather(b *ir.Builder, n *ir.Node, op *ir.Gather) *ir.Value {
	x, indices := n.Inputs[0], n.Inputs[1]
	order := ir.OrderBy(ir.Spacing(x))
	if indices.Rank() != 1 || isNatural(order, x.Shape) {
		return nil
	}
	return emitPermuted(b, n, &ir.Gather{Axis: slices.Index(order, op.Axis)}, []*ir.Value{b.Transpose(x, order...), indices}, order)[0]
}

// inOrder returns v, through a copy that fusion may absorb if v is not a whole computed
// value that lies in this order.
func inOrder(b *ir.Builder, v *ir.Value, order []int) *ir.Value {
	source, _ := ir.SplitView(v)
	_, fusible := ir.MapOf(source)
	if !fusible || v.Count() == source.Count() && ir.IsDense(ir.Pick(v.Shape, order), ir.Pick(ir.StridesOf(v), order)) {
		return v
	}
	return b.CopyInOrder(v, order)
}

// orderToAlias returns an order for the input of a Reshape or Dense that suits it, and is
// otherwise like the one that the distances give.
func orderToAlias(n *ir.Node, distances []int) []int {
	x := n.Inputs[0]
	if _, ok := n.Op.(*ir.Dense); ok || x.Count() != n.Output().Count() {
		return ir.Iota(x.Rank())
	}
	// Axes that merge must stay together; they go where the innermost of them is.
	distances = slices.Clone(distances)
	cuts := ir.RowMajor(n.Output().Shape)
	first := 0
	for axis, inner := range ir.RowMajor(x.Shape) {
		if slices.Contains(cuts, inner) {
			group := distances[first : axis+1]
			least := 0
			for _, distance := range group {
				if distance != 0 && (least == 0 || distance < least) {
					least = distance
				}
			}
			for i := range group {
				group[i] = least
			}
			first = axis + 1
		}
	}
	return ir.OrderBy(distances)
}

// wishedOrders returns, for each value that a reader needs in a certain order, distances
// that give the order.
func wishedOrders(p *ir.Program) map[*ir.Value][]int {
	wishes := map[*ir.Value][]int{}
	rowMajor := func(v *ir.Value) { wishes[v] = ir.Spacing(&ir.Value{Type: v.Type}) }
	var visit func(r *ir.Region)
	visit = func(r *ir.Region) {
		for _, v := range r.Results {
			rowMajor(v)
		}
		for _, n := range slices.Backward(r.Nodes) {
			for _, inner := range n.Regions {
				visit(inner)
			}
			switch op := n.Op.(type) {
			case *ir.Dense:
				rowMajor(n.Inputs[0])
			case *ir.View:
				if wish := wishes[n.Output()]; wish != nil {
					wishes[n.Inputs[0]] = wishThroughView(op, wish)
				}
			case *ir.Reshape:
				if wish := wishes[n.Output()]; wish != nil && isNatural(ir.OrderBy(wish), n.Output().Shape) {
					rowMajor(n.Inputs[0])
				}
			case *ir.Concat, *ir.Pad:
				for _, v := range n.Inputs {
					if wish := wishes[n.Output()]; wish != nil && wishes[v] == nil && v.Rank() > 0 {
						wishes[v] = wish
					}
				}
			}
		}
	}
	visit(p.Body)
	return wishes
}

// wishThroughView gives each axis of a view's input the least distance that is wished of a move along it.
func wishThroughView(view *ir.View, wish []int) []int {
	distances := make([]int, len(view.Start))
	for j, a := range view.Axes {
		if a != ir.Stay && wish[j] != 0 && (distances[a.From] == 0 || wish[j] < distances[a.From]) {
			distances[a.From] = wish[j]
		}
	}
	return distances
}
