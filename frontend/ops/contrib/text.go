package contrib

import (
	"regexp/syntax"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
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
	// Two spellings ask for every character, a line's end too.
	if given := ir.Data[string](patterns); slices.Equal(given, []string{""}) || !separate && slices.Equal(given, []string{"."}) {
		patterns, separate = ir.VectorOf("(?s)."), false
	}
	for _, pattern := range ir.Data[string](patterns) {
		ops.CheckedPattern(pattern)
	}
	automata := ops.Automata(n, ir.Data[string](patterns), true)
	if !separate {
		pattern := ir.Data[string](patterns)[0]
		patterns = ir.VectorOf(pattern, afterOneRune(pattern))
	}
	inputs, mark := append([]*ir.Value{x, n.Const(patterns)}, automata...), n.Flag("mark")
	params := []ir.Param{ir.BoolParam(separate), ir.IntParam(min(max(n.Int("mincharnum", 1), 1), dim.MaxSize))}
	width := ops.GreatestCount(n, n.Call(library.CountTokens, ir.TypeOf(ir.Int64, x.Shape...), inputs, params...))
	if mark { // unless no text has a token
		width = n.ChosenSize(width.Add(dim.Less(dim.Zero, width).Times(2)))
	}
	params = append(params, ir.BoolParam(mark), ir.TextParam(n.Text("pad_value", "")))
	n.Out(n.Call(library.Tokenize, ir.TypeOf(ir.String, append(slices.Clone(x.Shape), width)...), inputs, params...))
}

// afterOneRune returns a pattern that matches any rune, followed by a match of a valid pattern.
func afterOneRune(pattern string) string {
	parsed, _ := syntax.Parse(pattern, syntax.Perl)
	both := syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}, parsed}}
	return ops.CheckedPattern(both.String())
}
