package engine

import "unsafe"

// A run fails only if what it needs is beyond the memory limit. What it merely has, as headroom
// or from earlier runs, is surplus, which it gives up when the two together would be.

func (b *memoryBlock) surplus() int64 { return int64(max(b.size-b.charged, 0)) }

// raiseCharge returns how much of the block's surplus the new charge takes up.
func (b *memoryBlock) raiseCharge(bytes int) int64 {
	before := b.surplus()
	b.charged = bytes
	return before - b.surplus()
}

// Foresee counts against the limit what Reserve will be asked for later in this run.
func (f *Frame) Foresee(who string, slot, elemSize int, shape ...int64) {
	f.charge(who, &f.slots[slot], elemSize, shape)
}

// ForeseeOutput is Foresee for ReserveOutput.
func (f *Frame) ForeseeOutput(i, elemSize int, shape ...int64) {
	f.charge(f.spec.Outputs[i], &f.outputs[i].spare, elemSize, shape)
}

// Provide reserves what has been foreseen for the first slots, which hold no strings.
func (f *Frame) Provide(slots int) {
	for i := range f.slots[:slots] {
		if b := &f.slots[i]; !b.serves(b.charged, false) {
			f.fit(b, b.charged, b.charged/4, false)
		}
	}
}

// room returns how many more bytes the frame may hold.
func (f *Frame) room() int64 { return max(f.engine.memoryLimit-f.used-f.surplus, 0) }

// headroom returns as much of what is wanted as leaves room for others.
func (f *Frame) headroom(wanted int) int { return int(min(int64(wanted), f.room()/2)) }

// fit is memoryBlock.fit for a block that has been charged, or has room, for its size.
func (f *Frame) fit(b *memoryBlock, size, headroom int, text bool) unsafe.Pointer {
	if b.serves(size, text) {
		return b.data
	}
	before, uncharged := b.surplus(), int64(max(size-max(b.size, b.charged), 0))
	f.surplus += uncharged
	data := b.fit(size, f.headroom(headroom), text)
	f.surplus += b.surplus() - before - uncharged
	return data
}

// keepWithinLimit gives up all surplus if there is too much. That moves blocks, so no step may
// hold a pointer across a reservation.
func (f *Frame) keepWithinLimit() {
	if f.used+f.surplus > f.engine.memoryLimit {
		f.giveUpSurplus()
	}
}

func (f *Frame) giveUpSurplus() {
	for i := range f.slots {
		f.slots[i].shrink()
	}
	for i := range f.outputs {
		out := &f.outputs[i]
		inUse := out.data != nil && out.data == out.spare.data
		out.spare.shrink()
		if inUse {
			out.data = out.spare.data
		}
	}
	f.static.shrink()
	f.scratch.shrink()
	f.arena, f.surplus = f.static.data, 0
}

// shrink cuts a block down to what it is charged, and keeps those contents.
func (b *memoryBlock) shrink() {
	if b.size > b.charged {
		old := b.data
		b.data, b.size = allocateBytes(b.charged, b.text), b.charged
		moveBytes(b.data, old, b.size, b.text)
	}
}
