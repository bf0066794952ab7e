package plan_test

import (
	"strings"
	"testing"

	"github.com/onnxc/onnxc/ir"
)

// collecting is a loop over n steps whose body makes the sequence new from old. Its items are
// integers of 64 bits, so that every copy is a plain one at any level.
func collecting(body string) string {
	return `empty = SequenceEmpty() dtype=7
		all = Loop(n, _, empty) body={
			input i
			input c
			input old
			item = Add(x, i)
			` + body + `
			output c
			output new
		}
		y = ConcatFromSequence(all) axis=0`
}

func TestLoopsAppendInPlace(t *testing.T) {
	const head = "input x int64[width]\ninput n int64[]\nconst last int64[] -1\nconst two int64[] 2\nconst zero int64[] 0\nconst one int64[] 1\n"
	for name, model := range map[string]string{
		"once":      collecting("new = SequenceInsert(old, item)"),
		"read back": collecting("half = SequenceInsert(old, item)\ntop = SequenceAt(half, last)\nminus = Neg(top)\nnew = SequenceInsert(half, minus)"),
		"sometimes": collecting(`odd = Mod(i, two)
			even = Equal(odd, zero)
			new = If(even) then_branch={
				more = SequenceInsert(old, item)
				output more
			} else_branch={ output old }`),
		"nested": collecting(`new = Loop(two, _, old) body={
				input j
				input d
				input inner
				more = SequenceInsert(inner, item)
				output d
				output more
			}`),
		"mapped": `steps = Range(zero, n, one)
			parts = SplitToSequence(steps)
			all = SequenceMap(parts) body={
				input part
				sum = Add(x, part)
				output sum
			}
			y = ConcatFromSequence(all) axis=0`,
		"popped": strings.ReplaceAll(collecting("new = SequenceInsert(old, item)"), "y = ConcatFromSequence(all) axis=0", `fewer = Sub(n, one)
			rest = Loop(fewer, _, all) body={
				input j
				input d
				input stack
				lower = SequenceErase(stack)
				output d
				output lower
			}
			y = ConcatFromSequence(rest) axis=0`),
		"tensor": `y = Loop(n, _, x) body={
				input i
				input c
				input old
				item = Add(x, i)
				new = Concat(old, item) axis=0
				output c
				output new
			}`,
	} {
		for _, level := range []int{0, 2} {
			short, long := bytesCopied(t, head+model+"\noutput y", level, 20), bytesCopied(t, head+model+"\noutput y", level, 200)
			if short == 0 || long > 11*short {
				t.Errorf("%s at -O%d: 20 steps copy %d bytes, and 200 copy %d", name, level, short, long)
			}
		}
	}
}

// Only one of two sequences that are made from the same one can lie on top of it.
func TestAppendingLeavesOtherValuesAlone(t *testing.T) {
	const head = "input x int64[width]\ninput n int64[]\nconst last int64[] -1\n"
	bytesCopied(t, head+collecting(`first = SequenceInsert(old, item)
		minus = Neg(item)
		other = SequenceInsert(old, minus)
		top = SequenceAt(other, last)
		new = SequenceInsert(first, top)`)+"\noutput y", 2, 5)
}

// bytesCopied checks a plan against the evaluator, and returns how much it copies.
func bytesCopied(t *testing.T, model string, level int, steps int64) int {
	t.Helper()
	_, copied := planAndRun(t, model, level, ir.VectorOf[int64](100, 200, 300), ir.TensorOf([]int64{steps}))
	return copied
}

func TestLoopPacksAListOnce(t *testing.T) {
	model := func(items int) string {
		return "input x int64[width]\ninput n int64[]\nlist = SequenceConstruct(" + strings.Repeat("x, ", items) + `)
			y = Loop(n, _, x) body={
				input i
				input c
				input old
				item = SequenceAt(list, i)
				new = Add(old, item)
				output c
				output new
			}
			output y`
	}
	if short, long := bytesCopied(t, model(5), 2, 5), bytesCopied(t, model(50), 2, 50); long > 11*short {
		t.Errorf("5 items copy %d bytes, and 50 copy %d", short, long)
	}
}

func TestArmsWriteTheOutputThemselves(t *testing.T) {
	const model = `input x int64[3]
		input n int64[]
		odd = Cast(n) to=9
		y = If(odd) then_branch={
			sum = Add(x, x)
			output sum
		} else_branch={
			minus = Neg(x)
			output minus
		}
		output y`
	for n := range int64(2) {
		if copied := bytesCopied(t, model, 0, n); copied != 0 {
			t.Errorf("the run copies %d bytes", copied)
		}
	}
}
