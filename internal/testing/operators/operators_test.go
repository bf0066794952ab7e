package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/frontend"
	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/testing/peers"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

func allCases(t *testing.T) []operatorCase {
	t.Helper()
	cases, err := readCases()
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func TestEverySupportedOperatorHasACase(t *testing.T) {
	covered, names := map[string]bool{}, map[string]bool{}
	for _, c := range allCases(t) {
		if names[c.name()] {
			t.Errorf("two cases are named %s", c.name())
		}
		covered[domainNames.Replace(c.operator)], names[c.name()] = true, true
	}
	for _, operator := range frontend.Supported() {
		if !covered[operator] {
			t.Errorf("%s has no case in cases/", operator)
		}
	}
}

func TestEveryCaseUsesItsOperatorAndLowers(t *testing.T) {
	for _, c := range allCases(t) {
		t.Run(c.name(), func(t *testing.T) {
			in, err := c.at(c.size, false)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(in.model.Graph.Nodes, func(n *onnx.Node) bool {
				return strings.TrimPrefix(n.Domain+"."+n.OpType, ".") == domainNames.Replace(c.operator)
			}) {
				t.Error("the model lacks the operator")
			}
			if _, err := compile.Plan(in.model, compile.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestNotes(t *testing.T) {
	const ms = time.Millisecond
	for want, at := range map[string][2]measurement{
		"":               {{theirs: ms, ours: ms}, {theirs: 30 * ms, ours: 30 * ms}},
		"slow":           {{theirs: ms, ours: ms}, {theirs: 10 * ms, ours: 15 * ms}},
		"grows":          {{ours: ms}, {ours: 100 * ms}},
		"slow, grows":    {{theirs: ms, ours: ms}, {theirs: 10 * ms, ours: 100 * ms}},
		"slow to cancel": {{theirs: ms, ours: ms}, {theirs: 20 * ms, ours: 12 * ms, cancellation: 11 * ms}},
	} {
		if got := strings.Join(row{at: at}.notes(), ", "); got != want {
			t.Errorf("%v has the notes %q, want %q", at, got, want)
		}
	}
}

func TestBatchRunsBesideONNXRuntime(t *testing.T) {
	reference.Zoo(t)
	ort, err := peers.Start(t.Context(), peers.ONNXRuntime, peers.DefaultPython())
	if err != nil {
		t.Fatal(err)
	}
	b := benchmark{threads: 1, rounds: 1, duration: time.Millisecond, ort: ort}
	cases := slices.DeleteFunc(allCases(t), func(c operatorCase) bool { return c.name() != "TopK" && c.name() != "SwiGLU" })
	rows, err := b.runBatch(t.Context(), cases)
	if err := ort.Stop(); err != nil {
		t.Error(err)
	}
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %d rows and the error %v", len(rows), err)
	}
	for _, r := range rows {
		if r.at[1].ours <= 0 || r.cancellation() <= 0 || r.name == "TopK" && !r.hasBaseline() {
			t.Errorf("a figure is missing: %v", r)
		}
	}
}
