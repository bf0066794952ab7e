package randomgraph

import (
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// fragment adds nodes whose inner values a Value cannot hold: sequences, and tensors whose rank
// differs between data sets. They make $y from $x, in the notation of onnxtext, with $ before
// every name. An If that is always taken makes one node of them.
func (g *generator) fragment(x *Value, text string) *Value {
	text = fmt.Sprintf("$x = Identity(%s)\n%s\noutput $y", x.Name, text)
	named := func(text string) string { return strings.ReplaceAll(text, "$", g.newValue().Name+"_") }
	branches := onnxtext.Parse(fmt.Sprintf("opset %d\ny = If(c) then_branch={\n%s\n} else_branch={\n%s\n}", opset, named(text), named("$y = Identity("+x.Name+")\noutput $y")))
	return g.add("If", operands{g.scalar(ir.Bool, 1)}, branches.Graph.Nodes[0].Attrs...)
}

// sequence takes a tensor apart, works on the parts, and joins them again.
func (g *generator) sequence() {
	x := g.floats(1, 4)
	axis := g.axis(x)
	require(!x.isEmpty())
	item := "float32[" + strings.Repeat("?, ", x.rank()-1) + "?]"
	work := oneOf(g, "$new = Neg($item)", "$new = Tanh($item)", "$new = Mul($item, $item)", fmt.Sprintf("$new = Concat($item, $item) axis=%d", axis),
		"$bare = Squeeze($item)\n$minus = Neg($bare)\n$shape = Shape($item)\n$new = Reshape($minus, $shape)")
	text := fmt.Sprintf("const $size int64[] %d\nconst $at int64[] %d\n$parts = SplitToSequence($x, $size) axis=%d\n", g.size(4), oneOf(g, 0, -1), axis)
	switch g.IntN(4) {
	case 0:
		text += "$item = SequenceAt($parts, $at)\n" + work + "\n$fewer = SequenceErase($parts)\n$all = SequenceInsert($fewer, $new" + oneOf(g, ")", ")", ", $at)")
	case 1:
		text += "$all = SequenceMap($parts) body={\ninput $item " + item + "\n" + work + "\noutput $new " + item + "\n}"
	default:
		insert := oneOf(g, "$longer = SequenceInsert($old, $new)", "$longer = SequenceInsert($old, $new, $first)",
			"$half = SequenceInsert($old, $new)\n$again = SequenceAt($half, $at)\n$longer = SequenceInsert($half, $again)",
			"$early = Less($i, $size)\n$longer = If($early) then_branch={\n$more = SequenceInsert($old, $new)\noutput $more\n} else_branch={\n$same = Identity($old)\noutput $same\n}")
		text += "const $first int64[] 0\n$count = SequenceLength($parts)\n$empty = SequenceEmpty()\n$all = Loop($count, _, " + oneOf(g, "$empty", "$parts") + ") body={\n" +
			"input $i int64[]\ninput $c bool[]\ninput $old sequence " + item + "\n$item = SequenceAt($parts, $i)\n" + work + "\n" + insert +
			"\n$d = Identity($c)\noutput $d\noutput $longer\n}"
	}
	g.fragment(x, text+fmt.Sprintf("\n$y = ConcatFromSequence($all) axis=%d", axis))
}

// squeezeAll goes through a rank that depends on the data set.
func (g *generator) squeezeAll() {
	x := g.floats(1, 4)
	require(!x.isEmpty())
	work := oneOf(g, "$z = Relu($s)", "$z = Softmax($s)", "$z = Transpose($s)", "const $last int64[1] -1\n$z = ReduceSum($s, $last)")
	g.fragment(x, "$s = Squeeze($x)\n"+work+"\n$y = Flatten($z) axis="+oneOf(g, "0", "0", "1"))
}
