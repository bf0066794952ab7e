// Package randomgraph makes random valid ONNX graphs, with inputs, the results that they must
// give, and how far rounding may move those. It serves differential tests.
package randomgraph

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/ir"
)

// Sets is the number of data sets of a case. Dynamic sizes differ between them.
const Sets = 2

const opset = 21

// Value is a tensor of a graph, with its contents in each data set.
type Value struct {
	Name    string
	Tensors [Sets]*ir.Tensor
	// Tolerance is how far a right result may be from each element.
	Tolerance float64

	slack       float64 // an estimate of the rounding error so far
	constant    bool
	unspecified bool       // some elements have no one right value, so it is never an output
	declared    []onnx.Dim // if it is an input
}

// Case is a graph whose every node has been evaluated by itself, with static shapes.
type Case struct {
	Name            string
	Inputs, Outputs []*Value

	nodes  []*onnx.Node
	values map[string]*Value
}

func (v *Value) elem() ir.DType { return v.Tensors[0].Elem }

func (v *Value) rank() int { return len(v.Tensors[0].Shape) }

func (v *Value) isEmpty() bool {
	return slices.ContainsFunc(v.Tensors[:], func(t *ir.Tensor) bool { return t.Len() == 0 })
}

// extent is a size in each data set.
type extent [Sets]int

func fixed(size int) (e extent) {
	for set := range e {
		e[set] = size
	}
	return e
}

func (e extent) isFixed() bool { return e == fixed(e[0]) }

func (e extent) least() int { return slices.Min(e[:]) }

func (v *Value) shape() []extent {
	shape := make([]extent, v.rank())
	for set, t := range v.Tensors {
		for axis, size := range t.Shape {
			shape[axis][set] = size
		}
	}
	return shape
}

// declaration gives an input its declared shape, and any other value one that fits all data sets.
func (v *Value) declaration() *onnx.ValueInfo {
	t := &onnx.Type{Elem: v.elem(), HasShape: true, Shape: v.declared}
	for _, e := range v.shape()[len(v.declared):] {
		if !e.isFixed() {
			e[0] = -1
		}
		t.Shape = append(t.Shape, onnx.Dim{Size: int64(e[0])})
	}
	return &onnx.ValueInfo{Name: v.Name, Type: t}
}

func newModel(g *onnx.Graph) *onnx.Model {
	g.Name = "random"
	return &onnx.Model{IRVersion: 10, Opsets: map[string]int{"": opset, contribDomain: 1}, Graph: g}
}

// Model returns the case as a model, which shares its nodes.
func (c *Case) Model() *onnx.Model {
	g := &onnx.Graph{Nodes: c.nodes}
	for _, v := range c.Inputs {
		g.Inputs = append(g.Inputs, v.declaration())
	}
	for _, v := range c.Outputs {
		g.Outputs = append(g.Outputs, &onnx.ValueInfo{Name: v.Name, Type: &onnx.Type{Elem: v.elem()}})
	}
	for _, name := range g.Captures() {
		g.Initializers = append(g.Initializers, &onnx.Initializer{Name: name, Tensor: c.values[name].Tensors[0]})
	}
	return newModel(g)
}

// Feed returns the inputs of a data set.
func (c *Case) Feed(set int) []*ir.Tensor { return tensorsOf(c.Inputs, set) }

func tensorsOf(values []*Value, set int) []*ir.Tensor {
	tensors := make([]*ir.Tensor, len(values))
	for i, v := range values {
		tensors[i] = v.Tensors[set]
	}
	return tensors
}

// Check compares outputs with those that a data set must give.
func (c *Case) Check(set int, outputs []*ir.Tensor) error {
	for i, v := range c.Outputs {
		if err := (testfolder.Tolerance{Atol: v.Tolerance}).CompareTensors(outputs[i], v.Tensors[set]); err != nil {
			return fmt.Errorf("data set %d, output %s: %w", set, v.Name, err)
		}
	}
	return nil
}

// Merge returns one case that holds several, with their inputs and outputs in order.
func Merge(name string, cases []*Case) *Case {
	merged := &Case{Name: name, values: map[string]*Value{}}
	for _, c := range cases {
		merged.Inputs, merged.Outputs = append(merged.Inputs, c.Inputs...), append(merged.Outputs, c.Outputs...)
		merged.nodes = append(merged.nodes, c.nodes...)
		maps.Copy(merged.values, c.values)
	}
	return merged
}

// Save writes the case as a test folder.
func (c *Case) Save(dir string) error {
	var err error
	write := func(path string, marshal func() ([]byte, error)) {
		var data []byte
		if err == nil {
			data, err = marshal()
		}
		path = filepath.Join(dir, path)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o755)
		}
		if err == nil {
			err = os.WriteFile(path, data, 0o644)
		}
	}
	write("model.onnx", func() ([]byte, error) { return onnx.Marshal(c.Model()) })
	for set := range Sets {
		for kind, values := range map[string][]*Value{"input": c.Inputs, "output": c.Outputs} {
			for i, v := range values {
				write(fmt.Sprintf("test_data_set_%d/%s_%d.pb", set, kind, i), func() ([]byte, error) { return onnx.MarshalTensor(v.Name, v.Tensors[set]) })
			}
		}
	}
	tolerance := map[string]float64{"rtol": 0, "atol": 0}
	for _, v := range c.Outputs {
		tolerance["atol"] = max(tolerance["atol"], v.Tolerance)
	}
	write("data.json", func() ([]byte, error) { return json.Marshal(tolerance) })
	return err
}

// Operators lists the case's nodes by operator.
func (c *Case) Operators() []string {
	var ops []string
	for n := range (&onnx.Graph{Nodes: c.nodes}).AllNodes() {
		ops = append(ops, n.OpType)
	}
	return ops
}

// IsNamedIn reports whether a message mentions one of the case's values or nodes.
func (c *Case) IsNamedIn(message string) bool { return strings.Contains(message, c.Name+"_") }

// HasEmptyValue reports whether an operand or result of a node has no elements in some data set.
func (c *Case) HasEmptyValue() bool { return c.has((*Value).isEmpty) }

// HasExtremeValue reports whether one is huge, or holds a NaN, a positive infinity or a denormal.
func (c *Case) HasExtremeValue() bool {
	return c.has(func(v *Value) bool {
		return v.holds(func(x float64) bool {
			return math.IsNaN(x) || x > maxMagnitude || x < -maxMagnitude && !isSpecial(x) || x != 0 && math.Abs(x) < 0x1p-126
		})
	})
}

// holds reports whether some float32 element is of a kind.
func (v *Value) holds(kind func(float64) bool) bool {
	return v.elem() == ir.Float32 && slices.ContainsFunc(v.Tensors[:], func(t *ir.Tensor) bool {
		return slices.ContainsFunc(ir.Data[float32](t), func(x float32) bool { return kind(float64(x)) })
	})
}

func (c *Case) has(kind func(*Value) bool) bool {
	for n := range (&onnx.Graph{Nodes: c.nodes}).AllNodes() {
		if slices.ContainsFunc(c.lookup(slices.Concat(n.Inputs, n.Outputs)), kind) {
			return true
		}
	}
	return false
}
