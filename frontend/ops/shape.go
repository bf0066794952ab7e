package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var shapeOperators = []lowering.Operator{
	{Name: "CenterCropPad", Since: 18, Lower: lowerCenterCropPad},
	{Name: "Concat", Since: 1, Lower: lowerConcat},
	{Name: "DepthToSpace", Since: 1, Lower: lowerDepthToSpace},
	{Name: "Expand", Since: 8, Lower: lowerExpand},
	{Name: "Flatten", Since: 1, Lower: lowerFlatten},
	{Name: "Identity", Since: 1, Lower: lowerIdentity},
	{Name: "Pad", Since: 1, Lower: lowerPad},
	{Name: "Reshape", Since: 1, Lower: lowerReshape},
	{Name: "Shape", Since: 1, Lower: lowerShape},
	{Name: "Size", Since: 1, Lower: func(n *lowering.Node) { n.Out(n.DimScalar(n.In(0).Count())) }},
	{Name: "Slice", Since: 1, Lower: lowerSlice},
	{Name: "SpaceToDepth", Since: 1, Lower: lowerSpaceToDepth},
	{Name: "Split", Since: 1, Lower: lowerSplit},
	{Name: "Squeeze", Since: 1, Lower: lowerSqueeze},
	{Name: "Tile", Since: 1, Lower: lowerTile},
	{Name: "Transpose", Since: 1, Lower: lowerTranspose},
	{Name: "Unsqueeze", Since: 1, Lower: lowerUnsqueeze},
}

func lowerIdentity(n *lowering.Node) {
	n.Give(n.Value(0))
}

func lowerShape(n *lowering.Node) {
	x := n.In(0)
	clamp := func(axis int) int {
		if axis < 0 {
			axis += x.Rank()
		}
		return min(max(axis, 0), x.Rank())
	}
	start, end := clamp(n.Int("start", 0)), clamp(n.Int("end", x.Rank()))
	n.Out(n.DimVector(x.Shape[start:max(start, end)]...))
}

func lowerConcat(n *lowering.Node) {
	if n.Opset >= 4 {
		n.Need("axis")
	}
	xs := n.All()
	// PyTorch starts a growing tensor as an empty vector, whatever its later rank.
	if rest := slices.DeleteFunc(slices.Clone(xs), func(x *ir.Value) bool { return x.Rank() == 1 && x.Shape[0] == dim.Zero }); len(rest) > 0 {
		xs = rest
	}
	axis := n.Axis("axis", 1, xs[0].Rank())
	n.Out(n.Concat(axis, fitEmptyParts(n, axis, xs)...))
}

// fitEmptyParts gives the parts of a Concat that are empty along its axis the other sizes of the
// rest. A dummy for an empty cache often has another batch size, and ONNX Runtime takes that.
func fitEmptyParts(n *lowering.Node, axis int, xs []*ir.Value) []*ir.Value {
	if slices.ContainsFunc(xs, func(x *ir.Value) bool { return x.Rank() != xs[0].Rank() }) {
		return xs
	}
	isEmpty := func(x *ir.Value) dim.Dim { return n.Facts().Equal(x.Shape[axis], dim.Zero) }
	model := xs[max(slices.IndexFunc(xs, func(x *ir.Value) bool { return isEmpty(x) == dim.Zero }), 0)]
	fitted := slices.Clone(xs)
	for i, size := range model.Shape {
		mayDiffer := func(x *ir.Value) bool {
			mayBeEmpty := isEmpty(x) != dim.Zero || isEmpty(model) != dim.Zero
			return mayBeEmpty && !n.Presume(n.Facts().Equal(x.Shape[i], size))
		}
		if i == axis || !slices.ContainsFunc(xs, mayDiffer) {
			continue
		}
		if isEmpty(model) != dim.Zero {
			for _, x := range slices.Backward(xs) {
				size = n.ChosenSize(dim.Select(isEmpty(x), size, x.Shape[i]))
			}
		}
		for k, x := range fitted {
			n.Require(dim.Or(isEmpty(x), n.Facts().Equal(x.Shape[i], size)), "concatenated tensors have sizes %d and %d along another axis", x.Shape[i], size)
			fitted[k] = n.View(x, ir.IdentityView(x.Rank()), ir.WithDim(x.Shape, i, size))
		}
	}
	return fitted
}

func lowerFlatten(n *lowering.Node) {
	x := n.In(0)
	axis := n.Int("axis", 1)
	if axis != x.Rank() {
		axis = ir.Axis(axis, x.Rank())
	}
	n.Out(n.Reshape(x, dim.Product(x.Shape[:axis]...), dim.Product(x.Shape[axis:]...)))
}

func lowerTranspose(n *lowering.Node) {
	x := n.In(0)
	reversed := ir.Iota(x.Rank())
	slices.Reverse(reversed)
	n.Out(n.Transpose(x, n.Ints("perm", reversed...)...))
}

