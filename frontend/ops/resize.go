package ops

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var resizeOperators = []lowering.Operator{
	{Name: "Resize", Since: 10, Lower: lowerResize},
	{Name: "Upsample", Since: 1, Lower: lowerUpsample},
}

// resizer resizes one axis after another, by tables with an entry for each output position.
type resizer struct {
	*lowering.Node
	mode, transform, rounding string
	cubic, extrapolation      float64
	antialias, excludeOutside bool
	keepsShape                dim.Dim // the condition that fractional scales change no size
}

// resizedAxis is what becomes of one axis.
type resizedAxis struct {
	axis   int
	size   dim.Dim
	scale  *ir.Value // a float64 scalar
	factor int       // the scale, if it is known to be a whole number
	roi    *ir.Value // start and end, for tf_crop_and_resize
}

func lowerUpsample(n *lowering.Node) {
	x := n.In(0)
	var scales *ir.Value
	switch {
	case n.Opset >= 9:
		scales = n.In(1)
	case n.HasAttr("scales"):
		scales = n.Const(ir.VectorOf(n.Floats("scales")...))
	default:
		n.Need("height_scale", "width_scale")
		scales = n.Const(ir.VectorOf(1, 1, float32(n.Float("height_scale", 1)), float32(n.Float("width_scale", 1))))
	}
	r := resizer{Node: n, mode: n.Choice("mode", "nearest", "linear", "bilinear"), transform: "asymmetric", rounding: "toward_scale"}
	n.Out(r.resize(x, r.byScales(x, ir.Iota(x.Rank()), scales)))
}

func lowerResize(n *lowering.Node) {
	if n.Opset < 11 {
		lowerUpsample(n)
		return
	}
	r := resizer{
		Node: n,
		mode: n.Choice("mode", "nearest", "linear", "cubic"),
		transform: n.Choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
		rounding:       n.Choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		cubic:          n.Float("cubic_coeff_a", -0.75),
		extrapolation:  n.Float("extrapolation_value", 0),
		antialias:      n.Flag("antialias"),
		excludeOutside: n.Flag("exclude_outside"),
	}
	n.IgnoreInputs(1, 2) // only one transformation has a region of interest, and sizes take the place of scales
	x := n.In(0)
	axes := n.Ints("axes", ir.Iota(x.Rank())...)
	for i, axis := range axes {
		axes[i] = ir.Axis(axis, x.Rank())
		if slices.Contains(axes[:i], axes[i]) {
			ir.Failf("attribute \"axes\" names axis %d twice", axes[i])
		}
	}
	given := func(i int) bool { return n.Has(i) && n.In(i).Count() != dim.Zero }
	policy := n.Choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	var resized []resizedAxis
	switch {
	case given(3):
		resized = r.bySizes(x, axes, n.ReadDims(n.Conform(n.In(3), dim.List(len(axes)), "the list of sizes")), policy)
	case given(2):
		resized = r.byScales(x, axes, n.In(2))
	default:
		ir.Failf("either scales or sizes must be given")
	}
	if r.transform == "tf_crop_and_resize" && given(1) {
		roi := n.SplitAxis(n.Conform(n.Cast(n.In(1), ir.Float64), dim.List(2*len(axes)), "the region of interest"), 0, dim.List(2, len(axes))...)
		for i := range resized {
			resized[i].roi = n.Index(roi, 1, dim.Of(i))
		}
	}
	n.Out(r.resize(x, resized))
}

