package quantize

import (
	"math"
	"slices"
)

// statistics is what the runs have shown of one tap.
type statistics struct {
	rows          float64
	least, most   []float32 // for each channel, like the next two
	sums, squares []float64
	samples       []sample // one for each run, if the value needs a range
}

// sample is every step-th element of a value's rows.
type sample struct {
	values []float32
	step   int
}

func newStatistics(channels int) *statistics {
	return &statistics{least: make([]float32, channels), most: make([]float32, channels), sums: make([]float64, channels), squares: make([]float64, channels)}
}

// add takes the parts of a record; see Probe.
func (s *statistics) add(rows float64, summary []float32, picked sample) {
	channels := len(s.sums)
	s.rows += rows
	for c := range channels {
		s.least[c], s.most[c] = min(s.least[c], summary[c]), max(s.most[c], summary[channels+c])
		s.sums[c] += float64(summary[2*channels+c])
		s.squares[c] += float64(summary[3*channels+c])
	}
	if len(picked.values) > 0 {
		s.samples = append(s.samples, sample{slices.Clone(picked.values), picked.step})
	}
}

// multiply makes the statistics those of the value times a positive gain for each channel.
func (s *statistics) multiply(gains []float32) {
	for c, gain := range gains {
		s.least[c], s.most[c] = s.least[c]*gain, s.most[c]*gain
		s.sums[c], s.squares[c] = s.sums[c]*float64(gain), s.squares[c]*float64(gain*gain)
	}
	for _, picked := range s.samples {
		for i := range picked.values {
			picked.values[i] *= gains[i*picked.step%len(gains)]
		}
	}
}

// clusters returns all the elements, as far as the samples tell, and the channels' extremes,
// which the samples are likely to miss.
func (s *statistics) clusters() (bulk, peaks []cluster) {
	all, ends := new(histogram), new(histogram)
	for _, picked := range s.samples {
		all.add(picked.values, float64(picked.step))
	}
	ends.add(s.least, 1)
	ends.add(s.most, 1)
	return all.clusters(), ends.clusters()
}

func (s *statistics) meanSquare() (mean float64) {
	for _, squares := range s.squares {
		mean += squares / s.rows / float64(len(s.squares))
	}
	return mean
}

// hasMoments reports whether the runs tell one channel from another.
func (s *statistics) hasMoments() bool {
	return len(s.sums) > 1 && s.meanSquare() > 0 && !math.IsInf(s.meanSquare(), 0)
}

// moments returns those of each channel, in units of the whole tensor's size. They allow for
// other data: a mean may move, and a channel that was silent may not stay so.
func (s *statistics) moments() moments {
	const meanDoubt, leastSpread = 0.1, 0.02
	unit := s.meanSquare()
	m := moments{make([]float32, len(s.sums)), make([]float32, len(s.sums))}
	for c := range s.sums {
		mean := s.sums[c] / s.rows / math.Sqrt(unit)
		variance := max(s.squares[c]/s.rows/unit-mean*mean, 0)
		m.mean[c], m.spread[c] = float32(mean), float32(variance+meanDoubt*mean*mean+leastSpread+1/s.rows)
	}
	return m
}

// extremes returns the tensor's minimum and maximum, with zero between them.
func (s *statistics) extremes() (least, most float64) {
	return float64(slices.Min(s.least)), float64(slices.Max(s.most))
}

// A histogram's bins are the leading bits of a float32, so it needs no range beforehand.
const (
	binBits    = 5 // of the significand
	binOctaves = 64
	sideBins   = binOctaves << binBits
)

// histogram counts the values that are not zero: the positive ones, and then the negative.
type histogram [2 * sideBins]bin

type bin struct{ count, sum float64 }

func (h *histogram) add(values []float32, weight float64) {
	const first = (127 - binOctaves/2) << binBits
	for _, x := range values {
		if x == 0 {
			continue
		}
		bits := math.Float32bits(x)
		size := min(max(int(bits<<1>>(24-binBits))-first, 0), sideBins-1)
		b := &h[int(bits>>31)*sideBins+size]
		b.count += weight
		b.sum += weight * float64(x)
	}
}

// cluster is some values that are about equal.
type cluster struct{ count, value float64 }

func (h *histogram) clusters() (clusters []cluster) {
	for _, b := range h {
		if b.count > 0 {
			clusters = append(clusters, cluster{b.count, b.sum / b.count})
		}
	}
	return clusters
}

func allFinite(values []float32) bool {
	return !slices.ContainsFunc(values, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) })
}
