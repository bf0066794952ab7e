package ops

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

var constantOperators = []lowering.Operator{
	{Name: "BlackmanWindow", Since: 17, Lower: cosineWindow(0.42, -0.5, 0.08)},
	{Name: "Constant", Since: 1, Lower: lowerConstant},
	{Name: "ConstantOfShape", Since: 9, Lower: lowerConstantOfShape},
	{Name: "EyeLike", Since: 9, Lower: lowerEyeLike},
	{Name: "HammingWindow", Since: 17, Lower: cosineWindow(25.0/46, -21.0/46)},
	{Name: "HannWindow", Since: 17, Lower: cosineWindow(0.5, -0.5)},
	{Name: "MelWeightMatrix", Since: 17, Lower: lowerMelWeightMatrix},
	{Name: "Range", Since: 11, Lower: lowerRange},
}

func lowerConstant(n *lowering.Node) {
	if len(n.Source.Attrs) != 1 {
		ir.Failf("a constant needs exactly one attribute, but has %d", len(n.Source.Attrs))
	}
	var t *ir.Tensor
	switch name := n.Source.Attrs[0].Name; name {
	case "value":
		t = n.TensorAttr(name)
	case "value_float":
		t = ir.TensorOf([]float32{n.Attr(name, onnx.AttrFloat).Float})
	case "value_floats":
		t = ir.VectorOf(n.Floats(name)...)
	case "value_int":
		t = ir.TensorOf([]int64{n.Attr(name, onnx.AttrInt).Int})
	case "value_ints":
		t = ir.VectorOf(n.Attr(name, onnx.AttrInts).Ints...)
	case "value_string":
		t = ir.TensorOf([]string{n.Text(name, "")})
	case "value_strings":
		t = ir.VectorOf(n.Texts(name)...)
	default:
		ir.Failf("attribute %q is not supported", name)
	}
	n.Out(n.Const(t))
}

func lowerConstantOfShape(n *lowering.Node) {
	fill := n.Scalar(ir.Float32, 0)
	if t := n.TensorAttr("value"); t != nil {
		fill = n.Reshape(n.Const(t))
	}
	n.Out(n.Broadcast(fill, n.AsSizes(n.Dims(0), "a size")))
}

// diagonals returns the matrix whose elements are their column less their row.
func diagonals(n *lowering.Node, rows, columns dim.Dim) *ir.Value {
	return n.Sub(n.Arange(columns), n.Unsqueeze(n.Arange(rows), 1))
}

func lowerEyeLike(n *lowering.Node) {
	x := n.InRank(0, 2)
	// Every row is a stretch of one vector, which has an element for each diagonal.
	rows, columns := x.Shape[0], x.Shape[1]
	offsets := n.Sub(n.Arange(rows.Add(columns)), n.DimScalar(rows))
	ones := n.Cast(n.Apply(ir.Equal, offsets, n.DimScalar(dim.Of(n.Int("k", 0)))), n.DType("dtype", x.Elem))
	n.Out(n.View(ones, &ir.View{Start: []dim.Dim{rows}, Axes: []ir.ViewAxis{{Step: dim.Of(-1)}, {Step: dim.One}}}, x.Shape))
}

func lowerRange(n *lowering.Node) {
	n.Ignore("stash_type") // narrow floats always compute in float32
	n.Out(RangeOf(n, n.In(0), n.In(1), n.In(2)))
}

// RangeOf counts from start towards limit. Each operand has one element.
func RangeOf(n *lowering.Node, start, limit, delta *ir.Value) *ir.Value {
	start, limit, delta = n.Reshape(start), n.Reshape(limit), n.Reshape(delta)
	values := n.Cast(n.Arange(rangeLength(n, start, limit, delta)), start.Elem)
	if step, ok := delta.Splat(); !ok || step != 1 {
		values = n.Mul(values, delta)
	}
	if first, ok := start.Splat(); !ok || first != 0 {
		values = n.Add(values, start)
	}
	return values
}

func rangeLength(n *lowering.Node, start, limit, delta *ir.Value) dim.Dim {
	var whole []dim.Dim
	for _, v := range []*ir.Value{start, limit, delta} {
		if v.Elem.IsInteger() {
			whole = append(whole, n.ReadDims(v)...)
		} else if ds, ok := knownIntegers(n, v); ok {
			whole = append(whole, ds...)
		}
	}
	if len(whole) < 3 {
		// The distance is rounded in the operands' own type, so that from 0.1 to 1.1 it is 1 and no more.
		distance := n.Cast(n.Sub(limit, start), ir.Float64)
		steps := n.Apply(ir.Ceil, n.Div(distance, n.Cast(delta, ir.Float64)))
		return n.ReadSize(n.Apply(ir.Max, steps, n.Like(steps, 0)))
	}
	facts := n.Facts()
	n.Require(dim.Not(facts.Equal(whole[2], dim.Zero)), "a range's step is 0")
	sign := dim.One.Sub(facts.Less(whole[2], dim.Zero).Times(2))
	span := facts.Max(whole[1].Sub(whole[0]).Mul(sign), dim.Zero)
	return n.AsSize(span.CeilDiv(whole[2].Mul(sign)), "the length of a range")
}

// cosineWindow lowers a window that is a sum of cosines with these weights.
func cosineWindow(weights ...float64) func(*lowering.Node) {
	return func(n *lowering.Node) {
		size := n.AsSize(n.OneDim(0), "the window's size")
		period := size
		if n.Int("periodic", 1) == 0 {
			period = size.Plus(-1)
		}
		turns := n.Div(n.Cast(n.Arange(size), ir.Float64), n.DimAs(ir.Float64, period))
		window := n.Like(turns, weights[0])
		for k, weight := range weights[1:] {
			window = n.Add(window, ScaledBy(n, n.Apply(ir.Cos, ScaledBy(n, turns, 2*math.Pi*float64(k+1))), weight))
		}
		n.Out(CastTo(n, window, n.DType("output_datatype", ir.Float32)))
	}
}

func lowerMelWeightMatrix(n *lowering.Node) {
	bands, length := n.AsSize(n.OneDim(0), "num_mel_bins"), n.AsSize(n.OneDim(1), "dft_length")
	var inputs []*ir.Value
	for i := 2; i <= 4; i++ {
		inputs = append(inputs, n.Cast(n.Reshape(n.In(i)), ir.Float64))
	}
	wanted, computed := n.DType("output_datatype", ir.Float32), ir.Float64
	if wanted == ir.Float32 {
		computed = wanted
	}
	weights := n.Call(library.MelWeights, ir.TypeOf(computed, length.Div(dim.Of(2)).Plus(1), bands), inputs, ir.DimParam(length))
	n.Out(CastTo(n, weights, wanted))
}
