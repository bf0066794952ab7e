package kernels

import "math"

// Probit computes the quantile function of the standard normal distribution.
func Probit[T Float](out, x Tensor[T]) {
	mapFloat(out, x, func(p float64) float64 { return math.Sqrt2 * math.Erfinv(float64(2*p)-1) })
}

// CountWins counts each class's wins, from a margin for each pair (0,1), (0,2), ... (1,2), ...
// of classes that is positive where the first wins.
func CountWins[T Float](wins, margins Tensor[T], s *Schedule) {
	classes := wins.Shape[1]
	pairs := classes * (classes - 1) / 2
	for row := range s.Items(wins.Shape[0], 10*pairs) {
		clear(wins.Data[row*classes:][:classes])
		rest := margins.Data[row*pairs:]
		for i := range classes {
			for j := i + 1; j < classes; j++ {
				winner := j
				if rest[0] > 0 {
					winner = i
				}
				wins.Data[row*classes+winner]++
				rest = rest[1:]
			}
		}
	}
}

// CoupleProbabilities turns the probability that the first of each pair of classes wins,
// ordered as for CountWins, into one for each class. It is the second method of Wu, Lin
// and Weng (2004), stopped where the trainers stop it. The scratch has two rows more than
// a square of classes.
func CoupleProbabilities[T Float](out Tensor[T], scratch Tensor[float64], pairs Tensor[T], s *Schedule) {
	k, own := out.Shape[1], ownScratch(s, scratch.Data)
	q, p, qp := own[:k*k], own[k*k:][:k], own[k*k+k:]
	for row := range s.Items(out.Shape[0], 100*min(k*k, pollCycles)) {
		rest := pairs.Data[row*(k*(k-1)/2):]
		clear(q)
		for i := range k {
			p[i] = 1 / float64(k)
			for j := i + 1; j < k; j++ {
				win := min(max(float64(rest[0]), 1e-7), 1-1e-7)
				q[i*k+i] += float64((1 - win) * (1 - win))
				q[j*k+j] += float64(win * win)
				q[i*k+j], q[j*k+i] = win*(win-1), win*(win-1)
				rest = rest[1:]
			}
		}
		minimiseOnSimplex(p, q, qp, s)
		for i, v := range p {
			out.Data[row*k+i] = T(v)
		}
	}
}

// minimiseOnSimplex moves p, whose sum stays 1, one element at a time towards the least p·q·p.
func minimiseOnSimplex(p, q, qp []float64, s *Schedule) {
	k := len(p)
	dot := func(a []float64) (sum float64) {
		for i, v := range p {
			sum += float64(a[i] * v)
		}
		return sum
	}
	objective := func() float64 {
		for i := range k {
			qp[i] = dot(q[i*k:])
		}
		return dot(qp)
	}
	for range max(100, k) {
		value, gap := objective(), 0.0
		for _, v := range qp {
			gap = max(gap, math.Abs(v-value))
		}
		if gap < 0.005/float64(k) {
			return
		}
		for i := range k {
			step := (value - qp[i]) / q[i*k+i]
			p[i] += step
			value = (value + float64(step*(float64(step*q[i*k+i])+float64(2*qp[i])))) / (1 + step) / (1 + step)
			for j := range k {
				qp[j] = (qp[j] + float64(step*q[i*k+j])) / (1 + step)
				p[j] /= 1 + step
			}
			s.Spend(10 * k)
		}
	}
}
