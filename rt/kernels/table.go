package kernels

import "math"

// A table of keys is a power of two of slots, at most half of them in use, searched from a key's
// hash onwards. A slot holds a key's position, or -1.

// TableKey is the types of key.
type TableKey interface{ int64 | float64 | string }

// keyHash is equal for equal keys, with all NaNs alike, and has its best bits on top.
func keyHash[T TableKey](key T) uint64 {
	const golden = 0x9e3779b97f4a7c15
	var word uint64
	switch key := any(key).(type) {
	case int64:
		word = uint64(key)
	case float64:
		if key == key && key != 0 {
			word = math.Float64bits(key)
			word ^= word >> 32
		}
	case string:
		for i := range len(key) {
			rotated := word<<5 | word>>59
			word = ((rotated ^ uint64(key[i])) + 1) * golden
		}
	}
	return word * golden
}

// slotOf returns the slot that holds a key, or the empty one where it would go.
func slotOf[T TableKey](slots []int32, keys []T, key T) int {
	slot := int(keyHash(key) >> 32 * uint64(len(slots)) >> 32)
	for ; slots[slot] >= 0; slot = (slot + 1) & (len(slots) - 1) {
		if held := keys[slots[slot]]; held == key || held != held && key != key {
			break
		}
	}
	return slot
}

// MakeTable fills the slots of a table. Of equal keys it keeps the last.
func MakeTable[T TableKey](slots Tensor[int32], keys Tensor[T]) {
	for i := range slots.Data {
		slots.Data[i] = -1
	}
	for i, key := range keys.Data {
		slots.Data[slotOf(slots.Data, keys.Data, key)] = int32(i)
	}
}

// LookupInTable gives each element's position among the keys, or else their number.
func LookupInTable[T TableKey](out Tensor[int64], x, keys Tensor[T], slots Tensor[int32], s *Schedule) {
	for first, end := range s.Parts(len(x.Data), 30) {
		for i, key := range x.Data[first:end] {
			out.Data[first+i] = int64(min(uint32(slots.Data[slotOf(slots.Data, keys.Data, key)]), uint32(len(keys.Data))))
		}
	}
}

// LookupInRange is LookupInTable for keys that are least and the count-1 integers after it.
func LookupInRange(out, x Tensor[int64], least int64, count int) {
	positions := out.Data[:len(x.Data)]
	for i, key := range x.Data {
		positions[i] = int64(min(uint64(key-least), uint64(count)))
	}
}
