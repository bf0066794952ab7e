package compile_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// numbered writes a text count times, with # for the round and #+ for the next.
func numbered(count int, text, separator string) string {
	rounds := make([]string, count)
	for i := range rounds {
		rounds[i] = strings.NewReplacer("#+", strconv.Itoa(i+1), "#", strconv.Itoa(i)).Replace(text)
	}
	return strings.Join(rounds, separator)
}

// layers chains a layer, which makes t#+ of t#, after a head that makes t0.
func layers(head, layer string) func(n int) string {
	return func(n int) string { return fmt.Sprintf("%s\n%s\noutput t%d", head, numbered(n, layer, "\n"), n) }
}

// operands gives an operator values called p#.
func operands(part, operator, attributes string) func(n int) string {
	return func(n int) string {
		return fmt.Sprintf("%s\nall = %s(%s) %s\ny = Tanh(all)\noutput y", numbered(n, part, "\n"), operator, numbered(n, "p#", ", "), attributes)
	}
}

const (
	signal = "input t0 float32[batch, 8, time]\nconst axis int64[1] 2\nconst one int64[1] 1\nconst two int64[1] 2\nconst last int64[1] -1\nconst end int64[1] 9223372036854775807\nconst w float32[8, 8, 3]"
	image  = "input t0 float32[batch, 8, height, width]\nconst w float32[8, 8, 3, 3]"
)

