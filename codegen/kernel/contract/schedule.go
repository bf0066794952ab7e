package contract

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir/dim"
)

// Schedule is a product whose weights are packed, and whose loops are settled for every machine.
type Schedule struct {
	// Operands are the factors, the result and the epilogue's inputs, and then any constants that the packing adds.
	Operands []kernel.Operand
	Nested
}

// Nested is what a larger kernel needs to do a whole product. It keeps no operand alive.
type Nested struct {
	versions
	rounder *rounder         // nil unless the factors are rounded
	temps   []kernel.Operand // what the rounder writes
}

// Schedule settles the product for its factors, result and epilogue's inputs, without further
// launches that would prepare a factor of float32.
func (p *Product) Schedule(operands ...kernel.Operand) *Schedule {
	sums := newProblem(p, operands)
	rounds := p.Rounded && sums.canRound()
	if !rounds {
		p.chooseForm(sums)
	}
	return sums.schedule(operands, rounds)
}

// ScheduleOnPanels is Schedule for a second factor that a run has laid out in panels, as wide as
// PanelFor says. Its stride along the columns holds from panel to panel.
func (p *Product) ScheduleOnPanels(operands ...kernel.Operand) *Schedule {
	sums := newProblem(p, operands)
	sums.staged[second] = true
	return sums.schedule(operands, false)
}

func (p *problem) schedule(operands []kernel.Operand, rounds bool) *Schedule {
	s := &Schedule{Operands: slices.Clone(operands)}
	if rounds {
		s.temps = p.round()
	}
	if p.packed {
		packed := p.pack(operands[second])
		s.Operands[second] = kernel.Weights(packed.Data)
		if rounds {
			s.Operands, s.rounder = append(s.Operands, kernel.Weights(packed.Scales)), p.rounder()
		}
	}
	s.versions = p.versions()
	return s
}

// Launches returns the product's launch, after any that copies its first factor for some machines.
func (s *Schedule) Launches(name string) []*kernel.Launch {
	switch {
	case s.rounder != nil:
		return []*kernel.Launch{s.rounder.launch(slices.Concat(s.Operands[:1], s.temps)), s.launch(name+"16", slices.Concat(s.Operands, s.temps))}
	case s.of(target.Lead).factors == quads:
		widening, widened := WidenBytes(s.Operands[first])
		return []*kernel.Launch{widening, s.launch(name, append(slices.Clip(s.Operands), widened))}
	}
	return []*kernel.Launch{s.launch(name, s.Operands)}
}

// LaunchWithDots returns the launch of a product of bytes, for only the machines that need no copy.
func (s *Schedule) LaunchWithDots(name string) *kernel.Launch {
	l := s.launch(name, s.Operands)
	l.Needs = target.Dots
	return l
}

// Cycles estimates the whole product.
func (n Nested) Cycles() dim.Dim {
	cycles := n.of(target.Lead).shares().Mul(n.of(target.Lead).shareCycles)
	if n.rounder != nil {
		cycles = cycles.Add(n.rounder.shares().Mul(n.rounder.shareCycles()))
	}
	return cycles
}

// ScratchBytes is the memory that Write needs, which is whole cache lines.
func (n Nested) ScratchBytes() (bytes dim.Dim) {
	for _, temp := range n.temps {
		bytes = bytes.Add(inCacheLines(temp))
	}
	return bytes
}

func inCacheLines(o kernel.Operand) (bytes dim.Dim) {
	return o.Count().Times(o.Elem.Size()).CeilDiv(dim.Of(target.CacheLine)).Times(target.CacheLine)
}

