package ir

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/onnxc/onnxc/ir/dim"
)

// Eval runs the program on the portable kernels, with a tensor for each parameter of its body.
func (p *Program) Eval(inputs []*Tensor) ([]*Tensor, error) {
	if len(inputs) != len(p.Body.Params) {
		return nil, fmt.Errorf("%d inputs given, %d wanted", len(inputs), len(p.Body.Params))
	}
	if p.General != nil {
		e, err := p.General.Program.bindInputs(inputs)
		if err != nil {
			return nil, err
		}
		if e.int(p.General.Unless) == 0 {
			return e.region(p.General.Program.Body, inputs)
		}
	}
	e, err := p.bindInputs(inputs)
	if err != nil {
		return nil, err
	}
	return e.region(p.Body, inputs)
}

// bindInputs checks the inputs, and returns an evaluator that has their sizes.
func (p *Program) bindInputs(inputs []*Tensor) (*evaluator, error) {
	e := newEvaluator()
	for i, param := range p.Body.Params {
		if inputs[i].Elem.Storage() != param.Elem.Storage() || len(inputs[i].Shape) != param.Rank() {
			return nil, fmt.Errorf("input %d is %v%v, want %v", i, inputs[i].Elem, inputs[i].Shape, param.Type)
		}
		for axis, d := range param.Shape {
			if id, ok := d.Symbol(); ok {
				if _, bound := e.symbols[id]; !bound {
					e.symbols[id] = int64(inputs[i].Shape[axis])
				}
			}
		}
	}
	for i, param := range p.Body.Params {
		if want := e.ints(param.Shape); !slices.Equal(inputs[i].Shape, want) {
			return nil, fmt.Errorf("input %d has shape %v, want %v", i, inputs[i].Shape, want)
		}
	}
	return e, nil
}

type evaluator struct {
	symbols map[int]int64
	values  map[*Value]*Tensor
}

func newEvaluator() *evaluator { return &evaluator{map[int]int64{}, map[*Value]*Tensor{}} }

func (e *evaluator) int(d dim.Dim) int {
	return int(d.Eval(func(id int) int64 {
		value, bound := e.symbols[id]
		if !bound {
			panic(fmt.Sprintf("ir: symbol %d of %v is not bound", id, d))
		}
		return value
	}))
}

func (e *evaluator) ints(ds []dim.Dim) []int {
	ns := make([]int, len(ds))
	for i, d := range ds {
		ns[i] = e.int(d)
	}
	return ns
}

func (e *evaluator) tensors(vs []*Value) []*Tensor {
	ts := make([]*Tensor, len(vs))
	for i, v := range vs {
		ts[i] = e.values[v]
	}
	return ts
}

func (e *evaluator) set(vs []*Value, ts []*Tensor) {
	for i, v := range vs {
		e.values[v] = ts[i].As(v.Elem)
	}
}

func (e *evaluator) region(r *Region, params []*Tensor) ([]*Tensor, error) {
	e.set(r.Params, params)
	for _, n := range r.Nodes {
		if err := e.node(n); err != nil {
			if len(n.Origins) > 0 && len(n.Regions) == 0 {
				err = fmt.Errorf("%v: %w", n.Origins[0], err)
			}
			return nil, err
		}
	}
	return e.tensors(r.Results), nil
}

