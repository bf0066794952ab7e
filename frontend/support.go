package frontend

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// MaxOpset is the newest version of ai.onnx whose meanings are known.
const MaxOpset = 28

// newestOpsets gives, for each domain of the operator table, the last version whose meanings are known.
var newestOpsets = map[string]int{"": MaxOpset, "ai.onnx.ml": 5, "com.microsoft": 1}

const (
	reasonTraining = "it is for training; export the model for inference"
	reasonOriginal = "bring the original model, from before ONNX Runtime converted it"
	reasonSearch   = "it is a whole generation loop around the graphs in its attributes; save each of those as a model " +
		"(docs/from-onnxruntime.md shows how), compile the decoder with --state for its cache, and choose each token in Go"
	reasonSharedCache = "it serves ONNX Runtime's beam search; export the decoder with a plain past and present"
)

// refusedOperators gives the reasons for operators that are left out on purpose.
var refusedOperators = map[string]string{
	"ImageDecoder": "it decodes image files; export the model without it, and pass pixels that Go's image package has decoded",
	"EPContext":    "it holds an engine precompiled for TensorRT, QNN or the like; " + reasonOriginal,

	"BeamSearch":        reasonSearch,
	"GreedySearch":      reasonSearch,
	"Sampling":          reasonSearch,
	"WhisperBeamSearch": reasonSearch,

	"DecoderMaskedMultiHeadAttention": reasonSharedCache,
	"DecoderMaskedSelfAttention":      reasonSharedCache,
}

// refusedDomains is refusedOperators for whole domains.
var refusedDomains = map[string]string{
	"ai.onnx.preview":          "it is a preview, whose meaning may still change",
	"ai.onnx.preview.training": reasonTraining,
	"ai.onnx.training":         reasonTraining,
	"com.microsoft.nchwc":      "it is laid out for one processor; " + reasonOriginal,
	"com.ms.internal.nhwc":     "it is laid out for one processor; " + reasonOriginal,
}

// Unsupported is an operator that keeps a model from compiling.
type Unsupported struct {
	Domain, OpType string
	Reason         string // empty if it is simply not in the operator table
	Count          int
	First          *onnx.Node
}

// UnsupportedError lists every operator of a model that cannot be compiled, in order of first use.
type UnsupportedError struct{ Operators []Unsupported }

func (e *UnsupportedError) Error() string {
	lines := []string{"1 operator is not supported:"}
	if len(e.Operators) > 1 {
		lines[0] = fmt.Sprintf("%d operators are not supported:", len(e.Operators))
	}
	for _, op := range e.Operators {
		line := fmt.Sprintf("  %s, in %v", escaped(OperatorName(op.First)), op.First)
		if op.Count > 1 {
			line += fmt.Sprintf(" and %d more", op.Count-1)
		}
		if op.Reason != "" {
			line += ": " + op.Reason
		}
		lines = append(lines, line)
	}
	if slices.ContainsFunc(e.Operators, func(op Unsupported) bool { return op.Reason == "" }) {
		lines = append(lines, "export the model with standard operators, or keep only the part before these with --output")
	}
	if first := e.Operators[0].First; !holdsGraphs(first) {
		lines = append(lines, customAdvice(first))
	}
	return strings.Join(lines, "\n")
}

// holdsGraphs reports whether a node has attributes that a custom operator cannot be given.
func holdsGraphs(n *onnx.Node) bool {
	return slices.ContainsFunc(n.Attrs, func(a *onnx.Attr) bool { return a.Graph != nil })
}

// customAdvice shows the flag that would make a node's operator a custom one.
func customAdvice(n *onnx.Node) string {
	outputs := slices.Repeat([]string{"in0"}, max(len(n.Outputs), 1))
	flag := strings.ReplaceAll(escaped(OperatorName(n)), "'", `'\''`) + "=" + strings.Join(outputs, ",")
	return "to write an operator as a Go function, declare its outputs: --custom-op '" + flag +
		"' if they are like its first input, or with types and sizes such as int64[in0.0,?]"
}

// checkSupport checks the opsets and operators that g and its subgraphs use.
func checkSupport(g *onnx.Graph, custom customOperators) error {
	var missing []Unsupported
	index := map[[2]string]int{}
	for n := range g.AllNodes() {
		if custom[OperatorName(n)] != nil {
			continue
		}
		if err := checkOpset(n); err != nil {
			return err
		}
		reason, ok := supports(n)
		if ok {
			continue
		}
		key := [2]string{n.Domain, n.OpType}
		if _, seen := index[key]; !seen {
			index[key] = len(missing)
			missing = append(missing, Unsupported{Domain: n.Domain, OpType: n.OpType, Reason: reason, First: n})
		}
		missing[index[key]].Count++
	}
	if len(missing) > 0 {
		return &UnsupportedError{missing}
	}
	return nil
}

func domainName(domain string) string {
	if domain == "" {
		return "ai.onnx"
	}
	return domain
}

func checkOpset(n *onnx.Node) error {
	newest, known := newestOpsets[n.Domain]
	switch {
	case known && n.Opset > newest:
		return fmt.Errorf("the model uses opset %d of %s, and the newest that onnxc knows is %d; export it with an earlier opset, or update onnxc",
			n.Opset, domainName(n.Domain), newest)
	case n.Domain == "" && n.Opset < 1:
		return errors.New("the model does not say which opset of ai.onnx it uses; export it again")
	}
	return nil
}

// Supports reports whether the operator table has the node's operator at its opset.
func Supports(n *onnx.Node) bool {
	_, ok := supports(n)
	return ok && checkOpset(n) == nil
}

func supports(n *onnx.Node) (reason string, ok bool) {
	op, found := findOperator(nil, n.Domain, n.OpType)
	_, standard := newestOpsets[n.Domain]
	switch {
	case found && n.Domain == "" && n.Opset < op.Since:
		return fmt.Sprintf("it exists from opset %d on, and the model uses opset %d", op.Since, n.Opset), false
	case found:
		return "", true
	case standard:
		return refusedOperators[n.OpType], false
	}
	return refusedDomains[n.Domain], false
}