// Write describes the whole product, given where the schedule's operands start. Its factors are not bytes.
func (n Nested) Write(b *vec.Builder, args kernel.Args, operands []vec.Ptr, scratch vec.Ptr) {
	if n.rounder != nil {
		temps := []vec.Ptr{scratch, args.Offset(scratch, inCacheLines(n.temps[0]))}
		if b.Has(target.Pairs) {
			n.rounder.write(b, args, slices.Concat(operands[:1], temps), span{vec.Const(0), args.Dim(n.rounder.shares())})
		}
		operands = slices.Concat(operands, temps)
	}
	v := n.of(b.Machine)
	v.write(b, args, operands, span{vec.Const(0), args.Dim(v.shares())})
}

// versions has a problem's version for each machine.
type versions struct {
	byTier map[int]*version
	vec.Traits
}

func (p *problem) versions() versions {
	vs := versions{byTier: map[int]*version{}}
	if p.factors.arePacked() {
		vs.Uses = target.Dots | target.Pairs
	}
	if p.suitsBlocks() {
		vs.Uses |= target.Blocks
	}
	for _, m := range target.All {
		switch server := vs.ServedBy(m); {
		case m.Family == target.PlainGo:
		case server == m:
			vs.byTier[m.Tier()] = p.version(m)
		default:
			vs.byTier[m.Tier()] = vs.of(server)
		}
	}
	vs.PrefersAVX2 = p.panel < target.AVX512.Lanes || !kernel.WorthWidening(vs.of(target.Lead).cycles, vs.of(target.AVX512).cycles)
	return vs
}

func (vs versions) of(m target.Machine) *version {
	if m.Family == target.PlainGo {
		m = target.Lead
	}
	return vs.byTier[m.Tier()]
}

func (vs versions) launch(name string, operands []kernel.Operand) *kernel.Launch {
	count := len(operands)
	l := &kernel.Launch{Name: name, Doc: vs.Describe(), Operands: operands, Traits: vs.Traits}
	l.Shares, l.ShareCycles = vs.divide(target.Lead)
	l.Scratch = vs.of(target.NEONI8MM).zippedBytes()
	shares := l.Shares
	if !shares.IsConst() {
		l.Divided = vs.divide
	}
	l.Body = func(b *vec.Builder, args kernel.Args) {
		v := vs.of(b.Machine)
		from, to := args.Shares()
		// With a constant number of shares, a version with other blocks does the same fraction of its own.
		if own := v.shares(); shares.IsConst() && own != shares {
			scale := func(i vec.Int) vec.Int { return i.Mul(args.Dim(own)).Div(args.Dim(shares)) }
			from, to = scale(from), scale(to)
		}
		v.write(b, args, args.Operands(count), span{from, to})
	}
	return l
}

// divide returns a machine's shares, and the cycles that the lead would take for one.
func (vs versions) divide(m target.Machine) (shares, shareCycles dim.Dim) {
	v := vs.of(m)
	shareCycles = v.shareCycles.Times(v.machine.Lanes * v.machine.MultipliesPerCycle / (target.Lead.Lanes * target.Lead.MultipliesPerCycle))
	if v.factors == quads { // most processors have dot products, and so the same estimate
		shareCycles = shareCycles.Div(dim.Of(v.passes))
	}
	return v.shares(), shareCycles
}

// Describe says what the kernel does, as the rest of a sentence.
func (vs versions) Describe() string {
	v := vs.of(target.Lead)
	form := fmt.Sprintf("register tiles of %d by %d", v.height, v.width)
	if wide := vs.of(vs.ServedBy(target.AVX512VNNI)); wide != v {
		form += fmt.Sprintf(" (%d by %d with AVX-512)", wide.height, wide.width)
	}
	if v.dot {
		form = "dot products"
	}
	form += [...]string{
		pairs: " of integer pairs", quads: " of bytes", rounded: " of 16-bit numbers", doubles: " of float64", integers: " of integers", distances: " of squared differences",
	}[v.factors]
	if v.banded {
		form += ", skipping zeros"
	}
	return fmt.Sprintf("sums %v products for each of %v by %v results, in %s.",
		sizeOf(v.depth), sizeOf(v.outer).Mul(v.line.size).Mul(v.row.size), v.lane.size, form)
}