func lowerReshape(n *lowering.Node) {
	x := n.In(0)
	asked, given := n.DimsOrAttr(1, "shape", 5)
	if !given {
		ir.Failf("the new shape is missing")
	}
	allowZero := n.Flag("allowzero")
	shape := make([]dim.Dim, len(asked))    // with 1 for the size to infer
	inferred := make([]dim.Dim, len(asked)) // conditions
	unknowns := dim.Zero
	for i, d := range asked {
		if d.IsConst() || d.HasSigned() {
			inferred[i] = dim.Equal(d, dim.Of(-1))
			unknowns = unknowns.Add(inferred[i])
			d = d.Add(inferred[i].Times(2))
		}
		if !allowZero {
			d = copyZero(n, d, x, i)
		}
		shape[i] = n.AsSize(d, "a size in the new shape")
	}
	n.Require(dim.LessEqual(unknowns, dim.One), "the new shape has -1 more than once")
	if unknowns != dim.Zero {
		known := dim.Product(shape...)
		rest, exact := x.Count().DivExact(known)
		if !exact {
			n.Require(dim.Not(unknowns.Mul(n.Facts().Equal(known, dim.Zero))), "a size of -1 cannot be inferred beside a size of 0")
			rest = x.Count().Div(known)
		}
		for i, is := range inferred {
			shape[i] = dim.Select(is, rest, shape[i])
			if !is.IsConst() {
				shape[i] = n.NameSize(shape[i])
			}
		}
	}
	n.Out(n.Reshape(x, shape...))
}

// copyZero resolves an entry of a new shape, where 0 stands for the size that x has.
func copyZero(n *lowering.Node, d dim.Dim, x *ir.Value, axis int) dim.Dim {
	isZero := n.Facts().Equal(d, dim.Zero)
	switch {
	case axis >= x.Rank():
		if d == dim.Zero {
			ir.Failf("the new shape copies axis %d from a tensor of rank %d", axis, x.Rank())
		}
	case d.IsConst() || d.HasSigned():
		return d.Add(isZero.Mul(x.Shape[axis]))
	case isZero != dim.Zero && !zeroWith(x.Shape[axis], d) && !n.Presume(dim.Not(isZero)):
		return n.NameSize(d.Add(isZero.Mul(x.Shape[axis])))
	}
	return d
}

// zeroWith reports whether a size is sure to be 0 whenever d is.
func zeroWith(size, d dim.Dim) bool {
	if _, isFactor := size.DivExact(d); isFactor {
		return true
	}
	if a := size.Atom(); a != nil && a.Kind == dim.KindBroadcast && slices.ContainsFunc(a.Args, func(arg dim.Dim) bool { return zeroWith(arg, d) }) {
		return true
	}
	terms := d.Terms()
	if len(terms) != 1 || d.Offset() != 0 || d.Atom() != nil {
		return false
	}
	return !slices.ContainsFunc(terms[0].Atoms, func(factor *dim.Atom) bool { return !zeroWith(size, factor.Dim()) })
}

func lowerSqueeze(n *lowering.Node) {
	x := n.In(0)
	if n.OpensRank(1) {
		n.Give(squeezeOpenAxes(n, x))
		return
	}
	axes, _ := n.DimsOrAttr(1, "axes", 13)
	if len(axes) == 0 {
		for i, d := range x.Shape {
			if lowering.Decide(n.Builder, n.Facts().Equal(d, dim.One)) {
				axes = append(axes, dim.Of(i))
			}
		}
	}
	if known, ok := dim.Consts(axes); ok {
		n.Out(n.Squeeze(x, known...))
		return
	}
	choice := n.ChooseAxes(axes, x.Rank())
	for j, axis := range axes {
		size := choice.Of(j, x.Shape)
		n.Require(dim.Equal(size, dim.One), "axis %d has size %d, so it cannot be squeezed", axis, size)
	}
	n.Out(n.DropChosen(x, choice))
}

// squeezeOpenAxes squeezes by a list whose length only the run knows. An empty one stands for every axis of size 1.
func squeezeOpenAxes(n *lowering.Node, x *ir.Value) lowering.Value {
	axes := n.ReadOpenAxes(n.List(1), x.Rank())
	isUnit := func(axis int) dim.Dim { return n.Facts().Equal(x.Shape[axis], dim.One) }
	for i, size := range x.Shape {
		n.Require(dim.Or(dim.Not(axes.Has(i)), isUnit(i)), "axis %d has size %d, so it cannot be squeezed", dim.Of(i), size)
	}
	return n.DropWhere(x, func(axis int) dim.Dim { return isUnit(axis).Mul(dim.Or(axes.Has(axis), axes.IsEmpty())) })
}

func lowerUnsqueeze(n *lowering.Node) {
	if n.OpensRank(1) {
		n.Give(unsqueezeOpenAxes(n, n.In(0)))
		return
	}
	axes, given := n.DimsOrAttr(1, "axes", 13)
	if !given {
		ir.Failf("the axes are missing")
	}
	n.Out(Unsqueezed(n, n.In(0), axes))
}

