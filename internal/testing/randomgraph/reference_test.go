package randomgraph_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/randomgraph"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

// judge is a running compare.py.
type judge struct {
	t        *testing.T
	folders  io.Writer
	verdicts *json.Decoder
	dir      string
}

func startJudge(t *testing.T) *judge {
	python := exec.CommandContext(t.Context(), filepath.Join(reference.Zoo(t), "env/reference/bin/python"), "compare.py")
	python.Stderr = os.Stderr
	folders, inErr := python.StdinPipe()
	verdicts, outErr := python.StdoutPipe()
	if err := errors.Join(inErr, outErr, python.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = python.Wait() }) // the end of the test kills it
	return &judge{t, folders, json.NewDecoder(verdicts), filepath.Join(t.TempDir(), "case")}
}

func (j *judge) verdict(c *randomgraph.Case) string {
	if err := errors.Join(os.RemoveAll(j.dir), c.Save(j.dir)); err != nil {
		j.t.Fatal(err)
	}
	var verdict string
	if _, err := fmt.Fprintln(j.folders, j.dir); err != nil || j.verdicts.Decode(&verdict) != nil {
		*j = *startJudge(j.t)
		return "refused: it crashes"
	}
	return verdict
}

// The other tests take the frontend's meaning of each operator on trust; this one does not.
func TestONNXRuntimeAgrees(t *testing.T) {
	j, refused, all := startJudge(t), 0, seeds(200)
	check := func(c *randomgraph.Case) error {
		if verdict := j.verdict(c); strings.HasPrefix(verdict, "differs") {
			return errors.New(verdict)
		}
		return nil
	}
	for _, seed := range all {
		c := randomgraph.Numbered(seed)
		if c.HasEmptyValue() {
			refused++ // ONNX Runtime gives other shapes, or garbage, for many empty operands
		} else if c.HasExtremeValue() {
			refused++ // and what becomes of a NaN depends on its kernel
		} else if verdict := j.verdict(c); strings.HasPrefix(verdict, "differs") {
			report(t, c, check)
		} else if verdict != "same" {
			refused++
			t.Logf("%s: %s", c.Name, verdict)
		}
	}
	t.Logf("%d of %d graphs were compared", len(all)-refused, len(all))
	if refused > len(all)/2 {
		t.Error("ONNX Runtime takes too few of the graphs")
	}
}
