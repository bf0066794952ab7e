package serving

import (
	"math/rand/v2"
	"strings"
	"testing"

	"serving/tfidf"
)

// BenchmarkRows classifies 100,000 texts of 20 words, one by one and in one run.
func BenchmarkRows(b *testing.B) {
	m, random := open(b, tfidf.New, tfidf.WithThreads(1), tfidf.WithMemoryLimit(256<<20)), rand.New(rand.NewPCG(1, 1))
	word := func(int) string {
		return string(generate(3+random.IntN(6), func(int) byte { return byte('a' + random.IntN(26)) }))
	}
	texts := generate(100_000, func(int) string { return strings.Join(generate(20, word), " ") })
	var in tfidf.Inputs
	var one, all tfidf.Outputs
	compare(b, "apart", func() {
		for i := range texts {
			in.Text.Data = texts[i : i+1]
			must(b, m.Run(b.Context(), &in, &one))
		}
	}, "together", func() {
		in.Text.Data = texts
		must(b, m.Run(b.Context(), &in, &all))
	})
	checkAlike(b, all.Probabilities.Data[2*len(texts)-2:], one.Probabilities.Data)
}