// demand evaluates constant values and whatever they need.
func (e *evaluator) demand(vs ...*Value) error {
	for _, v := range vs {
		if e.values[v] != nil {
			continue
		}
		if err := e.demand(v.Node.Inputs...); err != nil {
			return err
		}
		if err := e.fold(v.Node); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluator) node(n *Node) error {
	outputs, err := e.compute(n, e.tensors(n.Inputs))
	if err == nil {
		e.set(n.Outputs, outputs)
	}
	return err
}

func (e *evaluator) compute(n *Node, inputs []*Tensor) ([]*Tensor, error) {
	switch op := n.Op.(type) {
	case *Const:
		return []*Tensor{op.Tensor.Revealed()}, nil
	case *Reshape:
		return []*Tensor{inputs[0].Reshaped(e.ints(n.Output().Shape)...)}, nil
	case *ReadDim:
		value := inputs[0].Int(0)
		if lo, hi := n.Defines[0].Bounds(); value < lo || value > hi {
			return nil, fmt.Errorf("%d is not a valid size", value)
		}
		e.symbols[n.Defines[0].LastSymbol()] = value
		return nil, nil
	case *Guard:
		if e.int(op.Cond) != 0 {
			return nil, nil
		}
		message := op.Message
		for _, arg := range e.ints(op.Args) {
			message = strings.Replace(message, "%d", strconv.Itoa(arg), 1)
		}
		return nil, errors.New(message)
	case *Custom:
		return nil, fmt.Errorf("only a generated package can call the custom operator %q", op.Operator)
	case *If:
		return e.branch(n, inputs)
	case *Loop:
		return e.loop(n, op, inputs)
	case Library: // is called below, even if it is a Composite too
	case Composite:
		return e.composite(n, op, inputs)
	}
	outputs := make([]*Tensor, len(n.Outputs))
	for i, v := range n.Outputs {
		shape := e.ints(v.Shape)
		count, _ := TypeOf(v.Elem, dim.List(shape...)...).StaticCount()
		if count > dim.MaxSize || slices.ContainsFunc(shape, isNegative) {
			return nil, fmt.Errorf("cannot hold a tensor of shape %v", shape)
		}
		outputs[i] = NewTensor(v.Elem, shape...)
	}
	if op, ok := n.Op.(Library); ok {
		return outputs, e.call(op.Call(n), slices.Concat(outputs, inputs))
	}
	e.move(n.Op, outputs[0], inputs)
	return outputs, nil
}

func (e *evaluator) composite(n *Node, op Composite, inputs []*Tensor) ([]*Tensor, error) {
	var expansion *Region
	if err := Catch(func() { expansion = expansionOf(n, op) }); err != nil {
		return nil, err
	}
	return (&evaluator{e.symbols, map[*Value]*Tensor{}}).region(expansion, inputs)
}

// move fills out for an operation that only moves elements.
func (e *evaluator) move(op Op, out *Tensor, inputs []*Tensor) {
	switch op := op.(type) {
	case *Dims:
		for i, d := range op.Elems {
			out.SetInt(i, int64(e.int(d)))
		}
	case *View:
		offset, strides := op.Apply(RowMajor(dim.List(inputs[0].Shape...)))
		copyStrided(whole(out), window{inputs[0], e.int(offset), e.ints(strides)}, out.Shape)
	case *Concat:
		dst := whole(out)
		for _, input := range inputs {
			copyStrided(dst, whole(input), input.Shape)
			dst.offset += input.Shape[op.Axis] * dst.strides[op.Axis]
		}
	case *Pad:
		dst := whole(out)
		copyStrided(dst, window{inputs[1], 0, make([]int, len(out.Shape))}, out.Shape)
		for axis, before := range e.ints(op.Before) {
			dst.offset += before * dst.strides[axis]
		}
		copyStrided(dst, whole(inputs[0]), inputs[0].Shape)
	default:
		panic("ir: cannot evaluate " + op.Name())
	}
}

// bind sets those of n's symbols that appear in shape from the actual sizes.
func (e *evaluator) bind(n *Node, shape []dim.Dim, actual []int) {
	for axis, d := range shape {
		if slices.Contains(n.Defines, d) {
			e.symbols[d.LastSymbol()] = int64(actual[axis])
		}
	}
}

func (e *evaluator) branch(n *Node, inputs []*Tensor) ([]*Tensor, error) {
	arm := n.Regions[0]
	if inputs[0].Int(0) == 0 {
		arm = n.Regions[1]
	}
	results, err := e.region(arm, nil)
	for i, t := range results {
		e.bind(n, n.Outputs[i].Shape, t.Shape)
	}
	return results, err
}

func (e *evaluator) loop(n *Node, op *Loop, inputs []*Tensor) ([]*Tensor, error) {
	proceed, carried := inputs[1], inputs[2:]
	scanned := make([][]*Tensor, len(n.Outputs)-op.Carried)
	for iteration := int64(0); ; iteration++ {
		for i, t := range carried {
			e.bind(n, n.Outputs[i].Shape, t.Shape)
		}
		if iteration >= inputs[0].Int(0) || proceed.Int(0) == 0 {
			break
		}
		results, err := e.region(n.Regions[0], append([]*Tensor{TensorOf([]int64{iteration})}, carried...))
		if err != nil {
			return nil, err
		}
		proceed, carried = results[0], results[1:1+op.Carried]
		for i, t := range results[1+op.Carried:] {
			scanned[i] = append(scanned[i], t)
			if !slices.Equal(t.Shape, scanned[i][0].Shape) {
				return nil, fmt.Errorf("a loop's scan output changes shape from %v to %v", scanned[i][0].Shape, t.Shape)
			}
		}
	}
	outputs := slices.Clone(carried)
	for i, items := range scanned {
		outputs = append(outputs, e.stack(n.Outputs[op.Carried+i], items))
	}
	return outputs, nil
}

// stack makes a loop's scanned output of what each iteration gave, and binds its symbols.
func (e *evaluator) stack(v *Value, items []*Tensor) *Tensor {
	actual := make([]int, v.Rank())
	actual[0] = len(items)
	if len(items) > 0 {
		copy(actual[1:], items[0].Shape)
	}
	e.bind(v.Node, v.Shape, actual)
	parts := make([]*Tensor, len(items))
	for i, item := range items {
		parts[i] = item.Reshaped(append([]int{1}, item.Shape...)...)
	}
	stacked := NewTensor(v.Elem, e.ints(v.Shape)...)
	e.move(&Concat{}, stacked, parts)
	return stacked
}
