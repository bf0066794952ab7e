package frontend

import (
	"math"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var featureOperators = []operator{
	{"ArrayFeatureExtractor", 1, lowerArrayFeatureExtractor},
	{"Binarizer", 1, lowerBinarizer},
	{"CastMap", 1, lowerCastMap},
	{"CategoryMapper", 1, lowerCategoryMapper},
	{"DictVectorizer", 1, lowerDictVectorizer},
	{"FeatureVectorizer", 1, lowerFeatureVectorizer},
	{"Imputer", 1, lowerImputer},
	{"LabelEncoder", 1, lowerLabelEncoder},
	{"Normalizer", 1, lowerNormalizer},
	{"OneHotEncoder", 1, lowerOneHotEncoder},
	{"Scaler", 1, lowerScaler},
	{"ZipMap", 1, lowerZipMap},
}

// featureRows returns x as a matrix with a row for each sample; a vector is one sample.
func (n *node) featureRows(x *ir.Value) *ir.Value {
	if x.Rank() < 2 {
		return n.Reshape(x, dim.One, x.Count())
	}
	return n.Flatten(x, 1, x.Rank())
}

// perFeature shapes one value, or one for each feature, to broadcast over x.
func (n *node) perFeature(x *ir.Value, list *ir.Tensor) *ir.Value {
	values := n.Cast(n.Const(list), x.Elem)
	if list.Len() == 1 || x.Rank() == 0 {
		return n.Reshape(values)
	}
	n.Unify(x.Dim(-1), values.Shape[0], "the input has %d features, but there are values for %d")
	return values
}

func lowerArrayFeatureExtractor(n *node) {
	x, indices := n.in(0), n.indices(1)
	if x.Rank() == 1 {
		x = n.featureRows(x)
	}
	n.out(n.Gather(x, -1, n.Reshape(indices, indices.Count())))
}

func lowerBinarizer(n *node) {
	x := n.in(0)
	n.out(n.viaFloat(x, func(x *ir.Value) *ir.Value {
		return n.Cast(n.Apply(ir.Less, n.Like(x, n.float("threshold", 0)), x), x.Elem)
	}))
}

func lowerScaler(n *node) {
	x := n.in(0)
	if x.Elem != ir.Float64 {
		x = n.Cast(x, ir.Float32)
	}
	if offset := n.optionalList("offset"); offset != nil {
		x = n.Sub(x, n.perFeature(x, offset))
	}
	if scale := n.optionalList("scale"); scale != nil {
		x = n.Mul(x, n.perFeature(x, scale))
	}
	n.out(n.Cast(x, ir.Float32))
}

func lowerImputer(n *node) {
	x := n.in(0)
	replaced, replacedInteger := n.float("replaced_value_float", 0), n.int("replaced_value_int64", 0)
	var missing *ir.Value
	switch {
	case !x.Elem.IsFloat():
		missing = n.Apply(ir.Equal, n.Cast(x, ir.Int64), n.DimScalar(dim.Of(replacedInteger)))
	case math.IsNaN(replaced):
		missing = n.isNaN(x)
	default:
		missing = n.Apply(ir.Equal, x, n.Like(x, replaced))
	}
	n.out(n.Apply(ir.Select, missing, n.perFeature(x, n.listAttr("imputed_value_floats", "imputed_value_int64s")), x))
}

func lowerNormalizer(n *node) {
	x := n.Cast(n.in(0), ir.Float32)
	var norm *ir.Value
	switch n.choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.Reduce(ir.Max, x, -1)
	case "L1":
		norm = n.Reduce(ir.Add, n.Apply(ir.Abs, x), -1)
	default:
		norm = n.Apply(ir.Sqrt, sumOfSquares(n, x, []int{-1}))
	}
	n.out(n.Div(x, n.Apply(ir.Select, n.Apply(ir.Equal, norm, n.Like(x, 0)), n.Like(x, 1), norm)))
}

func lowerFeatureVectorizer(n *node) {
	xs, widths := n.all(), n.ints("inputdimensions")
	if len(widths) != len(xs) {
		ir.Failf("inputdimensions has %d sizes for %d inputs", len(widths), len(xs))
	}
	for i, x := range xs {
		x = n.featureRows(n.Cast(x, ir.Float32))
		xs[i] = n.Pad(x, n.Like(x, 0), dim.List(0, 0), []dim.Dim{dim.Zero, dim.Of(widths[i]).Sub(x.Shape[1])})
	}
	n.out(n.Concat(1, xs...))
}

