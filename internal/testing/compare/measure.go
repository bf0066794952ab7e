package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/peers"
)

// settle outlasts the spinning of one side's threads, which would slow the next.
const settle = 50 * time.Millisecond

// result holds a folder's figures.
type result struct {
	name   string
	races  []race // one for each number of threads
	allocs int
	tier   string
}

// race has a side for each peer, and one for each of onnxc's precisions.
type race struct{ theirs, ours []side }

type side struct {
	medians   []time.Duration // of each round; none for a peer that cannot run the model
	deviation float64         // the greatest relative L2 error of an output in the data set that is timed
}

func (s side) time() time.Duration {
	return slices.Sorted(slices.Values(s.medians))[len(s.medians)/2]
}

func (c *comparison) measure(ctx context.Context, folder testfolder.Folder) (r result, err error) {
	platform, options := harness.Options{}, compile.Options{Level: 2}
	if c.web {
		platform, options.Targets = harness.UnderNode(""), []string{"wasm"}
	}
	w, err := harness.New(platform)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	tests := make([]*harness.Test, len(c.precisions))
	for i, precision := range c.precisions {
		options.Precision = precision
		tests[i], err = w.AddFolder(folder, options)
		if err != nil {
			return r, err
		}
	}
	if err := w.Build(ctx); err != nil {
		return r, err
	}
	r.name = folder.Name
	for _, threads := range c.threads {
		if err := c.race(ctx, folder, tests, threads, &r); err != nil {
			return r, err
		}
	}
	return r, nil
}

// race adds a race to r. Its peers are processes of its own, so that one that crashes costs one figure.
func (c *comparison) race(ctx context.Context, folder testfolder.Folder, tests []*harness.Test, threads int, r *result) (err error) {
	theirs, ours := make([]side, len(c.peers)), make([]side, len(tests))
	for i, test := range tests {
		ours[i].deviation, err = check(ctx, *test, c.precisions[i], threads)
		if err != nil {
			return err
		}
	}
	timers := make([]*peers.Timer, len(c.peers))
	for i, peer := range c.peers {
		timers[i], err = peers.Start(ctx, peer, c.python)
		if err != nil {
			return err
		}
		defer timers[i].Stop() //nolint:errcheck // Median has reported a peer that failed
	}
	set := tests[0].Sets[0]
	request := peers.Request{Model: folder.Model, DataSet: filepath.Join(folder.Dir, set.Name), Threads: threads, Seconds: c.duration.Seconds()}
	for range c.rounds {
		for i, timer := range timers {
			if timer == nil {
				continue
			}
			switch median, err := timer.Median(request); {
			case err == nil:
				theirs[i] = side{append(theirs[i].medians, median), timer.Deviation}
			case i == 0:
				return err
			default:
				fmt.Fprintf(os.Stderr, "compare: %s: %v\n", folder.Name, err)
				theirs[i], timers[i] = side{}, nil
			}
			if threads > 1 {
				time.Sleep(settle)
			}
		}
		for i, test := range tests {
			timing, err := test.Bench(ctx, set.Inputs, threads, c.duration)
			if err != nil {
				return err
			}
			ours[i].medians = append(ours[i].medians, timing.Median)
			r.allocs, r.tier = max(r.allocs, timing.Allocs), timing.Backend
		}
	}
	r.races = append(r.races, race{theirs, ours})
	return nil
}

// check holds float32 to the folder's tolerance. For a lower precision, which may round, it returns
// the error on the first data set.
func check(ctx context.Context, test harness.Test, precision, threads int) (float64, error) {
	if precision == 32 {
		return 0, test.Check(ctx, threads)
	}
	test.Sets = test.Sets[:1]
	deviation, err := test.Measure(ctx, threads)
	return deviation.Size, err
}
