package loops

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Costs are instructions on a machine of modelLanes lanes; other machines follow its choices.
const (
	modelLanes = 8
	// maxUnroll vectors are the widest step along an axis, and laneGranule elements divide into
	// such steps.
	maxUnroll, laneGranule = 4, 32
	// maxStashedRow bounds the rows that are stored between passes with a vector for each element.
	maxStashedRow = 1024
)

type form uint8

const (
	flat   form = iota // lanes along the last kept axis; reductions are unrolled
	across             // lanes along the last kept axis; reductions are loops
	along              // lanes along the last reduced axis
)

// schedule is a program with its axes in the order of their loops.
type schedule struct {
	*program
	form form
	// sideWidth, if not 0, is how many positions of the last kept axis but one a flat kernel
	// takes at once, to transpose the operands that are contiguous along it.
	sideWidth int
	group     int     // how many rows go together when lanes are along them
	cost      float64 // for one element
}

// schedule picks the cheapest way to run the job.
func (j job) schedule() *schedule {
	p := newProgram(j.nest)
	var best *schedule
	consider := func(s schedule, kept, reduced []axis) {
		ordered := *p
		ordered.kept, ordered.reduced, s.program = kept, reduced, &ordered
		s.cost = s.estimate()
		if best == nil || s.cost < best.cost {
			best = &s
		}
	}
	count, static := extent(p.reduced).Const()
	unrolls := static && (count <= 4 || count <= 9 && count*lanes.ExprCost(p.expr) <= 200)
	for v := range slices.Backward(p.kept) {
		kept := toBack(p.kept, v)
		if !unrolls {
			consider(schedule{form: across}, kept, p.reduced)
			continue
		}
		consider(schedule{form: flat}, kept, p.reduced)
		for side := 0; side < len(kept)-1 && len(p.reduced)+len(p.indirections) == 0; side++ {
			widths := []int{modelLanes, modelLanes / 2}
			if size, ok := kept[side].size.Const(); ok && size <= modelLanes {
				widths = []int{size}
			} else if isLargeTranspose(kept, side) {
				widths = []int{target.MaxLanes}
			}
			for _, width := range widths {
				consider(schedule{form: flat, sideWidth: width}, toBack(toBack(kept, side), len(kept)-2), nil)
			}
		}
	}
	if p.isOrdered() {
		return best
	}
	for v := range slices.Backward(p.reduced) {
		consider(schedule{form: along, group: p.rowGroup()}, p.kept, toBack(p.reduced, v))
	}
	return best
}

// isOrdered reports whether a row must be taken in order, by one lane. That is so for a product of
// floats: that of some factors can overflow where those between them keep the whole in range.
func (p *program) isOrdered() bool {
	return slices.ContainsFunc(p.expr.Terms, func(t ir.Term) bool { return t.Kind == ir.ReduceTerm && t.Fn == ir.Mul && t.Elem.IsFloat() })
}

// isLargeTranspose reports whether a transpose is worth squares of whole cache lines. Memory
// is what bounds it, and parts of lines would be fetched twice.
func isLargeTranspose(kept []axis, side int) bool {
	const leastSide, leastElements = 2 * target.MaxLanes, 1 << 15
	isLong := func(a axis) bool { return a.size.Nominal() >= leastSide }
	return isLong(kept[side]) && isLong(kept[len(kept)-1]) && extent(kept).Nominal() >= leastElements
}

// rowGroup returns how many rows to reduce together. Short rows need company, to share the
// work between passes and to hide its latency.
func (p *program) rowGroup() int {
	group := 4
	switch length, static := extent(p.reduced).Const(); {
	case static && length > 256:
		group = 1
	case static && length <= 2*modelLanes && len(p.passes) == 1:
		group = modelLanes
	case lanes.ExprCost(p.expr) > 60:
		group = 2
	}
	return min(group, max(p.kept[len(p.kept)-1].size.Nominal(), 1))
}

// laneAxis returns the axis that fills the lanes.
func (s *schedule) laneAxis() axis {
	if s.form == along {
		return s.reduced[len(s.reduced)-1]
	}
	return s.kept[len(s.kept)-1]
}

