package contrib

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

var textOperators = []lowering.Operator{
	{Name: "Tokenizer", Since: 1, Lower: lowerTokenizer},
}

func lowerTokenizer(n *lowering.Node) {
	n.Need("mark", "mincharnum", "pad_value")
	x, patterns := n.In(0), n.ListAttr("separators", "tokenexp")
	if patterns.Elem != ir.String {
		ir.Failf("separators and tokenexp must be strings")
	}
	separate := len(n.Texts("separators")) > 0
	if slices.Equal(ir.Data[string](patterns), []string{""}) {
		patterns, separate = ir.VectorOf("(?s)."), false
	}
	for _, pattern := range ir.Data[string](patterns) {
		ops.CheckedPattern(pattern)
	}
	inputs := append([]*ir.Value{x, n.Const(patterns)}, ops.Automata(n, ir.Data[string](patterns), true)...)
	params := []ir.Param{ir.BoolParam(separate), ir.IntParam(min(max(n.Int("mincharnum", 1), 1), dim.MaxSize)), ir.BoolParam(n.Flag("mark"))}
	width := ops.GreatestCount(n, n.Call("CountTokens", ir.TypeOf(ir.Int64, x.Shape...), inputs, params...))
	n.Out(n.Call("Tokenize", ir.TypeOf(ir.String, append(slices.Clone(x.Shape), width)...), inputs, append(params, ir.TextParam(n.Text("pad_value", "")))...))
}
