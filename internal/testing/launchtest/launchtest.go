// Package launchtest checks a node's launches against the evaluator, on the interpreter of
// every machine.
package launchtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// garbage fills memory that a kernel must write before it reads. As a float32 it is NaN.
const garbage = 0xff

// Case is a node and where its values lie.
type Case struct {
	Op              ir.Op
	Inputs, Outputs []kernel.Operand
	Launches        []*kernel.Launch
	// Fill gives the contents of an input's buffer; by default they are Random.
	Fill func(buffer *kernel.Buffer, shape []int) *ir.Tensor
	// Poison, if set, alters inputs after the evaluator has read them, where kernels must not.
	Poison    func(buffer *kernel.Buffer, data *ir.Tensor)
	Tolerance float64          // for floats: of the difference, relative to 1 plus the magnitude
	Machines  []target.Machine // all of them by default

	prepared map[string][]*vectest.Prepared
}

// Laid returns an operand in a buffer of its own, whose axes lie in the given order, outermost
// first, with gap unused elements after each run of the innermost.
func Laid(elem ir.DType, shape []dim.Dim, order []int, gap int) kernel.Operand {
	stored := ir.Pick(shape, order)
	if last := len(stored) - 1; last >= 0 {
		stored[last] = stored[last].Plus(gap)
	}
	o := kernel.Temp(elem, stored...)
	strides := make([]dim.Dim, len(shape))
	for position, axis := range order {
		strides[axis] = o.Strides[position]
	}
	o.Shape, o.Strides = shape, strides
	return o
}

// Random returns a reproducible tensor: floats around zero, and integers from all of their range.
func Random(seed int, elem ir.DType, shape ...int) *ir.Tensor {
	t, random := ir.NewTensor(elem, shape...), rand.New(rand.NewPCG(uint64(seed), 1))
	for i := range t.Len() {
		switch {
		case elem.IsFloat():
			t.SetFloat(i, 4*random.Float64()-2)
		case elem == ir.Bool:
			t.SetInt(i, random.Int64N(2))
		default:
			t.SetInt(i, int64(random.Uint64()))
		}
	}
	return t
}

// run is one execution of a case.
type run struct {
	*Case
	symbols []int
	round   int // the symbol after those
	memory  map[*kernel.Buffer]*ir.Tensor
}

// Check runs the case with these values of its symbols, by ID. Each output must match the
// evaluator's, leave its gaps alone, and not depend on how shares are grouped or ordered.
func (c *Case) Check(symbols ...int) error {
	r := &run{c, symbols, 0, map[*kernel.Buffer]*ir.Tensor{}}
	for i, o := range c.Inputs {
		switch {
		case o.Buffer.Data != nil || r.memory[o.Buffer] != nil:
		case c.Fill != nil:
			r.memory[o.Buffer] = c.Fill(o.Buffer, r.ints(o.Buffer.Shape))
		default:
			r.memory[o.Buffer] = Random(i, o.Elem, r.ints(o.Buffer.Shape)...)
		}
	}
	want, err := r.evaluate()
	if err != nil {
		return err
	}
	for buffer, data := range r.memory {
		if c.Poison != nil {
			c.Poison(buffer, data)
		}
	}
	inputs, machines := r.memory, c.Machines
	if machines == nil {
		var kernels []vec.Kernel
		for _, l := range c.Launches {
			kernels = append(kernels, l.Kernel())
		}
		machines = vectest.MachinesFor(kernels...)
	}
	for _, m := range machines {
		var first []*ir.Tensor
		for _, singly := range []bool{false, true} {
			r.memory = map[*kernel.Buffer]*ir.Tensor{}
			for buffer, t := range inputs {
				r.memory[buffer] = t
			}
			several, err := r.launch(m, singly)
			for i := 0; err == nil && i < len(c.Outputs); i++ {
				got := r.read(c.Outputs[i])
				first = append(first, got)
				if singly && !got.Equal(first[i]) {
					err = fmt.Errorf("output %d depends on the grouping of shares", i)
				} else if wrong := r.compare(c.Outputs[i], got, want[i]); wrong != nil {
					err = fmt.Errorf("output %d: %w", i, wrong)
				}
			}
			if err != nil {
				return fmt.Errorf("%s, symbols %v: %w", m.Name, symbols, err)
			}
			if !several {
				break
			}
		}
	}
	return nil
}

func (r *run) int(d dim.Dim) int {
	values := append(slices.Clone(r.symbols), r.round)
	return int(d.Eval(func(id int) int64 { return int64(values[id]) }))
}

