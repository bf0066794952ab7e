package plan

import (
	"cmp"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/rt/engine"
)

// Meet is a product at which the items of a batch meet. A run does either Alone, or else Deposit
// and, once some frame has done Product for the rows of all, Collect.
type Meet struct {
	Rows dim.Dim // the run's own
	// RowBytes and SumBytes are the distances between rows in the two Stacked buffers.
	RowBytes, SumBytes int
	WeightBytes        int
	Alone              []*Step
	Deposit, Collect   []*Step
	// Product knows one symbol, Plan.StackedRows, and uses only Stacked, Slot and Constant buffers.
	Product []*Step
}

func (*Meet) isAction() {}

// Blocks returns the steps inside the action, in the order of Walk.
func (m *Meet) Blocks() [][]*Step { return [][]*Step{m.Alone, m.Deposit, m.Collect, m.Product} }

// Weights that the second cache holds are no slower to read than to multiply by, so stacking rows gains nothing.
const (
	leastMeetingBytes = 64 << 10 // of one product, which must also repay the stacking
	leastBatchBytes   = 1 << 20  // of all that a run multiplies few rows by
)

// generate plans a Generator's node, as a Meet if the program is for batches and the product gains by it.
func (p *planner) generate(op kernel.Generator, inputs, outputs []kernel.Operand) {
	if slices.ContainsFunc(inputs, p.isPacked) {
		p.attendToCache(op, inputs, outputs)
		return
	}
	alone := p.block(func() { p.launchGenerator(op, inputs, outputs) })
	if product, ok := op.(kernel.Stackable); ok && p.Program.Batch {
		if meet := p.meet(product, inputs, outputs[0], alone); meet != nil {
			p.add(meet)
			return
		}
	}
	p.steps = append(p.steps, alone...)
}

func (p *planner) meet(op kernel.Stackable, inputs []kernel.Operand, output kernel.Operand, alone []*Step) *Meet {
	stacking, ok := op.Stack(inputs, output)
	if !ok {
		return nil
	}
	x, rowShape, weights := inputs[0], output.Shape[:output.Rank()-1], p.weightsOf(alone)
	m := &Meet{Rows: dim.Product(rowShape...), Alone: alone}
	for _, buffer := range weights {
		m.WeightBytes += buffer.Data.ByteCount()
	}
	depth, fixed := dim.Consts(x.Shape[x.Rank()-stacking.Depth:])
	if !fixed || m.WeightBytes < leastMeetingBytes || smallest(m.Rows) > engine.MostOwnRows {
		return nil
	}
	if p.StackedRows == dim.Zero {
		p.StackedRows = p.Program.NewSize()
	}
	all := []dim.Dim{p.StackedRows}
	rows := newStack(0, x.Elem, depth, x.Strides[x.Rank()-stacking.Depth:])
	sums := newStack(1, stacking.Sum, []int{output.Dim(-1).Nominal()}, []dim.Dim{dim.One})
	m.RowBytes, m.SumBytes = rows.rowBytes(), sums.rowBytes()

	p.stacking = true
	m.Product = p.block(func() { p.launchGenerator(stacking.Op, stacking.Inputs(rows.of(all)), []kernel.Operand{sums.of(all)}) })
	p.stacking = false
	if slices.ContainsFunc(p.weightsOf(m.Product), func(b *kernel.Buffer) bool { return !slices.Contains(weights, b) }) {
		return nil // many rows want the weights laid out in another way
	}
	x.Shape, x.Strides = withRowAxes(x.Shape, len(rowShape), stacking.Depth), withRowAxes(x.Strides, len(rowShape), stacking.Depth)
	m.Deposit = p.block(func() { p.copyInOrder(rows.of(rowShape), x) })
	epilogue := op.FusedEpilogue()
	further := inputs[len(inputs)+1-epilogue.InputCount():]
	m.Collect = p.block(func() {
		p.launchMap(&ir.Map{Expr: epilogue, Shape: output.Shape}, append([]kernel.Operand{sums.of(rowShape)}, further...), []kernel.Operand{output})
	})
	return m
}

// withRowAxes keeps the first and the last entries of a list.
func withRowAxes(list []dim.Dim, rowAxes, depth int) []dim.Dim {
	return slices.Concat(list[:rowAxes], list[len(list)-depth:])
}

