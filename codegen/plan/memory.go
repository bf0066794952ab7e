package plan

import (
	"hash/crc32"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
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
				all, byBuffer[o.Buffer] = append(all, life), life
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
	p.ArenaBytes, p.Slots, p.TextSlots = arena.size, max(p.Slots, len(slots)), max(p.TextSlots, len(textSlots))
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
	distance := func(s slot) int { return max(s.bytes-size, 4*(size-s.bytes)) }
	best := -1
	for i, s := range *pool {
		if s.busyUntil < life.First && (best < 0 || distance(s) < distance((*pool)[best])) {
			best = i
		}
	}
	if best < 0 {
		best, *pool = len(*pool), append(*pool, slot{})
	}
	(*pool)[best] = slot{max((*pool)[best].bytes, size), life.Last}
	life.Buffer.Place = best
}

// firstEqual returns the first constant that has the bytes of this one. If that has its type too, they
// share their tensor from now on, so weights that are packed twice are not held twice.
func (p *planner) firstEqual(buffer *kernel.Buffer) *kernel.Buffer {
	if first := p.equals[buffer]; first != nil {
		return first
	}
	first, hash := buffer, checksum(buffer.Data)
	if i := slices.IndexFunc(p.constants[hash], func(old *kernel.Buffer) bool { return old.Data.SameBytes(buffer.Data) }); i >= 0 {
		first = p.constants[hash][i]
	} else {
		p.constants[hash] = append(p.constants[hash], buffer)
	}
	if first.Data.Elem == buffer.Data.Elem && slices.Equal(first.Data.Shape, buffer.Data.Shape) {
		buffer.Data = first.Data
	}
	p.equals[buffer] = first
	return first
}

// checksum is equal for tensors that are known to have the same bytes.
func checksum(t *ir.Tensor) uint32 {
	if t.IsSealed() {
		recipe := t.Digest()
		return crc32.ChecksumIEEE(recipe[:])
	}
	return crc32.ChecksumIEEE(t.Bytes())
}

func isWeights(b *kernel.Buffer) bool { return b.Kind == kernel.Constant && b.Elem != ir.String }

// placeWeights lays the constants out in order of first use, equal ones once.
func (p *planner) placeWeights() {
	places := p.places
	for _, life := range Lifetimes(p.AllSteps()) {
		buffer := life.Buffer
		if !isWeights(buffer) {
			continue
		}
		first := p.firstEqual(buffer)
		if _, placed := places[first]; !placed {
			places[first] = aligned(p.WeightBytes)
			p.Weights, p.WeightBytes = append(p.Weights, buffer), places[first]+buffer.Data.ByteCount()
		}
		buffer.Place = places[first]
	}
}
