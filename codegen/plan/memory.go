package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir/dim"
)

const alignment = 64

func aligned(n int) int { return (n + alignment - 1) / alignment * alignment }

// Lifetime is the span of steps, numbered in the order of Walk, over which a buffer holds data.
type Lifetime struct {
	Buffer      *kernel.Buffer
	First, Last int
}

// Lifetimes returns the lifetime of every buffer that the steps touch, in order of first use.
func Lifetimes(steps []*Step) []*Lifetime {
	var all []*Lifetime
	byBuffer := map[*kernel.Buffer]*Lifetime{}
	type span struct{ first, last int }
	var loops []span
	now := 0
	Walk(steps, func(s *Step) {
		if loop, ok := s.Action.(*Loop); ok {
			last := now
			Walk(loop.Body, func(*Step) { last++ })
			loops = append(loops, span{now, last})
		}
		for _, o := range s.Operands() {
			life := byBuffer[o.Buffer]
			if life == nil {
				life = &Lifetime{Buffer: o.Buffer, First: now}
				all = append(all, life)
				byBuffer[o.Buffer] = life
			}
			life.Last = max(life.Last, now)
			for _, loop := range loops {
				if life.First < loop.first && now <= loop.last { // the next iteration reads it again
					life.Last = max(life.Last, loop.last)
				}
			}
		}
		now++
	})
	return all
}

// placeBuffers shares the arena and the slots among buffers whose lifetimes do not meet.
func (p *planner) placeBuffers() {
	var arena arena
	var slots, textSlots slotPool
	for _, life := range Lifetimes(p.AllSteps()) {
		switch life.Buffer.Kind {
		case kernel.Static:
			arena.place(life)
		case kernel.Slot:
			slots.place(life)
		case kernel.TextSlot:
			textSlots.place(life)
		}
	}
	p.ArenaBytes = arena.size
	p.Slots, p.TextSlots = max(p.Slots, len(slots)), max(p.TextSlots, len(textSlots))
}

// nominalBytes is the size of a buffer, or a typical size if that is not constant.
func nominalBytes(b *kernel.Buffer) int { return dim.Product(b.Shape...).Nominal() * b.Elem.Size() }

type arena struct {
	live []*Lifetime // in order of place
	size int
}

// place puts a buffer in the smallest gap that holds it, or else at the end.
func (a *arena) place(life *Lifetime) {
	a.live = slices.DeleteFunc(a.live, func(old *Lifetime) bool { return old.Last < life.First })
	size := aligned(nominalBytes(life.Buffer))
	best, bestGap, end := -1, 0, 0
	for i, old := range a.live {
		if gap := old.Buffer.Place - end; gap >= size && (best < 0 || gap < bestGap) {
			best, bestGap, life.Buffer.Place = i, gap, end
		}
		end = old.Buffer.Place + aligned(nominalBytes(old.Buffer))
	}
	if best < 0 {
		best, life.Buffer.Place = len(a.live), end
	}
	a.live = slices.Insert(a.live, best, life)
	a.size = max(a.size, life.Buffer.Place+size)
}

type slot struct{ bytes, busyUntil int }

type slotPool []slot

// place gives a buffer the free slot that it wastes, or grows, the least.
func (pool *slotPool) place(life *Lifetime) {
	size := nominalBytes(life.Buffer)
	const costOfGrowth = 4 // a byte to spare is there already, and one more is not; the ratio is a guess
	distance := func(s slot) int { return max(s.bytes-size, costOfGrowth*(size-s.bytes)) }
	best := -1
	for i, s := range *pool {
		if s.busyUntil < life.First && (best < 0 || distance(s) < distance((*pool)[best])) {
			best = i
		}
	}
	if best < 0 {
		best = len(*pool)
		*pool = append(*pool, slot{})
	}
	(*pool)[best] = slot{max((*pool)[best].bytes, size), life.Last}
	life.Buffer.Place = best
}
