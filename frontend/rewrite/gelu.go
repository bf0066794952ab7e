package rewrite

import (
	"slices"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/gelu"
)

// fuseGelu replaces a GELU that is spelled out by the operator.
func fuseGelu(e *editor, n *onnx.Node) bool {
	if e.opset < 20 || !is(n, "Mul", "Div", "Add") {
		return false
	}
	producer := func(name string) *onnx.Node {
		if name == n.Outputs[0] { // the editor has yet to keep n
			return n
		}
		return e.from(name, "Add", "Mul", "Div", "Pow", "Erf", "Tanh")
	}
	match, ok := gelu.Find(onnx.Arithmetic{Producer: producer, Constants: e.constants}, n.Outputs[0])
	if !ok || e.onlyFrom(match.Gate, "Erf", "Tanh") == nil {
		return false
	}
	x, _ := e.typeOf(match.X)
	raisesRank := slices.ContainsFunc(match.Numbers, func(name string) bool { return len(e.constants[name].Shape) > x.Rank() })
	const fiveDigits = 2e-5 // as constants are often written
	// ONNX Runtime has no float64 Gelu.
	if elem := e.constants[match.Numbers[0]].Elem; raisesRank || elem.Storage() != ir.Float32 || !elem.IsNarrow() && match.Error > fiveDigits {
		return false
	}
	if match.Tanh {
		return e.replace(n, "Gelu", []string{match.X}, onnx.TextAttr("approximate", "tanh"))
	}
	return e.replace(n, "Gelu", []string{match.X})
}
