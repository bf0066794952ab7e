// Package tables builds the tables that package textrt reads. Equal contents give equal bytes.
package tables

import (
	"encoding/binary"
	"math/bits"
	"unicode"

	"github.com/onnxc/onnxc/tokenizer/textrt"
)

// Numbers returns a table of numbers.
func Numbers[T uint16 | uint32 | uint64 | float64](numbers []T) textrt.Table {
	data, err := binary.Append(nil, binary.LittleEndian, numbers)
	if err != nil {
		panic(err) // these types have fixed sizes
	}
	return textrt.Table(data)
}

// Bits returns a table of bits.
func Bits(set []bool) textrt.Table {
	data := make([]byte, (len(set)+7)/8)
	for i, bit := range set {
		if bit {
			data[i/8] |= 1 << (i % 8)
		}
	}
	return textrt.Table(data)
}

// Strings returns a list of strings.
func Strings(list []string) textrt.Strings {
	var text []byte
	bounds := make([]uint32, 1, len(list)+1)
	for _, s := range list {
		text = append(text, s...)
		bounds = append(bounds, uint32(len(text)))
	}
	return textrt.Strings{Text: textrt.Table(text), Bounds: Numbers(bounds)}
}

// slotsFor returns a power of two that keeps a hash table at most two thirds full.
func slotsFor(entries int) int { return 1 << bits.Len(uint(entries+entries/2)) }

// insert puts a slot, which is not zero, in the first free place from a hash on.
func insert[T uint32 | uint64](slots []T, hash uint64, slot T) {
	mask := len(slots) - 1
	at := int(hash) & mask
	for slots[at] != 0 {
		at = (at + 1) & mask
	}
	slots[at] = slot
}

// Dictionary returns a table that finds the keys with these indices. The first are the quickest to find.
func Dictionary(keys []string, members []int) textrt.Dictionary {
	slots := make([]uint32, slotsFor(len(members)))
	for _, i := range members {
		hash := textrt.Hash([]byte(keys[i]))
		insert(slots, hash, uint32(hash>>32)>>textrt.IDBits<<textrt.IDBits|uint32(i+1))
	}
	return textrt.Dictionary{Keys: Strings(keys), Slots: Numbers(slots)}
}

// Pair is an entry of a textrt.Pairs.
type Pair struct{ First, Second, Value int }

// Pairs returns a table of distinct pairs. The first are the quickest to find.
func Pairs(pairs []Pair) textrt.Pairs {
	slots := make([]uint64, slotsFor(len(pairs)))
	for _, p := range pairs {
		key := textrt.PairKey(p.First, p.Second)
		insert(slots, textrt.Mix(key), key<<textrt.IDBits|uint64(p.Value))
	}
	return textrt.Pairs{Slots: Numbers(slots)}
}

// Runes is a value for each character.
type Runes [unicode.MaxRune + 1]uint16

// Table returns the values as a table.
func (r *Runes) Table() textrt.RuneTable {
	var blocks, values []uint16
	places := map[[textrt.BlockSize]uint16]uint16{}
	for first := 0; first < len(r); first += textrt.BlockSize {
		block := [textrt.BlockSize]uint16(r[first:])
		if _, known := places[block]; !known {
			places[block], values = uint16(len(places)), append(values, block[:]...)
		}
		blocks = append(blocks, places[block])
	}
	return textrt.RuneTable{Blocks: Numbers(blocks), Values: Numbers(values)}
}
