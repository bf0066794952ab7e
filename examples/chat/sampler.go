package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// sampler chooses tokens by nucleus sampling.
type sampler struct {
	temperature, topP float64
	random            *rand.Rand
	candidates        []candidate // reused
}

type candidate struct {
	token  int
	weight float64 // 1 for the likeliest
}

// leastWeight spares sorting the many tokens that could hardly be chosen.
const leastWeight = 1e-7

func (s *sampler) sample(logits []float32) int {
	highest := slices.Max(logits)
	best := max(slices.Index(logits, highest), 0)
	if s.temperature <= 0 {
		return best
	}
	s.candidates = s.candidates[:0]
	total := 0.0
	for token, logit := range logits {
		if weight := math.Exp(float64(logit-highest) / s.temperature); weight > leastWeight {
			s.candidates, total = append(s.candidates, candidate{token, weight}), total+weight
		}
	}
	slices.SortStableFunc(s.candidates, func(a, b candidate) int { return cmp.Compare(b.weight, a.weight) })
	count, kept := 0, 0.0
	for count < len(s.candidates) && kept < s.topP*total {
		kept += s.candidates[count].weight
		count++
	}
	point := s.random.Float64() * kept
	for _, c := range s.candidates[:count] {
		point -= c.weight
		if point < 0 {
			return c.token
		}
	}
	return best
}
