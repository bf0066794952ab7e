package ops_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

// imageCase runs a model, whose input x is declared here, at several sizes given at run time.
func imageCase(opset, channels int, body string) reference.Case {
	lines := strings.Split(body, "\n")
	return reference.Case{
		Name:  strings.TrimSpace(lines[len(lines)-1]),
		Model: fmt.Sprintf("opset %d\ninput x float32[n, %d, h, w]\n%s\noutput y", opset, channels, body),
		Sizes: []map[string]int{{"n": 1, "h": 7, "w": 8}, {"n": 2, "h": 10, "w": 9}},
	}
}

func convolutionCases() (cases []reference.Case) {
	random := rand.New(rand.NewPCG(3, 4))
	pair := func(least, most int) string {
		return fmt.Sprintf("%d, %d", least+random.IntN(most-least+1), least+random.IntN(most-least+1))
	}
	for i := range 48 {
		groups, padding := 1+i%2, fmt.Sprintf("dilations=[%s] pads=[%s, %s]", pair(1, 2), pair(0, 2), pair(0, 2))
		kernel, strides := pair(1, 4), pair(1, 4)
		if i%4 == 3 {
			padding = fmt.Sprintf("auto_pad=%q", []string{"SAME_UPPER", "SAME_LOWER", "VALID"}[i%3])
			kernel, strides = pair(3, 5), pair(1, 3)
		}
		attributes := fmt.Sprintf("kernel_shape=[%s] strides=[%s] %s", kernel, strides, padding)
		cases = append(cases,
			imageCase(17, 4, fmt.Sprintf("const k float32[6, %d, %s]\nconst b float32[6]\ny = Conv(x, k, b) group=%d %s", 4/groups, kernel, groups, attributes)),
			imageCase(17, 4, fmt.Sprintf("const k float32[4, %d, %s]\nconst b float32[6]\ny = ConvTranspose(x, k, b) group=%d %s", 6/groups, kernel, groups, attributes)))

		attributes = fmt.Sprintf("kernel_shape=[%s] strides=[%s] dilations=[%s] pads=[%s, %s] ceil_mode=%d", pair(2, 3), pair(1, 3), pair(1, 2), pair(0, 1), pair(0, 1), i/3%2)
		cases = append(cases, imageCase(19, 2, []string{
			fmt.Sprintf("output at\ny, at = MaxPool(x) storage_order=%d ", i/6%2), "y = AveragePool(x) ", "y = LpPool(x) p=3 ",
		}[i%3]+attributes))
	}
	return append(cases,
		imageCase(17, 4, "const k float32[4, 2, 3, 2]\ny = ConvTranspose(x, k) strides=[2, 3] output_padding=[1, 2] pads=[1, 0, 1, 0]"),
		imageCase(17, 4, "const k float32[4, 2, 3, 4]\ny = ConvTranspose(x, k) strides=[4, 2] dilations=[6, 3]"),
		imageCase(19, 2, "y = AveragePool(x) kernel_shape=[3, 3] pads=[1, 1, 1, 1] strides=[2, 2] count_include_pad=1 ceil_mode=1"),
		imageCase(17, 2, `y = AveragePool(x) kernel_shape=[2, 3] strides=[2, 2] auto_pad="SAME_LOWER"`),
		imageCase(19, 2, "y = AveragePool(x) kernel_shape=[5, 6] pads=[2, 1, 0, 3]"),
		imageCase(17, 2, "output at\ny, at = MaxPool(x) kernel_shape=[5, 5] pads=[2, 2, 2, 2] dilations=[1, 2]"),
		imageCase(17, 2, "y = GlobalLpPool(x) p=1"),
	)
}