func lowerOneHotEncoder(n *node) {
	categories := n.listAttr("cats_int64s", "cats_strings")
	count, positions := dim.Of(categories.Len()), n.positionsIn(n.in(0), categories)
	if n.int("zeros", 1) == 0 {
		n.Require(dim.Less(n.greatestCount(positions), count), "the input holds a category that the model does not know")
	}
	n.out(n.Cast(n.Apply(ir.Equal, n.Unsqueeze(positions, -1), n.Arange(count)), ir.Float32))
}

// translate maps the first input from keys to values, and anything else to the default attribute for the values' type.
func (n *node) translate(keys, values *ir.Tensor) *ir.Value {
	if keys.Len() != values.Len() {
		ir.Failf("there are %d keys and %d values", keys.Len(), values.Len())
	}
	text, integer, float := n.text("default_string", "_Unused"), n.int("default_int64", -1), n.float("default_float", math.Copysign(0, -1))
	fallback := n.optionalList("default_tensor")
	switch {
	case fallback != nil:
	case values.Elem == ir.String:
		fallback = ir.VectorOf(text)
	case values.Elem.IsFloat():
		fallback = ir.VectorOf(float)
	default:
		fallback = ir.VectorOf(int64(integer))
	}
	return n.Gather(n.Concat(0, n.Const(values), n.Cast(n.Const(fallback), values.Elem)), 0, n.positionsIn(n.in(0), keys))
}

// translateEitherWay maps strings to integers, or integers to strings.
func (n *node) translateEitherWay(texts, integers *ir.Tensor) *ir.Value {
	if n.in(0).Elem == ir.String {
		return n.translate(texts, integers)
	}
	return n.translate(integers, texts)
}

func lowerCategoryMapper(n *node) {
	n.out(n.translateEitherWay(n.listAttr("cats_strings"), n.listAttr("cats_int64s")))
}

func lowerLabelEncoder(n *node) {
	if n.opset < 2 {
		classes := n.listAttr("classes_strings")
		n.out(n.translateEitherWay(classes, n.Arange(dim.Of(classes.Len())).Constant()))
		return
	}
	n.out(n.translate(n.listAttr("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
		n.listAttr("values_strings", "values_int64s", "values_floats", "values_tensor")))
}

// valuesAt returns a row of the values that a map has for these keys, and fallback where it has none.
func (n *node) valuesAt(m dictionary, keys, fallback *ir.Value) *ir.Value {
	found := n.Call("Lookup", ir.TypeOf(ir.Int64, keys.Shape...), []*ir.Value{keys, m.keys})
	return n.Unsqueeze(n.Gather(n.Concat(0, m.values, n.Reshape(fallback, dim.One)), 0, found), 0)
}

func lowerDictVectorizer(n *node) {
	m := n.dictionary(0)
	n.out(n.valuesAt(m, n.Const(n.listAttr("string_vocabulary", "int64_vocabulary")), n.Like(m.values, 0)))
}

func lowerCastMap(n *node) {
	m := n.dictionary(0)
	to := map[string]ir.DType{"TO_FLOAT": ir.Float32, "TO_STRING": ir.String, "TO_INT64": ir.Int64}[n.choice("cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")]
	m.values = n.castTo(m.values, to)
	if length := dim.Of(n.int("max_map", 1)); n.choice("map_form", "DENSE", "SPARSE") == "SPARSE" {
		n.out(n.valuesAt(m, n.Arange(length), n.castTo(n.Scalar(ir.Float32, 0), to)))
	} else {
		n.out(n.Unsqueeze(m.values, 0))
	}
}

func lowerZipMap(n *node) {
	keys, rows := n.listAttr("classlabels_strings", "classlabels_int64s"), n.featureRows(n.Cast(n.in(0), ir.Float32))
	rows = n.Conform(rows, []dim.Dim{rows.Shape[0], dim.Of(keys.Len())}, "the tensor of scores")
	copy(n.outputs, []value{zipMap{keys: keys, values: rows}})
}
