package randomgraph_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/onnxc/onnxc/codegen/plan"
	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/internal/pipeline"
	"github.com/onnxc/onnxc/internal/testing/evalcheck"
	"github.com/onnxc/onnxc/internal/testing/plantest"
	"github.com/onnxc/onnxc/internal/testing/randomgraph"
	"github.com/onnxc/onnxc/internal/testing/vectest"
	"github.com/onnxc/onnxc/ir"
)

var (
	first  = flag.Int("first", 0, "the seed of the first graph")
	graphs = flag.Int("graphs", 0, "how many graphs to try, in place of each test's quick default")
	saveTo = flag.String("save", filepath.Join(os.TempDir(), "onnxc-failures"), "the `folder` for shrunk failures; keep one by moving it to testdata/cases")
)

// maxFailures ends a hunt early, since one fault tends to show many times.
const maxFailures = 12

func seeds(quick int) []int {
	if *graphs > 0 {
		quick = *graphs
	}
	list := ir.Iota(quick)
	for i := range list {
		list[i] += *first
	}
	return list
}

// report shrinks a failure and saves it as a test folder.
func report(t *testing.T, c *randomgraph.Case, check func(*randomgraph.Case) error) {
	t.Helper()
	c = c.Shrink(func(part *randomgraph.Case) bool { return check(part) != nil })
	dir := filepath.Join(*saveTo, c.Name)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if err := c.Save(dir); err != nil {
		t.Fatal(err)
	}
	t.Errorf("%s %v: %v", dir, c.Operators(), check(c))
}

func checkSets(c *randomgraph.Case, run func(inputs []*ir.Tensor) ([]*ir.Tensor, error)) error {
	for set := range randomgraph.Sets {
		outputs, err := run(c.Feed(set))
		if err == nil {
			err = c.Check(set, outputs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkInProcess evaluates the program after each pass that changes it, and interprets its plan.
func checkInProcess(c *randomgraph.Case, runner plantest.Runner, disable ...string) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	program, err := frontend.Lower(c.Model(), frontend.Options{})
	if err != nil {
		return err
	}
	checked := ""
	evaluate := func(_ string, p *ir.Program) error {
		if text := p.String(); text != checked {
			checked = text
			return checkSets(c, p.Eval)
		}
		return nil
	}
	if err := evaluate("", program); err != nil {
		return fmt.Errorf("after lowering: %w", err)
	}
	if err := evalcheck.Optimize(program, pipeline.Options{Level: 2, Disable: disable, After: evaluate}); err != nil {
		return err
	}
	planned, err := plan.Build(program)
	if err == nil {
		err = checkSets(c, func(inputs []*ir.Tensor) ([]*ir.Tensor, error) { return runner.Run(planned, inputs...) })
	}
	if err != nil {
		return fmt.Errorf("in the plan, on %s: %w", runner.Machine.Name, err)
	}
	return nil
}

func TestPassesAndPlans(t *testing.T) {
	failures := 0
	names := pipeline.Names()
	for _, seed := range seeds(2 * len(names)) {
		runner := plantest.Runner{Machine: vectest.Machines[seed/2%len(vectest.Machines)], Scatter: seed%3 == 0}
		if seed%1000 == 0 {
			t.Logf("at seed %d", seed)
		}
		var disable []string // every second graph leaves out a pass, each in turn
		if seed%2 == 1 {
			disable = []string{names[seed/2%len(names)]}
		}
		check := func(c *randomgraph.Case) error { return checkInProcess(c, runner, disable...) }
		if c := randomgraph.Numbered(seed); check(c) != nil {
			t.Logf("seed %d fails, with passes %v left out", seed, disable)
			report(t, c, check)
			failures++
			if failures == maxFailures {
				t.Fatalf("stopped at seed %d", seed)
			}
		}
	}
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	hasConv := func(c *randomgraph.Case) bool { return slices.Contains(c.Operators(), "Conv") }
	var cases []*randomgraph.Case
	for seed := range 12 {
		cases = append(cases, randomgraph.Numbered(seed))
	}
	cases = slices.DeleteFunc(cases, func(c *randomgraph.Case) bool {
		return slices.ContainsFunc(c.Operators(), func(op string) bool { return op == "If" || op == "Loop" || op == "Scan" })
	})
	small := randomgraph.Merge("all", cases).Shrink(hasConv)
	if ops := small.Operators(); !slices.Equal(ops, []string{"Conv"}) {
		t.Errorf("shrunk to %v", ops)
	}
	if err := checkInProcess(small, plantest.Runner{Machine: vectest.Machines[0]}); err != nil {
		t.Error(err)
	}
}

// A proposal that is always rejected would go unnoticed.
func TestEveryKindOfGraphIsMade(t *testing.T) {
	missing := []string{"SequenceMap", "SequenceInsert", "SequenceErase", "GroupQueryAttention", "MultiHeadAttention", "MatMulNBits",
		"RotaryEmbedding", "SkipLayerNormalization", "FusedMatMul", "FastGelu", "a long row", "an extreme value"}
	for seed := 0; seed < 1000 && len(missing) > 0; seed++ {
		c := randomgraph.Numbered(seed)
		kinds := c.Operators()
		if slices.ContainsFunc(c.Feed(0), func(x *ir.Tensor) bool { return len(x.Shape) > 0 && slices.Max(x.Shape) > 10_000 }) {
			kinds = append(kinds, "a long row")
		}
		if c.HasExtremeValue() {
			kinds = append(kinds, "an extreme value")
		}
		missing = slices.DeleteFunc(missing, func(kind string) bool { return slices.Contains(kinds, kind) })
	}
	if len(missing) > 0 {
		t.Errorf("no graph has %q", missing)
	}
}
