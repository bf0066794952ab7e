// Command operators times every supported operator alone, beside ONNX Runtime, at a realistic size
// and at ten times that. It checks the results, and prints a Markdown table.
//
//	go run ./internal/testing/operators -run 'TopK|ml\.'
//
// It fails if a result is wrong, but only notes what is slow.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/peers"
)

// scales are the multiples of its size at which each case runs.
var scales = [2]int{1, 10}

// casesPerPackage keeps builds few, and each of them small.
const casesPerPackage = 32

type benchmark struct {
	filter          *regexp.Regexp
	threads, rounds int
	duration        time.Duration
	dynamic         bool
	keep            string
	launcher        []string
	ort             *peers.Timer
}

func main() {
	var b benchmark
	pattern := flag.String("run", "", "a regular expression for the names of the cases to run")
	python := flag.String("python", peers.DefaultPython(), "a Python that has onnx and onnxruntime")
	launcher := flag.String("exec", "", "a command to run both sides under, such as \"taskset -c 1\"")
	flag.IntVar(&b.threads, "threads", 1, "how many threads each side has")
	flag.IntVar(&b.rounds, "rounds", 2, "how many turns each side has; the best counts")
	flag.DurationVar(&b.duration, "time", 10*time.Millisecond, "the length of a turn, which has at least five runs")
	flag.BoolVar(&b.dynamic, "dynamic", false, "leave the axis that grows dynamic when compiling")
	flag.StringVar(&b.keep, "keep", "", "a folder in which to leave each model as a test folder")
	flag.Parse()
	var err error
	b.launcher = strings.Fields(*launcher)
	b.filter, err = regexp.Compile(*pattern)
	if err != nil || flag.NArg() > 0 || b.rounds < 1 || b.threads < 1 {
		fmt.Fprintln(os.Stderr, errors.Join(err, errors.New("usage: operators [flags]")))
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := b.run(*python); err != nil {
		fmt.Fprintln(os.Stderr, "operators:", err)
		os.Exit(1)
	}
}

func (b *benchmark) run(python string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cases, err := readCases()
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c operatorCase) bool { return !b.filter.MatchString(c.name()) })
	if len(cases) == 0 {
		return fmt.Errorf("no case matches %q", b.filter)
	}
	b.ort, err = peers.Start(ctx, peers.ONNXRuntime, python, b.launcher...)
	if err != nil {
		return err
	}
	fmt.Printf("%s, ONNX Runtime %s, onnxc %s.\n\n%s\n", harness.Hardware(), b.ort.Version, compile.Version, tableHead)
	var rows []row
	var failures []error
	for batch := range slices.Chunk(cases, casesPerPackage) {
		more, err := b.runBatch(ctx, batch)
		rows, failures = append(rows, more...), append(failures, err)
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Printf("\n%s\n", summary(rows))
	return errors.Join(append(failures, b.ort.Stop())...)
}

// runBatch builds cases as the graphs of one package, and prints a row for each.
func (b *benchmark) runBatch(ctx context.Context, cases []operatorCase) (rows []row, err error) {
	w, err := harness.New(harness.Options{Exec: b.launcher})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	subjects, err := b.build(ctx, w, cases)
	if err != nil {
		return nil, err
	}
	var failures []error
	for i, c := range cases {
		r := row{name: c.name()}
		for k := range scales {
			r.at[k], err = b.measure(ctx, subjects[i*len(scales)+k])
			if err != nil {
				break
			}
		}
		switch {
		case ctx.Err() != nil:
			return rows, ctx.Err()
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", c.name(), err))
		default:
			fmt.Println(r)
			rows = append(rows, r)
		}
	}
	return rows, errors.Join(failures...)
}

// build returns a subject for each case and scale.
func (b *benchmark) build(ctx context.Context, w *harness.Workspace, cases []operatorCase) ([]*subject, error) {
	root := b.keep
	if root == "" {
		root = filepath.Join(w.Dir, "testdata")
	}
	var subjects []*subject
	var sources []compile.Source
	for _, c := range cases {
		for _, scale := range scales {
			in, err := c.at(c.size*scale, b.dynamic)
			if err != nil {
				return nil, err
			}
			name := strings.NewReplacer(".", "_", "/", "_").Replace(fmt.Sprint(c.name(), "_x", scale))
			s := &subject{instance: in, dir: filepath.Join(root, name), quantized: c.isQuantized()}
			if err := os.MkdirAll(s.dir, 0o777); err != nil {
				return nil, err
			}
			if _, err := onnx.Save(in.model, s.modelPath(), false); err != nil {
				return nil, err
			}
			subjects = append(subjects, s)
			sources = append(sources, compile.Source{Path: s.modelPath(), Options: compile.Options{Level: 2, Targets: []string{"native"}, Graph: name}})
		}
	}
	packages, err := w.AddGraphs("operators", sources)
	if err != nil {
		return nil, err
	}
	for i, s := range subjects {
		s.compiled = packages[i]
	}
	return subjects, w.Build(ctx)
}