// mostOpenAxes is how many axes a list of open length may insert. What follows is compiled for each count.
const mostOpenAxes = 4

// unsqueezeOpenAxes unsqueezes by a list whose length only the run knows.
func unsqueezeOpenAxes(n *lowering.Node, x *ir.Value) lowering.Value {
	list, most := n.List(1), min(mostOpenAxes, ir.MaxRank-x.Rank())
	n.Require(n.Facts().LessEqual(list.Count(), dim.Of(most)),
		"there are %d axes, and a list of open length may insert %d; fix its length with --shape", list.Count(), dim.Of(most))
	return lowering.ByRank(n.Builder, list.Count().Plus(x.Rank()), axesFrom(x.Rank(), x.Rank()+most+1), func(b *ir.Builder, rank int) *ir.Value {
		axes := b.ReadDims(b.Slice(list, 0, dim.Zero, dim.Of(rank-x.Rank())))
		return Unsqueezed(lowering.NewNode(b, n.Source, nil), x, axes)
	})
}

// Unsqueezed inserts axes of size 1 at these positions of the result, which may be known only at run time.
func Unsqueezed(n *lowering.Node, x *ir.Value, axes []dim.Dim) *ir.Value {
	if known, ok := dim.Consts(axes); ok {
		return n.Unsqueeze(x, known...)
	}
	shape := make([]dim.Dim, checkedRank(x.Rank()+len(axes)))
	choice := n.ChooseAxes(axes, len(shape))
	for i, places := range choice.OthersAt(len(shape)) {
		size := choice.Has(i)
		for k, is := range places {
			size = size.Add(is.Mul(x.Shape[k]))
		}
		shape[i] = n.ChosenSize(size)
	}
	return n.Reshape(x, shape...)
}

func checkedRank(rank int) int {
	if rank > ir.MaxRank {
		ir.Failf("a tensor of rank %d is beyond the limit of %d", rank, ir.MaxRank)
	}
	return rank
}

func lowerExpand(n *lowering.Node) {
	x := n.In(0)
	n.Out(n.Broadcast(x, n.BroadcastShape(x.Shape, n.AsSizes(n.Dims(1), "a size to expand to"))))
}

func lowerTile(n *lowering.Node) {
	x := n.In(0)
	var repeats []dim.Dim
	if n.Opset >= 6 {
		repeats = n.AsSizes(n.CountedDims(1, x.Rank()), "a number of repeats")
	} else {
		choice, count := n.ChooseAxes([]dim.Dim{n.OneDim(2)}, x.Rank()), n.AsSize(n.OneDim(1), "the number of tiles")
		for i := range x.Shape {
			repeats = append(repeats, choice.Pick(i, []dim.Dim{count}, dim.One))
		}
	}
	if len(repeats) != x.Rank() {
		ir.Failf("there are %d numbers of repeats for a tensor of rank %d", len(repeats), x.Rank())
	}
	view := &ir.View{Start: make([]dim.Dim, x.Rank())}
	var spread, shape []dim.Dim
	for i, d := range x.Shape {
		if repeats[i] != dim.One {
			view.Axes, spread = append(view.Axes, ir.Stay), append(spread, repeats[i])
		}
		view.Axes, spread = append(view.Axes, ir.ViewAxis{From: i, Step: dim.One}), append(spread, d)
		shape = append(shape, d.Mul(repeats[i]))
	}
	n.Out(n.Reshape(n.View(x, view, spread), shape...))
}

func lowerDepthToSpace(n *lowering.Node) {
	x, block := n.InRank(0, 4), n.PositiveAttr("blocksize", 0)
	depth := x.Shape[1].Div(block.Mul(block))
	var spread *ir.Value
	if n.Choice("mode", "DCR", "CRD") == "DCR" {
		spread = n.Transpose(n.SplitAxis(x, 1, block, block, depth), 0, 3, 4, 1, 5, 2)
	} else {
		spread = n.Transpose(n.SplitAxis(x, 1, depth, block, block), 0, 1, 4, 2, 5, 3)
	}
	n.Out(n.Reshape(spread, x.Shape[0], depth, x.Shape[2].Mul(block), x.Shape[3].Mul(block)))
}

func lowerSpaceToDepth(n *lowering.Node) {
	x, block := n.InRank(0, 4), n.PositiveAttr("blocksize", 0)
	height, width := x.Shape[2].Div(block), x.Shape[3].Div(block)
	blocks := n.SplitAxis(n.SplitAxis(x, 3, width, block), 2, height, block)
	order := []int{0, 3, 5, 1, 2, 4}
	if n.Choice("mode", "DCR", "CRD") == "CRD" {
		order = []int{0, 1, 3, 5, 2, 4}
	}
	n.Out(n.Flatten(n.Transpose(blocks, order...), 1, 4))
}
