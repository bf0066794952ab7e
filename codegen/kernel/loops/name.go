package loops

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel/lanes"
	"github.com/onnxc/onnxc/ir"
)

// name says what the kernel does: as the layer that it is, or else by its most telling functions.
func (s *schedule) name() string {
	if name := layerName(s.expr); name != "" {
		return name
	}
	name, seen := "map", []ir.Fn{}
	if len(s.reduced) > 0 {
		name = "reduce"
	} else if len(s.indirections) > 0 {
		name = "gather"
	}
	for _, t := range slices.Backward(s.expr.Terms) {
		if t.Fn != "" && t.Fn != lanes.Lower && !slices.Contains(seen, t.Fn) {
			seen = append(seen, t.Fn)
		}
	}
	slices.Reverse(seen)
	for len(seen) > 3 {
		plain := slices.IndexFunc(seen, func(fn ir.Fn) bool { return fn == ir.Add || fn == ir.Sub || fn == ir.Mul })
		seen = slices.Delete(seen, max(plain, 0), max(plain, 0)+1)
	}
	for _, fn := range seen {
		name += string(fn)
	}
	switch {
	case len(seen) > 0 || len(s.indirections) > 0:
		return name
	case s.expr.InputCount() == 0:
		return "fill"
	case s.sideWidth > 0:
		return "transpose"
	}
	return "copy"
}

// layerName returns the usual name of an expression that scales each row by a statistic of that row,
// or "". Only people read it, so a rough likeness will do. Instance and group normalisation are
// layerNorm too: they differ only in what a row is.
func layerName(e ir.Expr) string {
	// perElement marks the terms that vary along a row: those that are reduced, and what is made of them.
	perElement := make([]bool, len(e.Terms))
	for i, t := range slices.Backward(e.Terms) {
		if len(t.Args) > 0 && (t.Kind == ir.ReduceTerm || perElement[i]) {
			perElement[t.Args[0]] = e.Terms[t.Args[0]].Kind != ir.ConstTerm
		}
	}
	applied, sums := map[ir.Fn]bool{}, 0
	for i, t := range e.Terms {
		switch t.Kind {
		case ir.ReduceTerm:
			perElement[i] = false
			if t.Fn == ir.Add {
				sums++
			}
		case ir.ApplyTerm:
			perElement[i] = slices.ContainsFunc(t.Args, func(arg int) bool { return perElement[arg] })
			applied[t.Fn] = true
		}
	}
	switch {
	case sums == 0 || !slices.ContainsFunc(e.Results, func(result int) bool { return perElement[result] }):
		return ""
	case applied[ir.Sqrt] && sums == 1:
		return "rmsNorm"
	case applied[ir.Sqrt]:
		return "layerNorm"
	case applied[ir.Exp] && applied[ir.Log]:
		return "logSoftmax"
	case applied[ir.Exp]:
		return "softmax"
	}
	return ""
}
