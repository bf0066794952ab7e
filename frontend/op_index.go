package frontend

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var indexOperators = []operator{
	{"Gather", 1, lowerGather},
	{"GatherElements", 11, lowerGatherElements},
	{"GatherND", 11, lowerGatherND},
	{"OneHot", 9, lowerOneHot},
	{"ReverseSequence", 10, lowerReverseSequence},
	{"Scatter", 9, lowerScatterElements},
	{"ScatterElements", 11, lowerScatterElements},
	{"ScatterND", 11, lowerScatterND},
	{"TensorScatter", 24, lowerTensorScatter},
	{"Trilu", 14, lowerTrilu},
}

// selection is a set of positions among the leading axes of a tensor, each of which
// stands for a row: all of the remaining axes.
type selection struct {
	depth   int              // the number of leading axes
	shape   []dim.Dim        // in which the positions are arranged
	lattice *lattice         // the positions, if they are constant and regular
	rows    func() *ir.Value // builds their row-major numbers, as a vector
}

func (n *node) indices(i int) *ir.Value {
	if !n.in(i).Elem.IsInteger() {
		ir.Failf("indices must be integers, not %v", n.in(i).Elem)
	}
	return n.Cast(n.in(i), ir.Int64)
}

// selectElements picks, for each index, its own position but for one axis.
func (n *node) selectElements(x, indices *ir.Value, axis int) selection {
	if indices.Rank() != x.Rank() {
		ir.Failf("the indices have shape %v, but must have the rank of the data, %v", indices.Shape, x.Shape)
	}
	for i, d := range indices.Shape {
		if i != axis {
			n.Require(n.Facts().LessEqual(d, x.Shape[i]), "the indices have size %d along axis %d, where the data has %d", d, dim.Of(i), x.Shape[i])
		}
	}
	s := selection{depth: x.Rank(), shape: indices.Shape, rows: func() *ir.Value {
		return n.Call("ElementRows", ir.TypeOf(ir.Int64, indices.Count()), []*ir.Value{indices}, ir.DimsParam(x.Shape), ir.IntParam(axis))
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
func (n *node) selectTuples(x, indices *ir.Value, batch int) selection {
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
		return n.Call("TupleRows", ir.TypeOf(ir.Int64, dim.Product(s.shape...)), []*ir.Value{indices}, ir.DimsParam(x.Shape[:s.depth]), ir.IntParam(batch))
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
func (n *node) asRows(x *ir.Value, s selection) *ir.Value { return n.Flatten(x, 0, s.depth) }

func (n *node) gatherSelection(x *ir.Value, s selection) *ir.Value {
	shape := slices.Concat(s.shape, x.Shape[s.depth:])
	if s.lattice != nil {
		return n.Reshape(n.viewLattice(x, s.lattice), shape...)
	}
	return n.Reshape(n.Gather(n.asRows(x, s), 0, s.rows()), shape...)
}

// scatterSelection returns x with the selected rows replaced by updates, or combined
// with them as the attribute reduction says.
func (n *node) scatterSelection(x, updates *ir.Value, s selection) *ir.Value {
	updates = n.Conform(updates, slices.Concat(s.shape, x.Shape[s.depth:]), "the tensor of updates")
	fn := map[string]ir.Fn{"add": ir.Add, "mul": ir.Mul, "max": ir.Max, "min": ir.Min}[n.choice("reduction", "none", "add", "mul", "max", "min")]
	if fn != "" && x.Elem == ir.Bool {
		if fn == ir.Add {
			fn = ir.Max
		}
		return n.Cast(n.scatterWith(fn, n.Cast(x, ir.Uint8), n.Cast(updates, ir.Uint8), s), ir.Bool)
	}
	return n.scatterWith(fn, x, updates, s)
}

func (n *node) scatterWith(fn ir.Fn, x, updates *ir.Value, s selection) *ir.Value {
	if s.lattice != nil && s.lattice.isBox(x.Shape) {
		old := n.viewLattice(x, s.lattice)
		if updates = n.Reshape(updates, old.Shape...); fn != "" {
			updates = n.Apply(fn, old, updates)
		}
		return n.replaceBox(x, updates, s.lattice)
	}
	inputs, width := []*ir.Value{x, updates, s.rows()}, ir.DimParam(dim.Product(x.Shape[s.depth:]...))
	if fn == "" {
		return n.Call("ScatterRows", x.Type, inputs, width)
	}
	return n.Call("CombineRows", x.Type, inputs, width, ir.TextParam(string(fn)))
}

func lowerGather(n *node) {
	x := n.in(0)
	n.out(n.Gather(x, n.axis("axis", 0, x.Rank()), n.in(1)))
}

func lowerGatherElements(n *node) {
	x := n.in(0)
	n.out(n.gatherSelection(x, n.selectElements(x, n.indices(1), n.axis("axis", 0, x.Rank()))))
}

func lowerGatherND(n *node) {
	x := n.in(0)
	n.out(n.gatherSelection(x, n.selectTuples(x, n.indices(1), n.int("batch_dims", 0))))
}

func lowerScatterElements(n *node) {
	x := n.in(0)
	n.out(n.scatterSelection(x, n.in(2), n.selectElements(x, n.indices(1), n.axis("axis", 0, x.Rank()))))
}

func lowerScatterND(n *node) {
	x := n.in(0)
	n.out(n.scatterSelection(x, n.in(2), n.selectTuples(x, n.indices(1), 0)))
}

func lowerTensorScatter(n *node) {
	cache, update := n.in(0), n.inRank(1, n.in(0).Rank())
	axis := n.axis("axis", -2, cache.Rank())
	if axis == 0 {
		ir.Failf("the sequence axis cannot be the batch axis")
	}
	size, length := cache.Shape[axis], update.Shape[axis]
	n.Require(n.Facts().LessEqual(length, size), "an update of length %d does not fit a cache of length %d", length, size)
	starts := n.Full(ir.Int64, 0, cache.Shape[0])
	if n.has(2) {
		starts = n.Conform(n.indices(2), cache.Shape[:1], "write_indices")
	}
	positions := n.Add(n.Along(starts, 0, axis+1), n.Along(n.Arange(length), axis, axis+1))
	if n.choice("mode", "linear", "circular") == "circular" {
		positions = n.Apply(ir.Mod, positions, n.DimScalar(size))
	}
	positions = n.Broadcast(positions, ir.WithDim(cache.Shape[:axis+1], axis, length))
	n.out(n.scatterSelection(cache, update, n.selectTuples(cache, n.Unsqueeze(positions, -1), axis)))
}

func lowerReverseSequence(n *node) {
	x := n.in(0)
	batch, time := n.axis("batch_axis", 1, x.Rank()), n.axis("time_axis", 0, x.Rank())
	if batch+time != 1 {
		ir.Failf("batch_axis and time_axis are %d and %d, but must be 0 and 1 in either order", batch, time)
	}
	lengths := n.Conform(n.indices(1), x.Shape[batch:batch+1], "sequence_lens")
	rows := n.Call("ReversedRows", ir.TypeOf(ir.Int64, x.Shape[:2]...), []*ir.Value{lengths}, ir.IntParam(time))
	n.out(n.Gather(n.Flatten(x, 0, 2), 0, rows))
}

func lowerOneHot(n *node) {
	indices, values := n.Cast(n.in(0), ir.Int64), n.Reshape(n.in(2), dim.Of(2))
	depth := n.asSize(n.oneDim(1), "depth")
	axis := n.axis("axis", -1, indices.Rank()+1)
	indices = n.whereNegative(indices, n.Add(indices, n.DimScalar(depth)))
	hot := n.Apply(ir.Equal, n.Unsqueeze(indices, axis), n.Along(n.Arange(depth), axis, indices.Rank()+1))
	n.out(n.Apply(ir.Select, hot, n.Index(values, 0, dim.One), n.Index(values, 0, dim.Zero)))
}

func lowerTrilu(n *node) {
	x, k := n.in(0), n.Scalar(ir.Int64, 0)
	if x.Rank() < 2 {
		ir.Failf("the input has shape %v, but must have at least two axes", x.Shape)
	}
	if n.has(1) {
		k = n.Reshape(n.indices(1))
	}
	low, high := n.diagonals(x.Dim(-2), x.Dim(-1)), k
	if n.int("upper", 1) != 0 {
		low, high = high, low
	}
	n.out(n.Apply(ir.Select, n.Apply(ir.LessEqual, low, high), x, n.Like(x, 0)))
}
