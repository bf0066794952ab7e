package frontend

import "github.com/onnxc/onnxc/ir"

var mathOperators = []operator{
	{"Add", 1, binary(ir.Add)},
}

func binary(fn ir.Fn) func(*node) {
	return func(n *node) { n.out(n.Apply(fn, n.in(0), n.in(1))) }
}
