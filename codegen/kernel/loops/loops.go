// Package loops generates the kernels of an ir.Map: elementwise work, copies and reductions.
//
// A map becomes a nest of axes. A cost model picks the axis that fills the lanes, and one of
// three forms: flat, where any reduction is unrolled; across, where each lane reduces a row
// of its own; and along, where the lanes share a row. Ragged ends repeat some elements
// rather than mask them, so two shares may store the same value to one place.
package loops

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Launches returns what computes a map, whose element types and functions package lanes
// must support. Operands may have any strides.
func Launches(m *ir.Map, inputs, outputs []kernel.Operand) []*kernel.Launch {
	j := newJob(m, inputs, outputs)
	if len(j.expr.Results) == 0 || extent(j.kept) == dim.Zero {
		return nil
	}
	if j.isBitwiseOnBytes() {
		return []*kernel.Launch{j.inWords()}
	}
	whole := j.schedule()
	long := whole.isLong()
	if long == dim.Zero {
		return []*kernel.Launch{j.launch(whole, dim.One)}
	}
	launches := j.inPieces(whole, long)
	if long != dim.One {
		launches = append(launches, j.launch(whole, dim.Not(long)))
	}
	return launches
}

// launch returns the job as one launch, which has no shares unless the condition holds.
func (j job) launch(s *schedule, condition dim.Dim) *kernel.Launch {
	t := s.divide()
	return &kernel.Launch{
		Name:        s.name(),
		Doc:         s.describe(),
		Operands:    j.operands,
		Shares:      t.count.Mul(condition),
		ShareCycles: t.cycles,
		Scratch:     s.stashBytes().Mul(condition),
		Traits:      vec.Traits{PrefersAVX2: !s.gainsFromWidth()},
		Body:        func(b *vec.Builder, args kernel.Args) { (&emitter{b, args, s}).shares(t.levels) },
	}
}

func (s *schedule) describe() string {
	sizes := func(axes []axis) string {
		shape := make([]dim.Dim, len(axes))
		for i, a := range axes {
			shape[i] = a.size
		}
		return dim.FormatShape(shape, nil)
	}
	if len(s.reduced) > 0 {
		return "reduces " + sizes(s.reduced) + " for each of " + sizes(s.kept) + "."
	}
	return "computes each element of " + sizes(s.kept) + "."
}
