package textrt

import (
	"encoding/binary"
	"math/bits"
)

// Table is bytes, or little-endian numbers of one size.
type Table string

func (t Table) bit(i int) bool { return t[i>>3]>>(i&7)&1 != 0 }

func (t Table) uint16(i int) int {
	t = t[2*i : 2*i+2]
	return int(t[0]) | int(t[1])<<8
}

func (t Table) uint32(i int) uint32 {
	t = t[4*i : 4*i+4]
	return uint32(t[0]) | uint32(t[1])<<8 | uint32(t[2])<<16 | uint32(t[3])<<24
}

func (t Table) uint64(i int) uint64 {
	t = t[8*i : 8*i+8]
	return uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
		uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
}

// IDBits is the width of an ID, a rank or a character in a table.
const (
	IDBits = 21
	idMask = 1<<IDBits - 1
)

// Strings is a list of strings.
type Strings struct {
	Text   Table
	Bounds Table // one more than there are strings
}

func (s *Strings) count() int { return len(s.Bounds)/4 - 1 }

func (s *Strings) at(i int) string { return string(s.Text[s.Bounds.uint32(i):s.Bounds.uint32(i+1)]) }

// Dictionary is a hash table, with linear probing, of some of a list's strings.
type Dictionary struct {
	Keys  Strings
	Slots Table // 32 bits each: a key's index plus one, below the top of its hash
}

// find returns the index of a key, or -1.
func (d *Dictionary) find(key []byte) int {
	hash, mask := Hash(key), len(d.Slots)/4-1
	for at := int(hash) & mask; ; at = (at + 1) & mask {
		slot := d.Slots.uint32(at)
		if slot == 0 {
			return -1
		}
		if i := int(slot&idMask) - 1; (slot^uint32(hash>>32))>>IDBits == 0 && d.Keys.at(i) == string(key) {
			return i
		}
	}
}

// Hash is the same in every process, since the compiler fills the tables.
func Hash(key []byte) uint64 {
	hash := uint64(len(key)) << 56
	for ; len(key) > 8; key = key[8:] {
		hash = Mix(hash ^ binary.LittleEndian.Uint64(key))
	}
	if n := len(key); n >= 4 {
		hash ^= uint64(binary.LittleEndian.Uint32(key))<<32 | uint64(binary.LittleEndian.Uint32(key[n-4:]))
	} else if n > 0 {
		hash ^= uint64(key[0])<<16 | uint64(key[n/2])<<8 | uint64(key[n-1])
	}
	return Mix(hash)
}

// Mix spreads the bits of a number.
func Mix(x uint64) uint64 {
	high, low := bits.Mul64(x^0x2545F4914F6CDD1D, 0x9E3779B97F4A7C15)
	return high ^ low
}

// PairKey joins two numbers of IDBits. It is never zero.
func PairKey(first, second int) uint64 { return (1<<IDBits|uint64(first))<<IDBits | uint64(second) }

// Pairs is a hash table, with linear probing, from pairs of numbers to numbers.
type Pairs struct {
	Slots Table // 64 bits each: a PairKey, above its value
}

// find returns the value of a pair, or -1.
func (p *Pairs) find(first, second int) int {
	key, mask := PairKey(first, second), len(p.Slots)/8-1
	for at := int(Mix(key)) & mask; ; at = (at + 1) & mask {
		switch slot := p.Slots.uint64(at); slot >> IDBits {
		case key:
			return int(slot & idMask)
		case 0:
			return -1
		}
	}
}

// BlockSize is the characters in a block of a RuneTable. The first block is ASCII.
const BlockSize = 128

// RuneTable gives each character 16 bits. Equal blocks are stored once.
type RuneTable struct {
	Blocks Table // the place in Values of each block, in blocks
	Values Table
}

func (t *RuneTable) at(r rune) int {
	return t.Values.uint16(t.Blocks.uint16(int(uint32(r)/BlockSize))*BlockSize + int(uint32(r)%BlockSize))
}

// LabelBits is the width of a label in a Trie.
const LabelBits = 9

// Trie is a double array. A node's child for a byte lies at the node's base plus that byte.
type Trie struct {
	Nodes Table // 64 bits each: from the top, a value plus one, a base, and the byte that leads here plus one
}

// trieNode is zero if there is none.
type trieNode uint64

func (t *Trie) root() trieNode { return trieNode(t.Nodes.uint64(0)) }

func (t *Trie) child(parent trieNode, b byte) trieNode {
	node := t.Nodes.uint64(int(uint32(parent)>>LabelBits) + int(b))
	if node&(1<<LabelBits-1) != uint64(b)+1 {
		return 0
	}
	return trieNode(node)
}

// value is -1 unless a key ends at the node.
func (n trieNode) value() int { return int(n>>32) - 1 }

// longest returns the value and length of the longest key that starts a text, or -1 and 0.
func (t *Trie) longest(text []byte) (value, length int) {
	node, value := t.root(), -1
	for i, b := range text {
		if node = t.child(node, b); node == 0 {
			break
		}
		if node.value() >= 0 {
			value, length = node.value(), i+1
		}
	}
	return value, length
}