// sideAxis returns the one axis whose positions a flat kernel takes together, and how many.
func (s *schedule) sideAxis() (side axis, width int) {
	switch {
	case s.sideWidth > 0:
		return s.kept[len(s.kept)-2], s.sideWidth
	case s.form == flat && len(s.reduced) == 1:
		return s.reduced[0], s.reduced[0].size.Nominal()
	}
	return axis{}, 0
}

// inPanels reports whether an operand is transposed in registers.
func (s *schedule) inPanels(operand int) bool {
	side, width := s.sideAxis()
	stride := s.laneAxis().strides[operand]
	return width > 1 && side.strides[operand] == dim.One && stride != dim.Zero && stride != dim.One
}

// streams reports whether a reduction reads an input in the order of its memory, and that may be too
// large for the second cache. A kernel that also stores every element gains nothing by fetching ahead.
func (s *schedule) streams(input int) bool {
	if s.form != along || slices.Contains(s.perRow, false) {
		return false
	}
	run := dim.One
	for _, a := range slices.Backward(slices.Concat(s.kept, s.reduced)) {
		if a.strides[input] != run {
			break
		}
		run = run.Mul(a.size)
	}
	const leastLikelyElements = 1 << 14
	return !dim.AtMost(run.Times(s.elems[input].Size()), dim.Of(target.AVX2.SecondCacheBytes)) && run.Nominal() >= leastLikelyElements
}

// isZeroOrOne reports whether a stride comes from a broadcast that is decided at run time.
func isZeroOrOne(stride dim.Dim) bool {
	least, most := stride.Bounds()
	return least == 0 && most == 1
}

// accessCost is that of loading or storing one vector of an operand.
func (s *schedule) accessCost(operand int) float64 {
	lane, store := s.laneAxis(), operand >= s.inputs
	stride, count := lane.strides[operand], float64(min(max(lane.size.Nominal(), 1), modelLanes))
	_, width := s.sideAxis()
	switch {
	case s.gathersLanes(operand) && s.elems[operand].Size() != 4:
		return math.Inf(1)
	case s.gathersLanes(operand):
		return 20
	case stride == dim.Zero:
		return 0.5
	case stride == dim.One && (count == 3 || count > 4 && count < modelLanes):
		return 4
	case stride == dim.One:
		return 1
	case stride.Is(-1) || isZeroOrOne(stride):
		return 3
	case s.inPanels(operand):
		cost := map[int]float64{2: 8, 3: 8, 4: 5, 5: 9, 6: 7, 7: 7}[width]
		if stride.Is(width) && width < 4 && count == modelLanes {
			cost = 4
		}
		if store {
			cost *= 1.3
		}
		return max(cost, 4.5)
	case store:
		return 2.5 * count
	case stride.Is(2):
		return 4
	}
	return 2 * count
}

// passCost is that of some terms, with their loads, and of storing some outputs, for one vector.
func (s *schedule) passCost(terms, outputs []int) float64 {
	cost := float64(s.costOf(terms))
	for _, term := range terms {
		if t := s.expr.Terms[term]; t.Kind == ir.InputTerm {
			cost += s.accessCost(t.Input) - 1
		}
	}
	for _, output := range outputs {
		cost += s.accessCost(s.inputs + output)
	}
	return cost
}

// vectorCost is that of all passes over one vector.
func (s *schedule) vectorCost() float64 {
	if len(s.reduced) == 0 {
		return s.passCost(ir.Iota(len(s.expr.Terms)), ir.Iota(len(s.expr.Results)))
	}
	cost := 0.0
	for _, ps := range s.passes {
		cost += s.passCost(ps.terms, ps.outputs) + 2*float64(len(ps.reductions))
	}
	return cost
}

// waste is the factor by which steps of some width overshoot a size.
func waste(size dim.Dim, width int) float64 {
	n := max(size.Nominal(), 1)
	return float64((n+width-1)/width*width) / float64(n)
}

