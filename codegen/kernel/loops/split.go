package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// A row that takes more than longCycles is reduced in pieces of about pieceCycles.
const longCycles, pieceCycles = 120_000, 12_000

// rowLimit returns the length at which the rows that go together take this many cycles.
func (s *schedule) rowLimit(cycles int) int {
	last := len(s.kept) - 1
	rows := min(s.granule(last), max(s.kept[last].size.Nominal(), 1))
	return max(16*cycles/(rows*s.sixteenths()), 1)
}

// isLong is the condition under which rows are too long for one call.
func (s *schedule) isLong() dim.Dim {
	if s.form == flat || s.isOrdered() {
		return dim.Zero
	}
	return dim.Less(dim.Of(s.rowLimit(longCycles)), extent(s.reduced))
}

// inPieces computes the job in several launches, which have no shares unless the condition
// holds. Each stage of reductions makes partial results and combines them into new inputs.
func (j job) inPieces(whole *schedule, condition dim.Dim) []*kernel.Launch {
	var launches []*kernel.Launch
	run := func(part job) {
		part = part.normalised()
		if len(part.expr.Results) > 0 {
			launches = append(launches, part.launch(part.schedule(), condition))
		}
	}
	for {
		j.expr = lanes.Compact(j.expr)
		var first []int
		for term, stage := range stagesOf(j.expr) {
			if stage == 1 && j.expr.Terms[term].Kind == ir.ReduceTerm {
				first = append(first, term)
			}
		}
		if first == nil {
			break
		}
		j = j.withInputs(first, j.reduceInPieces(first, whole.rowLimit(pieceCycles), condition, run))
	}
	run(j.elementwise(true))
	run(j.elementwise(false))
	return launches
}

// reduceInPieces computes reductions that wait for no other, and returns where it leaves them.
func (j job) reduceInPieces(reductions []int, limit int, condition dim.Dim, run func(job)) []kernel.Operand {
	// Axes inside the cut one stay whole; those outside it are kept.
	cut := len(j.reduced) - 1
	for ; cut > 0 && dim.AtMost(j.reduced[cut].size, dim.Of(limit)); cut-- {
		limit /= max(j.reduced[cut].size.Nominal(), 1)
	}
	if limit > laneGranule {
		limit -= limit % laneGranule
	}
	length, a := dim.Of(limit), j.reduced[cut]
	pieces, rest := a.size.Div(length), a.size.Mod(length)
	slots := pieces
	if rest != dim.Zero {
		slots = pieces.Plus(1)
	}
	rows, outer := extent(j.kept), extent(j.reduced[:cut])

	part := j.pick(ir.Iota(j.inputs))
	part.expr.Results, part.perRow = reductions, slices.Repeat([]bool{true}, len(reductions))
	between := axis{pieces, nil}
	for _, stride := range part.reduced[cut].strides {
		between.strides = append(between.strides, stride.Mul(length))
	}
	part.kept, part.reduced = slices.Concat([]axis{between}, part.reduced[:cut], part.kept), part.reduced[cut:]
	combine := &ir.Map{Shape: []dim.Dim{slots.Mul(outer), rows}, Axes: []int{0}}
	var partials, totals []kernel.Operand
	for i, term := range reductions {
		t := j.expr.Terms[term]
		partials = append(partials, temp(t.Elem, condition, combine.Shape...))
		totals = append(totals, temp(t.Elem, condition, dim.One, rows))
		part = part.withOperand(len(part.operands), partials[i])
		combine.Expr.Terms = append(combine.Expr.Terms, ir.Term{Kind: ir.InputTerm, Elem: t.Elem, Input: i},
			ir.Term{Kind: ir.ReduceTerm, Elem: t.Elem, Fn: t.Fn, Args: []int{2 * i}})
		combine.Expr.Results = append(combine.Expr.Results, 2*i+1)
	}
	part.reduced[0].size = length
	if pieces != dim.Zero {
		run(part)
	}
	if rest != dim.Zero {
		last := part.pick(ir.Iota(len(part.operands)))
		for k, stride := range last.kept[0].strides {
			last.offsets[k] = last.offsets[k].Add(stride.Mul(pieces))
		}
		last.kept, last.reduced[0].size = last.kept[1:], rest
		run(last)
	}
	run(newJob(combine, partials, totals))
	return totals
}

// temp returns a matrix that takes no memory unless the condition holds.
func temp(elem ir.DType, condition dim.Dim, shape ...dim.Dim) kernel.Operand {
	o := kernel.Temp(elem, shape[0].Mul(condition), shape[1])
	o.Shape = shape
	return o
}

// withOperand inserts an operand that is row-major over the kept axes.
func (j job) withOperand(at int, o kernel.Operand) job {
	j = j.pick(ir.Iota(len(j.operands)))
	j.operands, j.elems, j.offsets = slices.Insert(j.operands, at, o), slices.Insert(j.elems, at, o.Elem), slices.Insert(j.offsets, at, dim.Zero)
	for i, a := range j.kept {
		j.kept[i].strides = slices.Insert(a.strides, at, extent(j.kept[i+1:]))
	}
	for i, a := range j.reduced {
		j.reduced[i].strides = slices.Insert(a.strides, at, dim.Zero)
	}
	return j
}

// withInputs replaces terms by inputs that have an element for each row.
func (j job) withInputs(terms []int, inputs []kernel.Operand) job {
	j.expr.Terms = slices.Clone(j.expr.Terms)
	for i, term := range terms {
		j = j.withOperand(j.inputs, inputs[i])
		j.expr.Terms[term] = ir.Term{Kind: ir.InputTerm, Elem: inputs[i].Elem, Input: j.inputs}
		j.inputs++
	}
	return j
}
