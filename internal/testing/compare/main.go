// Command compare times onnxc and other runtimes in turn on test folders, and prints Markdown tables.
//
//	go run ./internal/testing/compare -threads 1,2 FOLDER...
//	go run ./internal/testing/compare -readme [FOLDER...]
//
// It checks onnxc's results first. Each figure is the median of the rounds' medians.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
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
	"github.com/onnxc/onnxc/internal/testing/peers"
)

type comparison struct {
	python     string
	peers      []peers.Peer // ratios are to the first
	precisions []int
	threads    []int
	rounds     int
	duration   time.Duration
	readme     bool
	web        bool // both sides are WebAssembly under Node
}

func main() {
	c := comparison{peers: []peers.Peer{peers.ONNXRuntime}, threads: []int{1}}
	flag.StringVar(&c.python, "python", peers.DefaultPython(), "a Python that has onnx and onnxruntime")
	flag.IntVar(&c.rounds, "rounds", 5, "how many turns each side has")
	flag.DurationVar(&c.duration, "time", 300*time.Millisecond, "the length of a turn, which has at least five runs")
	flag.Func("threads", "thread counts, such as 1,2 (default 1)", numbers(&c.threads))
	flag.Func("precision", "onnxc's precisions, such as 32,16 (default 32)", numbers(&c.precisions))
	openVINO := flag.Bool("openvino", false, "time OpenVINO too, in float32 and bfloat16")
	flag.BoolVar(&c.readme, "readme", false, "end with the README's table; implies -openvino, and by default its models and -precision 32,16")
	flag.BoolVar(&c.web, "web", false, "time WebAssembly SIMD under Node, against onnxruntime-web alone")
	flag.Parse()
	if *openVINO || c.readme {
		c.peers = append(c.peers, peers.OpenVINO, peers.OpenVINOBfloat16)
	}
	if c.web {
		c.peers = []peers.Peer{peers.Web}
	}
	if c.precisions == nil && c.readme {
		c.precisions = []int{32, 16}
	} else if c.precisions == nil {
		c.precisions = []int{32}
	}
	paths := flag.Args()
	if zoo := os.Getenv("ONNXC_ZOO"); len(paths) == 0 && c.readme && zoo != "" {
		for _, model := range readmeModels {
			paths = append(paths, filepath.Join(zoo, "models", model.folder))
		}
	}
	if len(paths) == 0 || c.rounds < 1 {
		fmt.Fprintln(os.Stderr, "usage: compare [flags] FOLDER...\n   or: compare -readme [flags], with ONNXC_ZOO set")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := c.run(ctx, os.Stdout, paths)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// numbers returns a parser for a flag that is a list.
func numbers(list *[]int) func(string) error {
	return func(value string) error {
		*list = nil
		for text := range strings.SplitSeq(value, ",") {
			n, err := strconv.Atoi(text)
			if err != nil || n < 1 {
				return errors.New("want positive numbers")
			}
			*list = append(*list, n)
		}
		return nil
	}
}

// run prints a folder's row as soon as it has it. One that fails does not stop the others.
func (c *comparison) run(ctx context.Context, out io.Writer, paths []string) error {
	folders, err := testfolder.Find(paths...)
	if err != nil {
		return err
	}
	versions, err := c.versions(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s, %s, onnxc %s.\n\n%s", harness.Hardware(), versions, compile.Version, c.heading())
	failures := []error{err}
	var results []result
	for _, folder := range folders {
		r, err := c.measure(ctx, folder)
		if err == nil {
			results = append(results, r)
			_, err = io.WriteString(out, c.row(r))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", folder.Name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if c.readme && len(results) > 0 {
		_, err := io.WriteString(out, "\n"+c.readmeTable(results))
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// versions names the peers, and so finds one that is missing before anything is built.
func (c *comparison) versions(ctx context.Context) (string, error) {
	var names []string
	for _, peer := range c.peers {
		timer, err := peers.Start(ctx, peer, c.python)
		if err != nil {
			return "", err
		}
		names = append(names, peer.Runtime+" "+timer.Version)
		if err := timer.Stop(); err != nil {
			return "", err
		}
	}
	return strings.Join(slices.Compact(names), ", "), nil
}
