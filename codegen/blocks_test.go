package codegen_test

import (
	"slices"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

const (
	// A row is 16 KB wide on its way, and its index may be wrong.
	wideModel = `input x float32[rows, 4]
input pick int64[rows]
input shift float32[kinds]
const w float32[4, 4096]
const table float32[3, 4096]
const names string[3] "a" "b" "c"
const axis int64[1] 1
h = MatMul(x, w)
extra = Gather(table, pick)
offset = ReduceSum(shift)
all = Sum(h, extra, offset)
weights = Softmax(all)
y = ReduceMax(weights) axes=[1]
same = Add(x, y)
name = Gather(names, pick)
output same
output name`
	textsHead = `opset com.microsoft 1
input x string[n]
tokens = com.microsoft.Tokenizer(x) mark=0 mincharnum=1 pad_value="#" separators=[" "]
y = TfIdfVectorizer(tokens) max_gram_length=1 min_gram_length=1 max_skip_count=0 mode="TF" ngram_counts=[0] ngram_indexes=[0, 1] `
	masksHead = `input x float32[n, s]
input mask float32[n, s]
const zero int64[] 0
const one int64[] 1
const last int64[1] 1
const flat int64[1] -1
shape = Shape(mask)
rows = Gather(shape, zero)
length = Gather(shape, one)
row = Range(zero, rows, one)
column = Range(zero, length, one)
upright = Unsqueeze(row, last)
all = Reshape(mask, flat)
`
	masksTail = "\nindex = Add(start, column)\npicked = Gather(all, index)\ny = Mul(x, picked)"
)

func TestOnlyIndependentRowsGoInBlocks(t *testing.T) {
	const x = "input x float32[n, 6]\nconst zero int64[1] 0\nconst one int64[1] 1\nconst back int64[1] -1\n"
	yes := []bool{true}
	for text, want := range map[string][]bool{
		x + "y = Softmax(x)":                                                                                            yes,
		x + "y = Softmax(x) axis=0":                                                                                     nil,
		x + "const k int64[] 1\ny = CumSum(x, k)":                                                                       yes,
		x + "const k int64[] 0\ny = CumSum(x, k)":                                                                       nil,
		x + "t = Transpose(x)\ny = MatMul(x, t)":                                                                        nil,
		x + "t = Transpose(x)\ng = MatMul(t, x)\ny = MatMul(x, g)":                                                      nil,
		x + "const w float32[6, 6]\nt = Transpose(x)\nu = MatMul(w, t)\ny = Transpose(u)":                               yes,
		x + "y, s, z = DynamicQuantizeLinear(x)":                                                                        nil,
		x + "s = Shape(x) end=1\nc = Cast(s) to=1\ny = Div(x, c)":                                                       nil,
		x + "const end int64[1] -9223372036854775807\ny = Slice(x, back, end, zero, back)":                              nil,
		x + "const p int64[4] 1 0 -1 0\ny = Pad(x, p)":                                                                  nil,
		x + "f = Slice(x, zero, one, zero)\ny = Sub(x, f)":                                                              nil,
		x + "y = RandomUniformLike(x)":                                                                                  nil,
		x + "const a int64[2] -1 2\nconst b int64[2] -1 6\np = Reshape(x, a)\nq = Softmax(p)\ny = Reshape(q, b)":        yes,
		x + "const a int64[2] 6 -1\nconst b int64[2] -1 6\np = Reshape(x, a)\nq = Softmax(p) axis=0\ny = Reshape(q, b)": nil,
		x + "input all float32[m, 6]\nt = Transpose(all)\ny = MatMul(x, t)":                                             {true, false},
		x + "input i int64[n]\ny = Gather(x, i)":                                                                        nil,
		textsHead + `pool_strings=["a", "b"]`:                                                                           yes,
		textsHead + `pool_strings=["a", "#"]`:                                                                           nil,
		masksHead + "start = Mul(upright, length)" + masksTail:                                                          {true, true},
		masksHead + "start = Mul(upright, one)" + masksTail:                                                             nil,
	} {
		p, err := compile.Plan(onnxtext.Parse(text+"\noutput y"), compile.Options{})
		if err != nil {
			t.Errorf("%s\n%v", text, err)
		} else if !slices.Equal(p.Program.RowInputs, want) {
			t.Errorf("%s\nthe inputs with rows are %v, want %v", text, p.Program.RowInputs, want)
		}
	}
}