func (r resizer) byScales(x *ir.Value, axes []int, scales *ir.Value) []resizedAxis {
	scales = r.Conform(r.Cast(scales, ir.Float32), dim.List(len(axes)), "the list of scales")
	known := scales.Constant()
	resized := make([]resizedAxis, len(axes))
	for i, axis := range axes {
		scale := r.Index(scales, 0, dim.Of(i))
		resized[i] = resizedAxis{axis: axis, scale: r.Cast(scale, ir.Float64)}
		if known != nil {
			if s := known.Float(i); !(s > 0 && s < dim.MaxSize) {
				ir.Failf("a scale of %v is out of range", s)
			}
			// A multiple of 1/64 keeps a symbolic size an expression.
			if parts := known.Float(i) * 64; parts == math.Trunc(parts) {
				resized[i].size = x.Shape[axis].Times(int(parts)).Div(dim.Of(64))
				if int(parts)%64 == 0 {
					resized[i].factor = int(parts) / 64
				}
				continue
			}
		}
		resized[i].size = r.ReadSize(r.Apply(ir.Floor, r.Mul(scale, r.DimAs(ir.Float32, x.Shape[axis]))))
	}
	return resized
}

func (r resizer) bySizes(x *ir.Value, axes []int, sizes []dim.Dim, policy string) []resizedAxis {
	resized := make([]resizedAxis, len(axes))
	var common *ir.Value
	for i, axis := range axes {
		r.Require(r.Facts().LessEqual(dim.Zero, sizes[i]), "a size of %d is negative", sizes[i])
		scale := r.Div(r.DimAs(ir.Float64, sizes[i]), r.DimAs(ir.Float64, x.Shape[axis]))
		resized[i] = resizedAxis{axis: axis, size: sizes[i], scale: scale}
		if factor, ok := sizes[i].DivExact(x.Shape[axis]); ok && factor.IsConst() {
			resized[i].factor = int(factor.Offset())
		}
		switch {
		case i == 0:
			common = scale
		case policy == "not_larger":
			common = r.Apply(ir.Min, common, scale)
		case policy == "not_smaller":
			common = r.Apply(ir.Max, common, scale)
		}
	}
	if policy != "stretch" {
		for i, axis := range axes {
			size := r.Add(r.Mul(common, r.DimAs(ir.Float64, x.Shape[axis])), r.Like(common, 0.5))
			resized[i] = resizedAxis{axis: axis, size: r.ReadSize(size), scale: common}
		}
	}
	return resized
}

// repeats reports whether an axis's resizing only repeats each element.
func (r resizer) repeats(a resizedAxis) bool {
	nearest := r.rounding == "round_prefer_floor" || r.rounding == "round_prefer_ceil"
	switch {
	case a.factor < 1 || a.roi != nil:
		return false
	case a.factor == 1:
		return true
	case r.mode != "nearest":
		return false
	}
	switch r.transform {
	case "asymmetric":
		return r.rounding == "floor" || r.rounding == "toward_scale" || a.factor == 2 && r.rounding == "round_prefer_floor"
	case "tf_half_pixel_for_nn":
		return r.rounding == "floor"
	case "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel":
		return nearest
	}
	return false
}

// keepsEverySize returns the condition that scales are too near 1 to change any size. PyTorch and
// ONNX Runtime then copy the input.
func (r resizer) keepsEverySize(x *ir.Value, axes []resizedAxis) dim.Dim {
	changed := dim.Zero
	for _, a := range axes {
		if a.roi != nil || a.factor > 1 {
			return dim.Zero
		}
		changed = changed.Add(dim.Not(r.Facts().Equal(a.size, x.Shape[a.axis])))
	}
	return r.Facts().Equal(changed, dim.Zero)
}

