package ops

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var sampleOperators = []lowering.Operator{
	{Name: "AffineGrid", Since: 20, Lower: lowerAffineGrid},
	{Name: "Col2Im", Since: 18, Lower: lowerCol2Im},
	{Name: "DeformConv", Since: 19, Lower: lowerDeformConv},
	{Name: "GridSample", Since: 16, Lower: LowerGridSample},
	{Name: "MaxRoiPool", Since: 1, Lower: lowerMaxRoiPool},
	{Name: "MaxUnpool", Since: 9, Lower: lowerMaxUnpool},
	{Name: "RoiAlign", Since: 10, Lower: lowerRoiAlign},
}

// sampler reads images at fractional positions.
type sampler struct {
	*lowering.Node
	mode         string // nearest, linear or cubic
	padding      string // zeros, border or reflection
	alignCorners bool   // whether reflection is about the outer pixels' centres
}

// sampleTap is a pixel that contributes to each sample.
type sampleTap struct {
	index, weight *ir.Value // weight is nil for 1
	inside        *ir.Value // nil if the pixel always exists
}

// maxSampledAxes bounds the spatial axes, since each multiplies the pixels that a sample reads.
const maxSampledAxes = 5

// sample reads x, of shape [images, channels, spatial...], at positions: a tensor
// [images, samples...] for each spatial axis. It returns [images, samples..., channels].
func (s sampler) sample(x *ir.Value, positions []*ir.Value) *ir.Value {
	if len(positions) > maxSampledAxes {
		lowering.Refusef("sampling over %d spatial axes is beyond the limit of %d", len(positions), maxSampledAxes)
	}
	pixels := s.Flatten(s.MoveAxis(x, 1, -1), 0, x.Rank()-1)
	s.Require(dim.Less(pixels.Shape[0], dim.Of(dim.MaxSize)), "%d pixels are too many to sample from", pixels.Shape[0])
	blank := s.DimAs(ir.Int32, pixels.Shape[0])
	pixels = s.withBlankPixel(pixels)
	corners := []sampleTap{{index: s.Along(s.Cast(s.Arange(x.Shape[0]), ir.Int32), 0, positions[0].Rank())}}
	for axis, position := range positions {
		size := x.Shape[2+axis]
		var next []sampleTap
		for _, tap := range s.taps(position, size) {
			for _, c := range corners {
				next = append(next, sampleTap{
					index:  s.Add(s.Mul(c.index, s.DimAs(ir.Int32, size)), tap.index),
					weight: combine(s.Node, ir.Mul, c.weight, tap.weight),
					inside: combine(s.Node, ir.And, c.inside, tap.inside),
				})
			}
		}
		corners = next
	}
	var sum *ir.Value
	for _, c := range corners {
		if c.inside != nil {
			c.index = s.Apply(ir.Select, c.inside, c.index, blank)
		}
		term := s.Gather(pixels, 0, c.index)
		if c.weight != nil {
			if !term.Elem.IsFloat() {
				term = s.Cast(term, c.weight.Elem)
			}
			term = s.Mul(term, s.Unsqueeze(s.Cast(c.weight, term.Elem), -1))
		}
		sum = combine(s.Node, ir.Add, sum, term)
	}
	return s.Cast(sum, x.Elem)
}

// withBlankPixel adds a row of zeros to [pixels, channels].
func (s sampler) withBlankPixel(pixels *ir.Value) *ir.Value {
	count, channels, zero := pixels.Shape[0], pixels.Shape[1], s.Like(pixels, 0)
	if dim.AtMost(channels, dim.Of(manyChannels-1)) {
		return s.Pad(pixels, zero, dim.List(0, 0), dim.List(1, 0))
	}
	// As one vector, the pixels are copied with their channels side by side, and a sample reads whole vectors.
	return s.Reshape(s.Pad(s.Reshape(pixels, pixels.Count()), zero, dim.List(0), []dim.Dim{channels}), count.Plus(1), channels)
}

// manyChannels is how many make it pay to move the channels last, and back.
const manyChannels = 16

// combine applies fn to x and y, of which a nil one is left out.
func combine(n *lowering.Node, fn ir.Fn, x, y *ir.Value) *ir.Value {
	switch {
	case x == nil:
		return y
	case y == nil:
		return x
	}
	return n.Apply(fn, x, y)
}

