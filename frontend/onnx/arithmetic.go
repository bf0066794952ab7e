package onnx

import "github.com/onnxc/onnxc/ir"

// Arithmetic is the gelu.Graph of a model's values.
type Arithmetic struct {
	Producer  func(value string) *Node // or nil
	Constants map[string]*ir.Tensor
}

var arity = map[ir.Fn]int{ir.Add: 2, ir.Mul: 2, ir.Div: 2, ir.Pow: 2, ir.Erf: 1, ir.Tanh: 1}

// Apply returns the function of the node that makes a value, if that broadcasts as NumPy does, and its inputs.
func (a Arithmetic) Apply(name string) (ir.Fn, []string) {
	n := a.Producer(name)
	if n == nil || n.Domain != "" || len(n.Attrs) > 0 || len(n.Inputs) == 0 || len(n.Inputs) != arity[ir.Fn(n.OpType)] {
		return "", nil
	}
	return ir.Fn(n.OpType), n.Inputs
}

// Number returns the value of a constant that is one number.
func (a Arithmetic) Number(name string) (float64, bool) {
	if t := a.Constants[name]; t != nil && t.Len() == 1 && t.Elem.IsNumber() {
		return t.Float(0), true
	}
	return 0, false
}