func resizeCases() (cases []reference.Case) {
	for _, transform := range []string{"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "half_pixel_symmetric"} {
		for _, mode := range []string{`"nearest"`, `"nearest" nearest_mode="floor"`, `"nearest" nearest_mode="round_prefer_ceil"`, `"linear"`, `"cubic"`} {
			attributes := fmt.Sprintf("mode=%s coordinate_transformation_mode=%q", mode, transform)
			cases = append(cases,
				imageCase(19, 1, "const s float32[4] 1 1 2 3\ny = Resize(x, _, s) "+attributes),
				imageCase(19, 1, "const size int64[2] 13 4\ny = Resize(x, _, _, size) axes=[2, 3] "+attributes))
		}
	}
	return append(cases,
		imageCase(18, 1, `const s float32[4] 1 1 0.3 1.7
			y = Resize(x, _, s) mode="linear" antialias=1 exclude_outside=1`),
		imageCase(10, 1, "const s float32[4] 1 1 0.6 1.5\ny = Resize(x, s)"),
		imageCase(7, 1, `y = Upsample(x) scales=[1.0, 1.0, 2.0, 1.5] mode="linear"`),
	)
}

func samplingCases() (cases []reference.Case) {
	for _, mode := range []string{"linear", "nearest", "cubic"} {
		for _, padding := range []string{"zeros", "border", "reflection"} {
			for align := range 2 {
				cases = append(cases, imageCase(20, 3, fmt.Sprintf(
					"input g float32[n, 3, 4, 2]\ny = GridSample(x, g) mode=%q padding_mode=%q align_corners=%d", mode, padding, align)))
			}
		}
	}
	const regions = "const r float32[3, 4] 0 0 6 5 2.5 1.5 12 20 -4 -3 2 2\nconst i int64[3] 0 0 0\n"
	return append(cases,
		imageCase(16, 3, regions+"y = RoiAlign(x, r, i) output_height=2 output_width=3 spatial_scale=0.75"),
		imageCase(10, 3, regions+`y = RoiAlign(x, r, i) output_height=3 output_width=2 sampling_ratio=2 mode="max"`),
		imageCase(16, 3, "const r float32[2, 5] 0 1 1 6 5 0 4 3 30 9\ny = MaxRoiPool(x, r) pooled_shape=[2, 3] spatial_scale=0.9"),
		imageCase(19, 4, `input o float32[n, 36, h, w]
			input m float32[n, 18, h, w]
			const k float32[6, 2, 3, 3]
			const b float32[6]
			y = DeformConv(x, k, o, b, m) pads=[1, 1, 1, 1] group=2 offset_group=2`),
	)
}

func normCases() []reference.Case {
	const parameters = "const s float32[4]\nconst b float32[4]\n"
	return []reference.Case{
		imageCase(17, 4, parameters+"y = InstanceNormalization(x, s, b)"),
		imageCase(21, 4, parameters+"y = GroupNormalization(x, s, b) num_groups=2"),
		imageCase(18, 4, "const s float32[2]\ny = GroupNormalization(x, s, s) num_groups=2"),
		imageCase(13, 4, "y = LRN(x) size=3 alpha=0.5 beta=0.6"),
		imageCase(13, 4, "y = LpNormalization(x) p=1 axis=1"),
		imageCase(13, 4, "y = MeanVarianceNormalization(x) axes=[2, 3]"),
		{Name: "MeanVarianceNormalization at rank 2", Model: "opset 13\ninput x float32[5, 3]\ny = MeanVarianceNormalization(x)\noutput y"},
		{Name: "MeanVarianceNormalization at rank 5", Model: "opset 13\ninput x float32[2, 3, 2, 4, 2]\ny = MeanVarianceNormalization(x)\noutput y"},
		imageCase(11, 4, "y = LogSoftmax(x) axis=2"),
		imageCase(11, 4, "y = Hardmax(x)"),
	}
}

// contribCase is a model that may use ONNX Runtime's operators, by the prefix "ms.".
func contribCase(body string) reference.Case {
	lines := strings.Split(body, "\n")
	return reference.Case{
		Name:  strings.TrimSpace(lines[len(lines)-1]),
		Model: "opset 21\nopset com.microsoft 1\noutput y\n" + strings.ReplaceAll(body, "ms.", "com.microsoft."),
	}
}