func (r resizer) resize(x *ir.Value, axes []resizedAxis) *ir.Value {
	r.keepsShape = r.keepsEverySize(x, axes)
	elem := x.Elem
	rounds := r.mode != "nearest" && !elem.IsFloat()
	if rounds {
		if !elem.IsInteger() {
			ir.Failf("mode %q does not apply to %v", r.mode, elem)
		}
		wide := ir.Float32
		if elem.Bits() > 16 {
			wide = ir.Float64
		}
		x = r.Cast(x, wide)
	}
	// Inner axes go first: picking single elements is slowest, and an enlarged tensor has more of them.
	slices.SortFunc(axes, func(a, b resizedAxis) int { return b.axis - a.axis })
	if r.antialias && !slices.ContainsFunc(axes, func(a resizedAxis) bool { return a.size.Nominal() > x.Shape[a.axis].Nominal() }) {
		slices.Reverse(axes) // and a shrunken one has fewer
	}
	for _, a := range axes {
		if !r.repeats(a) {
			x = r.resample(x, a)
		}
	}
	shape := slices.Clone(x.Shape)
	for _, a := range axes {
		if r.repeats(a) && a.factor > 1 {
			x = r.Unsqueeze(x, a.axis+1)
			x, shape[a.axis] = r.Broadcast(x, ir.WithDim(x.Shape, a.axis+1, dim.Of(a.factor))), a.size
		}
	}
	x = r.Reshape(x, shape...)
	if rounds {
		least, most := elem.Limits()
		x = r.Apply(ir.Min, r.Apply(ir.Max, r.Apply(ir.Round, x), r.Like(x, least)), r.Like(x, most))
	}
	return r.Cast(x, elem)
}

// mostSpelledTaps is the widest filter whose terms are written out, so that they fuse with their gathers.
const mostSpelledTaps = 12

// resample resizes one axis by gathering.
func (r resizer) resample(x *ir.Value, a resizedAxis) *ir.Value {
	size := x.Shape[a.axis]
	r.Require(dim.Or(r.Facts().Less(dim.Zero, size), r.Facts().Equal(a.size, dim.Zero)), "an empty axis cannot be resized to %d", a.size)
	if r.mode == "nearest" {
		// Ties must fall as they do for the exporters, which work in single precision.
		source := r.sourcePositions(a, size, ir.Float32)
		return r.extrapolated(r.Gather(x, a.axis, r.nearestIndices(source, a, size)), source, a, size)
	}
	source := r.sourcePositions(a, size, ir.Float64)
	radius, width := 1, r.Scalar(ir.Float64, 1)
	if r.mode == "cubic" {
		radius = 2
	}
	taps := dim.Of(2 * radius)
	if r.antialias {
		width = r.Apply(ir.Select, r.Apply(ir.Less, r.Like(width, 0), a.scale), r.Apply(ir.Max, r.Div(width, a.scale), width), width)
		taps = r.ReadSize(r.Apply(ir.Ceil, ScaledBy(r.Node, width, float64(radius)))).Times(2)
	}
	tables := r.CallN(library.ResizeTaps, []ir.Type{ir.TypeOf(ir.Int64, taps, a.size), ir.TypeOf(ir.Float64, taps, a.size)},
		[]*ir.Value{source, width}, ir.DimParam(size), ir.BoolParam(r.mode == "cubic"), ir.FloatParam(r.cubic), ir.BoolParam(r.excludeOutside))
	indices, weights := tables[0], r.Cast(tables[1], x.Elem)
	var sum *ir.Value
	if count, ok := taps.Const(); ok && count <= mostSpelledTaps {
		for tap := range count {
			picked := r.Gather(x, a.axis, r.Index(indices, 0, dim.Of(tap)))
			term := r.Mul(picked, r.Along(r.Index(weights, 0, dim.Of(tap)), a.axis, x.Rank()))
			if tap > 0 {
				term = r.Add(sum, term)
			}
			sum = term
		}
	} else {
		weights = r.Unsqueeze(weights, axesFrom(2, x.Rank()+1-a.axis)...)
		sum = r.Squeeze(r.Reduce(ir.Add, r.Mul(r.Gather(x, a.axis, indices), weights), a.axis), a.axis)
	}
	return r.extrapolated(sum, source, a, size)
}

// sourcePositions returns where each output lies along the input's axis.
func (r resizer) sourcePositions(a resizedAxis, size dim.Dim, elem ir.DType) *ir.Value {
	source := r.transformed(a, size, elem)
	if r.keepsShape == dim.Zero {
		return source
	}
	return r.Apply(ir.Select, r.DimTensor(ir.Bool, []dim.Dim{r.keepsShape}), r.Cast(r.Arange(a.size), elem), source)
}

