package tokenizer_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/testing/reference"
	"github.com/onnxc/onnxc/tokenizer"
	"github.com/onnxc/onnxc/tokenizer/textrt"
)

var (
	seed       = flag.Uint64("seed", 1, "of the texts")
	textCount  = flag.Int("texts", 0, "how many to compare with each tokenizer, in place of the tests' own numbers")
	tokenizers = flag.String("tokenizers", "", "a folder of NAME/tokenizer.json, in place of the zoo's")
)

func TestPublishedTokenizersAgreeWithPython(t *testing.T) {
	compareFolder(t, publishedFolder(t), 10_000)
}

func TestAssembledTokenizersAgreeWithPython(t *testing.T) {
	source, folder := newTextSource(t, 0), t.TempDir()
	corpus := slices.Clone(scripts)
	for range 200 {
		corpus = append(corpus, source.excerpt(source.pick(source.files), 200), source.excerpt(source.pick(scripts), 100))
	}
	python(t, "assemble.py", writeJSON(t, corpus), filepath.Join(reference.Zoo(t), "tokenizers", "t5", "tokenizer.json"), folder)
	compareFolder(t, folder, 400)
}

func publishedFolder(t testing.TB) string {
	return cmp.Or(*tokenizers, filepath.Join(reference.Zoo(t), "tokenizers"))
}

func tokenizersIn(t testing.TB, folder string) []string {
	paths, _ := filepath.Glob(filepath.Join(folder, "*", "tokenizer.json"))
	if len(paths) == 0 {
		t.Fatalf("%s has no tokenizers", folder)
	}
	return paths
}

func nameOf(path string) string { return filepath.Base(filepath.Dir(path)) }

func python(t testing.TB, script string, args ...string) {
	source, err := os.ReadFile(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TOKENIZERS_PARALLELISM", "false")
	reference.Python(t, "export", string(source), args...)
}

func writeJSON[T any](t testing.TB, value T) string {
	path := filepath.Join(t.TempDir(), "value.json")
	data, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(path, data, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func compileFile(t testing.TB, path string) *tokenizer.Compiled {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return mustCompile(t, string(data))
}

func mustCompile(t testing.TB, file string) *tokenizer.Compiled {
	t.Helper()
	c, err := tokenizer.Compile([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// answer is the library's to a testCase.
type answer struct {
	textrt.Encoding
	Text, DrawnText string
	Special, Drawn  []int64
}

func compareFolder(t *testing.T, folder string, count int) {
	paths, answers := tokenizersIn(t, folder), t.TempDir()
	cases := newTextSource(t, *seed).cases(cmp.Or(*textCount, count))
	python(t, "expect.py", append([]string{writeJSON(t, cases), answers}, paths...)...)
	for i, path := range paths {
		t.Run(nameOf(path), func(t *testing.T) {
			c := compileFile(t, path)
			file, err := os.Open(filepath.Join(answers, fmt.Sprint(i, ".json")))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			lines, failures, shortest := json.NewDecoder(file), 0, ""
			for _, test := range cases {
				var want answer
				if err := lines.Decode(&want); err != nil {
					t.Fatal(err)
				}
				if how := difference(c, test, want); how != "" {
					if report := fmt.Sprintf("%+q, limit %d: %s", test.Texts, test.Limit, how); failures == 0 || len(report) < len(shortest) {
						shortest = report
					}
					failures++
				}
			}
			if failures > 0 {
				t.Errorf("%d of %d texts differ, such as %s", failures, len(cases), shortest)
			}
		})
	}
}

// difference describes the first way in which a tokenizer's answer is not the library's.
func difference(c *tokenizer.Compiled, test testCase, want answer) string {
	if got := c.Decode(want.IDs); got != want.Text {
		return fmt.Sprintf("%v decodes as %+q, want %+q", want.IDs, got, want.Text)
	}
	if got := c.Decode(want.Drawn); got != want.DrawnText {
		return fmt.Sprintf("%v decodes as %+q, want %+q", want.Drawn, got, want.DrawnText)
	}
	// Decode drops the whole of a run of bytes that is cut short, where a stream has shown its start.
	if got := streamed(c, want.IDs); got != want.Text && !strings.Contains(want.Text, "\uFFFD") {
		return fmt.Sprintf("%v streams as %+q, want %+q", want.IDs, got, want.Text)
	}
	if got := c.Append(nil, test.Texts[0], true); test.Special && !slices.Equal(got, want.Special) {
		return fmt.Sprintf("with special tokens, the IDs are %v, want %v", got, want.Special)
	}
	got := c.Encode(test.Limit, test.Texts...)
	if !slices.Equal(got.IDs, want.IDs) || !slices.Equal(got.TypeIDs, want.TypeIDs) || !slices.Equal(got.Offsets, want.Offsets) {
		return fmt.Sprintf("\ngot  %v\nwant %v", got, want.Encoding)
	}
	first := slices.IndexFunc(c.Single, func(part textrt.Part) bool { return part.Text != 0 })
	if whole, own := c.Encode(0, test.Texts[0]).IDs, c.Append(nil, test.Texts[0], false); !slices.Equal(whole[first:][:len(own)], own) {
		return fmt.Sprintf("Append gives %v, and Encode %v", own, whole)
	}
	return ""
}

func streamed(c *tokenizer.Compiled, ids []int64) string {
	var stream textrt.Stream
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(stream.Next(&c.Tokenizer, id))
	}
	return text.String() + stream.Flush()
}