// taps returns the pixels around positions along an axis of this size.
func (s sampler) taps(position *ir.Value, size dim.Dim) []sampleTap {
	if s.mode == "nearest" {
		return []sampleTap{s.tapAt(s.Apply(ir.Round, position), nil, size)}
	}
	below, one := s.Apply(ir.Floor, position), s.Like(position, 1)
	after := s.Sub(position, below)
	before := s.Sub(one, after)
	first, weights := 0, []*ir.Value{before, after}
	if s.mode == "cubic" {
		const a = -0.75
		outer := func(near, far *ir.Value) *ir.Value { return ScaledBy(s.Node, s.Mul(near, s.Mul(far, far)), a) }
		inner := func(d *ir.Value) *ir.Value {
			return s.Add(s.Mul(s.Sub(ScaledBy(s.Node, d, a+2), s.Like(d, a+3)), s.Mul(d, d)), one)
		}
		first, weights = -1, []*ir.Value{outer(after, before), inner(after), inner(before), outer(before, after)}
	}
	taps := make([]sampleTap, len(weights))
	for i, weight := range weights {
		taps[i] = s.tapAt(s.Add(below, s.Like(below, float64(first+i))), weight, size)
	}
	return taps
}

// tapAt resolves a whole position that may lie outside its axis.
func (s sampler) tapAt(at, weight *ir.Value, size dim.Dim) sampleTap {
	last := size.Plus(-1)
	switch s.padding {
	case "zeros":
		inside := s.Apply(ir.And, s.Apply(ir.LessEqual, s.Like(at, 0), at), s.Apply(ir.Less, at, s.DimAs(at.Elem, size)))
		return sampleTap{s.Cast(at, ir.Int32), weight, inside}
	case "reflection":
		period, mirror := size.Times(2), size.Add(last)
		if s.alignCorners {
			period, mirror = last.Times(2), last.Times(2)
		}
		length := s.DimAs(at.Elem, dim.Max(period, dim.One))
		at = s.Sub(at, s.Mul(s.Apply(ir.Floor, s.Div(at, length)), length))
		at = s.Apply(ir.Min, at, s.Sub(s.DimAs(at.Elem, mirror), at))
	}
	index := s.Cast(s.Apply(ir.Min, at, s.DimAs(at.Elem, last)), ir.Int32)
	return sampleTap{index: s.Apply(ir.Max, index, s.Like(index, 0)), weight: weight}
}

// LowerGridSample lowers GridSample, in either domain.
func LowerGridSample(n *lowering.Node) {
	x := n.In(0)
	rank := spatialRank(x)
	s := sampler{n, n.Choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic"),
		n.Choice("padding_mode", "zeros", "border", "reflection"), n.Flag("align_corners")}
	if s.mode == "bicubic" {
		s.mode = "cubic"
	}
	grid := n.InRank(1, x.Rank())
	grid = n.Conform(grid, ir.WithDim(ir.WithDim(grid.Shape, 0, x.Shape[0]), rank+1, dim.Of(rank)), "the grid")
	positions := make([]*ir.Value, rank)
	for axis, size := range x.Shape[2:] {
		shifted := n.Add(n.Index(grid, -1, dim.Of(rank-1-axis)), n.Like(grid, 1))
		if s.alignCorners {
			positions[axis] = n.Mul(ScaledBy(n, shifted, 0.5), n.DimAs(grid.Elem, size.Plus(-1)))
		} else {
			positions[axis] = ScaledBy(n, n.Sub(n.Mul(shifted, n.DimAs(grid.Elem, size)), n.Like(grid, 1)), 0.5)
		}
	}
	n.Out(n.MoveAxis(s.sample(x, positions), -1, 1))
}

func lowerAffineGrid(n *lowering.Node) {
	size := sizesFrom(n, 1)
	if len(size) != 4 && len(size) != 5 {
		ir.Failf("the size has %d elements, but must have 4 or 5", len(size))
	}
	rank, aligned := len(size)-2, n.Flag("align_corners")
	theta := n.Conform(n.In(0), []dim.Dim{size[0], dim.Of(rank), dim.Of(rank + 1)}, "theta")
	column := func(i int) *ir.Value { return n.Unsqueeze(n.Index(theta, 2, dim.Of(i)), axesFrom(1, rank+1)...) }
	grid := column(rank)
	for axis, count := range size[2:] {
		twice := ScaledBy(n, n.Cast(n.Arange(count), theta.Elem), 2)
		if aligned {
			count = dim.Max(count.Plus(-1), dim.One)
		} else {
			twice = n.Add(twice, n.Like(theta, 1))
		}
		steps := n.Sub(n.Div(twice, n.DimAs(theta.Elem, count)), n.Like(theta, 1))
		grid = n.Add(grid, n.Mul(column(rank-1-axis), n.Along(steps, 1+axis, rank+2)))
	}
	n.Out(grid)
}

