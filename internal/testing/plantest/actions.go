package plantest

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

func (m *memory) run(steps []*plan.Step) error {
	for _, step := range steps {
		if err := m.do(step.Action); err != nil {
			return err
		}
	}
	return nil
}

func (m *memory) do(action plan.Action) error {
	switch a := action.(type) {
	case *plan.Reserve:
		old := m.buffers[a.Buffer]
		delete(m.buffers, a.Buffer)
		if fresh := m.tensor(a.Buffer); a.Keep && old != nil {
			copy(fresh.Bytes(), old.Bytes())
		}
	case *plan.Guard:
		if m.int(a.Cond) == 0 {
			return fmt.Errorf("a guard fails: %s", a.Message)
		}
	case *plan.Copy:
		if m.Written != nil {
			m.Written(m.int(a.Dst.Count()) * a.Dst.Elem.Size())
		}
		m.copy(m.pointer(a.Dst), m.pointer(a.Src), a, 0)
	case *plan.Launch:
		if err := m.launch(a); err != nil {
			return fmt.Errorf("%s on %s: %w", a.Kernel, m.Machine.Name, err)
		}
	case *plan.Call:
		return m.call(a)
	case *plan.Store:
		for i, d := range a.Elems {
			m.tensor(a.Dst.Buffer).SetInt(m.int(a.Dst.Offset)+i, int64(m.int(d)))
		}
	case *plan.Read:
		return m.bind(a.Symbol, m.tensor(a.Src.Buffer).Int(m.int(a.Src.Offset)))
	case *plan.Bind:
		for i, value := range m.ints(a.Values) {
			if err := m.bind(a.Symbols[i], int64(value)); err != nil {
				return err
			}
		}
	case *plan.If:
		if m.int(a.Cond) != 0 {
			return m.run(a.Then)
		}
		return m.run(a.Else)
	case *plan.Meet:
		return m.run(a.Alone)
	case *plan.Loop:
		for m.int(a.Cond) != 0 {
			if err := m.run(a.Body); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("cannot interpret a step of type %T", action)
	}
	return nil
}

func (m *memory) bind(symbol dim.Dim, value int64) error {
	if lo, hi := symbol.Bounds(); value < lo || value > hi {
		return fmt.Errorf("%d is not a valid size", value)
	}
	m.symbols[symbol.LastSymbol()] = value
	return nil
}

// dense returns the memory of an operand that is taken to be in row-major order.
func (m *memory) dense(o kernel.Operand) []byte {
	count := m.int(o.Count())
	if count == 0 {
		return nil
	}
	p := m.pointer(o)
	return p.Bytes[p.Start:][:count*o.Elem.Size()]
}

// call runs the kernel on copies of its operands, since it does not say which are its outputs.
func (m *memory) call(c *plan.Call) error {
	var tensors []*ir.Tensor
	for _, o := range c.Operands {
		t := ir.NewTensor(o.Elem, m.ints(o.Shape)...)
		copy(t.Bytes(), m.dense(o))
		tensors = append(tensors, t)
	}
	if err := c.Invoke(tensors, m.symbols); err != nil {
		return err
	}
	for i, o := range slices.Backward(c.Operands) {
		copy(m.dense(o), tensors[i].Bytes())
	}
	return nil
}
