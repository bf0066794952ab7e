package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
)

func causalAttentionCases() []reference.Case {
	return contribCases(`input q float32[2, 3, 8]
		input one float32[2, 1, 8]
		input k float32[2, 5, 8]
		input v float32[2, 5, 8]
		input few float32[2, 2, 8]
		input pk float32[2, 2, 2, 4]
		input pv float32[2, 2, 2, 4]
		input split float32[2, 2, 6, 4]`,
		"y = ms.MultiHeadAttention(q, k, v) num_heads=2 unidirectional=1",
		"y = ms.MultiHeadAttention(one, k, v) num_heads=2 unidirectional=1",
		"y = ms.MultiHeadAttention(q, few, few) num_heads=2 unidirectional=1",
		"y = ms.MultiHeadAttention(q, split, split) num_heads=2 unidirectional=1",
		"output nk\noutput nv\ny, nk, nv = ms.MultiHeadAttention(q, k, v, _, _, _, pk, pv) num_heads=2 unidirectional=1",
		"const left int32[2, 3] 0 0 1 0 1 1\ny = ms.MultiHeadAttention(q, q, q, _, left) num_heads=2 unidirectional=1 mask_filter_value=-30.0",
	)
}

func linearAttentionCases() (cases []reference.Case) {
	for _, heads := range [][3]int{{2, 2, 4}, {1, 2, 4}, {4, 2, 4}, {4, 1, 2}, {2, 4, 4}} {
		cases = append(cases, contribCases(fmt.Sprintf(`input q float32[2, 3, %d]
			const k float32[2, 3, %d]
			input v float32[2, 3, %d]
			input past float32[2, %[4]d, 4, 6]
			const g float32[2, 3, %[4]d]
			const beta float32[2, 3, %[4]d]
			output present`, 4*heads[0], 4*heads[1], 6*heads[2], heads[2]),
			fmt.Sprintf("y, present = ms.LinearAttention(q, k, v, past, g, beta) q_num_heads=%d kv_num_heads=%d", heads[0], heads[2]),
			fmt.Sprintf(`y, present = ms.LinearAttention(q, k, v, _, g, beta) q_num_heads=%d kv_num_heads=%d update_rule="linear"`, heads[0], heads[2]),
		)...)
	}
	return cases
}

// smallScales declares a constant of this many different scales.
func smallScales(declaration string, count int, unit float64) string {
	for i := range count {
		declaration += fmt.Sprint(" ", unit*float64(3+i%7))
	}
	return "const " + declaration + "\n"
}

func expertCases() []reference.Case {
	const tokens = "input x float32[n, 32]\ninput r float32[n, 5]\nconst b1 float32[5, 64]\nconst b2 float32[5, 32]\n"
	const swiglu = `activation_type="swiglu" swiglu_fusion=1 `
	cases := contribCases(tokens+"const w1 float32[5, 64, 32]\nconst w2 float32[5, 32, 64]\nconst narrow float32[5, 32, 32]",
		"y = ms.MoE(x, r, w1, b1, w2, b2) k=2",
		`y = ms.MoE(x, r, w1, _, w2) k=1 activation_type="silu"`,
		`y = ms.MoE(x, r, w1, b1, w2) k=3 activation_type="gelu" normalize_routing_weights=1`,
		`y = ms.MoE(x, r, w1, b1, w2) k=5 activation_type="identity"`,
		"y = ms.MoE(x, r, w1, b1, narrow, b2) k=2 "+swiglu+"activation_alpha=1.702 activation_beta=1.0 swiglu_limit=2.0",
	)
	for _, bits := range []int{4, 8} {
		bytes, unit := 4*bits, 0.1/float64(int(1)<<bits)
		weights := tokens + scatteredBytes(fmt.Sprintf("w1 uint8[5, 64, %d]", bytes), 320*bytes, 0, 256) +
			scatteredBytes(fmt.Sprintf("w2 uint8[5, 32, %d]", bytes), 160*bytes, 0, 256)
		attributes := fmt.Sprintf("k=2 expert_weight_bits=%d normalize_routing_weights=1 ", bits) + swiglu
		cases = append(cases, contribCases(weights+smallScales("s1 float32[5, 64]", 320, unit)+smallScales("s2 float32[5, 32]", 160, unit),
			"y = ms.QMoE(x, r, w1, s1, b1, w2, s2, b2) "+attributes+"swiglu_limit=1.5",
			"y = ms.QMoE(x, r, w1, s1, b1, w2, s2, b2) "+strings.Replace(attributes, "weights=1", "weights=0", 1),
			scatteredBytes(fmt.Sprintf("z1 uint8[5, %d]", 8*bits), 40*bits, 0, 256)+scatteredBytes(fmt.Sprintf("z2 uint8[5, %d]", 4*bits), 20*bits, 0, 256)+
				"y = ms.QMoE(x, r, w1, s1, _, w2, s2, _, _, _, _, z1, z2) "+attributes,
			"shares = Sigmoid(r)\ny = ms.QMoE(x, r, w1, s1, _, w2, s2, _, _, _, _, _, _, _, shares) "+attributes,
		)...)
		zeros := (2*bits + 7) / 8
		cases = append(cases, contribCases(weights+smallScales("s1 float32[5, 64, 2]", 640, unit)+smallScales("s2 float32[5, 32, 2]", 320, unit),
			"y = ms.QMoE(x, r, w1, s1, _, w2, s2) block_size=16 "+attributes,
			scatteredBytes(fmt.Sprintf("z1 uint8[5, 64, %d]", zeros), 320*zeros, 0, 256)+scatteredBytes(fmt.Sprintf("z2 uint8[5, 32, %d]", zeros), 160*zeros, 0, 256)+
				"y = ms.QMoE(x, r, w1, s1, _, w2, s2, _, _, _, _, z1, z2) block_size=16 "+attributes,
		)...)
	}
	for i := range cases {
		cases[i].Sizes = []map[string]int{{"n": 1}, {"n": 19}}
		cases[i].Tolerance.RelativeL2 = 1e-5
	}
	return cases
}

func codebookCases() []reference.Case {
	return contribCases(scatteredBytes("w uint8[53]", 53, 0, 256)+"const most float32[7]\ninput x float32[2, 3, 21]",
		"y = ms.MatMulBnb4(x, w, most) K=21 N=5 block_size=16 quant_type=0",
		"y = ms.MatMulBnb4(x, w, most) K=21 N=5 block_size=16 quant_type=1",
	)
}

func TestLanguageModelOperatorsMatchONNXRuntime(t *testing.T) {
	var cases []reference.Case
	for _, family := range []func() []reference.Case{causalAttentionCases, linearAttentionCases, expertCases, codebookCases} {
		cases = append(cases, family()...)
	}
	reference.Compare(t, cases)
}
