package kernels

import "math/bits"

// HashStrings computes the 32-bit MurmurHash3 of each string's bytes.
func HashStrings(out Tensor[uint32], x Tensor[string], seed int32) {
	for i, text := range x.Data {
		hash, word := uint32(seed), uint32(0)
		for at := range len(text) {
			word |= uint32(text[at]) << (at % 4 * 8)
			if at%4 == 3 {
				hash, word = murmurStep(hash, word), 0
			}
		}
		out.Data[i] = murmurEnd(hash^murmurScramble(word), len(text))
	}
}

// HashWords is HashStrings for the low 4 or 8 bytes of each number, the lowest first.
func HashWords(out Tensor[uint32], x Tensor[uint64], size int, seed int32) {
	for i, words := range x.Data {
		hash := murmurStep(uint32(seed), uint32(words))
		if size == 8 {
			hash = murmurStep(hash, uint32(words>>32))
		}
		out.Data[i] = murmurEnd(hash, size)
	}
}

func murmurScramble(word uint32) uint32 { return bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593 }

func murmurStep(hash, word uint32) uint32 {
	return bits.RotateLeft32(hash^murmurScramble(word), 13)*5 + 0xe6546b64
}

func murmurEnd(hash uint32, length int) uint32 {
	hash ^= uint32(length)
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
