package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var indexOperators = []lowering.Operator{
	{Name: "Gather", Since: 1, Lower: lowerGather},
	{Name: "GatherElements", Since: 11, Lower: lowerGatherElements},
	{Name: "GatherND", Since: 11, Lower: LowerGatherND},
	{Name: "OneHot", Since: 9, Lower: lowerOneHot},
	{Name: "ReverseSequence", Since: 10, Lower: lowerReverseSequence},
	{Name: "Scatter", Since: 9, Lower: lowerScatterElements},
	{Name: "ScatterElements", Since: 11, Lower: lowerScatterElements},
	{Name: "ScatterND", Since: 11, Lower: lowerScatterND},
	{Name: "TensorScatter", Since: 24, Lower: lowerTensorScatter},
	{Name: "Trilu", Since: 14, Lower: LowerTrilu},
}

// selection is a set of positions among the leading axes of a tensor, each of which
// stands for a row: all of the remaining axes.
type selection struct {
	depth   int              // the number of leading axes
	shape   []dim.Dim        // in which the positions are arranged
	lattice *lattice         // the positions, if they are constant and regular
	rows    func() *ir.Value // builds their row-major numbers, as a vector
}

// Indices returns an input that holds indices.
func Indices(n *lowering.Node, i int) *ir.Value {
	if !n.In(i).Elem.IsInteger() {
		ir.Failf("indices must be integers, not %v", n.In(i).Elem)
	}
	return n.Cast(n.In(i), ir.Int64)
}

// selectElements picks, for each index, its own position but for one axis.
func selectElements(n *lowering.Node, x, indices *ir.Value, axis int) selection {
	if indices.Rank() != x.Rank() {
		ir.Failf("the indices have shape %v, but must have the rank of the data, %v", indices.Shape, x.Shape)
	}
	for i, d := range indices.Shape {
		if i != axis {
			n.Require(n.Facts().LessEqual(d, x.Shape[i]), "the indices have size %d along axis %d, where the data has %d", d, dim.Of(i), x.Shape[i])
		}
	}
	s := selection{depth: x.Rank(), shape: indices.Shape, rows: func() *ir.Value {
		return n.Call(library.ElementRows, ir.TypeOf(ir.Int64, indices.Count()), []*ir.Value{indices}, ir.DimsParam(x.Shape), ir.IntParam(axis))
	}}
	if t := indices.Constant(); t != nil {
		s.lattice = fitLattice(t.Len(), x.Shape, func(i int, point []int) {
			index := ir.Data[int64](t)[i]
			unravel(point, i, t.Shape)
			point[axis] = int(index)
		})
	}
	return s
}

// selectTuples picks the positions that the last axis of indices spells out, after some shared batch axes.
func selectTuples(n *lowering.Node, x, indices *ir.Value, batch int) selection {
	if batch < 0 || batch >= indices.Rank() || batch > x.Rank() {
		ir.Failf("indices of shape %v do not fit data of shape %v with %d batch axes", indices.Shape, x.Shape, batch)
	}
	width, ok := indices.Dim(-1).Const()
	if !ok || batch+width > x.Rank() {
		ir.Failf("the last axis of the indices has size %v, but must be a constant up to %d", indices.Dim(-1), x.Rank()-batch)
	}
	for i := range batch {
		n.Unify(indices.Shape[i], x.Shape[i], "the indices have a batch size of %d, and the data of %d")
	}
	s := selection{depth: batch + width, shape: indices.Shape[:indices.Rank()-1]}
	s.rows = func() *ir.Value {
		return n.Call(library.TupleRows, ir.TypeOf(ir.Int64, dim.Product(s.shape...)), []*ir.Value{indices}, ir.DimsParam(x.Shape[:s.depth]), ir.IntParam(batch))
	}
	if t := indices.Constant(); t != nil && t.Len() > 0 {
		all, arranged := ir.Data[int64](t), t.Shape[:len(t.Shape)-1]
		position := make([]int, len(arranged))
		s.lattice = fitLattice(len(all)/width, x.Shape[:s.depth], func(i int, point []int) {
			unravel(position, i, arranged)
			copy(point, position[:batch])
			for k := range width {
				point[batch+k] = int(all[i*width+k])
			}
		})
	}
	return s
}

// asRows merges the leading axes of x that a selection addresses.
func asRows(n *lowering.Node, x *ir.Value, s selection) *ir.Value { return n.Flatten(x, 0, s.depth) }

func gatherSelection(n *lowering.Node, x *ir.Value, s selection) *ir.Value {
	shape := slices.Concat(s.shape, x.Shape[s.depth:])
	if s.lattice != nil {
		return n.Reshape(viewLattice(n, x, s.lattice), shape...)
	}
	return n.Reshape(n.Gather(asRows(n, x, s), 0, s.rows()), shape...)
}

// scatterSelection returns x with the selected rows replaced by updates, or combined
// with them as the attribute reduction says.
func scatterSelection(n *lowering.Node, x, updates *ir.Value, s selection) *ir.Value {
	updates = n.Conform(updates, slices.Concat(s.shape, x.Shape[s.depth:]), "the tensor of updates")
	fn := map[string]ir.Fn{"add": ir.Add, "mul": ir.Mul, "max": ir.Max, "min": ir.Min}[n.Choice("reduction", "none", "add", "mul", "max", "min")]
	if fn != "" && x.Elem == ir.Bool {
		if fn == ir.Add {
			fn = ir.Max
		}
		return n.Cast(scatterWith(n, fn, n.Cast(x, ir.Uint8), n.Cast(updates, ir.Uint8), s), ir.Bool)
	}
	return scatterWith(n, fn, x, updates, s)
}

