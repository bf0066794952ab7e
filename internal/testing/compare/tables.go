package main

import (
	"fmt"
	"path"
	"strings"

	"github.com/onnxc/onnxc/internal/harness"
)

// readmeModels are the columns of the README's table.
var readmeModels = []struct{ folder, title string }{
	{"gtcrn", "GTCRN denoiser"},
	{"silero_vad", "Silero VAD"},
	{"random_forest", "random forest"},
	{"resnet50", "ResNet-50"},
	{"minilm", "MiniLM"},
	{"minilm_int8", "MiniLM int8"},
	{"whisper_tiny_encoder", "Whisper encoder"},
}

// absent stands for the figure of a peer that cannot run a model.
const absent = "n/a"

func line(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func headed(cells []string) string {
	return line(cells) + "|---|" + strings.Repeat("---:|", len(cells)-1) + "\n"
}

func countThreads(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprintf("%d threads", n)
}

func ourName(precision int) string {
	if precision == 32 {
		return "onnxc"
	}
	return fmt.Sprintf("`--precision %d`", precision)
}

// ratio says how many times as fast as the peer onnxc is.
func ratio(theirs, ours side) string {
	if theirs.medians == nil {
		return absent
	}
	return fmt.Sprintf("%.2fx", float64(theirs.time())/float64(ours.time()))
}

func (s side) format(withError bool) string {
	switch {
	case s.medians == nil:
		return absent
	case withError:
		return fmt.Sprintf("%s (%.0e)", harness.FormatTime(s.time()), s.deviation)
	}
	return harness.FormatTime(s.time())
}

// heading starts the table of times, which has a row for each folder.
func (c *comparison) heading() string {
	cells := []string{"model"}
	for _, threads := range c.threads {
		cells = append(cells, c.peers[0].Name()+", "+countThreads(threads))
		for _, peer := range c.peers[1:] {
			cells = append(cells, peer.Name()+" (error)")
		}
		for _, precision := range c.precisions {
			name := ourName(precision)
			if precision != 32 {
				name += " (error)"
			}
			cells = append(cells, name, "ratio")
		}
	}
	return headed(append(cells, "allocations", "tier"))
}

// row gives ratios to the first peer.
func (c *comparison) row(r result) string {
	cells := []string{r.name}
	for _, race := range r.races {
		for i, theirs := range race.theirs {
			cells = append(cells, theirs.format(i > 0))
		}
		for i, ours := range race.ours {
			cells = append(cells, ours.format(c.precisions[i] != 32), ratio(race.theirs[0], ours))
		}
	}
	return line(append(cells, fmt.Sprint(r.allocs), r.tier))
}

// readmeTable has a column for each folder, and a row of ratios for each precision and peer.
func (c *comparison) readmeTable(results []result) string {
	titles := []string{""}
	for _, r := range results {
		titles = append(titles, titleOf(r.name))
	}
	table := headed(titles)
	for race, threads := range c.threads {
		for ours, precision := range c.precisions {
			for theirs, peer := range c.peers {
				cells := []string{ourName(precision) + " against " + peer.Name()}
				if len(c.threads) > 1 {
					cells[0] += ", " + countThreads(threads)
				}
				for _, r := range results {
					cells = append(cells, ratio(r.races[race].theirs[theirs], r.races[race].ours[ours]))
				}
				table += line(cells)
			}
		}
	}
	return table
}

func titleOf(folder string) string {
	for _, model := range readmeModels {
		if model.folder == path.Base(folder) {
			return model.title
		}
	}
	return folder
}
