package ml

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var featureOperators = []lowering.Operator{
	{Name: "ArrayFeatureExtractor", Since: 1, Lower: lowerArrayFeatureExtractor},
	{Name: "Binarizer", Since: 1, Lower: lowerBinarizer},
	{Name: "CastMap", Since: 1, Lower: lowerCastMap},
	{Name: "CategoryMapper", Since: 1, Lower: lowerCategoryMapper},
	{Name: "DictVectorizer", Since: 1, Lower: lowerDictVectorizer},
	{Name: "FeatureVectorizer", Since: 1, Lower: lowerFeatureVectorizer},
	{Name: "Imputer", Since: 1, Lower: lowerImputer},
	{Name: "LabelEncoder", Since: 1, Lower: lowerLabelEncoder},
	{Name: "Normalizer", Since: 1, Lower: lowerNormalizer},
	{Name: "OneHotEncoder", Since: 1, Lower: lowerOneHotEncoder},
	{Name: "Scaler", Since: 1, Lower: lowerScaler},
	{Name: "ZipMap", Since: 1, Lower: lowerZipMap},
}

// featureRows returns x as a matrix with a row for each sample; a vector is one sample.
func featureRows(n *lowering.Node, x *ir.Value) *ir.Value {
	if x.Rank() < 2 {
		return n.Reshape(x, dim.One, x.Count())
	}
	return n.Flatten(x, 1, x.Rank())
}

// perFeature shapes one value, or one for each feature, to broadcast over x.
func perFeature(n *lowering.Node, x *ir.Value, list *ir.Tensor) *ir.Value {
	values := n.Cast(n.Const(list), x.Elem)
	if list.Len() == 1 || x.Rank() == 0 {
		return n.Reshape(values)
	}
	n.Unify(x.Dim(-1), values.Shape[0], "the input has %d features, but there are values for %d")
	return values
}

func lowerArrayFeatureExtractor(n *lowering.Node) {
	x, indices := n.In(0), ops.Indices(n, 1)
	if x.Rank() == 1 {
		x = featureRows(n, x)
	}
	n.Out(n.Gather(x, -1, n.Reshape(indices, indices.Count())))
}

func lowerBinarizer(n *lowering.Node) {
	x := n.In(0)
	n.Out(ops.ViaFloat(n, x, func(x *ir.Value) *ir.Value {
		return n.Cast(n.Apply(ir.Less, n.Like(x, n.Float("threshold", 0)), x), x.Elem)
	}))
}

func lowerScaler(n *lowering.Node) {
	x := n.In(0)
	if x.Elem != ir.Float64 {
		x = n.Cast(x, ir.Float32)
	}
	if offset := n.OptionalList("offset"); offset != nil {
		x = n.Sub(x, perFeature(n, x, offset))
	}
	if scale := n.OptionalList("scale"); scale != nil {
		x = n.Mul(x, perFeature(n, x, scale))
	}
	n.Out(n.Cast(x, ir.Float32))
}

func lowerImputer(n *lowering.Node) {
	x := n.In(0)
	replaced, replacedInteger := n.Float("replaced_value_float", 0), n.Int("replaced_value_int64", 0)
	var missing *ir.Value
	switch {
	case !x.Elem.IsFloat():
		missing = n.Apply(ir.Equal, n.Cast(x, ir.Int64), n.DimScalar(dim.Of(replacedInteger)))
	case math.IsNaN(replaced):
		missing = ops.IsNaN(n, x)
	default:
		missing = n.Apply(ir.Equal, x, n.Like(x, replaced))
	}
	n.Out(n.Apply(ir.Select, missing, perFeature(n, x, n.ListAttr("imputed_value_floats", "imputed_value_int64s")), x))
}

func lowerNormalizer(n *lowering.Node) {
	x := n.Cast(n.In(0), ir.Float32)
	var norm *ir.Value
	switch n.Choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.Reduce(ir.Max, x, -1)
	case "L1":
		norm = n.Reduce(ir.Add, n.Apply(ir.Abs, x), -1)
	default:
		norm = n.Apply(ir.Sqrt, ops.SumOfSquares(n, x, []int{-1}))
	}
	n.Out(n.Div(x, n.Apply(ir.Select, n.Apply(ir.Equal, norm, n.Like(x, 0)), n.Like(x, 1), norm)))
}