func scatterWith(n *lowering.Node, fn ir.Fn, x, updates *ir.Value, s selection) *ir.Value {
	if s.lattice != nil && s.lattice.isBox(x.Shape) {
		old := viewLattice(n, x, s.lattice)
		updates = n.Reshape(updates, old.Shape...)
		if fn != "" {
			updates = n.Apply(fn, old, updates)
		}
		return replaceBox(n, x, updates, s.lattice)
	}
	inputs, width := []*ir.Value{x, updates, s.rows()}, ir.DimParam(dim.Product(x.Shape[s.depth:]...))
	if fn == "" {
		return n.Call(library.ScatterRows, x.Type, inputs, width)
	}
	return n.Call(library.CombineRows, x.Type, inputs, width, ir.TextParam(string(fn)))
}

func lowerGather(n *lowering.Node) {
	x := n.In(0)
	n.Out(n.Gather(x, n.Axis("axis", 0, x.Rank()), n.In(1)))
}

func lowerGatherElements(n *lowering.Node) {
	x := n.In(0)
	indices, axis := Indices(n, 1), n.Axis("axis", 0, x.Rank())
	s := selectElements(n, x, indices, axis)
	if indices.Constant() != nil {
		n.Out(gatherSelection(n, x, s))
		return
	}
	n.Out(n.Call(library.GatherElements, ir.TypeOf(x.Elem, indices.Shape...), []*ir.Value{x, indices}, ir.IntParam(axis)))
}

// LowerGatherND lowers GatherND, in either domain.
func LowerGatherND(n *lowering.Node) {
	x := n.In(0)
	n.Out(gatherSelection(n, x, selectTuples(n, x, Indices(n, 1), n.Int("batch_dims", 0))))
}

func lowerScatterElements(n *lowering.Node) {
	x := n.In(0)
	n.Out(scatterSelection(n, x, n.In(2), selectElements(n, x, Indices(n, 1), n.Axis("axis", 0, x.Rank()))))
}

func lowerScatterND(n *lowering.Node) {
	x := n.In(0)
	n.Out(scatterSelection(n, x, n.In(2), selectTuples(n, x, Indices(n, 1), 0)))
}

func lowerTensorScatter(n *lowering.Node) {
	cache, update := n.In(0), n.InRank(1, n.In(0).Rank())
	axis := n.Axis("axis", -2, cache.Rank())
	if axis == 0 {
		ir.Failf("the sequence axis cannot be the batch axis")
	}
	size, length := cache.Shape[axis], update.Shape[axis]
	n.Require(n.Facts().LessEqual(length, size), "an update of length %d does not fit a cache of length %d", length, size)
	starts := n.Full(ir.Int64, 0, cache.Shape[0])
	if n.Has(2) {
		starts = n.Conform(Indices(n, 2), cache.Shape[:1], "write_indices")
	}
	positions := n.Add(n.Along(starts, 0, axis+1), n.Along(n.Arange(length), axis, axis+1))
	if n.Choice("mode", "linear", "circular") == "circular" {
		positions = n.Apply(ir.Mod, positions, n.DimScalar(size))
	}
	positions = n.Broadcast(positions, ir.WithDim(cache.Shape[:axis+1], axis, length))
	n.Out(scatterSelection(n, cache, update, selectTuples(n, cache, n.Unsqueeze(positions, -1), axis)))
}

func lowerReverseSequence(n *lowering.Node) {
	x := n.In(0)
	batch, time := n.Axis("batch_axis", 1, x.Rank()), n.Axis("time_axis", 0, x.Rank())
	if batch+time != 1 {
		ir.Failf("batch_axis and time_axis are %d and %d, but must be 0 and 1 in either order", batch, time)
	}
	lengths := n.Conform(Indices(n, 1), x.Shape[batch:batch+1], "sequence_lens")
	rows := n.Call(library.ReversedRows, ir.TypeOf(ir.Int64, x.Shape[:2]...), []*ir.Value{lengths}, ir.IntParam(time))
	n.Out(n.Gather(n.Flatten(x, 0, 2), 0, rows))
}

func lowerOneHot(n *lowering.Node) {
	indices, values := n.Cast(n.In(0), ir.Int64), n.Reshape(n.In(2), dim.Of(2))
	depth := n.AsSize(n.OneDim(1), "depth")
	axis := n.Axis("axis", -1, indices.Rank()+1)
	indices = whereNegative(n, indices, n.Add(indices, n.DimScalar(depth)))
	hot := n.Apply(ir.Equal, n.Unsqueeze(indices, axis), n.Along(n.Arange(depth), axis, indices.Rank()+1))
	n.Out(n.Apply(ir.Select, hot, n.Index(values, 0, dim.One), n.Index(values, 0, dim.Zero)))
}

// LowerTrilu lowers Trilu, in either domain.
func LowerTrilu(n *lowering.Node) {
	x, k := n.In(0), n.Scalar(ir.Int64, 0)
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, but must have at least two axes", x.Shape)
	}
	if n.Has(1) {
		k = n.Reshape(Indices(n, 1))
	}
	low, high := diagonals(n, x.Dim(-2), x.Dim(-1)), k
	if n.Int("upper", 1) != 0 {
		low, high = high, low
	}
	n.Out(n.Apply(ir.Select, n.Apply(ir.LessEqual, low, high), x, n.Like(x, 0)))
}
