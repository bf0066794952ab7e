package kernel

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// Join returns one launch that does the work of several, whose shares follow each other. They
// must not depend on each other, and have neither scratch memory nor rounds.
func Join(name, doc string, launches []*Launch) *Launch {
	type part struct {
		firstOperand  int
		start, shares dim.Dim
		body          func(*vec.Builder, Args)
	}
	var parts []part
	joined := &Launch{Name: name, Doc: doc, Traits: vec.Traits{PrefersAVX2: true}}
	allSingle := !slices.ContainsFunc(launches, func(l *Launch) bool { return !l.IsSingle() })
	for _, l := range launches {
		parts = append(parts, part{len(joined.Operands), joined.Shares, l.Shares, l.Body})
		joined.Operands = append(joined.Operands, l.Operands...)
		joined.Shares, joined.PrefersAVX2 = joined.Shares.Add(l.Shares), joined.PrefersAVX2 && l.PrefersAVX2
		if allSingle {
			joined.Shares, joined.ShareCycles = dim.One, joined.ShareCycles.Add(l.ShareCycles)
		} else {
			joined.ShareCycles = dim.Max(joined.ShareCycles, l.ShareCycles)
		}
	}
	joined.Body = func(b *vec.Builder, args Args) {
		for _, p := range parts {
			own := args
			own.firstOperand = p.firstOperand
			if !allSingle {
				start := args.Dim(p.start)
				own.first, own.end = args.first.Sub(start).Max(vec.Const(0)), args.end.Sub(start).Min(args.Dim(p.shares))
			}
			b.If(own.first.Lt(own.end), func() { p.body(b, own) })
		}
	}
	return joined
}
