package engine

import "testing"

// A frame that a large graph has used counts that arena as surplus when a small graph runs in it.
func TestGraphsShareAnArenaWithinTheLimit(t *testing.T) {
	const limit = 10_000
	e := openEngine(t, &Spec{}, WithMemoryLimit(limit))
	mustRunOn(t, e, func(f *Frame) { f.Start(8000) })
	mustRunOn(t, e, func(f *Frame) {
		large := f.arena
		f.Start(64)
		if f.arena != large {
			t.Error("the small graph has an arena of its own")
		}
		Elements[byte](f.arena, 64)[63] = 7
		f.Reserve("", 0, 1, 9000)
		if held := f.static.size + f.slots[0].size; held > limit || f.arena != f.static.data || Elements[byte](f.arena, 64)[63] != 7 {
			t.Errorf("the frame holds %d bytes, or has lost what was in its arena", held)
		}
	})
}

func TestMemoryForNumbersNeverHoldsStrings(t *testing.T) {
	var b memoryBlock
	numbers := b.fit(1024, 0, false)
	if b.fit(64, 0, true) == numbers || !b.text {
		t.Error("strings were given memory that the garbage collector does not scan")
	}
}
