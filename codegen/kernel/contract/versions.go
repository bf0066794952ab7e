package contract

import (
	"fmt"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// lead is the machine that settles what all share: the layout of the weights, and the
// number of shares in the launch. Portable code follows its blocks too.
var lead = target.AVX2

// versions has a problem's version for each machine.
type versions struct {
	byTier map[int]*version
	traits vec.Traits
}

func (p *problem) versions() versions {
	vs := versions{byTier: map[int]*version{}, traits: vec.Traits{Integer: p.factors != floats}}
	for _, m := range vs.traits.Versions(target.Machines) {
		if m.Family != target.PlainGo {
			vs.byTier[m.Tier()] = p.version(m)
		}
	}
	vs.traits.Narrow = p.panel < target.AVX512.Lanes || !kernel.WorthWidening(vs.of(lead).cycles, vs.of(target.AVX512).cycles)
	return vs
}

func (vs versions) of(m target.Machine) *version {
	if m.Family == target.PlainGo {
		m = lead
	}
	return vs.byTier[m.Tier()]
}

func (vs versions) launch(name string, operands []kernel.Operand) *kernel.Launch {
	leading, count := vs.of(lead), len(operands)
	l := &kernel.Launch{
		Name: name, Doc: vs.describe(), Operands: operands, Traits: vs.traits,
		Shares: leading.shares(), ShareCycles: leading.shareCycles,
		Body: func(b *vec.Builder, args kernel.Args) {
			v := vs.of(b.Machine)
			from, to := args.Shares()
			// A version with other blocks does the same fraction of its own.
			if own := v.shares(); own != leading.shares() {
				scale := func(i vec.Int) vec.Int { return i.Mul(args.Dim(own)).Div(args.Dim(leading.shares())) }
				from, to = scale(from), scale(to)
			}
			v.write(b, args, operandsOf(args, count), span{from, to})
		},
	}
	if leading.factors == quads {
		l.ShareCycles = l.ShareCycles.Div(dim.Of(2)) // most processors have dot products
	}
	return l
}

// writeAll describes the whole problem, within a larger kernel.
func (vs versions) writeAll(b *vec.Builder, args kernel.Args, origin cursor) {
	v := vs.of(b.Machine)
	v.write(b, args, origin, span{vec.Const(0), args.Dim(v.shares())})
}

func (vs versions) describe() string {
	v := vs.of(lead)
	form := fmt.Sprintf("register tiles of %d by %d", v.height, v.width)
	if wide := vs.of(vs.traits.ServedBy(target.AVX512VNNI)); wide != v {
		form += fmt.Sprintf(" (%d by %d with AVX-512)", wide.height, wide.width)
	}
	if v.dot {
		form = "dot products"
	}
	form += [...]string{pairs: " of integer pairs", quads: " of bytes"}[v.factors]
	if v.banded {
		form += ", skipping zeros"
	}
	return fmt.Sprintf("sums %v products for each of %v by %v results, in %s.",
		sizeOf(v.depth), sizeOf(v.outer).Mul(v.line.size).Mul(v.row.size), v.lane.size, form)
}
