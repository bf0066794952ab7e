package quantize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// formatKey names the format in a result's metadata_props.
const formatKey = "onnxc.quantize"

var integerOperators = []string{
	"ConvInteger", "MatMulInteger", "DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "MatMulIntegerToFloat",
	"MatMulNBits", "MatMulBnb4", "GatherBlockQuantized", "QAttention", "QGemm", "QMoE", "QEmbedLayerNormalization",
}

// checkNotQuantized refuses a model that would be rounded twice. Bytes at a port do not count,
// nor does float16 on the way to fewer bits.
func checkNotQuantized(m *onnx.Model, to Format) error {
	for _, property := range m.Metadata {
		if property.Key == formatKey && (Format(property.Value) != Float16 || to == Float16) {
			return fmt.Errorf("the model is already quantised, to %q; start from the float32 model", property.Value)
		}
	}
	stored := map[string]bool{}
	for g := range m.Graph.Graphs() {
		for _, init := range g.Initializers {
			stored[init.Name] = true
		}
	}
	nodes := slices.Collect(m.Graph.AllNodes())
	for _, f := range m.Functions {
		nodes = slices.AppendSeq(nodes, f.Body().AllNodes())
	}
	for _, n := range nodes {
		if len(n.Outputs) > 0 && (n.OpType == "Constant" || n.OpType == "QuantizeLinear") {
			stored[n.Outputs[0]] = true
		}
		if slices.Contains(integerOperators, n.OpType) || strings.HasPrefix(n.OpType, "QLinear") || n.OpType == "DequantizeLinear" && stored[n.Input(0)] {
			return fmt.Errorf("the model is already quantised, as %v shows; start from the float32 model", n)
		}
	}
	return nil
}

// narrowWeights returns a matrix that is stored in 16 bits or fewer, or "".
func narrowWeights(root *onnx.Graph) (name string, elem ir.DType) {
	for g := range root.Graphs() {
		for _, init := range g.Initializers {
			if t := init.Tensor; t.Elem.IsNumber() && t.Elem.Bits() <= 16 && len(t.Shape) >= 2 {
				return init.Name, t.Elem
			}
		}
	}
	return "", ir.Invalid
}
