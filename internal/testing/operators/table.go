package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/onnxc/onnxc/internal/harness"
)

// What a row is held to.
const (
	leastRatio          = 0.7
	longestCancellation = 10 * time.Millisecond
	// Ten times the data may leave a cache that the first size fits, which makes even a copy up to
	// four times as slow for each element. Only growth beyond that shows a worse algorithm.
	mostGrowth = 40
)

const tableHead = `| case | ONNX Runtime | onnxc | ratio | ONNX Runtime, 10 times | onnxc | ratio | growth | cancellation | allocations | notes |
|---|---:|---:|---:|---:|---:|---:|---:|---:|---:|---|`

// row is a case's measurement at each of the scales.
type row struct {
	name string
	at   [len(scales)]measurement
}

func (m measurement) ratio() float64 { return float64(m.theirs) / float64(m.ours) }

func (r row) hasBaseline() bool { return r.at[0].theirs > 0 && r.at[1].theirs > 0 }
func (r row) growth() float64   { return float64(r.at[1].ours) / float64(r.at[0].ours) }

func (r row) cancellation() time.Duration { return max(r.at[0].cancellation, r.at[1].cancellation) }

// notes lists what the row falls short in.
func (r row) notes() []string {
	var notes []string
	if r.hasBaseline() && min(r.at[0].ratio(), r.at[1].ratio()) < leastRatio {
		notes = append(notes, "slow")
	}
	if r.growth() > mostGrowth && (!r.hasBaseline() || r.at[1].ratio() < r.at[0].ratio()) {
		notes = append(notes, "grows")
	}
	if r.cancellation() > longestCancellation {
		notes = append(notes, "slow to cancel")
	}
	return notes
}

func (r row) String() string {
	cells := []string{r.name}
	for _, m := range r.at {
		if r.hasBaseline() {
			cells = append(cells, harness.FormatTime(m.theirs), harness.FormatTime(m.ours), fmt.Sprintf("%.2fx", m.ratio()))
		} else {
			cells = append(cells, "none", harness.FormatTime(m.ours), "")
		}
	}
	cells = append(cells, fmt.Sprintf("%.1f", r.growth()), harness.FormatTime(r.cancellation()), fmt.Sprint(r.at[0].allocations), strings.Join(r.notes(), ", "))
	return "| " + strings.Join(cells, " | ") + " |"
}

func summary(rows []row) string {
	var logs [len(scales)]float64
	var longest time.Duration
	compared, noted := 0, 0
	for _, r := range rows {
		longest, noted = max(longest, r.cancellation()), noted+min(len(r.notes()), 1)
		if r.hasBaseline() {
			compared++
			for k, m := range r.at {
				logs[k] += math.Log(m.ratio())
			}
		}
	}
	text := fmt.Sprintf("Cases: %d, of which %d have notes. The longest cancellation takes %s.", len(rows), noted, harness.FormatTime(longest))
	if compared == 0 {
		return text
	}
	return text + fmt.Sprintf(" ONNX Runtime runs %d; the geometric mean of their ratios is %.2fx, and %.2fx at ten times the size.",
		compared, math.Exp(logs[0]/float64(compared)), math.Exp(logs[1]/float64(compared)))
}