func (s *schedule) estimate() float64 {
	lane := s.laneAxis()
	length, row := float64(max(lane.size.Nominal(), 1)), float64(max(extent(s.reduced).Nominal(), 1))
	perVector, loopStart := s.vectorCost(), float64(2+len(s.elems))
	rowWork := 0.0
	for term, t := range s.expr.Terms {
		if len(s.reduced) > 0 && !s.varies[term] {
			rowWork += float64(lanes.Cost(t))
		}
	}
	vectors := waste(lane.size, modelLanes) / modelLanes
	if s.form == along {
		passes, group := float64(len(s.passes)), float64(s.group)
		return perVector*vectors + passes*loopStart/group/length + (3*passes+(rowWork+8*passes)/group)/row
	}
	for output, perRow := range s.perRow {
		if perRow && len(s.reduced) > 0 {
			rowWork += s.accessCost(s.inputs + output)
		}
	}
	if s.form == across {
		perVector += 3 * float64(len(s.passes)) / min(max(length/modelLanes, 1), maxUnroll)
	}
	cost := (perVector+rowWork/row)*vectors + loopStart/length/row
	if s.sideWidth > 0 {
		// Each instruction of the longer body is fetched once, from far away.
		elements := float64(max(extent(s.kept).Nominal(), 1))
		cost = cost*waste(s.kept[len(s.kept)-2].size, s.sideWidth) + 2*perVector*float64(s.sideWidth)/elements
	}
	return cost
}

// gainsFromWidth reports whether the schedule is worth a version with 16 lanes. Transposes in
// registers are laid out for 8.
func (s *schedule) gainsFromWidth() bool {
	for operand := range s.elems {
		if s.inPanels(operand) && !s.isPackedPanel(operand) && s.sideWidth < target.MaxLanes {
			return false
		}
	}
	const instructionsPerCycle = 2
	length := max(s.laneAxis().size.Nominal(), 1)
	cycles := s.cost * float64(extent(s.kept).Nominal()) * float64(extent(s.reduced).Nominal()) / instructionsPerCycle
	vectors := func(lanes int) float64 { return float64((length + lanes - 1) / lanes) }
	return kernel.WorthWidening(cycles, cycles*vectors(target.AVX512.Lanes)/vectors(modelLanes))
}

// isPackedPanel reports whether a transposed operand is pairs or triples without gaps.
func (s *schedule) isPackedPanel(operand int) bool {
	_, width := s.sideAxis()
	return width < 4 && s.laneAxis().strides[operand].Is(width)
}

// unroll returns how many vectors a step along the lane axis takes.
func (s *schedule) unroll(b *vec.Builder) int {
	most := min(maxUnroll, laneGranule/b.Lanes)
	if s.form == along { // a row is never cut
		most = maxUnroll
	}
	if b.Lanes > 1 && s.expr.Widest() > 4 { // a vector is two registers already
		most = min(most, maxUnroll/2)
	}
	body := s.vectorCost()
	if s.form == flat {
		body *= float64(max(s.sideWidth, 1) * extent(s.reduced).Nominal())
	}
	switch {
	case s.form != flat && body <= 50:
		return most
	case s.form != flat:
		return 2
	case b.Lanes == 1 || body > 12:
		return 1
	case body > 4:
		return 2
	}
	return most
}

// stashes reports whether the costly term is stored between passes.
func (s *schedule) stashes() bool {
	return s.costly >= 0 && (s.form == along || s.form == across && dim.AtMost(extent(s.reduced), dim.Of(maxStashedRow)))
}

// stashType is the form in which a lane of the costly term is stored whole.
func (s *schedule) stashType() vec.Type {
	if elem := s.expr.Terms[s.costly].Elem; lanes.IsLong(elem) {
		return lanes.Type(elem)
	}
	return vec.F32
}

func (s *schedule) stashBytes() dim.Dim {
	switch {
	case !s.stashes():
		return dim.Zero
	case s.form == along:
		padded := extent(s.reduced[:len(s.reduced)-1]).Mul(s.laneAxis().size.Plus(target.MaxLanes))
		return padded.Times(s.stashType().Size() * s.group)
	}
	return extent(s.reduced).Times(s.stashType().Size() * (laneGranule + target.MaxLanes))
}
