package quantize

import (
	"runtime"
	"slices"
	"sync"

	"github.com/onnxc/onnxc/ir"
)

// blockSize is how many 4-bit weights share a scale and a zero point.
const blockSize = 32

const (
	leastScale = 1e-18 // keeps products of scales clear of denormals
	idleScale  = 1e-6  // for a channel of zeros, whose scale is still the unit of its bias
)

// rounded is weights as integers, a channel after another: (code - zero) * scale.
type rounded struct {
	channels, depth, block int
	codes                  []int8
	scales                 []float32 // for each block
	zeros                  []int8    // for each block; nil if a block is a channel, about zero
}

func (r *rounded) blocks() int { return (r.depth + r.block - 1) / r.block }

// totals returns the sum of each channel's codes.
func (r *rounded) totals() []float32 {
	totals := make([]float32, r.channels)
	for c := range totals {
		total := 0
		for _, code := range r.codes[c*r.depth:][:r.depth] {
			total += int(code)
		}
		totals[c] = float32(total)
	}
	return totals
}

// moments is what is known of the values that the weights of a channel multiply. Errors e in
// those weights cost about sum(spread * e²) + sum(mean * e)².
type moments struct{ mean, spread []float32 }

// rounding is a request to round a weight.
type rounding struct {
	weight     *weight
	inputs     func(channel int) moments
	blocked    bool      // 4 bits in blocks
	limit      float32   // otherwise the largest code
	floors     []float32 // if not nil, the least scale of each channel
	pairedTaps int       // if above 0, scales are at least pairedScale for so many taps
	oneScale   bool      // all channels have the same
	// adjust, if not nil, returns the allowed scale at or a little above a wanted one.
	adjust func(scale float32) float32
}

func (job rounding) run() *rounded {
	w := job.weight
	r := &rounded{channels: w.channels(), depth: w.depth(), block: w.depth(), codes: make([]int8, w.tensor.Len())}
	if job.blocked {
		r.block = blockSize
		r.zeros = make([]int8, r.channels*r.blocks())
	}
	r.scales = make([]float32, r.channels*r.blocks())
	if job.oneScale {
		job.floors = slices.Repeat([]float32{max(peakOf(ir.Data[float32](w.tensor))/job.limit, peakOf(job.floors), leastScale)}, r.channels)
	}
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for i := range workers {
		group.Go(func() {
			row, b := make([]float32, r.depth), balancer{}
			for c := i * r.channels / workers; c < (i+1)*r.channels/workers; c++ {
				job.roundChannel(r, c, w.channel(c, row), &b)
			}
		})
	}
	group.Wait()
	return r
}

func (job rounding) roundChannel(r *rounded, c int, row []float32, b *balancer) {
	inputs, codes := job.inputs(c), r.codes[c*r.depth:][:r.depth]
	b.reset()
	for i, start := c*r.blocks(), 0; start < r.depth; i, start = i+1, start+r.block {
		end := min(start+r.block, r.depth)
		var s steps
		if job.blocked {
			s = blockSteps(row[start:end], inputs.spread[start:end])
			r.zeros[i] = int8(-s.least)
		} else {
			s = job.channelSteps(c, row, inputs.spread)
		}
		r.scales[i] = s.scale
		b.round(codes, row, inputs, start, end, s)
		if job.blocked {
			for k := start; k < end; k++ {
				codes[k] += r.zeros[i]
			}
		}
	}
	b.balance(codes)
}

// steps is the values scale * n, for each whole n from least to most.
type steps struct{ scale, least, most float32 }

// nearest returns the n for a value that has been divided by the scale.
func (s steps) nearest(x float32) float32 {
	const whole = 3 << 22 // a sum with it has no bits for a fraction
	if x < s.least {
		return s.least
	}
	if x > s.most {
		return s.most
	}
	return float32(x+whole) - whole
}

func extremes(values []float32) (least, most float32) {
	for _, x := range values {
		if x < least {
			least = x
		}
		if x > most {
			most = x
		}
	}
	return least, most
}

func peakOf(values []float32) float32 {
	least, most := extremes(values)
	return max(-least, most)
}

// pairedScale returns the least scale at which a channel's products cannot saturate. On x86
// without VNNI, runtimes add those of two neighbours in an int16, which holds 255 * 128. A
// filter's neighbours are its input channels, tap after tap.
func pairedScale(row []float32, taps int) float32 {
	const mostPair = 126.5 // leaves room for the rounding and balancing of both
	inputs, peak := len(row)/taps, float32(0)
	at := func(k int) float32 { return row[k%inputs*taps+k/inputs] }
	for k := 0; k+1 < len(row); k += 2 {
		sum := at(k) + at(k+1)
		peak = max(peak, sum, -sum)
	}
	return peak / mostPair
}

// channelSteps picks a scale for 8 bits about zero. Clipping hardly pays at that width, but of
// several scales near the tightest one some fit better, and the more so the shorter the row.
func (job rounding) channelSteps(c int, row, importance []float32) steps {
	const effort, mostTries, apart = 3072, 32, 0.004
	stepsOf := func(scale float32) steps {
		if job.floors != nil {
			scale = max(scale, job.floors[c])
		}
		if job.adjust != nil {
			scale = job.adjust(scale)
		}
		return steps{scale, -job.limit, job.limit}
	}
	peak := peakOf(row)
	switch {
	case job.oneScale:
		return stepsOf(0)
	case peak == 0:
		return stepsOf(idleScale)
	}
	tight := max(peak/job.limit, leastScale)
	if job.pairedTaps > 0 {
		tight = max(tight, pairedScale(row, job.pairedTaps))
	}
	best, tries := stepsOf(tight), min(effort/len(row), mostTries)
	if tries < 2 {
		return best
	}
	lowest := best.cost(row, importance)
	for i := range tries - 1 {
		s := stepsOf(tight * (1 + apart*(float32(i)-0.9)))
		if cost := s.cost(row, importance); cost < lowest {
			best, lowest = s, cost
		}
	}
	return best
}

func (s steps) cost(row, importance []float32) float64 {
	inverse, sum := 1/s.scale, float32(0)
	for k, w := range row {
		e := s.nearest(w*inverse) - w*inverse
		sum += importance[k] * e * e
	}
	return float64(sum) * float64(s.scale) * float64(s.scale)
}

// blockSteps picks a scale and a zero point for 4 bits: of several ranges near the block's
// own, the one whose codes are most nearly parallel to the weights.
func blockSteps(block, importance []float32) steps {
	const top = 15
	least, most := extremes(block)
	tight := (most - least) / top
	best := steps{max(tight, leastScale), 0, top}
	if tight < leastScale {
		return best
	}
	var energy, bestFit float32 // in units of tight
	for k, w := range block {
		energy += importance[k] * (w / tight) * (w / tight)
	}
	for _, factor := range [...]float32{1, 1.05, 1.025, 0.98, 0.96, 0.94, 0.92, 0.9, 0.87, 0.84, 0.8} {
		inverse := 1 / (tight * factor)
		zero := steps{1, 0, top}.nearest((top - (least+most)*inverse) / 2)
		s := steps{0, -zero, top - zero}
		var overlap, squares float32
		for k, w := range block {
			x := w * inverse
			n := s.nearest(x)
			weighted := importance[k] * n
			overlap, squares = overlap+weighted*x, squares+weighted*n
		}
		overlap *= factor
		if fit := overlap * overlap / squares; fit > bestFit {
			// This scale leaves an error at right angles to the weights. That of least
			// squares would shrink every layer a little, which adds up in a deep model.
			s.scale = tight * energy / overlap
			best, bestFit = s, fit
		}
	}
	return best
}