// copyInOrder is copy to a place whose axes may lie in any order.
func (p *planner) copyInOrder(dst, src kernel.Operand) {
	order := outermostFirst(dst.Strides)
	for _, o := range []*kernel.Operand{&dst, &src} {
		o.Shape, o.Strides = ir.Pick(o.Shape, order), ir.Pick(o.Strides, order)
	}
	p.copy(dst, src)
}

func outermostFirst(strides []dim.Dim) []int {
	magnitude := func(axis int) int { return max(strides[axis].Nominal(), -strides[axis].Nominal()) }
	order := ir.Iota(len(strides))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(magnitude(b), magnitude(a)) })
	return order
}

// smallest returns a size's value where every symbol is 1.
func smallest(d dim.Dim) int64 { return d.Eval(func(int) int64 { return 1 }) }

// weightsOf lists the distinct constants that some steps read.
func (p *planner) weightsOf(steps []*Step) (weights []*kernel.Buffer) {
	for _, life := range Lifetimes(steps) {
		if isWeights(life.Buffer) && !slices.Contains(weights, p.firstEqual(life.Buffer)) {
			weights = append(weights, p.firstEqual(life.Buffer))
		}
	}
	return weights
}

// stack is how rows lie in a Stacked buffer.
type stack struct {
	place          int
	elem           ir.DType
	shape, strides []dim.Dim // of a row
	rowStride      int
}

// newStack lays out rows with their axes in the order of some strides, and apart where those have
// them apart. A product then sums them in the same loops, and so packs its weights alike.
func newStack(place int, elem ir.DType, shape []int, like []dim.Dim) stack {
	s := stack{place: place, elem: elem, shape: dim.List(shape...), strides: make([]dim.Dim, len(shape)), rowStride: 1}
	line, follows := alignment/elem.Size(), dim.Zero
	for _, axis := range slices.Backward(outermostFirst(like)) {
		if shape[axis] == 1 {
			continue
		}
		if follows != dim.Zero && like[axis] != follows {
			s.rowStride += line
		}
		s.strides[axis], s.rowStride, follows = dim.Of(s.rowStride), s.rowStride*shape[axis], like[axis].Times(shape[axis])
	}
	// Rows that are an odd number of cache lines apart do not compete for the ways of the cache.
	s.rowStride = (kernel.CeilDiv(s.rowStride, line) | 1) * line
	return s
}

func (s stack) rowBytes() int { return s.rowStride * s.elem.Size() }

// of returns the operand for rows along some axes.
func (s stack) of(rows []dim.Dim) kernel.Operand {
	padded := append(slices.Clone(rows), dim.Of(s.rowStride))
	return kernel.Operand{
		Type:    ir.TypeOf(s.elem, slices.Concat(rows, s.shape)...),
		Buffer:  &kernel.Buffer{Kind: kernel.Stacked, Elem: s.elem, Shape: padded, Place: s.place},
		Strides: slices.Concat(ir.RowMajor(padded)[:len(rows)], s.strides),
	}
}

// withoutIdleMeetings returns the steps, with no Meet unless those are much of their time. A call that
// has come to one waits for its batch to the end, which would cost more than a few small products gain.
func withoutIdleMeetings(steps []*Step) []*Step {
	const bytesPerCycle, leastShare = 8, 0.2
	bytes, cycles := 0, 0.0
	own := map[*Step]bool{}
	Walk(steps, func(s *Step) {
		switch a := s.Action.(type) {
		case *Meet:
			bytes += a.WeightBytes
			Walk(slices.Concat(a.Blocks()...), func(inner *Step) { own[inner] = true })
		case *Launch:
			if !own[s] {
				cycles += float64(max(smallest(a.Actual(a.Shares)), 0)) * float64(max(smallest(a.Actual(a.ShareCycles)), 0))
			}
		}
	})
	if bytes == 0 || bytes >= leastBatchBytes && float64(bytes)/bytesPerCycle >= leastShare*cycles {
		return steps
	}
	return withoutMeetings(steps)
}

func withoutMeetings(steps []*Step) (plain []*Step) {
	for _, s := range steps {
		switch a := s.Action.(type) {
		case *Meet:
			plain = append(plain, a.Alone...)
			continue
		case *If:
			a.Then, a.Else = withoutMeetings(a.Then), withoutMeetings(a.Else)
		case *Loop:
			a.Body = withoutMeetings(a.Body)
		}
		plain = append(plain, s)
	}
	return plain
}