func contribCases(declarations string, bodies ...string) (cases []reference.Case) {
	for _, body := range bodies {
		cases = append(cases, contribCase(declarations+"\n"+body))
	}
	return cases
}

func fusedCases() []reference.Case {
	return contribCases(`input x float32[2, 3, 8]
		input z float32[2, 3, 8]
		const g float32[8]
		const b float32[8] 1 2 3 4 5 6 7 8`,
		"y = ms.Gelu(x)", "y = ms.BiasGelu(x, b)", "y = ms.FastGelu(x, g)", "y = ms.QuickGelu(x)",
		"y = SimplifiedLayerNormalization(x, g)",
		"output sum\ny, _, _, sum = ms.SkipLayerNormalization(x, z, g, b, g)",
		"output sum\ny, _, _, sum = ms.SkipSimplifiedLayerNormalization(x, z, g, b) epsilon=0.01",
		"y = ms.FusedMatMul(x, z) transB=1 alpha=0.5",
		"y = ms.FusedMatMul(x, z) transA=1 transBatchA=1 transBatchB=1",
		`input m float32[3, 8]
			const k float32[8, 8]
			y = ms.FusedGemm(m, k, g) activation="LeakyRelu" activation_alpha=0.3 transB=1`,
		`input m float32[1, 2, 5, 5]
			const k float32[2, 2, 3, 3]
			const c float32[2]
			y = ms.FusedConv(m, k, c, m) pads=[1, 1, 1, 1] activation="Clip" activation_params=[-0.5, 1.0]`,
		`input ids int32[2, 3]
			input segments int32[2, 3]
			const mask int32[2, 3] 1 1 0 1 1 1
			const words float32[7, 8]
			const places float32[5, 8]
			output lengths
			y, lengths = ms.EmbedLayerNormalization(ids, segments, words, places, words, g, b, mask)`,
	)
}

func contribAttentionCases() []reference.Case {
	cases := contribCases(`input x float32[2, 3, 8]
		input k float32[2, 4, 8]
		input v float32[2, 4, 8]
		input past float32[2, 2, 2, 2, 4]
		input pk float32[2, 2, 2, 4]
		input pv float32[2, 2, 2, 4]
		const w float32[8, 24]
		const b float32[24]
		const cos float32[9, 2]
		const sin float32[9, 2] 1 0 .5 .2 .1 .7 -1 .3 .4 .9 -.2 -.6 .8 .1 0 1 .3 .3`,
		"y = ms.Attention(x, w, b) num_heads=2 unidirectional=1 scale=0.3",
		"const ends int32[2] 2 3\ny = ms.Attention(x, w, b, ends) num_heads=2 qkv_hidden_sizes=[6, 6, 12]",
		"const both int32[4] 2 3 0 1\ny = ms.Attention(x, w, b, both) num_heads=2",
		"input raw int32[2, 3, 3]\ninput bias float32[1, 2, 3, 3]\ny = ms.Attention(x, w, b, raw, _, bias) num_heads=2 mask_filter_value=-5.0",
		"const raw int32[2, 5] 0 1 1 1 1 1 1 1 1 0\noutput present\ny, present = ms.Attention(x, w, b, raw, past) num_heads=2 unidirectional=1",
		"const raw int32[2, 4] 0 1 1 1 1 1 0 0\ny = ms.MultiHeadAttention(x, k, v, b, raw) num_heads=2",
		"y = ms.MultiHeadAttention(x, pk, pv, b) num_heads=2",
		"output nk\noutput nv\ny, nk, nv = ms.MultiHeadAttention(x, x, x, _, _, _, pk, pv) num_heads=2 unidirectional=1",
		"input ids int64[2, 3]\ny = ms.RotaryEmbedding(x, ids, cos, sin) interleaved=1",
		"const first int64[1] 2\ny = ms.RotaryEmbedding(x, first, cos, sin) num_heads=1 rotary_embedding_dim=4",
	)
	for _, step := range []struct {
		fresh, past, total int
		lengths            string
	}{{3, 0, 3, "2 2"}, {1, 4, 5, "4 2"}, {1, 6, 4, "3 3"}, {2, 3, 5, "4"}} {
		batch := len(strings.Fields(step.lengths))
		cases = append(cases, contribCases(fmt.Sprintf(`input q float32[%[1]d, %[2]d, 64]
			input k float32[%[1]d, %[2]d, 32]
			input v float32[%[1]d, %[2]d, 32]
			input qkv float32[%[1]d, %[2]d, 128]
			input pk float32[%[1]d, 2, %[3]d, 16]
			input pv float32[%[1]d, 2, %[3]d, 16]
			input cos float32[8, 8]
			input sin float32[8, 8]
			const sink float32[4]
			const lengths int32[%[1]d] %[5]s
			const total int32[] %[4]d
			output nk
			output nv`, batch, step.fresh, step.past, step.total, step.lengths),
			"y, nk, nv = ms.GroupQueryAttention(q, k, v, pk, pv, lengths, total) num_heads=4 kv_num_heads=2 local_window_size=2 softcap=1.5",
			"y, nk, nv = ms.GroupQueryAttention(qkv, _, _, pk, pv, lengths, total, cos, sin) num_heads=4 kv_num_heads=2 do_rotary=1",
			"y, nk, nv = ms.GroupQueryAttention(q, k, v, pk, pv, lengths, total, cos, sin, _, _, sink) num_heads=4 kv_num_heads=2 do_rotary=1 rotary_interleaved=1",
		)...)
	}
	return cases
}

