package quantize

// A sampleModel is one way of spelling layers. Its constants without values become random.
type sampleModel struct {
	name, text string
	layers     int
}

var sampleModels = []sampleModel{
	{"products", `
		input x float32[2, rows, 64]
		const a float32[64, 48]
		const bias float32[48]
		const b float32[48, 40]
		h = MatMul(x, a)
		shifted = Add(h, bias)
		active = Relu(shifted)
		y = MatMul(active, b)
		output y`, 2},
	{"every Gemm", `
		opset 9
		input x float32[64, rows]
		const a float32[48, 64]
		const c float32[48]
		const b float32[48, 24]
		const d float32[1, 24]
		const e float32[28, 48]
		const f float32[28]
		h = Gemm(x, a, c) transA=1 transB=1 alpha=0.5 beta=2.0
		y = Gemm(h, b, d)
		z = Gemm(h, e, f) transB=1
		output y
		output z`, 3},
	{"weights on the left, and batched", `
		input x float32[3, 128, rows]
		const left float32[256, 128]
		const stack float32[3, 256, 8]
		h = MatMul(left, x)
		turned = Transpose(h) perm=[0, 2, 1]
		y = MatMul(turned, stack)
		output y`, 2},
	{"convolutions", `
		opset 11
		input x float32[1, 8, rows, 6]
		const stem float32[128, 8, 3, 3]
		const stemBias float32[128]
		const depthwise float32[128, 1, 3, 3]
		const wide float32[32, 128, 3, 3]
		const grouped float32[32, 16, 2, 1]
		const up float32[64, 4, 2, 2]
		const upBias float32[4]
		a = Conv(x, stem, stemBias) pads=[1, 1, 1, 1]
		b = Relu(a)
		c = Conv(b, depthwise) group=128 pads=[1, 1, 1, 1]
		d = Add(c, b)
		e = MaxPool(d) kernel_shape=[2, 2] strides=[2, 2]
		f = Conv(e, wide) pads=[1, 1, 1, 1]
		gate = Sigmoid(f)
		g = Mul(f, gate)
		h = Conv(g, grouped) group=2 pads=[1, 0, 0, 0]
		i = Concat(f, h) axis=1
		y = ConvTranspose(i, up, upBias) strides=[2, 2]
		output y`, 5},
	{"a ConvTranspose in groups", `
		input x float32[1, 32, rows, 3]
		const first float32[32, 32, 1, 1]
		const up float32[32, 8, 2, 2]
		const last float32[32, 32, 1, 1]
		a = Conv(x, first)
		b = ConvTranspose(a, up) group=4 strides=[2, 2]
		y = Conv(b, last)
		output y`, 3},
	{"tied and ragged tables", `
		input ids int64[2, rows]
		const table float32[50, 72]
		const narrow float32[50, 24]
		x = Gather(table, ids)
		head = Transpose(table)
		y = MatMul(x, head)
		z = Gather(narrow, ids)
		output y
		output z`, 3},
	{"recurrent", `
		input x float32[rows, 1, 16]
		const w float32[2, 48, 16]
		const r float32[2, 48, 16]
		y, last = GRU(x, w, r) hidden_size=16 direction="bidirectional"
		output y
		output last`, 1},
	{"branches that share a weight", `
		input x float32[rows, 32]
		const shared float32[32, 32]
		const zero float32[] 0
		total = ReduceSum(x) keepdims=0
		positive = Greater(total, zero)
		y = If(positive) then_branch={
			const own float32[32, 32]
			h = MatMul(x, shared)
			a = MatMul(h, own)
			output a
		} else_branch={
			b = MatMul(x, shared)
			output b
		}
		output y`, 3},
	{"loop and scan", `
		input x float32[rows, 32]
		const count int64[] 2
		const yes bool[] 1
		const w float32[32, 32]
		const v float32[32, 32]
		looped, steps = Loop(count, yes, x) body={
			input i int64[]
			input going bool[]
			input state float32[rows, 32]
			again = Identity(going)
			product = MatMul(state, w)
			next = Tanh(product)
			output again bool[]
			output next float32[rows, 32]
			output product float32[rows, 32]
		}
		y = Scan(looped) num_scan_inputs=1 scan_output_axes=[0] body={
			input row float32[32]
			projected = MatMul(row, v)
			output projected float32[32]
		}
		output y
		output steps`, 2},
	{"masked attention", `
		input x float32[rows, 64]
		const gain float32[64]
		const shift float32[64]
		const query float32[64, 64]
		const value float32[64, 64]
		const never float32[] -3e38
		const eighth float32[] 0.125
		normal = LayerNormalization(x, gain, shift)
		q = MatMul(normal, query)
		v = MatMul(normal, value)
		keys = Transpose(normal)
		products = MatMul(q, keys)
		scores = Mul(products, eighth)
		size = Shape(scores)
		nevers = Expand(never, size)
		later = Trilu(nevers) upper=1
		diagonal = Trilu(later) upper=0
		mask = Sub(later, diagonal)
		masked = Add(scores, mask)
		shares = Softmax(masked)
		mixed = MatMul(shares, v)
		sum = Add(mixed, x)
		y = Tanh(sum)
		output y`, 2},
	{"function", `
		opset com.example 1
		input x float32[rows, 32]
		const w float32[32, 32]
		function com.example.Dense {
			input a
			input b
			c = MatMul(a, b)
			output c
		}
		y = com.example.Dense(x, w)
		output y`, 1},
}
