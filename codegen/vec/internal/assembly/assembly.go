// Package assembly has what the assembly back ends and their Go declarations
// agree on. It is the compiler's insides, not an API.
package assembly

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"strconv"

	"github.com/onnxc/onnxc/codegen/vec/internal/program"
)

// Suffix follows a kernel's name in the name of its assembly.
const Suffix = "SIMD"

// MaxNoSplitFrame is the largest frame that goes without a stack check.
const MaxNoSplitFrame = 512

// ParamName names a kernel's parameter i.
func ParamName(p *program.Program, i int) string {
	if i < p.Pointers {
		return "p" + strconv.Itoa(i)
	}
	return "n" + strconv.Itoa(i-p.Pointers)
}

// Pool is read-only data in which each entry appears once.
type Pool struct {
	data    []byte
	offsets map[string]int
}

// Offset places an entry. Entries of one size stay aligned to it.
func (p *Pool) Offset(entry string) int {
	offset, ok := p.offsets[entry]
	if !ok {
		if p.offsets == nil {
			p.offsets = map[string]int{}
		}
		offset = len(p.data)
		p.offsets[entry] = offset
		p.data = append(p.data, entry...)
	}
	return offset
}

// Words is the data, padded to 64-bit words.
func (p *Pool) Words() []uint64 {
	words := make([]uint64, (len(p.data)+7)/8)
	for i := range words {
		var word [8]byte
		copy(word[:], p.data[8*i:])
		words[i] = binary.LittleEndian.Uint64(word[:])
	}
	return words
}

// Reciprocal gives m and s such that x/d is the high word of x*m, shifted right
// by s, for any d > 1 and 0 <= x < 1<<63.
func Reciprocal(d int64) (m uint64, s int) {
	s = bits.Len64(uint64(d-1)) - 1
	m, remainder := bits.Div64(1<<s, 0, uint64(d))
	if remainder != 0 {
		m++
	}
	return m, s
}

// Pieces covers some bytes with powers of two, largest first, and yields the
// place and the size of each.
func Pieces(bytes int) iter.Seq2[int, int] {
	return func(yield func(at, size int) bool) {
		for at, size := 0, 0; at < bytes; at += size {
			if size = 1 << (bits.Len(uint(bytes-at)) - 1); !yield(at, size) {
				return
			}
		}
	}
}