// scatteredBytes declares a constant of this many integers from least up to but not including end.
func scatteredBytes(declaration string, count, least, end int) string {
	random := rand.New(rand.NewPCG(uint64(count), 7))
	for range count {
		declaration += fmt.Sprint(" ", least+random.IntN(end-least))
	}
	return "const " + declaration + "\n"
}

func contribQuantizedCases() []reference.Case {
	cases := contribCases(`input x float32[2, 4, 3, 4]
		input z float32[2, 4, 3, 4]
		input c bool[2, 4, 3, 4]
		const s float32[] 0.0173
		const t float32[] 0.0291
		const u float32[] 0.00390625
		const o uint8[] 120
		const p uint8[] 101
		const none uint8[] 0
		a = ms.QuantizeLinear(x, s, o)
		b = QuantizeLinear(z, t, p)`,
		"y = ms.DequantizeLinear(a, s, o)",
		"y = ms.QLinearAdd(a, s, o, b, t, p, t, o)", "y = ms.QLinearMul(a, s, o, b, t, p, t, o)",
		"y = ms.QLinearSigmoid(a, s, o, u, none)", "y = ms.QLinearLeakyRelu(a, s, o, t, p) alpha=0.2",
		"y = ms.QLinearConcat(t, p, a, s, o, b, t, p) axis=1", "y = ms.QLinearWhere(c, a, s, o, b, t, p, t, o)",
		"y = ms.QLinearSoftmax(a, s, o, u, none) axis=1 opset=13", "y = ms.QLinearSoftmax(a, s, o, u, none) axis=2 opset=11",
		"y = ms.QLinearGlobalAveragePool(a, s, o, t, p) channels_last=1",
		"y = ms.QLinearAveragePool(a, s, o, t, p) kernel_shape=[2, 2] pads=[1, 0, 0, 1]",
		"y = ms.NhwcMaxPool(a) kernel_shape=[2, 2]",
		scatteredBytes("k int8[3, 4, 2, 2]", 48, -60, 60)+`const ks float32[3] 0.01 0.002 0.005
			const kz int8[3] 0 0 0
			const bias int32[3] 100 -2000 7
			y = QLinearConv(a, s, o, k, ks, kz, t, p, bias) pads=[1, 0, 0, 1]`,
	)
	cases = append(cases, contribCases(scatteredBytes("w int8[8, 12]", 96, -60, 60)+scatteredBytes("wz int8[12]", 12, -3, 3)+`input x float32[3, 8]
		const ws float32[12] .01 .02 .03 .01 .02 .03 .01 .02 .03 .01 .02 .04
		const bias float32[12]
		const t float32[] 0.1
		const none int8[] 0
		a, s, o = DynamicQuantizeLinear(x)`,
		"y = ms.DynamicQuantizeMatMul(x, w, ws, wz, bias)",
		"y = ms.MatMulIntegerToFloat(a, w, s, ws, o, wz, bias)",
		scatteredBytes("c int32[12]", 12, -900, 900)+"y = ms.QGemm(a, s, o, w, ws, wz, c) alpha=0.5",
		"y = ms.QGemm(a, s, o, w, ws, wz, _, t, o)",
		"const axis int64[1] 0\nrows = Unsqueeze(a, axis)\nconst small float32[] 0.01\ny = ms.QAttention(rows, w, bias, s, small, _, o, none) num_heads=2",
	)...)
	lstm := contribCase(scatteredBytes("w int8[2, 5, 12]", 120, -60, 60) + scatteredBytes("r int8[2, 3, 12]", 72, -60, 60) + `input x float32[4, 2, 5]
		const b float32[2, 24]
		const s float32[2] 0.01 0.02
		const z int8[2] 0 0
		y = ms.DynamicQuantizeLSTM(x, w, r, b, _, _, _, _, s, z, s, z) hidden_size=3 direction="bidirectional"`)
	lstm.Tolerance = testfolder.Tolerance{Rtol: 1e-4, Atol: 1e-4}
	return append(cases, lstm)
}