// sizesFrom returns the elements of an integer input, none of which may be negative.
func sizesFrom(n *lowering.Node, i int) []dim.Dim {
	sizes := n.Dims(i)
	for _, size := range sizes {
		n.Require(n.Facts().LessEqual(dim.Zero, size), "a size of %d is negative", size)
	}
	return sizes
}

func lowerDeformConv(n *lowering.Node) {
	x := n.In(0)
	w := filtersFor(n, x, n.In(1))
	s, rank := slidingOver(n, x, w.Shape[2:]), spatialRank(x)
	groups, offsetGroups := n.PositiveAttr("group", 1), n.PositiveAttr("offset_group", 1)
	batch, channels, taps := x.Shape[0], x.Shape[1], dim.Product(s.kernel...)
	n.Unify(w.Shape[1].Mul(groups), channels, "weight has %d input channels, input has %d")
	counts := make([]dim.Dim, rank)
	for i := range counts {
		counts[i] = positions(n, s, i, x.Shape[2+i])
	}
	// perTap turns [batch, offset groups * taps * width, counts...] into [images, kernel..., width, counts...].
	perTap := func(v *ir.Value, width int, what string) *ir.Value {
		v = n.Conform(v, slices.Concat([]dim.Dim{batch, offsetGroups.Mul(taps).Times(width)}, counts), what)
		return n.Reshape(v, slices.Concat([]dim.Dim{batch.Mul(offsetGroups)}, s.kernel, dim.List(width), counts)...)
	}
	offsets, places := perTap(n.In(2), rank, "the offset"), make([]*ir.Value, rank)
	for i := range places {
		steps := func(count dim.Dim, step, axis int) *ir.Value {
			return n.Along(ScaledBy(n, n.Arange(count), float64(step)), axis, 1+2*rank)
		}
		regular := n.Add(steps(s.kernel[i], s.dilations[i], 1+i), n.Sub(steps(counts[i], s.strides[i], 1+rank+i), n.DimScalar(s.before[i])))
		places[i] = n.Add(n.Cast(regular, x.Elem), n.Index(offsets, 1+rank, dim.Of(i)))
	}
	images := n.Flatten(n.SplitAxis(x, 1, offsetGroups, channels.Div(offsetGroups)), 0, 2)
	columns := sampler{Node: n, mode: "linear", padding: "zeros"}.sample(images, places)
	if n.Has(4) {
		columns = n.Mul(columns, n.MoveAxis(perTap(n.In(4), 1, "the mask"), 1+rank, -1))
	}
	columns = n.Reshape(n.MoveAxis(columns, -1, 1), batch, groups, w.Shape[1].Mul(taps), dim.Product(counts...))
	y := n.MatMul(n.SplitAxis(n.Flatten(w, 1, w.Rank()), 0, groups, w.Shape[0].Div(groups)), columns)
	n.Out(PlusChannelBias(n, n.Reshape(y, slices.Concat([]dim.Dim{batch, w.Shape[0]}, counts)...), n.Optional(3)))
}

func lowerCol2Im(n *lowering.Node) {
	x, image, block := n.InRank(0, 3), sizesFrom(n, 1), sizesFrom(n, 2)
	if len(image) != len(block) || len(image) == 0 {
		ir.Failf("the image has %d axes and a block %d", len(image), len(block))
	}
	s, rank, taps := slidingAttrs(n, block), len(block), dim.Product(block...)
	n.Require(n.Facts().Less(dim.Zero, taps), "the block is empty")
	n.Require(dim.Equal(x.Shape[1].Mod(taps), dim.Zero), "%d rows do not divide into blocks of %d", x.Shape[1], taps)
	padded := make([]dim.Dim, rank)
	for i := range padded {
		padded[i] = image[i].Add(s.before[i]).Add(s.after[i])
	}
	targets := n.Reshape(n.Arange(dim.Product(padded...)), padded...)
	for i := range rank {
		targets = n.Windows(targets, i, positions(n, s, i, image[i]), dim.Of(s.strides[i]), block[i], dim.Of(s.dilations[i]))
	}
	n.Unify(x.Shape[2], dim.Product(targets.Shape[:rank]...), "the input has %d blocks, but the image holds %d")
	targets = n.Transpose(targets, slices.Concat(axesFrom(rank, 2*rank), ir.Iota(rank))...)
	y := sumPatches(n, x, targets, slices.Concat([]dim.Dim{x.Shape[0], x.Shape[1].Div(taps)}, padded), s.strides[rank-1])
	for i := range rank {
		y = n.Slice(y, 2+i, s.before[i], image[i])
	}
	n.Out(y)
}

