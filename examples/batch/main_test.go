package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
)

func TestMain(m *testing.M) { ptest.Main(m) }

var drawings = map[int]string{
	0: "...##... ..####.. ..#..#.. ..#..#.. ..#..#.. ..#..#.. ..####.. ...##...",
	1: "...##... ...##... ...##... ...##... ...##... ...##... ...##... ...##...",
	7: ".######. .....##. .....#.. ....##.. ..#####. ...##... ...#.... ..##....",
}

func row(id string, digit int) string {
	return id + strings.NewReplacer(".", ",0", "#", ",16", " ", "").Replace(drawings[digit])
}

func newJob(t *testing.T, lines []string) job {
	dir := t.TempDir()
	j := job{filepath.Join(dir, "in.csv"), filepath.Join(dir, "out.csv"), filepath.Join(dir, "rejects"), 64, ','}
	for name, text := range map[string]string{j.input: strings.Join(lines, "\n"), j.output: "earlier\n", j.rejects: "earlier\n"} {
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func sortedLines(t *testing.T, name string) []string {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(strings.Lines(string(text)))
}

func TestScoresEveryRowOnce(t *testing.T) {
	var lines, want []string
	for i := range 20_011 {
		id, digit := fmt.Sprintf("row%05d", i), []int{0, 1, 7}[i%3]
		lines, want = append(lines, row(id, digit)), append(want, fmt.Sprintf("%s,%d,", id, digit))
	}
	j := newJob(t, lines)
	if err := j.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := sortedLines(t, j.output); !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %d scores, from %q; want %d, from %q", len(got), got[:min(len(got), 3)], len(want), want[:3])
	}
	if got := sortedLines(t, j.rejects); len(got) != 0 {
		t.Errorf("rejected %q", got)
	}
}

func TestSetsBadLinesAside(t *testing.T) {
	notANumber := strings.Replace(row("nan", 1), ",0", ",NaN", 1)
	j := newJob(t, []string{"short,1,2", "", row("good", 7) + "\r", notANumber})
	if err := j.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := sortedLines(t, j.output); len(got) != 1 || !strings.HasPrefix(got[0], "good,7,") {
		t.Errorf("scored %q", got)
	}
	want := []string{"3 fields, want an id and 64 pixels\tshort,1,2\n", "pixel 1 is \"NaN\", want a number from 0 to 16\t" + notANumber + "\n"}
	if got := sortedLines(t, j.rejects); !slices.Equal(got, want) {
		t.Errorf("rejected %q, want %q", got, want)
	}
}

func TestReadsAndWritesCSV(t *testing.T) {
	quoted := `"` + strings.ReplaceAll(row("b", 1), ",", `","`) + `"`
	j := newJob(t, []string{"\uFEFF" + row("a", 0) + ",,", strings.Repeat(",", 64), quoted, row(`"c, ""x"""`, 7)})
	if err := j.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	want := []string{`"c, ""x""",7,`, "a,0,", "b,1,"}
	if got := sortedLines(t, j.output); !slices.EqualFunc(got, want, strings.HasPrefix) || len(sortedLines(t, j.rejects)) != 0 {
		t.Errorf("got %q, and rejected %q", got, sortedLines(t, j.rejects))
	}
}

func TestFailsWhenNoRowCanBeRead(t *testing.T) {
	semicolons := strings.ReplaceAll(row("a", 0), ",", ";")
	for cause, lines := range map[string][]string{
		"the input is empty":  {"", ""},
		"give -separator ';'": {"a title", semicolons, semicolons},
		"not UTF-8":           {"\xFF\xFEa\x00,\x000\x00"},
		"CR alone":            {row("a", 0) + "\r" + row("b", 1)},
	} {
		j := newJob(t, lines)
		if err := j.run(t.Context()); err == nil || !strings.Contains(err.Error(), "no row can be read") || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		if got := sortedLines(t, j.output); !slices.Equal(got, []string{"earlier\n"}) {
			t.Errorf("the output became %q", got)
		}
	}
	if id, _, err := parseRow(semicolons, ';'); id != "a" || err != nil {
		t.Errorf("with that separator, got %q, %v", id, err)
	}
}

func TestFailsWhenAHeaderShowsAnotherOrder(t *testing.T) {
	var names []string
	for i := range pixels {
		names = append(names, fmt.Sprintf("pixel_%d_%d", i/8, i%8))
	}
	header := strings.Join(names, ",")
	if j := newJob(t, []string{"id," + header, row("7", 0)}); j.run(t.Context()) != nil || len(sortedLines(t, j.output)) != 1 {
		t.Error("the right order was refused")
	}
	if err := newJob(t, []string{header + ",target", row("7", 0)}).run(t.Context()); err == nil || !strings.Contains(err.Error(), `column 65 is "target"`) {
		t.Errorf("got %v", err)
	}
}

func TestMissingInputKeepsTheOutput(t *testing.T) {
	j := newJob(t, nil)
	j.input += ".missing"
	if err := j.run(t.Context()); err == nil || !strings.Contains(err.Error(), "no file matches "+j.input) {
		t.Errorf("got %v", err)
	}
	if got := sortedLines(t, j.output); !slices.Equal(got, []string{"earlier\n"}) {
		t.Errorf("the output became %q", got)
	}
}