func blockQuantizedCases() []reference.Case {
	cases := contribCases(scatteredBytes("w uint8[5, 3, 8]", 120, 0, 256)+"const s float32[15]\nconst bias float32[5]\ninput x float32[2, 3, 40]",
		"y = ms.MatMulNBits(x, w, s) K=40 N=5 block_size=16",
		scatteredBytes("z uint8[10]", 10, 0, 256)+"y = ms.MatMulNBits(x, w, s, z, _, bias) K=40 N=5 block_size=16",
		"const real float32[15]\ny = ms.MatMulNBits(x, w, s, real) K=40 N=5 block_size=16",
		scatteredBytes("order int32[40]", 40, 0, 3)+"y = ms.MatMulNBits(x, w, s, _, order) K=40 N=5 block_size=16",
		scatteredBytes("two uint8[5, 3, 4]", 60, 0, 256)+"y = ms.MatMulNBits(x, two, s) K=40 N=5 block_size=16 bits=2",
	)
	return append(cases, contribCases("input ids int64[2, 3]\nconst s float32[5, 2]",
		scatteredBytes("signed int4[5, 32]", 160, -8, 8)+"y = ms.GatherBlockQuantized(signed, ids, s) block_size=16",
		scatteredBytes("unsigned uint4[5, 32]", 160, 0, 16)+"y = ms.GatherBlockQuantized(unsigned, ids, s) block_size=16",
		scatteredBytes("w uint4[5, 24]", 120, 0, 16)+scatteredBytes("z uint4[5, 2]", 10, 0, 16)+"y = ms.GatherBlockQuantized(w, ids, s, z) block_size=16",
		scatteredBytes("packed uint8[5, 16]", 80, 0, 256)+"y = ms.GatherBlockQuantized(packed, ids, s) block_size=16",
		scatteredBytes("packed uint8[5, 16]", 80, 0, 256)+scatteredBytes("z uint8[5, 1]", 5, 0, 256)+"y = ms.GatherBlockQuantized(packed, ids, s, z) block_size=16",
		scatteredBytes("bytes uint8[5, 32]", 160, 0, 256)+"y = ms.GatherBlockQuantized(bytes, ids, s) block_size=16 bits=8",
	)...)
}

func TestNetworkOperatorsMatchONNXRuntime(t *testing.T) {
	var cases []reference.Case
	for _, family := range []func() []reference.Case{
		convolutionCases, resizeCases, samplingCases, normCases, fusedCases, contribAttentionCases, contribQuantizedCases, blockQuantizedCases,
	} {
		cases = append(cases, family()...)
	}
	reference.Compare(t, cases)
}