// sumPatches adds the elements of each plane of x at targets, in planes of this shape. Along the last axis of targets they are step apart.
func sumPatches(n *lowering.Node, x, targets *ir.Value, shape []dim.Dim, step int) *ir.Value {
	batch, channels, area := shape[0], shape[1], dim.Product(shape[2:]...)
	if !channels.IsConst() || dim.AtMost(channels, dim.Of(manyChannels-1)) {
		length := targets.Dim(-1)
		starts := n.Slice(targets, targets.Rank()-1, dim.Zero, n.Facts().Min(length, dim.One))
		return n.Call(library.SumPatches, ir.TypeOf(x.Elem, shape...), []*ir.Value{x, starts}, ir.DimParam(length), ir.IntParam(step))
	}
	x, targets = n.Reshape(x, batch, channels, targets.Count()), n.Reshape(targets, targets.Count())
	// With the channels last, an image is a scatter of rows. One at a time stays in the cache.
	image := func(b *ir.Builder, at, _ dim.Dim) *ir.Value {
		sums, terms := b.Full(x.Elem, 0, area, channels), b.Transpose(b.Index(x, 0, at), 1, 0)
		sums = b.Call(library.CombineRows, sums.Type, []*ir.Value{sums, terms, targets}, ir.DimParam(channels), ir.TextParam(string(ir.Add)))
		return b.Unsqueeze(b.Transpose(sums, 1, 0), 0)
	}
	if batch == dim.One {
		return n.Reshape(image(n.Builder, dim.Zero, dim.One), shape...)
	}
	return n.Reshape(n.InBlocks(ir.TypeOf(x.Elem, batch, channels, area), 0, 1, image), shape...)
}

func lowerMaxUnpool(n *lowering.Node) {
	n.Need("kernel_shape")
	x := n.In(0)
	s := slidingAttrs(n, dim.List(PerAxis(n, "kernel_shape", spatialRank(x), 1)...))
	shape := slices.Clone(x.Shape)
	for i, size := range x.Shape[2:] {
		shape[2+i] = size.Plus(-1).Times(s.strides[i]).Add(s.kernel[i]).Sub(s.before[i]).Sub(s.after[i])
	}
	if n.Has(2) { // the shape of what was pooled, in which MaxPool's indices count
		shape = n.ReadDims(n.Conform(n.In(2), dim.List(x.Rank()), "output_shape"))
	}
	shape = n.AsSizes(shape, "a size of the output")
	n.Out(n.Call(library.Unpool, ir.TypeOf(x.Elem, shape...), []*ir.Value{x, n.Conform(n.In(1), x.Shape, "the tensor of indices")}))
}

func lowerMaxRoiPool(n *lowering.Node) {
	n.Need("pooled_shape")
	x, rois := n.InRank(0, 4), n.InRank(1, 2)
	rois = n.Conform(rois, ir.WithDim(rois.Shape, 1, dim.Of(5)), "the list of regions")
	shape := slices.Concat(rois.Shape[:1], dim.List(PerAxis(n, "pooled_shape", 2, 1)...), x.Shape[1:2])
	y := n.Call(library.MaxRoiPool, ir.TypeOf(x.Elem, shape...), []*ir.Value{n.MoveAxis(x, 1, -1), rois}, ir.FloatParam(n.Float("spatial_scale", 1)))
	n.Out(n.MoveAxis(y, -1, 1))
}

// Regions returns a node's second input, four coordinates for each region, and its third, the index of each one's image.
func Regions(n *lowering.Node) (corners, images *ir.Value) {
	corners = n.InRank(1, 2)
	corners = n.Conform(corners, ir.WithDim(corners.Shape, 1, dim.Of(4)), "the list of regions")
	return corners, n.Conform(n.In(2), corners.Shape[:1], "the list of batch indices")
}

func lowerRoiAlign(n *lowering.Node) {
	x := n.InRank(0, 4)
	rois, images := Regions(n)
	halfPixel := n.Choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel" &&
		(n.Opset >= 16 || n.HasAttr("coordinate_transformation_mode"))
	shape := []dim.Dim{rois.Shape[0], n.PositiveAttr("output_height", 1), n.PositiveAttr("output_width", 1), x.Shape[1]}
	y := n.Call(library.RoiAlign, ir.TypeOf(x.Elem, shape...), []*ir.Value{n.MoveAxis(x, 1, -1), rois, images},
		ir.FloatParam(n.Float("spatial_scale", 1)), ir.IntParam(n.Int("sampling_ratio", 0)),
		ir.BoolParam(halfPixel), ir.BoolParam(n.Choice("mode", "avg", "max") == "max"))
	n.Out(n.MoveAxis(y, -1, 1))
}