// transformed applies the coordinate transformation to each output's index. In float32, it rounds as ONNX Runtime does.
func (r resizer) transformed(a resizedAxis, size dim.Dim, elem ir.DType) *ir.Value {
	at, scale, length := r.Cast(r.Arange(a.size), elem), r.Cast(a.scale, elem), r.DimAs(elem, size)
	zero, half, one := r.Scalar(elem, 0), r.Scalar(elem, 0.5), r.Scalar(elem, 1)
	several := r.DimTensor(ir.Bool, []dim.Dim{dim.Less(dim.One, a.size)})
	centres := func() *ir.Value { return r.Sub(r.Div(r.Add(at, half), scale), half) }
	// Corners align to the whole output, as the exporters mean, even where the scale leaves a fraction over.
	resized, last := r.DimAs(elem, a.size), r.Sub(length, one)
	switch r.transform {
	case "asymmetric":
		return r.Div(at, scale)
	case "tf_half_pixel_for_nn":
		return r.Div(r.Add(at, half), scale)
	case "half_pixel":
		return centres()
	case "pytorch_half_pixel":
		return r.Apply(ir.Select, several, centres(), zero)
	case "half_pixel_symmetric":
		unrounded := r.Cast(r.Cast(r.Mul(scale, length), ir.Float32), elem)
		offset := r.Mul(r.Mul(length, half), r.Sub(one, r.Div(resized, unrounded)))
		wide := func(v *ir.Value) *ir.Value { return r.Cast(v, ir.Float64) }
		return r.Cast(r.Sub(r.Add(wide(offset), r.Div(wide(r.Add(at, half)), wide(scale))), wide(half)), elem)
	case "align_corners":
		return r.Apply(ir.Select, several, r.Div(r.Mul(at, last), r.Sub(resized, one)), zero)
	}
	start, end := zero, one
	if a.roi != nil {
		start, end = r.Cast(r.Index(a.roi, 0, dim.Zero), elem), r.Cast(r.Index(a.roi, 0, dim.One), elem)
	}
	spread := r.Add(r.Mul(start, last), r.Div(r.Mul(r.Mul(at, r.Sub(end, start)), last), r.Sub(resized, one)))
	return r.Apply(ir.Select, several, spread, r.Mul(r.Mul(half, r.Add(start, end)), last))
}

func (r resizer) nearestIndices(source *ir.Value, a resizedAxis, size dim.Dim) *ir.Value {
	down, up := r.Apply(ir.Floor, source), r.Apply(ir.Ceil, source)
	fraction, half := r.Sub(source, down), r.Like(source, 0.5)
	nearest := down
	switch r.rounding {
	case "ceil":
		nearest = up
	case "round_prefer_floor":
		nearest = r.Apply(ir.Select, r.Apply(ir.LessEqual, fraction, half), down, up)
	case "round_prefer_ceil":
		nearest = r.Apply(ir.Select, r.Apply(ir.Less, fraction, half), down, up)
	case "toward_scale": // before opset 11
		nearest = r.Apply(ir.Select, r.Apply(ir.Less, a.scale, r.Like(a.scale, 1)), up, down)
	}
	indices := r.Cast(nearest, ir.Int64)
	return r.Apply(ir.Max, r.Apply(ir.Min, indices, r.DimScalar(size.Plus(-1))), r.Like(indices, 0))
}

// extrapolated replaces the outputs that a region of interest puts outside the input.
func (r resizer) extrapolated(y, source *ir.Value, a resizedAxis, size dim.Dim) *ir.Value {
	if a.roi == nil {
		return y
	}
	outside := r.Apply(ir.Or, r.Apply(ir.Less, source, r.Like(source, 0)), r.Apply(ir.Less, r.DimAs(source.Elem, size.Plus(-1)), source))
	return r.Apply(ir.Select, r.Along(outside, a.axis, y.Rank()), r.Like(y, r.extrapolation), y)
}