func (r *run) ints(ds []dim.Dim) []int {
	ns := make([]int, len(ds))
	for i, d := range ds {
		ns[i] = r.int(d)
	}
	return ns
}

func (r *run) tensor(buffer *kernel.Buffer) *ir.Tensor {
	if buffer.Data != nil {
		return buffer.Data
	}
	if r.memory[buffer] == nil {
		t := ir.NewTensor(buffer.Elem, r.ints(buffer.Shape)...)
		copy(t.Bytes(), slices.Repeat([]byte{garbage}, len(t.Bytes())))
		r.memory[buffer] = t
	}
	return r.memory[buffer]
}

func (r *run) read(o kernel.Operand) *ir.Tensor {
	return r.tensor(o.Buffer).Strided(r.int(o.Offset), r.ints(o.Strides), r.ints(o.Shape))
}

func (r *run) evaluate() ([]*ir.Tensor, error) {
	b := ir.NewProgram()
	var args []*ir.Tensor
	for id, value := range r.symbols {
		b.Region.NewParam(ir.TypeOf(ir.Bool, dim.Size(id), dim.Zero))
		args = append(args, ir.NewTensor(ir.Bool, value, 0))
	}
	for _, o := range r.Inputs {
		b.Region.NewParam(o.Type)
		args = append(args, r.read(o))
	}
	var types []ir.Type
	for _, o := range r.Outputs {
		types = append(types, o.Type)
	}
	n := b.NewNode(r.Op, b.Region.Params[len(r.symbols):], types...)
	b.Append(n)
	b.Region.Results = n.Outputs
	return b.Program.Eval(args)
}

// launch runs each launch in one call, or singly and backwards, and reports whether any has several shares.
func (r *run) launch(m target.Machine, singly bool) (several bool, err error) {
	if r.prepared == nil {
		r.prepared = map[string][]*vectest.Prepared{}
	}
	for i, l := range r.Launches {
		if len(r.prepared[m.Name]) == i {
			if l.Rounds != dim.Zero && l.Rounds != dim.One {
				l.Round = dim.Size(len(r.symbols))
			}
			r.prepared[m.Name] = append(r.prepared[m.Name], vectest.Prepare(l.Kernel(), m))
		}
		shares, step := r.int(l.CallOn(m).Shares), 1
		several = several || shares > 1
		if !singly {
			step = shares
		}
		for r.round = range max(r.int(l.Rounds), 1) {
			for end := shares; end > 0; end -= step {
				if err := r.call(l, m, r.prepared[m.Name][i], end-step, end); err != nil {
					return false, fmt.Errorf("%s: %w", l.Name, err)
				}
			}
		}
	}
	return several, nil
}

func (r *run) call(l *kernel.Launch, m target.Machine, k *vectest.Prepared, first, end int) error {
	var pointers []vectest.Buffer
	for _, o := range l.Operands {
		pointers = append(pointers, vectest.Buffer{Bytes: r.tensor(o.Buffer).Bytes(), Start: r.int(o.Offset) * o.Elem.Size()})
	}
	if l.Scratch != dim.Zero {
		pointers = append(pointers, vectest.Buffer{Bytes: slices.Repeat([]byte{garbage}, r.int(l.Scratch))})
	}
	ints := make([]int, l.IntCount())
	copy(ints, r.ints(l.CallOn(m).Ints))
	if !l.IsSingle() {
		ints = append(ints, first, end)
	}
	return k.Run(pointers, ints...)
}

func (r *run) compare(o kernel.Operand, got, want *ir.Tensor) error {
	for i := range got.Len() {
		x, y := got.Float(i), want.Float(i)
		near := o.Elem.IsFloat() && !math.IsInf(y, 0) && math.Abs(x-y) <= r.Tolerance*(1+math.Abs(y))
		if o.Elem.IsInteger() && got.Int(i) != want.Int(i) {
			return fmt.Errorf("element %d of %v is %v, want %v", i, got.Shape, got.Int(i), want.Int(i))
		}
		if x != y && !near && (!math.IsNaN(x) || !math.IsNaN(y)) {
			return fmt.Errorf("element %d of %v is %v, want %v", i, got.Shape, x, y)
		}
	}
	written := 0
	for element := range slices.Chunk(r.tensor(o.Buffer).Bytes(), o.Elem.Size()) {
		if slices.Min(element) != garbage {
			written++
		}
	}
	if written > got.Len() {
		return fmt.Errorf("%d elements are written, but there are only %d", written, got.Len())
	}
	return nil
}