// growing has models of any number of operands, parts, layers or branches, on sizes that only a run knows.
var growing = map[string]func(n int) string{
	"weighted sum":        operands("input x# float32[batch, 1]\nconst w# float32[1]\np# = Mul(x#, w#)", "Sum", ""),
	"sum of nameless":     operands("input p# float32[?, ?, ?]", "Sum", ""),
	"ragged concat":       operands("input p# float32[?, ?]", "Concat", "axis=1"),
	"concat of flattened": operands("input x# float32[batch, ?, ?]\np# = Flatten(x#)", "Concat", "axis=1"),
	"concat of selected":  operands("input x# float32[?]\nat# = NonZero(x#)\np# = Cast(at#) to=1", "Concat", "axis=1"),
	"chain of concats":    layers("input t0 float32[batch, ?]", "input x# float32[batch, ?]\nt#+ = Concat(t#, x#) axis=1"),
	"concats both ways": layers("input t0 float32[?, ?]",
		"input x# float32[?, ?]\ninput y# float32[?, ?]\nwider# = Concat(t#, x#) axis=1\nt#+ = Concat(wider#, y#) axis=0"),
	"chain of wheres":  layers("input t0 float32[?, ?]", "input c# bool[?, ?]\ninput x# float32[?, ?]\nt#+ = Where(c#, x#, t#)"),
	"chain of expands": layers("input t0 float32[?, ?]", "input s# int64[2]\nt#+ = Expand(t#, s#)"),
	"skip sums": layers(signal, `c# = Conv(t#, w)
		length# = Shape(c#) start=2
		start# = Neg(length#)
		rest# = Slice(t#, start#, end, axis)
		t#+ = Add(c#, rest#)`),
	"slices":           layers(signal, "s# = Slice(t#, one, last, axis)\nt#+ = Tanh(s#)"),
	"strided slices":   layers(signal, "s# = Slice(t#, one, last, axis, two)\nt#+ = Concat(s#, s#) axis=2"),
	"slices by inputs": layers(signal, "input from# int64[1]\ninput to# int64[1]\nt#+ = Slice(t#, from#, to#, axis)"),
	"crops to inputs":  layers(signal, "input x# float32[?]\nto# = Shape(x#)\ns# = Slice(t#, one, to#, axis)\nt#+ = Tanh(s#)"),
	"pads by inputs":   layers(signal, "input pads# int64[6]\nt#+ = Pad(t#, pads#)"),
	"down and up":      layers(image, "d# = Conv(t#, w) strides=[2, 2] auto_pad=\"SAME_UPPER\"\nu# = ConvTranspose(d#, w) strides=[2, 2]\nt#+ = Relu(u#)"),
	"pools and skips": layers(image+"\nconst scales float32[4] 1 1 2 2",
		"d# = MaxPool(t#) kernel_shape=[3, 3] strides=[2, 2] ceil_mode=1\nu# = Resize(d#, _, scales)\nt#+ = Add(u#, t#)"),
	"strided convolutions": layers(image, "t#+ = Conv(t#, w) strides=[2, 2] pads=[1, 1, 1, 1]"),
	"reshapes":             layers("input t0 float32[?, ?]", "input s# int64[2]\nr# = Reshape(t#, s#)\nt#+ = Transpose(r#)"),
	"choices of sizes": layers("input x float32[?]\nt0 = Shape(x)",
		"input x# float32[?]\nn# = Shape(x#)\nless# = Less(n#, t0)\nmore# = Add(t#, n#)\nt#+ = Where(less#, more#, n#)"),
	"conditions on sizes": layers("input x float32[?]\nn = Shape(x)\nt0 = Less(n, n)",
		"input x# float32[?]\nn# = Shape(x#)\nless# = Less(n#, n)\nt#+ = Or(t#, less#)"),
	"chain of branches": layers(signal, `input c# bool[]
		t#+ = If(c#) then_branch={
			s# = Slice(t#, one, end, axis)
			output s#
		} else_branch={ output t# }`),
	"branches on sizes": layers(signal, `n# = Shape(t#) start=2
		c# = Less(two, n#)
		t#+ = If(c#) then_branch={
			s# = Slice(t#, one, end, axis)
			output s#
		} else_branch={ output t# }`),
	"chain of loops": layers(signal+"\ninput n int64[]", `t#+ = Loop(n, _, t#) body={
			input i#
			input c#
			input old#
			new# = Concat(old#, t0) axis=2
			output c#
			output new#
		}`),
	"nested branches": func(n int) string {
		return signal + "\n" + numbered(n, "input c# bool[]", "\n") + "\n" +
			numbered(n, "t#+ = Slice(t#, one, end, axis)\ny# = If(c#) else_branch={ output t# } then_branch={", "\n") +
			fmt.Sprintf("\ny%d = Tanh(t%[1]d)\n", n) + closing(n) + "output y0"
	},
	"outputs": func(n int) string {
		return numbered(n, "input x# float32[?, ?]\ny# = Tanh(x#)\noutput y#", "\n")
	},
	"split and join": func(n int) string {
		return fmt.Sprintf("input x float32[batch, time]\ninput sizes int64[%d]\n%s = Split(x, sizes) axis=1\n", n, numbered(n, "s#", ", ")) +
			operands("p# = Softmax(s#)", "Concat", "axis=1")(n)
	},
	"sequence": func(n int) string {
		return layers("t0 = SequenceEmpty()", "input x# float32[?, 3]\nt#+ = SequenceInsert(t#, x#)")(n)
	},
}

// closing ends n nested graphs, each of which gives the y that follows its own.
func closing(n int) (text string) {
	for ; n > 0; n-- {
		text += fmt.Sprintf("output y%d\n}\n", n)
	}
	return text
}

// work returns the bytes that compiling a model allocates, which stand for its time too, and those of its code.
func work(t *testing.T, model string) (allocated, code int) {
	t.Helper()
	var before, after runtime.MemStats
	m := onnxtext.Parse(model)
	runtime.ReadMemStats(&before)
	p, err := compile.Model(m, compile.Options{Level: 2, Targets: []string{"purego"}})
	runtime.ReadMemStats(&after)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range p.Files {
		code += int(f.Size())
	}
	return int(after.TotalAlloc - before.TotalAlloc), code
}

// Work that grew with the square of a model's size would grow a hundredfold.
func TestWorkFollowsTheSizeOfTheModel(t *testing.T) {
	const small, large, mostGrowth = 4, 40, 25
	for name, model := range growing {
		t.Run(name, func(t *testing.T) {
			allocated, code := work(t, model(small))
			moreAllocated, moreCode := work(t, model(large))
			if moreAllocated > mostGrowth*allocated || moreCode > large/small*code {
				t.Errorf("allocation grows from %d to %d bytes, and code from %d to %d", allocated, moreAllocated, code, moreCode)
			}
		})
	}
}
