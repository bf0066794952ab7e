package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/ir"
)

// instance is a case at one size.
type instance struct {
	size     int
	model    *onnx.Model
	operands []operand // the inputs
	random   *rand.Rand
}

// operand describes an input or a constant.
type operand struct {
	name, values string
	elem, key    ir.DType
	isMap        bool
	shape        []int
}

var (
	operandSyntax = regexp.MustCompile(`([(,] ?)(#?)(?:(\w+):)?([a-z]\w+)\[([\w,]*)\](?:<([^>]*)>)?`)
	outputNames   = regexp.MustCompile(`^[\w, ]+ = `)
)

// at returns the case's model for a size, which its inputs leave open if dynamic.
func (c operatorCase) at(size int, dynamic bool) (*instance, error) {
	in := &instance{size: size, random: rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(c.name()))), uint64(size)))}
	var text strings.Builder
	parsed, err := template.New(c.name()).Funcs(attributeLists(in.random)).Parse(domainNames.Replace(c.statements))
	if err != nil {
		return nil, err
	}
	if err := parsed.Execute(&text, size); err != nil {
		return nil, err
	}
	var graph onnx.Graph
	statements := operandSyntax.ReplaceAllStringFunc(text.String(), func(match string) string {
		parts := operandSyntax.FindStringSubmatch(match)
		return parts[1] + in.declare(&graph, parts[2:], dynamic)
	})
	in.model = onnxtext.Parse("opset 21\nopset ai.onnx.ml 3\nopset com.microsoft 1\n" + withOutputs(statements))
	in.model.IRVersion, in.model.Graph.Inputs, in.model.Graph.Initializers = 10, graph.Inputs, graph.Initializers
	return in, nil
}

// withOutputs puts statements on lines of their own, and declares the results of the last as outputs.
// Within a subgraph, a statement ends in a semicolon and no space.
func withOutputs(statements string) string {
	lines := strings.Split(statements, "; ")
	last := &lines[len(lines)-1]
	if !outputNames.MatchString(*last) {
		*last = "y = " + *last
	}
	names, _, _ := strings.Cut(*last, " = ")
	for name := range strings.SplitSeq(names, ", ") {
		lines = append(lines, "output "+name)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), ";", "\n")
}

// declare adds an operand to a graph, from the parts that operandSyntax finds, and returns its name.
func (in *instance) declare(graph *onnx.Graph, parts []string, dynamic bool) string {
	isConstant, key, elem, sizes := parts[0] != "", parts[1], parts[2], parts[3]
	o := operand{name: fmt.Sprint("operand", len(graph.Inputs)+len(graph.Initializers)), values: parts[4]}
	o.elem, _ = ir.ParseDType(elem)
	declared := &onnx.Type{Elem: o.elem, HasShape: true}
	for _, text := range strings.FieldsFunc(sizes, func(r rune) bool { return r == ',' }) {
		size, err := strconv.Atoi(text)
		if err != nil {
			size = in.size
		}
		axis := onnx.Dim{Size: int64(size)}
		if err != nil && dynamic {
			axis = onnx.Dim{Size: -1, Name: text}
		}
		o.shape, declared.Shape = append(o.shape, size), append(declared.Shape, axis)
	}
	if isConstant {
		graph.Initializers = append(graph.Initializers, &onnx.Initializer{Name: o.name, Tensor: o.tensor(in.random)})
		return o.name
	}
	if key != "" {
		o.key, o.isMap = ir.ParseDType(key)
		declared = &onnx.Type{Kind: onnx.KindMap, Key: o.key, Inner: &onnx.Type{Elem: o.elem, HasShape: true}}
	}
	in.operands, graph.Inputs = append(in.operands, o), append(graph.Inputs, &onnx.ValueInfo{Name: o.name, Type: declared})
	return o.name
}

func (o operand) tensor(random *rand.Rand) *ir.Tensor {
	t := ir.NewTensor(o.elem, slices.Clone(o.shape)...)
	fill(t, o.values, random)
	return t
}

// writeInputs makes the inputs, and writes them to a folder as a data set.
func (in *instance) writeInputs(dir string) (map[string]onnx.Value, error) {
	inputs, failures := map[string]onnx.Value{}, []error{os.MkdirAll(dir, 0o777)}
	write := func(role string, i int, t *ir.Tensor) {
		data, err := onnx.MarshalTensor(in.operands[i].name, t)
		failures = append(failures, err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s_%d.pb", role, i)), data, 0o666))
	}
	for i, o := range in.operands {
		v := onnx.Value{Tensor: o.tensor(in.random)}
		write("input", i, v.Tensor)
		if o.isMap {
			v.Kind, v.Keys = onnx.KindMap, operand{elem: o.key, shape: o.shape, values: "counting"}.tensor(in.random)
			write("keys", i, v.Keys)
		}
		inputs[o.name] = v
	}
	return inputs, errors.Join(failures...)
}
