package codegen

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/ir/dim"
)

// foresee counts against the memory limit what the steps will reserve, as far as the inputs' shapes
// settle that. A run that cannot end within the limit then fails before it does any work. It notes
// the steps that Frame.Provide makes needless.
func (w *stepWriter) foresee(steps []*plan.Step) (code []jen.Code) {
	var largest []*plan.Step // of each slot and output; several if their sizes cannot be compared
	for _, step := range steps {
		switch a := step.Action.(type) {
		case *plan.Reserve:
			if !w.sizes.areSettled(a.Buffer.Shape...) {
				continue
			}
			// An instrumented run gets fresh memory of the exact size at every step.
			if a.Buffer.Kind == kernel.Slot && !a.Keep && !w.Instrument {
				w.provided[step] = true
			}
			if !slices.ContainsFunc(largest, func(old *plan.Step) bool { return covers(old, step) }) {
				largest = append(slices.DeleteFunc(largest, func(old *plan.Step) bool { return covers(step, old) }), step)
			}
		case *plan.If:
			code = append(code, w.foreseeBranch(a)...)
		}
	}
	for _, step := range largest {
		b := step.Action.(*plan.Reserve).Buffer
		args := append([]jen.Code{jen.Lit(w.slot(b)), elemSize(b.Elem)}, w.sizes.list(b.Shape, w.sizes.checked)...)
		if b.Kind == kernel.Output {
			code = append(code, frame("ForeseeOutput").Call(args...))
		} else {
			code = append(code, frame("Foresee").Call(append([]jen.Code{culprit(step.Origins)}, args...)...))
		}
	}
	return code
}

// foreseeBranch leaves out an arm that checks sizes, since its own need not be valid until then.
func (w *stepWriter) foreseeBranch(a *plan.If) (code []jen.Code) {
	if !w.sizes.areSettled(a.Cond) {
		return nil
	}
	for i, steps := range [][]*plan.Step{a.Then, a.Else} {
		if slices.ContainsFunc(steps, isGuard) {
			continue
		}
		if arm := w.foresee(steps); arm != nil {
			code = append(code, jen.If(w.sizes.condition(a.Cond, i == 0)).Block(arm...))
		}
	}
	return code
}

// covers reports whether one reservation takes at least as much of the same memory as another.
func covers(one, other *plan.Step) bool {
	a, b := one.Action.(*plan.Reserve).Buffer, other.Action.(*plan.Reserve).Buffer
	return a.Kind == b.Kind && a.Place == b.Place &&
		dim.AtMost(dim.Product(b.Shape...).Times(b.Elem.Size()), dim.Product(a.Shape...).Times(a.Elem.Size()))
}

// areSettled reports whether dims follow from the inputs' shapes alone.
func (s *sizes) areSettled(ds ...dim.Dim) bool { return s.unsettled.Highest(ds...) == 0 }
