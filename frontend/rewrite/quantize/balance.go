package quantize

// balancer rounds a channel's weights, and then some the other way, until their errors cancel
// on the mean input. That does the work of correcting the bias, in layers without one too, and
// costs next to nothing on other inputs, since it takes weights that were nearly half way.
type balancer struct {
	drift float32   // of the channel's output, for the mean input
	flips [4][]flip // by how far the weight is from half way
}

// flip is rounding one weight the other way.
type flip struct {
	index       int32
	change      int8
	drift, cost float32
}

func (b *balancer) reset() {
	b.drift = 0
	for i := range b.flips {
		b.flips[i] = b.flips[i][:0]
	}
}

// round sets the codes from start to end to the nearest steps.
func (b *balancer) round(codes []int8, row []float32, inputs moments, start, end int, s steps) {
	// A long row has weights enough that are very near half way.
	const enough = 48
	reach := min(0.3, enough/float32(len(row))+0.02)
	inverse, drift := 1/s.scale, float32(0)
	for k := start; k < end; k++ {
		x := row[k] * inverse
		n := s.nearest(x)
		e := n - x
		codes[k] = int8(n)
		drift += e * inputs.mean[k]
		if e*e <= (0.5-reach)*(0.5-reach) {
			continue
		}
		change := float32(1)
		if e > 0 {
			change = -1
		}
		if n+change < s.least || n+change > s.most {
			continue
		}
		gap := max(0.5+e*change, 0)
		b.offer(flip{int32(k), int8(change), change * s.scale * inputs.mean[k], 2 * gap * s.scale * s.scale * inputs.spread[k]}, gap/reach)
	}
	b.drift += drift * s.scale
}

// offer notes a flip, for a weight whose remoteness from half way is from 0 to 1.
func (b *balancer) offer(f flip, remoteness float32) {
	class := min(int(remoteness*float32(len(b.flips))), len(b.flips)-1)
	b.flips[class] = append(b.flips[class], f)
}

// balance makes each flip that lowers the channel's expected error, the cheap ones first.
func (b *balancer) balance(codes []int8) {
	for _, flips := range b.flips {
		for _, f := range flips {
			if after := b.drift + f.drift; after*after+f.cost < b.drift*b.drift {
				codes[f.index] += f.change
				b.drift = after
			}
		}
	}
}
