package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/loops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Launch runs the vector kernel called Kernel.
type Launch struct {
	// The dims of this are in terms of Parameters, whose values are Arguments.
	*kernel.Launch
	Parameters, Arguments []dim.Dim

	Kernel    string
	Constants []uint32         // the kernel's last arguments, where it serves launches that differ in these
	Operands  []kernel.Operand // in the program's terms
}

// Actual returns one of the kernel's dims in the program's terms.
func (l *Launch) Actual(d dim.Dim) dim.Dim {
	return d.Substitute(func(symbol dim.Dim) dim.Dim { return l.Arguments[slices.Index(l.Parameters, symbol)] })
}

func (p *planner) launchMap(m *ir.Map, inputs, outputs []kernel.Operand) {
	ps := newParameters(slices.Concat(outputs, inputs), m.Shape)
	p.launch(ps, loops.Launches(hideOp(ps, m), ps.hideOperands(inputs), ps.hideOperands(outputs)))
}

func (p *planner) launchGenerator(op kernel.Generator, inputs, outputs []kernel.Operand) {
	ps := newParameters(slices.Concat(outputs, inputs), ir.DimsOf(op))
	p.launch(ps, hideOp(ps, op).Launches(ps.hideOperands(inputs), ps.hideOperands(outputs)))
}

// launch adds the steps of launches that are in terms of some parameters.
func (p *planner) launch(ps *parameters, launches []*kernel.Launch) {
	for _, l := range launches {
		l.Machines = p.Machines
		rounds := ps.reveal(l.Rounds)
		inRounds := rounds != dim.Zero && rounds != dim.One
		if inRounds {
			l.Round = p.Program.NewSize()
		}
		action := ps.bind(l)
		for _, o := range action.Operands {
			p.reserve(o.Buffer)
			if isWeights(o.Buffer) {
				p.firstEqual(o.Buffer)
			}
		}
		switch {
		case ps.reveal(l.Shares) == dim.Zero:
		case inRounds:
			counter := []dim.Dim{l.Round}
			p.add(&Bind{counter, []dim.Dim{dim.Zero}})
			p.add(&Loop{dim.Less(l.Round, rounds), []*Step{p.step(action), p.step(&Bind{counter, []dim.Dim{l.Round.Plus(1)}})}})
		default:
			p.add(action)
		}
	}
}
