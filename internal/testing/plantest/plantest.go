// Package plantest runs plans of vector kernels in tests, on the interpreter of vectest.
package plantest

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Runner says how to run a plan.
type Runner struct {
	Machine target.Machine
	// Scatter gives each share a call of its own, last first, as threads might.
	Scatter bool
	// Written, if set, is told of the bytes that each plain copy writes.
	Written func(bytes int)
}

// Run returns the outputs of a plan that has no strings. Every buffer
// has memory of its own, in which floats start as NaN.
func (r Runner) Run(p *plan.Plan, inputs ...*ir.Tensor) ([]*ir.Tensor, error) {
	m := &memory{Runner: r, symbols: map[int]int64{}, buffers: map[*kernel.Buffer]*ir.Tensor{}}
	steps, ports := p.Steps, p.Outputs
	m.feed(p.Boundary(), inputs)
	if p.General != nil && m.int(p.General.Unless) == 0 {
		steps, ports = p.General.Steps, p.General.Outputs
	} else {
		m.feed(p.Inputs, inputs)
	}
	if err := m.run(steps); err != nil {
		return nil, err
	}
	outputs := make([]*ir.Tensor, len(ports))
	for i, buffer := range ports {
		outputs[i] = m.tensor(buffer)
	}
	return outputs, nil
}

type memory struct {
	Runner
	symbols map[int]int64
	buffers map[*kernel.Buffer]*ir.Tensor
}

func (m *memory) feed(buffers []*kernel.Buffer, inputs []*ir.Tensor) {
	for i, buffer := range buffers {
		m.buffers[buffer] = inputs[i]
		for axis, d := range buffer.Shape {
			if id, ok := d.Symbol(); ok {
				m.symbols[id] = int64(inputs[i].Shape[axis])
			}
		}
	}
}

func (m *memory) int(d dim.Dim) int { return int(d.Eval(func(id int) int64 { return m.symbols[id] })) }

func (m *memory) ints(ds []dim.Dim) []int {
	values := make([]int, len(ds))
	for i, d := range ds {
		values[i] = m.int(d)
	}
	return values
}

func poisoned(elem ir.DType, shape ...int) *ir.Tensor {
	t := ir.NewTensor(elem, shape...)
	if bytes := t.Bytes(); elem != ir.Bool {
		for i := range bytes {
			bytes[i] = 0xff
		}
	}
	return t
}

func (m *memory) tensor(buffer *kernel.Buffer) *ir.Tensor {
	if buffer.Kind == kernel.Constant {
		return buffer.Data.Revealed()
	}
	if m.buffers[buffer] == nil {
		m.buffers[buffer] = poisoned(buffer.Elem, m.ints(buffer.Shape)...)
	}
	return m.buffers[buffer]
}

func (m *memory) pointer(o kernel.Operand) vectest.Buffer {
	return vectest.Buffer{Bytes: m.tensor(o.Buffer).Bytes(), Start: m.int(o.Offset) * o.Elem.Size()}
}

func (m *memory) copy(dst, src vectest.Buffer, c *plan.Copy, axis int) {
	size := c.Dst.Elem.Size()
	if axis == c.Dst.Rank() {
		copy(dst.Bytes[dst.Start:dst.Start+size], src.Bytes[src.Start:])
		return
	}
	for range m.int(c.Dst.Shape[axis]) {
		m.copy(dst, src, c, axis+1)
		dst.Start += m.int(c.Dst.Strides[axis]) * size
		src.Start += m.int(c.Src.Strides[axis]) * size
	}
}

func (m *memory) launch(l *plan.Launch) error {
	own := l.CallOn(m.Machine)
	shares := m.int(l.Actual(own.Shares))
	if shares == 0 || !l.RunsOn(m.Machine) {
		return nil
	}
	prepared := vectest.Prepare(l.Launch.Kernel(), m.Machine)
	ints := make([]int, l.IntCount())
	for i, d := range own.Ints {
		ints[i] = m.int(l.Actual(d))
	}
	call := func(shareRange ...int) error {
		var pointers []vectest.Buffer
		for _, o := range l.Operands {
			pointers = append(pointers, m.pointer(o))
		}
		if l.Scratch != dim.Zero {
			pointers = append(pointers, vectest.Buffer{Bytes: poisoned(ir.Uint8, m.int(l.Actual(l.Scratch))).Bytes()})
		}
		return prepared.Run(pointers, slices.Concat(ints, shareRange)...)
	}
	if l.IsSingle() {
		return call()
	}
	if !m.Scatter {
		return call(0, shares)
	}
	for share := shares - 1; share >= 0; share-- {
		if err := call(share, share+1); err != nil {
			return err
		}
	}
	return nil
}
