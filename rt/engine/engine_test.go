package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/onnxc/onnxc/rt/kernels"
)

const arenaBytes = 256

// testEngine is an engine with one graph.
type testEngine struct {
	Engine
	spec *Spec
}

func openEngine(t testing.TB, spec *Spec, options ...Option) *testEngine {
	e := &testEngine{spec: spec}
	if err := e.Open("test", true, options); err != nil {
		t.Fatal(err)
	}
	e.timing = true // the tests tick by hand
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

func runOn(e *testEngine, steps func(*Frame)) (err error) {
	f, err := e.Acquire(context.Background(), e.spec)
	if err != nil {
		return err
	}
	defer f.Release(&err)
	steps(f)
	return nil
}

func mustRunOn(t *testing.T, e *testEngine, steps func(*Frame)) {
	t.Helper()
	if err := runOn(e, steps); err != nil {
		t.Fatal(err)
	}
}

func tickByHand(e *testEngine) {
	e.tick()
	e.timing = true
	if e.timer != nil {
		e.timer.Stop()
	}
}

func TestBindInfersShapes(t *testing.T) {
	for _, c := range []struct {
		shapes  [][]int
		counts  []int
		symbols []int64 // nil for an error
	}{
		{[][]int{{^0, ^1}, {^0, 2}}, []int{12, 6}, []int64{3, 4}},
		{[][]int{{^0, ^0, 2}}, []int{50}, []int64{5}},
		{[][]int{{^0, 3, ^1}}, []int{3}, []int64{1, 1}},
		{[][]int{{^0, 3}}, []int{0}, []int64{0}},
		{[][]int{{^0, ^0}}, []int{24}, nil},
		{[][]int{{^0, ^1}}, []int{6}, nil},
		{[][]int{{^0, 0}}, []int{0}, nil},
		{[][]int{{^0, 0}}, []int{1}, nil},
		{[][]int{{^0}, {^0}}, []int{2, 3}, nil},
		{[][]int{{}}, []int{0}, nil},
	} {
		spec := &Spec{}
		for _, shape := range c.shapes {
			spec.Inputs = append(spec.Inputs, InputSpec{Shape: shape})
		}
		var got []int64
		err := runOn(openEngine(t, spec), func(f *Frame) {
			for i, count := range c.counts {
				Feed(f, i, kernels.Tensor[int8]{Data: make([]int8, count)})
			}
			f.Bind()
			got = slices.Clone(f.symbols[:len(c.symbols)])
		})
		if errors.Is(err, ErrInput) != (c.symbols == nil) || !slices.Equal(got, c.symbols) {
			t.Errorf("%v with %v elements: got %v, %v", c.shapes, c.counts, got, err)
		}
	}
}

func TestReserveIsAlignedAndCannotOverflow(t *testing.T) {
	e := openEngine(t, &Spec{}, WithMemoryLimit(10_000))
	mustRunOn(t, e, func(f *Frame) {
		f.Start(arenaBytes)
		for slot := range SlotCount {
			f.Reserve("", slot, 1, int64(3+1000*slot))
			if uintptr(f.slots[slot].data)%64 != 0 || uintptr(f.arena)%64 != 0 {
				t.Error("memory is not aligned")
			}
		}
	})
	for name, steps := range map[string]func(*Frame){
		"the sum of two": func(f *Frame) { f.Reserve("", 0, 4, 1500); f.Reserve("", 1, 4, 1500) },
		"wrapping to 0":  func(f *Frame) { f.Reserve("", 0, 4, 1<<31, 1<<31) },
		"empty but vast": func(f *Frame) { f.Reserve("", 0, 4, 0, 1<<31, 1<<31) },
		"negative":       func(f *Frame) { f.Reserve("", 0, 1, -1, -1) },
		"within a size":  func(f *Frame) { f.Reserve("", 0, 1, f.Product(1<<30, 1<<30, 16)) },
	} {
		if err := runOn(e, steps); !errors.Is(err, ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	mustRunOn(t, e, func(f *Frame) { f.Reserve("", 0, 4, 2400) })
}

func TestMemoryAges(t *testing.T) {
	e := openEngine(t, &Spec{})
	held := func(bytes int64) (size int) {
		mustRunOn(t, e, func(f *Frame) { f.Reserve("", 0, 1, bytes); size = f.slots[0].size })
		return size
	}
	held(1 << 24)
	tickByHand(e)
	if held(100) < 1<<24 {
		t.Error("memory for a recent size was given up")
	}
	for range 4 {
		tickByHand(e)
		held(100)
	}
	if size := held(100); size > 1<<16 {
		t.Errorf("%d bytes are still held after a one-off run", size)
	}
	held(1 << 24)
	tickByHand(e)
	tickByHand(e)
	runtime.GC()
	if held(100) > 1<<16 {
		t.Error("an idle frame outlived a collection")
	}
}

func TestLaunchRunsEachShareOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	e := openEngine(t, &Spec{}, WithThreads(3))
	for _, c := range [][2]int64{{1, 1e6}, {2, 1e6}, {7, 100}, {1001, 5000}, {100_000, 10}, {0, 5}} {
		counts := make([]atomic.Int32, c[0])
		mustRunOn(t, e, func(f *Frame) {
			f.Scratch("", 100)
			f.Launch("", c[0], c[1], 100, func(_ *Frame, scratch unsafe.Pointer, first, end int) {
				*(*int)(scratch) = first
				runtime.Gosched()
				if *(*int)(scratch) != first || uintptr(scratch)%64 != 0 {
					t.Error("scratch memory is shared, or not aligned")
				}
				if first >= end || end-first > 1 && int64(end-first)*c[1] > CallCycles {
					t.Errorf("a call has shares %d to %d of %d cycles", first, end, c[1])
				}
				for share := first; share < end; share++ {
					counts[share].Add(1)
				}
			})
		})
		for share := range counts {
			if n := counts[share].Load(); n != 1 {
				t.Fatalf("share %d of %d ran %d times", share, c[0], n)
			}
		}
	}
	pool := e.pool
	if pool.workers != 2 {
		t.Fatalf("%d workers for 3 threads", pool.workers)
	}
	for pool.asleep.Load() < 2 { // an idle pool comes to rest
		runtime.Gosched()
	}
	tickByHand(e)
	tickByHand(e)
	if e.pool != nil {
		t.Error("an idle engine keeps its workers")
	}
}

func TestSmallWorkAndBusyEnginesUseNoWorkers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	e, nothing := openEngine(t, &Spec{}), func(*Frame, unsafe.Pointer, int, int) {}
	mustRunOn(t, e, func(f *Frame) { f.Launch("", 10, 1000, 0, nothing) })
	mustRunOn(t, e, func(*Frame) { mustRunOn(t, e, func(f *Frame) { f.Launch("", 1000, 100_000, 0, nothing) }) })
	if e.pool != nil {
		t.Error("workers were started")
	}
}

func testBlob() (Blob, []byte) {
	weights := []byte(strings.Repeat("weights!", 16))
	blob := Blob{Size: int64(BlobHeaderBytes + len(weights)), Identity: "identity"}
	data := binary.LittleEndian.AppendUint32([]byte(BlobMagic), BlobVersion)
	data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(weights, crc32.MakeTable(crc32.Castagnoli)))
	data = append(binary.LittleEndian.AppendUint64(data, uint64(blob.Size)), blob.Identity...)
	return blob, slices.Concat(data, make([]byte, BlobHeaderBytes-len(data)), weights)
}

