// Package plan turns a program into steps over buffers: it decides where every value lies,
// which kernels run, and which buffers share memory.
package plan

import (
	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Plan is all that one graph of a generated package is written from.
type Plan struct {
	*Shared
	Program *ir.Program
	// Inputs and Outputs have a buffer for each parameter and result of the program.
	// The steps reserve every output, and assume that none overlaps an input.
	Inputs, Outputs []*kernel.Buffer
	States          []State // one for each of the program's
	// Appends is a symbol that is 1 in a stream's step, and else 0. Settled is one that is 1 if that
	// stream needs no output that is set Once. Both are the constant 0 if no state grows or is set once.
	Appends, Settled dim.Dim
	StackedRows      dim.Dim // the symbol of a Meet's Product
	Steps            []*Step
	General          *General // may be nil
	ArenaBytes       int      // for the Static buffers, whose places are multiples of 64
	Symbols          int      // symbol IDs are below this; the plan adds some to the program's
	// Labels has a name for people for each symbol, by ID: the model's, or else one such as x[0]. Identifiers
	// has the same as Go names, which may repeat.
	Labels, Identifiers map[int]string

	extended map[*kernel.Buffer]int // the outputs that an Extend places, and their states
}

// Step is one thing that a run does.
type Step struct {
	Action  Action
	Origins []ir.Origin
	Node    *ir.Node // that the step computes or moves the output of; may be nil
}

// Action is one of the types below, or a Launch, Meet, Extend, Custom or Collect. Symbols are variables to
// them: a dim has the value that its symbols give it when the step runs.
type Action interface{ isAction() }

// Reserve makes room for a Slot, TextSlot or Output buffer at its present shape, and sets
// an output's shape. The contents are garbage unless Keep is set. No size is negative,
// but their product may overflow.
type Reserve struct {
	Buffer *kernel.Buffer
	Keep   bool
}

// Call runs a function of rt/kernels on dense operands.
type Call struct {
	*ir.Call
	Operands []kernel.Operand // outputs, then inputs
}

// Copy runs kernels.CopyStrided on two operands of one type.
type Copy struct{ Dst, Src kernel.Operand }

// Store writes dims to a dense integer or boolean operand.
type Store struct {
	Dst   kernel.Operand
	Elems []dim.Dim
}

// Read sets a symbol from an int64 or bool scalar. For a size symbol, a value outside
// [0, dim.MaxSize] is an error.
type Read struct {
	Symbol dim.Dim
	Src    kernel.Operand
}

// Bind sets symbols, all at once. As in Read, a size symbol's range is checked.
type Bind struct{ Symbols, Values []dim.Dim }

// Guard ends the run with an error unless its condition holds.
type Guard struct{ *ir.Guard }

// If runs Then if Cond is nonzero, and otherwise Else.
type If struct {
	Cond       dim.Dim
	Then, Else []*Step
}

// Loop runs Body for as long as Cond is nonzero, which may be for ever.
type Loop struct {
	Cond dim.Dim
	Body []*Step
}

func (*Reserve) isAction() {}
func (*Launch) isAction()  {}
func (*Call) isAction()    {}
func (*Copy) isAction()    {}
func (*Store) isAction()   {}
func (*Read) isAction()    {}
func (*Bind) isAction()    {}
func (*Guard) isAction()   {}
func (*If) isAction()      {}
func (*Loop) isAction()    {}

// Walk visits steps in order, each before those inside it.
func Walk(steps []*Step, visit func(*Step)) {
	for _, s := range steps {
		visit(s)
		switch a := s.Action.(type) {
		case *If:
			Walk(a.Then, visit)
			Walk(a.Else, visit)
		case *Loop:
			Walk(a.Body, visit)
		case *Meet:
			for _, block := range a.Blocks() {
				Walk(block, visit)
			}
		}
	}
}

// Operands returns what the step itself reads or writes.
func (s *Step) Operands() []kernel.Operand {
	switch a := s.Action.(type) {
	case *Reserve:
		return []kernel.Operand{kernel.RowMajor(a.Buffer)}
	case *Launch:
		return a.Operands
	case *Call:
		return a.Operands
	case *Copy:
		return []kernel.Operand{a.Dst, a.Src}
	case *Custom:
		return a.Inputs
	case *Collect:
		return []kernel.Operand{a.Dst}
	case *Store:
		return []kernel.Operand{a.Dst}
	case *Read:
		return []kernel.Operand{a.Src}
	case *Extend:
		if a.Starts != nil {
			return []kernel.Operand{*a.Starts}
		}
	}
	return nil
}

// Assigns returns the symbols that the step itself sets.
func (s *Step) Assigns() []dim.Dim {
	switch a := s.Action.(type) {
	case *Read:
		return []dim.Dim{a.Symbol}
	case *Bind:
		return a.Symbols
	case *Custom:
		return a.Symbols
	}
	return nil
}