func lowerFeatureVectorizer(n *lowering.Node) {
	xs, widths := n.All(), n.Ints("inputdimensions")
	if len(widths) != len(xs) {
		ir.Failf("inputdimensions has %d sizes for %d inputs", len(widths), len(xs))
	}
	for i, x := range xs {
		x = featureRows(n, n.Cast(x, ir.Float32))
		xs[i] = n.Pad(x, n.Like(x, 0), dim.List(0, 0), []dim.Dim{dim.Zero, dim.Of(widths[i]).Sub(x.Shape[1])})
	}
	n.Out(n.Concat(1, xs...))
}

func lowerOneHotEncoder(n *lowering.Node) {
	categories := n.ListAttr("cats_int64s", "cats_strings")
	count, positions := dim.Of(categories.Len()), n.PositionsIn(n.In(0), categories)
	if n.Int("zeros", 1) == 0 {
		n.Require(dim.Less(ops.GreatestCount(n, positions), count), "the input holds a category that the model does not know")
	}
	n.Out(n.Cast(n.Apply(ir.Equal, n.Unsqueeze(n.Cast(positions, ir.Int32), -1), n.Cast(n.Arange(count), ir.Int32)), ir.Float32))
}

// translate maps the first input from keys to values, and anything else to the default attribute for the values' type.
func translate(n *lowering.Node, keys, values *ir.Tensor) *ir.Value {
	if keys.Len() != values.Len() {
		ir.Failf("there are %d keys and %d values", keys.Len(), values.Len())
	}
	text, integer, float := n.Text("default_string", "_Unused"), n.Int("default_int64", -1), n.Float("default_float", math.Copysign(0, -1))
	fallback := n.OptionalList("default_tensor")
	switch {
	case fallback != nil:
	case values.Elem == ir.String:
		fallback = ir.VectorOf(text)
	case values.Elem.IsFloat():
		fallback = ir.VectorOf(float)
	default:
		fallback = ir.VectorOf(int64(integer))
	}
	return n.Gather(n.Concat(0, n.Const(values), n.Cast(n.Const(fallback), values.Elem)), 0, n.PositionsIn(n.In(0), keys))
}

// translateEitherWay maps strings to integers, or integers to strings.
func translateEitherWay(n *lowering.Node, texts, integers *ir.Tensor) *ir.Value {
	if n.In(0).Elem == ir.String {
		return translate(n, texts, integers)
	}
	return translate(n, integers, texts)
}

func lowerCategoryMapper(n *lowering.Node) {
	n.Out(translateEitherWay(n, n.ListAttr("cats_strings"), n.ListAttr("cats_int64s")))
}

func lowerLabelEncoder(n *lowering.Node) {
	if n.Opset < 2 {
		classes := n.ListAttr("classes_strings")
		n.Out(translateEitherWay(n, classes, n.Arange(dim.Of(classes.Len())).Constant()))
		return
	}
	n.Out(translate(n, n.ListAttr("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
		n.ListAttr("values_strings", "values_int64s", "values_floats", "values_tensor")))
}

// valuesAt returns a row of the values that a map has for these keys, and fallback where it has none.
func valuesAt(n *lowering.Node, m lowering.Dictionary, keys, fallback *ir.Value) *ir.Value {
	found := n.Call(library.Lookup, ir.TypeOf(ir.Int64, keys.Shape...), []*ir.Value{keys, m.Keys})
	return n.Unsqueeze(n.Gather(n.Concat(0, m.Values, n.Reshape(fallback, dim.One)), 0, found), 0)
}

func lowerDictVectorizer(n *lowering.Node) {
	m := n.Dictionary(0)
	n.Out(valuesAt(n, m, n.Const(n.ListAttr("string_vocabulary", "int64_vocabulary")), n.Like(m.Values, 0)))
}

func lowerCastMap(n *lowering.Node) {
	m := n.Dictionary(0)
	to := map[string]ir.DType{"TO_FLOAT": ir.Float32, "TO_STRING": ir.String, "TO_INT64": ir.Int64}[n.Choice("cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")]
	m.Values = ops.CastTo(n, m.Values, to)
	length := dim.Of(n.Int("max_map", 1))
	if n.Choice("map_form", "DENSE", "SPARSE") == "SPARSE" {
		n.Out(valuesAt(n, m, n.Arange(length), ops.CastTo(n, n.Scalar(ir.Float32, 0), to)))
	} else {
		n.Out(n.Unsqueeze(m.Values, 0))
	}
}

func lowerZipMap(n *lowering.Node) {
	keys, rows := n.ListAttr("classlabels_strings", "classlabels_int64s"), featureRows(n, n.Cast(n.In(0), ir.Float32))
	rows = n.Conform(rows, []dim.Dim{rows.Shape[0], dim.Of(keys.Len())}, "the tensor of scores")
	n.Give(lowering.ZipMap{Keys: keys, Values: rows})
}
