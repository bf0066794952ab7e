package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

const opsConfigAdvice = "# A runtime built from this list must run at ORT_DISABLE_ALL. To optimise, have a full runtime save the model " +
	"(optimized_model_filepath), and list and deploy that file: each level of its optimiser adds operators."

const lossOperators = "Cast Div Equal Gather GatherElements Mul Neg ReduceMean ReduceSum Slice Squeeze Sub Unsqueeze Where"

// Where ONNX Runtime has no kernel for a standard function, it runs the function's body, whatever
// its level of optimisation. spelledOut gives the bodies' operators for functions that have no
// kernel at all, and spelledOutUnlessFloat32 for those whose kernel lacks other floats.
var (
	spelledOut = map[string]string{
		"Bernoulli":                 "Cast Greater RandomUniformLike",
		"CastLike":                  "Cast",
		"CenterCropPad":             "Add Concat Div Gather Max Pad Shape Slice Sub",
		"GroupNormalization":        "Add Cast Concat Div Mul ReduceMean Reshape Shape Sqrt Sub",
		"HardSwish":                 "HardSigmoid Mul",
		"Mish":                      "Mul Softplus Tanh",
		"NegativeLogLikelihoodLoss": lossOperators,
		"SequenceMap":               "Identity Loop SequenceAt SequenceEmpty SequenceInsert SequenceLength",
		"SoftmaxCrossEntropyLoss":   "Identity LogSoftmax Reshape Shape Transpose " + lossOperators,
		"SwiGLU":                    "Mul Swish",
		"Swish":                     "Cast Mul Sigmoid",
	}
	spelledOutUnlessFloat32 = map[string]string{
		"AffineGrid":      "Add Concat ConstantOfShape Div Equal Expand GatherElements Identity If MatMul Mul Range Reshape Shape Size Slice Split Squeeze Sub Transpose Unsqueeze",
		"Attention":       "Add And Concat ConstantOfShape Div Equal Expand Gather Identity Less MatMul Mod Mul Not Pad Range Reshape Shape Softmax Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where",
		"Clip":            "Identity Less Where",
		"Gelu":            "Div Erf Mul Pow Sqrt Sum Tanh",
		"GreaterOrEqual":  "Equal Greater Or",
		"LeakyRelu":       "Less Mul Where",
		"LessOrEqual":     "Equal Less Or",
		"LogSoftmax":      "Exp Log ReduceMax ReduceSum Sub",
		"PRelu":           "Less Mul Where",
		"ReduceL1":        "Abs ReduceSum",
		"ReduceL2":        "Mul ReduceSum Sqrt",
		"ReduceLogSum":    "Log ReduceSum",
		"ReduceLogSumExp": "Exp Log ReduceSum",
		"ReduceSumSquare": "Mul ReduceSum",
		"Softmax":         "Div Exp ReduceMax ReduceSum Sub",
	}
)

// RuntimeOperators lists those that ONNX Runtime needs, with its optimiser off, for a model whose functions are inlined.
func RuntimeOperators(m *onnx.Model) []Operator {
	operators, otherFloats := Operators(m), hasOtherFloats(m.Graph)
	need := func(opset int, names string) {
		for _, name := range strings.Fields(names) {
			op := Operator{Domain: "ai.onnx", Name: name, Opset: opset}
			if !slices.Contains(operators, op) {
				operators = append(operators, op)
			}
		}
	}
	if otherFloats && m.Opsets[""] > 0 { // it converts around an operator that lacks a kernel for them
		need(m.Opsets[""], "Cast")
	}
	for i := 0; i < len(operators); i++ { // a body may hold functions too
		op := operators[i]
		if op.Domain != "ai.onnx" {
			continue
		}
		need(op.Opset, spelledOut[op.Name])
		if otherFloats {
			need(op.Opset, spelledOutUnlessFloat32[op.Name])
		}
	}
	return operators
}

// hasOtherFloats reports whether a graph takes, holds or converts to floats that are not float32.
func hasOtherFloats(root *onnx.Graph) bool {
	var elems []ir.DType
	for g := range root.Graphs() {
		for _, input := range g.Inputs {
			for t := input.Type; t != nil; t = t.Inner {
				elems = append(elems, t.Elem)
			}
		}
		for _, init := range g.Initializers {
			elems = append(elems, init.Tensor.Elem)
		}
		for _, n := range g.Nodes {
			for _, a := range n.Attrs {
				if a.Tensor != nil {
					elems = append(elems, a.Tensor.Elem)
				} else if a.Name == "to" || a.Name == "dtype" {
					elems = append(elems, ir.DType(a.Int))
				}
			}
		}
	}
	return slices.ContainsFunc(elems, func(elem ir.DType) bool { return elem.IsFloat() && elem != ir.Float32 })
}

var configName = regexp.MustCompile(`^[\w.:-]+$`)

// OpsConfig returns ONNX Runtime's required_operators.config for the operators of some models.
func OpsConfig(operators []Operator) (string, error) {
	var text strings.Builder
	text.WriteString(opsConfigAdvice)
	var last Operator
	for _, op := range slices.SortedFunc(slices.Values(operators), compareOperators) {
		switch {
		case !configName.MatchString(op.Domain) || !configName.MatchString(op.Name):
			return "", fmt.Errorf("operator %q has characters that the file's format cannot hold", op.FullName())
		case op.Domain != last.Domain || op.Opset != last.Opset:
			fmt.Fprintf(&text, "\n%s;%d;%s", op.Domain, op.Opset, op.Name)
		case op.Name != last.Name:
			text.WriteString("," + op.Name)
		}
		last = op
	}
	return text.String() + "\n", nil
}
