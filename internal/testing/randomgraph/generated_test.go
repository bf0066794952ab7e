package randomgraph_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/randomgraph"
	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/ir"
)

// graphsPerBatch spreads the cost of building a package's runtime over many graphs.
const graphsPerBatch = 100

// variants returns how to compile a batch: always at the compiler's two ends, which share little
// but the frontend, and now and then with the portable vector kernels, which are slow to build.
func variants(batch int) []compile.Options {
	options := []compile.Options{
		{Level: 0, Targets: []string{"purego"}, Instrument: true},
		{Level: 2, Targets: []string{"native"}, Instrument: true},
	}
	if batch%16 == 15 {
		options = append(options, compile.Options{Level: 2, Targets: []string{"purego"}, Instrument: true})
	}
	return options
}

func checkGenerated(t *testing.T, options compile.Options, c *randomgraph.Case) error {
	t.Helper()
	var platform harness.Options
	if slices.Contains(options.Targets, "wasm") {
		platform = harness.UnderNode("")
	}
	// Go's optimiser is not under test, and would take most of the time.
	platform.Flags = append(platform.Flags, "-gcflags="+harness.Module+"/...=-N -l -dwarf=false")
	workspace, err := harness.New(platform)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := workspace.Close(); err != nil {
			t.Error(err)
		}
	}()
	p, err := workspace.Add(c.Model(), options)
	if err == nil {
		err = workspace.Build(t.Context())
	}
	// Guard pages change sides from run to run, and sizes both grow and shrink.
	for run, set := range []int{0, 1, 1, 0} {
		if err == nil {
			err = runGenerated(t.Context(), p, c, set, 1+run%2*2)
		}
	}
	return err
}

func runGenerated(ctx context.Context, p *harness.Package, c *randomgraph.Case, set, threads int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	inputs := map[string]onnx.Value{}
	for _, v := range c.Inputs {
		inputs[v.Name] = onnx.Value{Tensor: v.Tensors[set]}
	}
	results, err := p.Run(ctx, inputs, threads)
	if err != nil {
		return err
	}
	var outputs []*ir.Tensor
	for _, v := range c.Outputs {
		outputs = append(outputs, results[v.Name].Tensor)
	}
	return c.Check(set, outputs)
}

// culprit narrows a failing batch to one graph, or to a few that fail only together.
func culprit(cases []*randomgraph.Case, err error, check func(*randomgraph.Case) error) *randomgraph.Case {
	for _, c := range cases {
		if c.IsNamedIn(err.Error()) && check(c) != nil {
			return c
		}
	}
	for _, half := range [][]*randomgraph.Case{cases[:len(cases)/2], cases[len(cases)/2:]} {
		if len(cases) == 1 {
			break
		}
		if err := check(randomgraph.Merge(half[0].Name, half)); err != nil {
			return culprit(half, err, check)
		}
	}
	return randomgraph.Merge(cases[0].Name, cases)
}

// packagesOf sorts the graphs of a batch into packages. One that needs a general program
// would have all the others in its package compiled twice, and run on that program too.
func packagesOf(seeds []int, numbered func(int) *randomgraph.Case) [][]*randomgraph.Case {
	var single, double []*randomgraph.Case
	for _, seed := range seeds {
		c := numbered(seed)
		if p, err := frontend.Lower(c.Model(), frontend.Options{}); err == nil && p.General == nil {
			single = append(single, c)
		} else {
			double = append(double, c)
		}
	}
	return slices.DeleteFunc([][]*randomgraph.Case{single, double}, func(cases []*randomgraph.Case) bool { return cases == nil })
}

func TestGeneratedCode(t *testing.T) { checkBatches(t, seeds(12), randomgraph.Numbered, variants) }

func TestSixteenBits(t *testing.T) {
	checkBatches(t, seeds(5), randomgraph.Rounded, func(int) []compile.Options {
		return []compile.Options{{Level: 2, Precision: 16, Targets: []string{"native"}, Instrument: true}}
	})
}

func TestWebAssembly(t *testing.T) {
	reference.Zoo(t) // it needs Node, as the full run may
	checkBatches(t, seeds(8), randomgraph.Numbered, func(int) []compile.Options {
		return []compile.Options{{Level: 2, Targets: []string{"wasm"}, Instrument: true}}
	})
}

func checkBatches(t *testing.T, seeds []int, numbered func(int) *randomgraph.Case, variants func(batch int) []compile.Options) {
	t.Helper()
	failures := 0
	for batch := range slices.Chunk(seeds, graphsPerBatch) {
		before := failures
		for _, cases := range packagesOf(batch, numbered) {
			for _, options := range variants(batch[0] / graphsPerBatch) {
				check := func(c *randomgraph.Case) error { return checkGenerated(t, options, c) }
				if err := check(randomgraph.Merge(fmt.Sprint("batch", batch[0]), cases)); err != nil {
					t.Errorf("seeds from %d at -O%d for %v: %v", batch[0], options.Level, options.Targets, err)
					report(t, culprit(cases, err, check), check)
					failures++
				}
			}
		}
		if failures >= maxFailures {
			t.Fatalf("stopped at seed %d", batch[0])
		} else if failures == before {
			t.Logf("seeds %d to %d agree", batch[0], batch[len(batch)-1])
		}
	}
}
