package kernels

import (
	"math"
	"unsafe"
)

// ranked is an element's position, and a key that orders like the element.
type ranked struct {
	key uint64
	at  int64
}

// rankedIn uses scratch, two numbers at a time.
func rankedIn(scratch []int64) []ranked {
	return unsafe.Slice((*ranked)(unsafe.Pointer(unsafe.SliceData(scratch))), len(scratch)/2)
}

// sortKey returns a key that orders like v. The zeros are equal, and a NaN has the greatest key.
// The keys of a narrow type differ in few bytes.
func sortKey[T Number](v T) uint64 {
	switch {
	case !isFloat[T]() && T(0)-1 < 0:
		return uint64(int64(v)) ^ 1<<63
	case !isFloat[T]():
		return uint64(v)
	case v != v:
		return math.MaxUint64
	case unsafe.Sizeof(v) == 4:
		word := int32(math.Float32bits(float32(v)))
		sign := word >> 31
		return uint64(uint32((word&math.MaxInt32^sign)-sign) ^ 1<<31)
	}
	word := int64(math.Float64bits(float64(v)))
	sign := word >> 63
	return uint64((word&math.MaxInt64^sign)-sign) ^ 1<<63
}

// sortRanked sorts by key, and keeps the order of equal ones. spare is as long as entries.
// It is a radix sort that passes over the bytes in which all keys agree.
func sortRanked(entries, spare []ranked, s *Schedule) {
	const mostToInsert = 32
	if len(entries) <= mostToInsert {
		insertionSort(entries)
		return
	}
	var differing uint64
	for first, end := range s.Stretches(0, len(entries), 1) {
		for _, e := range entries[first:end] {
			differing |= e.key ^ entries[0].key
		}
	}
	from, to := entries, spare[:len(entries)]
	for shift := uint(0); shift < 64; shift += 8 {
		if uint8(differing>>shift) != 0 {
			sortByByte(to, from, shift, s)
			from, to = to, from
		}
	}
	if &from[0] != &entries[0] {
		copyLong(entries, from, s)
	}
}

func sortByByte(to, from []ranked, shift uint, s *Schedule) {
	var places [256]int
	for first, end := range s.Stretches(0, len(from), 2) {
		for _, e := range from[first:end] {
			places[uint8(e.key>>(shift%64))]++
		}
	}
	total := 0
	for digit, count := range places {
		places[digit], total = total, total+count
	}
	for first, end := range s.Stretches(0, len(from), 6) {
		for _, e := range from[first:end] {
			place := &places[uint8(e.key>>(shift%64))]
			to[*place] = e
			*place++
		}
	}
}

func insertionSort(entries []ranked) {
	for i, e := range entries {
		for ; i > 0 && entries[i-1].key > e.key; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = e
	}
}

// SortedByKey sorts keys, and returns the values that go with them in the same order.
func SortedByKey[V any](keys []int64, values []V) []V {
	entries, sorted := make([]ranked, 2*len(keys)), make([]V, len(values))
	for i, key := range keys {
		entries[i] = ranked{sortKey(key), int64(i)}
	}
	sortRanked(entries[:len(keys)], entries[len(keys):], &Schedule{})
	for i, e := range entries[:len(keys)] {
		keys[i], sorted[i] = int64(e.key^1<<63), values[e.at]
	}
	return sorted
}
