// Command compare times onnxc and ONNX Runtime in turn on test folders, and prints a Markdown table.
//
//	go run ./internal/testing/compare -threads 1,2 FOLDER...
//
// It checks onnxc's results first. Each figure is the median of the rounds' medians.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/onnxruntime"
)

type comparison struct {
	threads  []int
	rounds   int
	duration time.Duration
	ort      *onnxruntime.Timer
}

// settle outlasts the spinning of either side's threads, which would slow the other.
const settle = 50 * time.Millisecond

func main() {
	c, python := comparison{threads: []int{1}}, onnxruntime.DefaultPython()
	flag.StringVar(&python, "python", python, "a Python that has onnx and onnxruntime")
	flag.IntVar(&c.rounds, "rounds", 5, "how many turns each side has")
	flag.DurationVar(&c.duration, "time", 300*time.Millisecond, "the length of a turn, which has at least five runs")
	flag.Func("threads", "thread counts, such as 1,2 (default 1)", c.setThreads)
	flag.Parse()
	if flag.NArg() == 0 || c.rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: compare [flags] FOLDER...")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := c.run(python, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func (c *comparison) setThreads(list string) error {
	c.threads = nil
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return errors.New("want positive numbers")
		}
		c.threads = append(c.threads, n)
	}
	return nil
}

func (c *comparison) run(python string, paths []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	folders, err := testfolder.Find(paths...)
	if err != nil {
		return err
	}
	c.ort, err = onnxruntime.Start(ctx, python)
	if err != nil {
		return err
	}
	fmt.Printf("%s, ONNX Runtime %s, onnxc %s.\n\n", harness.Hardware(), c.ort.Version, compile.Version)
	heading := "| model |"
	for _, n := range c.threads {
		heading += fmt.Sprintf(" ONNX Runtime, %d thread%s | onnxc | ratio |", n, "s"[:min(n-1, 1)])
	}
	fmt.Printf("%s allocations | tier |\n|---|%s---|\n", heading, strings.Repeat("---:|", 3*len(c.threads)+1))
	var failures []error
	for _, folder := range folders {
		row, err := c.row(ctx, folder)
		if err == nil {
			fmt.Println(row)
			continue
		}
		failures = append(failures, fmt.Errorf("%s: %w", folder.Name, err))
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(append(failures, c.ort.Stop())...)
}

func (c *comparison) row(ctx context.Context, folder testfolder.Folder) (row string, err error) {
	w, err := harness.New(harness.Options{})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	test, err := w.AddFolder(folder, compile.Options{Level: 2})
	if err != nil {
		return "", err
	}
	if err := w.Build(ctx); err != nil {
		return "", err
	}
	row, allocs, tier, set := "| "+folder.Name+" |", 0, "", test.Sets[0]
	for _, threads := range c.threads {
		if err := test.Check(ctx, threads); err != nil {
			return "", err
		}
		var theirs, ours []time.Duration
		for range c.rounds {
			median, err := c.ort.Median(onnxruntime.Request{
				Model: folder.Model, DataSet: filepath.Join(folder.Dir, set.Name), Threads: threads, Seconds: c.duration.Seconds(),
			})
			if err != nil {
				return "", err
			}
			if threads > 1 {
				time.Sleep(settle)
			}
			timing, err := test.Bench(ctx, set.Inputs, threads, c.duration)
			if err != nil {
				return "", err
			}
			theirs, ours, allocs = append(theirs, median), append(ours, timing.Median), max(allocs, timing.Allocs)
			tier = timing.Backend
		}
		a, b := middle(theirs), middle(ours)
		row += fmt.Sprintf(" %s | %s | %.2fx |", harness.FormatTime(a), harness.FormatTime(b), float64(a)/float64(b))
	}
	return fmt.Sprintf("%s %d | %s |", row, allocs, tier), nil
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
