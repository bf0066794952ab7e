package kernels

import (
	"errors"
	"strconv"
)

// AppendToCache makes out, [batch, heads, positions, size], of the first starts[b] positions of
// past, then those of fresh, then zeros.
func AppendToCache[T Number](out, past, fresh Tensor[T], starts Tensor[int64], s *Schedule) error {
	heads, size := out.Shape[1], out.Shape[3]
	outLength, pastLength, freshLength := out.Shape[2]*size, past.Shape[2]*size, fresh.Shape[2]*size
	for _, start := range starts.Data {
		if err := checkCacheStart(start, min(past.Shape[2], out.Shape[2]-fresh.Shape[2])); err != nil {
			return err
		}
	}
	for head := range s.Items(len(starts.Data)*heads, outLength/2) {
		dst, kept := out.Data[head*outLength:][:outLength], int(starts.Data[head/heads])*size
		copyLong(dst, past.Data[head*pastLength:][:kept], s)
		copyLong(dst[kept:], fresh.Data[head*freshLength:][:freshLength], s)
		clearLong(dst[kept+freshLength:], s)
	}
	return nil
}

// WriteToCache is AppendToCache in place. The cache, which may have room for more, holds so many
// positions before, and length after.
func WriteToCache[T Number](cache, fresh Tensor[T], starts Tensor[int64], held, length int) error {
	heads, size := cache.Shape[1], cache.Shape[3]
	capacity, freshLength := cache.Shape[2]*size, fresh.Shape[2]*size
	for batch, start := range starts.Data {
		if err := checkCacheStart(start, min(held, length-fresh.Shape[2])); err != nil {
			return err
		}
		for head := batch * heads; head < (batch+1)*heads; head++ {
			dst := cache.Data[head*capacity:][int(start)*size : length*size]
			copy(dst, fresh.Data[head*freshLength:][:freshLength])
			clear(dst[freshLength:])
		}
	}
	return nil
}

func checkCacheStart(start int64, latest int) error {
	if start < 0 || start > int64(latest) {
		return errors.New("the sequence lengths put the new tokens at position " + strconv.FormatInt(start, 10) + ", which does not fit the cache")
	}
	return nil
}

// SlideCache makes out, [batch, heads, positions, size], of the kept[b] positions of x that
// follow its first dropped[b], then zeros.
func SlideCache[T Number](out, x Tensor[T], dropped, kept Tensor[int64], s *Schedule) error {
	heads, size := out.Shape[1], out.Shape[3]
	for batch, first := range dropped.Data {
		count := kept.Data[batch]
		if first < 0 || count < 0 || count > int64(out.Shape[2]) || first > int64(x.Shape[2])-count {
			return errors.New("the sequence lengths do not fit the sliding-window cache")
		}
	}
	for head := range s.Items(len(dropped.Data)*heads, out.Shape[2]*size/2) {
		first, length := int(dropped.Data[head/heads]), int(kept.Data[head/heads])*size
		dst := out.Data[head*out.Shape[2]*size:][:out.Shape[2]*size]
		copyLong(dst, x.Data[(head*x.Shape[2]+first)*size:][:length], s)
		clearLong(dst[length:], s)
	}
	return nil
}
