package pipeline_test

import (
	"testing"

	"github.com/onnxc/onnxc/ir"
)

func TestQuantisedActivationsStayBytes(t *testing.T) {
	for _, elem := range []string{"uint8", "int8"} {
		p := optimisedAlike(t, `input x float32[1, 16, 20, 20]
			const f float32[32, 16, 3, 3]
			const scale float32[] 0.013
			const zero `+elem+`[] 5
			const none int8[] 0
			q = QuantizeLinear(x, scale, zero)
			d = DequantizeLinear(q, scale, zero)
			p = MaxPool(d) kernel_shape=[3, 3] strides=[2, 2] pads=[1, 1, 1, 1]
			pq = QuantizeLinear(p, scale, zero)
			pd = DequantizeLinear(pq, scale, zero)
			wq = QuantizeLinear(f, scale, none)
			w = DequantizeLinear(wq, scale, none)
			y = Conv(pd, w) pads=[1, 1, 1, 1]
			output y`)
		for _, n := range nodesOf[*ir.Map](p) {
			if n.Output().Rank() > 1 && n.Output().Count().Nominal() > 32 && n.Output().Elem != ir.Uint8 && n.Output() != p.Body.Results[0] {
				t.Errorf("with %s, a step gives %v:\n%s", elem, n.Output().Type, p)
			}
		}
	}
}
