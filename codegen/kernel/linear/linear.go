// Package linear generates the kernel of linear attention. The columns of a head's state do not
// depend on each other, so each has a lane, and the keys and queries are broadcast.
package linear

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// Op is the plain Go kernel LinearAttention, without its scratch output.
type Op struct{ Corrects bool }

// Name implements ir.Op.
func (*Op) Name() string { return "linearattention" }

// Expand implements ir.Composite.
func (op *Op) Expand(b *ir.Builder, n *ir.Node, inputs []*ir.Value) []*ir.Value {
	types := []ir.Type{n.Outputs[0].Type, n.Outputs[1].Type, ir.TypeOf(ir.Float32, inputs[values].Dim(-1))}
	return b.CallN(library.LinearAttention, types, inputs, ir.BoolParam(op.Corrects))[:2]
}

// The operands of a launch.
const (
	queries = iota
	keys
	values
	past
	decays
	rates
	results
	present
)

const (
	shareColumns = 64
	vectors      = 4 // of columns that go through the steps together
	floatBytes   = 4
	// rowCycles is the work of one step on a row of a share, for each query head and once more.
	rowCycles   = 8
	roundCycles = 200_000
)

// Launches implements kernel.Generator. A share is some columns of a head's state, which it keeps
// in scratch memory for the steps of a round.
func (op *Op) Launches(inputs, outputs []kernel.Operand) []*kernel.Launch {
	operands := append(inputs[:len(inputs):len(inputs)], outputs...)
	shape := inputs[keys].Shape
	heads, steps, rows := shape[1], shape[2], shape[3]
	group, across := inputs[queries].Shape[1].Div(heads), inputs[values].Shape[3].CeilDiv(dim.Of(shareColumns))
	stepCycles := rows.Mul(group.Plus(1)).Times(rowCycles).Plus(rowCycles)
	roundSteps := max(roundCycles/max(stepCycles.Nominal(), 1), 1)
	return []*kernel.Launch{{
		Name: "linearAttention", Doc: "updates and reads states of " + dim.FormatShape(outputs[1].Shape, nil) + ".",
		Operands: operands, Scratch: rows.Plus(1).Times(shareColumns * floatBytes),
		Shares: dim.Product(shape[0], heads, across), ShareCycles: stepCycles.Mul(dim.Min(steps, dim.Of(roundSteps)).Plus(1)),
		Rounds: dim.Max(steps.CeilDiv(dim.Of(roundSteps)), dim.One),
		Body: func(b *vec.Builder, args kernel.Args) {
			first, end := args.Shares()
			firstStep := args.Round().Times(roundSteps)
			endStep := firstStep.Plus(roundSteps).Min(args.Dim(steps))
			b.Over("shares").For(first, end, 1, func(share vec.Int) {
				state, start := share.Div(args.Dim(across)), share.Mod(args.Dim(across)).Times(shareColumns)
				s := strip{b: b, args: args, operands: operands, batch: state.Div(args.Dim(heads)), head: state.Mod(args.Dim(heads)), group: args.Dim(group)}
				columns := args.Dim(inputs[values].Shape[3])
				b.Over("columns").For(start, start.Plus(shareColumns).Min(columns), vectors*b.Lanes, func(column vec.Int) {
					s.column, s.count = column, columns.Sub(column)
					if known, ok := columns.Const(); ok && known%(vectors*b.Lanes) == 0 {
						s.count = vec.Const(vectors * b.Lanes)
					}
					b.IfElse(args.Round().Eq(vec.Const(0)), func() { s.loadState(past) }, func() { s.loadState(present) })
					b.Over("steps").For(firstStep, endStep, 1, func(step vec.Int) { s.step(step, op.Corrects) })
					s.eachRow(func(row vec.Int) { s.store(present, s.head, row, s.stateRow(row)) })
				})
			})
		},
	}}
}

// strip is the columns of one state that are in work.
type strip struct {
	b                  *vec.Builder
	args               kernel.Args
	operands           []kernel.Operand
	batch, head, group vec.Int
	column, count      vec.Int // count may exceed the strip's width
}

// line is a vector for each part of a strip.
type line [vectors]vec.Vec

func (s strip) stride(operand, axis int) vec.Int {
	return s.args.Dim(s.operands[operand].Strides[axis])
}

