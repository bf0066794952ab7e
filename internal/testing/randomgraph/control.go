package randomgraph

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// subgraph grows a graph whose parameters start as copies of some values. finish, which runs
// inside it, returns its outputs. The result includes their greatest rounding error.
func (g *generator) subgraph(name string, like []*Value, finish func(params []*Value) []*Value) (*onnx.Attr, float64) {
	outerNodes, outerPool := len(g.nodes), slices.Clone(g.pool)
	graph := &onnx.Graph{Name: name}
	var params []*Value
	for _, v := range like {
		param := g.newValue()
		param.Tensors, param.slack = v.Tensors, v.slack
		params, g.pool = append(params, param), append(g.pool, param)
		declared := &onnx.Type{Elem: v.elem(), HasShape: true, Shape: slices.Repeat([]onnx.Dim{{Size: -1}}, v.rank())}
		graph.Inputs = append(graph.Inputs, &onnx.ValueInfo{Name: param.Name, Type: declared})
	}
	g.depth++
	for range g.between(1, 3) {
		g.grow()
	}
	slack := 0.0
	for _, v := range finish(params) {
		v = g.apply("Identity", v)
		slack = max(slack, v.slack)
		graph.Outputs = append(graph.Outputs, &onnx.ValueInfo{Name: v.Name, Type: &onnx.Type{Elem: v.elem()}})
	}
	g.depth--
	graph.Nodes = slices.Clone(g.nodes[outerNodes:])
	g.nodes, g.pool = g.nodes[:outerNodes], outerPool
	return &onnx.Attr{Name: name, Kind: onnx.AttrGraph, Graph: graph}, slack
}

// successor returns a value that can take the place of x: of its type and rank, or of its very shape.
func (g *generator) successor(x *Value, sameShape bool) *Value {
	v := g.find(func(v *Value) bool {
		return v.elem() == x.elem() && v.rank() == x.rank() && (!sameShape || slices.Equal(v.shape(), x.shape()))
	})
	require(v != nil)
	return v
}

func (g *generator) control() {
	require(g.depth < 2)
	smooth := g.smooth
	results, slack := oneOf(g, g.branch, g.branch, g.loop, g.loop, g.scan)()
	g.smooth = smooth
	for _, v := range results {
		if v.elem().IsFloat() {
			v.slack += slack
			v.Tolerance = margin * v.slack
		}
	}
}

func (g *generator) branch() ([]*Value, float64) {
	x := g.floats(0, 6)
	var cond *Value
	if x.rank() > 0 && g.chance(0.4) {
		axis := g.axis(x)
		size := g.apply("Gather", g.apply("Shape", x), g.scalar(ir.Int64, float64(axis)))
		cond = g.apply(oneOf(g, "Equal", "Greater"), size, g.scalar(ir.Int64, float64(x.shape()[axis].least())))
	} else {
		cond = g.input(ir.Bool)
		for set, t := range cond.Tensors {
			t.SetInt(0, int64(set%2))
		}
	}
	g.pool = append(g.pool, x)
	var firsts []*Value
	yes, yesSlack := g.subgraph("then_branch", nil, func([]*Value) []*Value {
		firsts = []*Value{g.anything(0), g.successor(x, false)}[:g.between(1, 2)]
		return firsts
	})
	no, noSlack := g.subgraph("else_branch", nil, func([]*Value) (outputs []*Value) {
		for _, v := range firsts {
			outputs = append(outputs, g.successor(v, false))
		}
		return outputs
	})
	return g.addN("If", len(firsts), operands{cond}, yes, no), max(yesSlack, noSlack)
}

// carry returns the next value of each of params, and perhaps one to scan.
func (g *generator) carry(params []*Value, sameShape bool) []*Value {
	var outputs []*Value
	for _, param := range params {
		outputs = append(outputs, g.successor(param, sameShape))
	}
	if g.chance(0.6) {
		outputs = append(outputs, g.floats(0, 5))
	}
	return outputs
}

func (g *generator) loop() ([]*Value, float64) {
	carried := operands{g.floats(0, 5), g.floats(0, 5)}[:g.between(1, 2)]
	trips := g.inputOrConstant(ir.Int64, nil)
	for _, t := range trips.Tensors {
		t.SetInt(0, int64(oneOf(g, 0, 1, 2, 3, 3, 4)))
	}
	g.smooth = true
	yes := g.scalar(ir.Bool, 1)
	body, slack := g.subgraph("body", append(operands{g.scalar(ir.Int64, 0), yes}, carried...), func(params []*Value) []*Value {
		outputs, proceed := g.carry(params[2:], g.chance(0.6)), params[1]
		if g.chance(0.3) {
			proceed = g.apply("Less", params[0], g.scalar(ir.Int64, float64(g.IntN(3))))
		}
		return append([]*Value{proceed}, outputs...)
	})
	results := g.addN("Loop", len(body.Graph.Outputs)-1, append(operands{trips, yes}, carried...), body)
	// With no iteration, the sizes of a scan output are not specified.
	require(len(results) == len(carried) || results[len(carried)].shape()[0].least() > 0)
	return results, 4 * slack
}

func (g *generator) scan() ([]*Value, float64) {
	x := g.floats(1, 4)
	axis := g.axis(x)
	length := slices.Max(x.shape()[axis][:])
	require(x.shape()[axis].least() > 0 && length < 10)
	item := g.add("Gather", operands{x, g.scalar(ir.Int64, 0)}, onnx.IntAttr("axis", axis))
	state := g.partner(item, ir.Float32)
	g.smooth = true
	body, slack := g.subgraph("body", operands{state, item}, func(params []*Value) []*Value { return g.carry(params[:1], true) })
	return g.addN("Scan", len(body.Graph.Outputs), operands{state, x}, body, onnx.IntAttr("num_scan_inputs", 1),
		onnx.IntsAttr("scan_input_axes", axis), onnx.IntsAttr("scan_input_directions", g.IntN(2))), float64(length) * slack
}
