package kernels

import (
	"errors"
	"math"
)

// RandomKeys fills out with random words. They are a function of the arguments alone:
//
//	source:     the run's entropy; and 0 if the caller gave that, or else the run's number
//	node:       what tells the node from others; its seed; and 1 if it has a seed
//	iterations: those of the loops around the node
//
// Unless the caller gave the entropy, a seed and the run's number take the place of it and of the node.
func RandomKeys(out Tensor[int32], source, node Tensor[uint64], iterations Tensor[int64]) {
	state := mixBits(mixBits(source.Data[0]) ^ node.Data[0])
	if run := source.Data[1]; run != 0 && node.Data[2] != 0 {
		state = mixBits(mixBits(run) ^ node.Data[1])
	}
	for _, iteration := range iterations.Data {
		state = mixBits(state ^ mixBits(uint64(iteration)))
	}
	for i := range out.Data {
		out.Data[i] = int32(mixBits(state^mixBits(uint64(i))) >> 32)
	}
}

// mixBits is the output function of SplitMix64: a bijection in which each bit depends on all of x.
func mixBits(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Scramble is a bijection in which each bit depends on all of x: MurmurHash3's last step.
func Scramble(out, x Tensor[int32]) {
	for i, word := range x.Data {
		out.Data[i] = int32(murmurEnd(uint32(word), 0))
	}
}

// DrawClasses gives, for each of draws, [rows, samples] in [0, 1), the class at that fraction of
// the total of its row of weights, [rows, classes]. sums is scratch with an element for each class.
func DrawClasses[T Float](out Tensor[int64], sums Tensor[float64], weights Tensor[T], draws Tensor[float64], s *Schedule) error {
	classes, samples, own := weights.Shape[1], draws.Shape[1], ownScratch(s, sums.Data)
	for row := range s.Items(weights.Shape[0], 3*classes+100*min(samples, pollCycles)) {
		total := 0.0
		for class, weight := range weights.Data[row*classes:][:classes] {
			total += float64(weight)
			own[class] = total
		}
		if total == 0 || math.IsNaN(total) {
			return errors.New("a row of logits has a NaN, +inf or no finite number, so no class can be drawn")
		}
		for at := row * samples; at < (row+1)*samples; at++ {
			point, first, last := draws.Data[at]*total, 0, classes-1
			for first < last {
				if middle := (first + last) / 2; own[middle] > point {
					last = middle
				} else {
					first = middle + 1
				}
			}
			out.Data[at] = int64(first)
			s.Spend(100)
		}
	}
	return nil
}
