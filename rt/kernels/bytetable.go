package kernels

// LookUpBytes replaces each byte by that entry of a table of 256.
func LookUpBytes[To, From int8 | uint8](out Tensor[To], x Tensor[From], table Tensor[To], s *Schedule) {
	entries := (*[256]To)(table.Data)
	for first, end := range s.Parts(len(x.Data), 1) {
		from, to := x.Data[first:end], out.Data[first:end]
		for ; len(from) >= 16 && len(to) >= 16; from, to = from[16:], to[16:] {
			to[0], to[1], to[2], to[3] = entries[uint8(from[0])], entries[uint8(from[1])], entries[uint8(from[2])], entries[uint8(from[3])]
			to[4], to[5], to[6], to[7] = entries[uint8(from[4])], entries[uint8(from[5])], entries[uint8(from[6])], entries[uint8(from[7])]
			to[8], to[9], to[10], to[11] = entries[uint8(from[8])], entries[uint8(from[9])], entries[uint8(from[10])], entries[uint8(from[11])]
			to[12], to[13], to[14], to[15] = entries[uint8(from[12])], entries[uint8(from[13])], entries[uint8(from[14])], entries[uint8(from[15])]
		}
		for i, b := range from {
			to[i] = entries[uint8(b)]
		}
	}
}