func TestEmbeddedWeights(t *testing.T) {
	blob, data := testBlob()
	embed := func(pieces ...[]byte) (unsafe.Pointer, error) {
		e, segments := openEngine(t, &Spec{}), []Segment{{Blob: blob}}
		for i := range pieces {
			segments[0].Pieces = append(segments[0].Pieces, Piece{"piece", &pieces[i], PieceMark(data[128:])})
		}
		err := e.Embed(segments)
		return e.segments[0], err
	}
	for _, pieces := range [][][]byte{{data}, {data[:128], data[128:]}} {
		if at, err := embed(pieces...); err != nil || at != unsafe.Pointer(&data[0]) {
			t.Errorf("%d pieces side by side are not used in place: %v", len(pieces), err)
		}
	}
	for _, pieces := range [][][]byte{{append([]byte{0}, data...)[1:]}, {data[:128], slices.Clone(data[128:])}} {
		if at, err := embed(pieces...); err != nil || uintptr(at)%64 != 0 || !slices.Equal(Elements[byte](at, len(data)), data) {
			t.Errorf("%d misplaced pieces are not copied: %v", len(pieces), err)
		}
	}
	pointer := []byte("version https://git-lfs.github.com/spec/v1\n")
	for words, pieces := range map[string][][]byte{
		"truncated": {data[:200]}, "is a Git LFS pointer": {pointer}, "does not continue": {data[:128], data[:128]}, "with 43 bytes": {data[:128], pointer},
	} {
		if _, err := embed(pieces...); err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), "regenerate") {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// FuzzBlob checks that nothing but the right weights is ever taken for them.
func FuzzBlob(f *testing.F) {
	blob, good := testBlob()
	f.Add(good)
	f.Add(good[:130])
	f.Add([]byte(BlobMagic))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := openEngine(t, &Spec{}, WithWeights(data)).LoadWeights(&blob)
		if slices.Equal(data, good) && err != nil {
			t.Error(err)
		}
		if err == nil && (len(data) != len(good) || !slices.Equal(data[:32], good[:32]) || !slices.Equal(data[BlobHeaderBytes:], good[BlobHeaderBytes:])) {
			t.Errorf("%q was accepted", data)
		}
	})
}

func TestLimitBoundsWhatIsHeld(t *testing.T) {
	const limit = 100_000
	e := openEngine(t, &Spec{Outputs: []string{"y"}}, WithMemoryLimit(limit))
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		mustRunOn(t, e, func(f *Frame) {
			f.Start(arenaBytes)
			left := int64(limit - arenaBytes - cacheLine)
			take := func() int64 {
				size := random.Int64N(left/2+1) >> random.IntN(2) * 2
				left -= size
				return size + 1
			}
			left -= 2 * SlotCount
			for _, slot := range random.Perm(SlotCount) {
				if slot == 0 {
					f.Enlarge("", slot, 1, take())
				} else {
					f.Reserve("", slot, 1, take())
				}
				*(*byte)(f.slots[slot].data) = byte(slot + 1)
			}
			f.ReserveOutput(0, 1, take())
			*(*byte)(f.outputs[0].data) = 9
			f.Scratch("", take())
			held := arenaBytes + f.scratch.size + f.outputs[0].spare.size
			for slot, b := range f.slots {
				held += b.size
				if *(*byte)(b.data) != byte(slot+1) {
					t.Fatal("a slot has lost its contents")
				}
			}
			if held > limit || f.outputs[0].data != f.outputs[0].spare.data || *(*byte)(f.outputs[0].data) != 9 {
				t.Fatalf("%d bytes are held, or the output is lost", held)
			}
		})
	}
}
