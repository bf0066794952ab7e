package frontend

import (
	"math"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var constantOperators = []operator{
	{"BlackmanWindow", 17, cosineWindow(0.42, -0.5, 0.08)},
	{"Constant", 1, lowerConstant},
	{"ConstantOfShape", 9, lowerConstantOfShape},
	{"EyeLike", 9, lowerEyeLike},
	{"HammingWindow", 17, cosineWindow(25.0/46, -21.0/46)},
	{"HannWindow", 17, cosineWindow(0.5, -0.5)},
	{"MelWeightMatrix", 17, lowerMelWeightMatrix},
	{"Range", 11, lowerRange},
}

func lowerConstant(n *node) {
	if len(n.source.Attrs) != 1 {
		ir.Failf("a constant needs exactly one attribute, but has %d", len(n.source.Attrs))
	}
	var t *ir.Tensor
	switch name := n.source.Attrs[0].Name; name {
	case "value":
		t = n.tensorAttr(name)
	case "value_float":
		t = ir.TensorOf([]float32{n.attr(name, onnx.AttrFloat).Float})
	case "value_floats":
		t = ir.VectorOf(n.floats(name)...)
	case "value_int":
		t = ir.TensorOf([]int64{n.attr(name, onnx.AttrInt).Int})
	case "value_ints":
		t = ir.VectorOf(n.attr(name, onnx.AttrInts).Ints...)
	case "value_string":
		t = ir.TensorOf([]string{n.text(name, "")})
	case "value_strings":
		t = ir.VectorOf(n.texts(name)...)
	default:
		ir.Failf("attribute %q is not supported", name)
	}
	n.out(n.Const(t))
}

func lowerConstantOfShape(n *node) {
	fill := n.Scalar(ir.Float32, 0)
	if t := n.tensorAttr("value"); t != nil {
		fill = n.Reshape(n.Const(t))
	}
	n.out(n.Broadcast(fill, n.asSizes(n.dims(0), "a size")))
}

// diagonals returns the matrix whose elements are their column less their row.
func (n *node) diagonals(rows, columns dim.Dim) *ir.Value {
	return n.Sub(n.Arange(columns), n.Unsqueeze(n.Arange(rows), 1))
}

func lowerEyeLike(n *node) {
	x := n.inRank(0, 2)
	ones := n.Apply(ir.Equal, n.diagonals(x.Shape[0], x.Shape[1]), n.DimScalar(dim.Of(n.int("k", 0))))
	n.out(n.Cast(ones, n.dtype("dtype", x.Elem)))
}

func lowerRange(n *node) {
	n.ignore("stash_type") // narrow floats always compute in float32
	start, limit, delta := n.Reshape(n.in(0)), n.Reshape(n.in(1)), n.Reshape(n.in(2))
	values := n.Cast(n.Arange(n.rangeLength(start, limit, delta)), start.Elem)
	if step, ok := delta.Splat(); !ok || step != 1 {
		values = n.Mul(values, delta)
	}
	if first, ok := start.Splat(); !ok || first != 0 {
		values = n.Add(values, start)
	}
	n.out(values)
}

func (n *node) rangeLength(start, limit, delta *ir.Value) dim.Dim {
	var whole []dim.Dim
	for _, v := range []*ir.Value{start, limit, delta} {
		if v.Elem.IsInteger() {
			whole = append(whole, n.ReadDims(v)...)
		} else if ds, ok := n.wholeNumbers(v); ok {
			whole = append(whole, ds...)
		}
	}
	if len(whole) < 3 {
		wide := func(v *ir.Value) *ir.Value { return n.Cast(v, ir.Float64) }
		steps := n.Apply(ir.Ceil, n.Div(n.Sub(wide(limit), wide(start)), wide(delta)))
		return n.ReadSize(n.Apply(ir.Max, steps, n.Like(steps, 0)))
	}
	facts := n.Facts()
	n.Require(dim.Not(facts.Equal(whole[2], dim.Zero)), "a range's step is 0")
	sign := dim.One.Sub(facts.Less(whole[2], dim.Zero).Times(2))
	span := facts.Max(whole[1].Sub(whole[0]).Mul(sign), dim.Zero)
	return n.asSize(span.CeilDiv(whole[2].Mul(sign)), "the length of a range")
}

// cosineWindow lowers a window that is a sum of cosines with these weights.
func cosineWindow(weights ...float64) func(*node) {
	return func(n *node) {
		size := n.asSize(n.oneDim(0), "the window's size")
		period := size
		if n.int("periodic", 1) == 0 {
			period = size.Plus(-1)
		}
		turns := n.Div(n.Cast(n.Arange(size), ir.Float64), n.DimAs(ir.Float64, period))
		window := n.Like(turns, weights[0])
		for k, weight := range weights[1:] {
			window = n.Add(window, n.scaledBy(n.Apply(ir.Cos, n.scaledBy(turns, 2*math.Pi*float64(k+1))), weight))
		}
		n.out(n.castTo(window, n.dtype("output_datatype", ir.Float32)))
	}
}

func lowerMelWeightMatrix(n *node) {
	bands, length := n.asSize(n.oneDim(0), "num_mel_bins"), n.asSize(n.oneDim(1), "dft_length")
	var inputs []*ir.Value
	for i := 2; i <= 4; i++ {
		inputs = append(inputs, n.Cast(n.Reshape(n.in(i)), ir.Float64))
	}
	weights := n.Call("MelWeights", ir.TypeOf(ir.Float64, length.Div(dim.Of(2)).Plus(1), bands), inputs, ir.DimParam(length))
	n.out(n.castTo(weights, n.dtype("output_datatype", ir.Float32)))
}