// at points to an element of an operand, [batch, head, i, j].
func (s strip) at(operand int, head, i, j vec.Int) vec.Ptr {
	offset := s.batch.Mul(s.stride(operand, 0)).Add(head.Mul(s.stride(operand, 1))).Add(i.Mul(s.stride(operand, 2)))
	return s.args.Operand(operand).Index(offset, floatBytes).Index(j.Mul(s.stride(operand, 3)), floatBytes)
}

func (s strip) lanesOf(part int) vec.Int {
	return s.count.Plus(-part * s.b.Lanes).Max(vec.Const(0)).Min(vec.Const(s.b.Lanes))
}

func (s strip) load(operand int, i vec.Int) (l line) {
	for part := range l {
		l[part] = s.b.LoadStrided(vec.F32, s.at(operand, s.head, i, s.column.Plus(part*s.b.Lanes)), s.stride(operand, 3).Times(floatBytes), s.lanesOf(part))
	}
	return l
}

func (s strip) store(operand int, head, i vec.Int, l line) {
	for part, v := range l {
		s.b.StoreStrided(vec.F32, s.at(operand, head, i, s.column.Plus(part*s.b.Lanes)), s.stride(operand, 3).Times(floatBytes), v, s.lanesOf(part))
	}
}

func (s strip) eachRow(body func(row vec.Int)) {
	s.b.Over("keyFeatures").For(vec.Const(0), s.args.Dim(s.operands[keys].Shape[3]), 1, body)
}

func (s strip) inScratch(row vec.Int, part int) vec.Ptr {
	return s.args.Scratch().Add(row.Times(vectors * s.b.Lanes * floatBytes)).At(part * s.b.Lanes * floatBytes)
}

func (s strip) stateRow(row vec.Int) (l line) {
	for part := range l {
		l[part] = s.b.Load(s.inScratch(row, part))
	}
	return l
}

func (s strip) loadState(operand int) {
	s.eachRow(func(row vec.Int) {
		for part, v := range s.load(operand, row) {
			s.b.Store(s.inScratch(row, part), v)
		}
	})
}

// factors returns what reads an operand's element for a row of the state, in one step.
func (s strip) factors(operand int, head, step vec.Int) func(row vec.Int) vec.Vec {
	first := s.b.PtrVar(s.at(operand, head, step, vec.Const(0)))
	return func(row vec.Int) vec.Vec {
		return s.b.Broadcast(first.Index(row.Mul(s.stride(operand, 3)), floatBytes))
	}
}

// weighted sums the lines that rowOf gives, each times its weight.
func (s strip) weighted(weight func(row vec.Int) vec.Vec, rowOf func(row vec.Int) line) (sums line) {
	for part := range sums {
		sums[part] = s.b.Var(s.b.Zero())
	}
	s.eachRow(func(row vec.Int) {
		factor := weight(row)
		for part, v := range rowOf(row) {
			s.b.Accumulate(sums[part], factor, v)
		}
	})
	return sums
}

func (s strip) step(step vec.Int, corrects bool) {
	b := s.b
	key, decay := s.factors(keys, s.head, step), s.factors(decays, s.head, step)
	var known line
	if corrects {
		known = s.weighted(func(row vec.Int) vec.Vec { return b.Mul(key(row), decay(row)) }, s.stateRow)
	}
	change, rate := s.load(values, step), b.Broadcast(s.at(rates, s.head, step, vec.Const(0)))
	for part := range change {
		if corrects {
			change[part] = b.Sub(change[part], known[part])
		}
		change[part] = b.Mul(rate, change[part])
	}
	// The group's first query reads each row as it is updated.
	firstQuery := s.head.Mul(s.group)
	s.store(results, firstQuery, step, s.weighted(s.factors(queries, firstQuery, step), func(row vec.Int) line {
		updated, k, d := s.stateRow(row), key(row), decay(row)
		for part, old := range updated {
			updated[part] = b.FMA(k, change[part], b.Mul(old, d))
			b.Store(s.inScratch(row, part), updated[part])
		}
		return updated
	}))
	b.Over("groupMembers").For(vec.Const(1), s.group, 1, func(member vec.Int) {
		query := firstQuery.Add(member)
		s.store(results, query, step, s.weighted(s.factors(queries, query, step), s.stateRow))
	})
}
