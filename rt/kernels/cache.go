package kernels

import (
	"errors"
	"strconv"
)

// AppendToCache makes out, [batch, heads, positions, size], of the first starts[b] positions of
// past, then those of fresh, then zeros.
func AppendToCache(out, past, fresh Tensor[float32], starts Tensor[int64]) error {
	heads, size := out.Shape[1], out.Shape[3]
	outLength, pastLength, freshLength := out.Shape[2]*size, past.Shape[2]*size, fresh.Shape[2]*size
	for batch, start := range starts.Data {
		if start < 0 || start > int64(min(past.Shape[2], out.Shape[2]-fresh.Shape[2])) {
			return errors.New("the sequence lengths put the new tokens at position " + strconv.FormatInt(start, 10) + ", which does not fit the cache")
		}
		kept := int(start) * size
		for head := batch * heads; head < (batch+1)*heads; head++ {
			dst := out.Data[head*outLength:][:outLength]
			copy(dst[:kept], past.Data[head*pastLength:])
			copy(dst[kept:], fresh.Data[head*freshLength:][:freshLength])
			clear(dst[kept+freshLength:])
		}
	}
	return nil
}
