package kernels

// Unpack splits each byte into elements of 2 or 4 bits, the lowest first.
func Unpack(out, x Tensor[uint8], bits int, s *Schedule) {
	mask := uint8(1)<<bits - 1
	for first, end := range s.Parts(len(x.Data), 8) {
		dst := out.Data[first*(8/bits):]
		for _, packed := range x.Data[first:end] {
			for shift := 0; shift < 8; shift += bits {
				dst[0], dst = packed>>shift&mask, dst[1:]
			}
		}
	}
}
