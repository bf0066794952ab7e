package glue

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"unsafe"
)

// result is an output that has been computed. It has bytes or strings.
type result struct {
	who     string
	shape   []int
	count   int
	bytes   []byte
	strings []string
}

func numbersResult[T any](who string, t GoTensor[T]) result {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.Data))), len(t.Data)*int(unsafe.Sizeof(t.Data[0])))
	return result{who: who, shape: t.Shape, count: len(t.Data), bytes: bytes}
}

func (r *result) liesIn(t *Tensor) bool { return unsafe.Pointer(unsafe.SliceData(r.bytes)) == t.Data }

// unfetched is what a thread's last run has left for it to ask for.
type unfetched struct {
	results   []result // of a single run, if some did not fit
	generator rand.PCG // as that run left it
	items     []item   // of a call of many
}

// detach returns results that no longer depend on the caller's tensors.
func detach(results []result, tensors []Tensor) []result {
	results = slices.Clone(results)
	for i := range results {
		r := &results[i]
		r.shape = slices.Clone(r.shape)
		if r.liesIn(&tensors[i]) {
			r.bytes = slices.Clone(r.bytes)
		}
	}
	return results
}

// textFor returns room for the text of the items' strings, each with a zero after it.
// If it is fresh, the text of earlier calls ends.
func (c *Caller) textFor(fresh bool, items ...[]result) []byte {
	bytes := 0
	for _, results := range items {
		for i := range results {
			for _, s := range results[i].strings {
				bytes += len(s) + 1
			}
		}
	}
	if bytes == 0 {
		return nil
	}
	pinner := &c.inHeap().pinner
	if fresh {
		pinner.Unpin()
	}
	text := make([]byte, bytes)
	pinner.Pin(&text[0])
	return text[:0]
}

// deliver reports every result's shape, and puts those that fit in the caller's buffers. It appends their text to *text.
func deliver(results []result, tensors []Tensor, text *[]byte) (err error) {
	for i := range results {
		r, t := &results[i], &tensors[i]
		t.Rank, t.Count = copy(t.Shape[:], r.shape), uint(r.count)
		if t.Count > t.Capacity {
			err = &statusError{TooSmall, r.who + ": it has " + strconv.Itoa(r.count) + " elements, but the capacity is " + strconv.FormatUint(uint64(t.Capacity), 10)}
		} else if problem := r.copyTo(t, text); problem != nil {
			return naming(r.who, problem)
		}
	}
	return err
}

func (r *result) copyTo(t *Tensor, text *[]byte) error {
	if r.strings == nil {
		if r.liesIn(t) {
			return nil
		}
		room, err := elements[byte](t, uint(len(r.bytes)))
		copy(room, r.bytes)
		return err
	}
	// As pointers, the garbage in these would be shown to the collector when it is overwritten.
	room, err := elements[[2]uintptr](t, t.Count)
	for i := range room {
		start := len(*text)
		*text = append(append(*text, r.strings[i]...), 0)
		room[i] = [2]uintptr{uintptr(unsafe.Pointer(&(*text)[start])), uintptr(len(r.strings[i]))}
	}
	return err
}

// deliverTo gives the results of one call to the struct at out.
func (c *Caller) deliverTo(out unsafe.Pointer, results []result) error {
	if out == nil && len(results) > 0 {
		return errNull
	}
	text := c.textFor(true, results)
	return deliver(results, unsafe.Slice((*Tensor)(out), len(results)), &text)
}
