//go:build unix

package tokenizer_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

type workload struct {
	name  string
	texts []string
}

func workloads(b *testing.B) []workload {
	s := newTextSource(b, *seed)
	paragraphs := func(pattern string) (texts []string) {
		for _, file := range readFiles(b, pattern) {
			texts = slices.AppendSeq(texts, strings.SplitSeq(file, "\n\n"))
		}
		return texts
	}
	drawn := func(count int, draw func() string) []string {
		texts := make([]string, count)
		for i := range texts {
			texts[i] = draw()
		}
		return texts
	}
	return []workload{
		{"prose", paragraphs("../docs/*.md")},
		{"code", readFiles(b, "../passes/*.go")},
		{"scripts", drawn(1000, func() string {
			return strings.Join(drawn(6, func() string { return s.excerpt(s.pick(scripts), 100) }), " ")
		})},
		{"unspaced", []string{strings.Join(drawn(1<<20, func() string { return string('a' + s.Int32N(26)) }), "")}},
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkEncode goes by processor time, so it counts the garbage collector too.
func BenchmarkEncode(b *testing.B) {
	for _, path := range tokenizersIn(b, publishedFolder(b)) {
		b.Run(nameOf(path), func(b *testing.B) {
			c := compileFile(b, path)
			for _, w := range workloads(b) {
				b.Run(w.name, func(b *testing.B) {
					runtime.GC()
					start := processorTime(b)
					for b.Loop() {
						for _, text := range w.texts {
							c.Encode(0, text)
						}
					}
					seconds := (processorTime(b) - start).Seconds() / float64(b.N)
					b.ReportMetric(float64(len(strings.Join(w.texts, "")))/1e6/seconds, "MB/s")
					b.ReportMetric(pythonSeconds(b, path, w.texts)/seconds, "x-Python")
				})
			}
		})
	}
}

func pythonSeconds(b *testing.B, path string, texts []string) float64 {
	result := filepath.Join(b.TempDir(), "seconds")
	python(b, "clock.py", path, writeJSON(b, texts), result)
	text, err := os.ReadFile(result)
	if err != nil {
		b.Fatal(err)
	}
	seconds, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		b.Fatal(err)
	}
	return seconds
}
