package conformance

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testfolder"
	"github.com/onnxc/onnxc/internal/testing/reference"
)

// readRefusals returns, for each test that is refused, words that the message must hold.
func readRefusals(t *testing.T) map[string]string {
	text, err := os.ReadFile("refused.txt")
	if err != nil {
		t.Fatal(err)
	}
	refusals := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if name, words, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			refusals[name] = words
		}
	}
	return refusals
}

// verify runs folders through generated code. Each must pass, or be refused as listed.
func verify(t *testing.T, folders []testfolder.Folder, options compile.Options, refusals map[string]string) {
	t.Helper()
	passed := 0
	verifier := harness.Verifier{Compile: options, Timeout: 10 * time.Minute}
	err := verifier.Verify(t.Context(), folders, func(folder testfolder.Folder, err error) {
		words, listed := refusals[folder.Name]
		switch {
		case listed && (!errors.As(err, new(harness.Refusal)) || !strings.Contains(err.Error(), words)):
			t.Errorf("%s: got %v, but refused.txt expects a refusal that names %s", folder.Name, err, words)
		case listed:
		case err != nil:
			t.Errorf("%s: %v", folder.Name, err)
		default:
			passed++
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d of %d pass", passed, len(folders))
}

// isFull reports whether to build every folder, which takes many minutes, in place of a sample.
func isFull() bool { return os.Getenv("ONNXC_FULL") != "" }

// Every test runs on the evaluator. By default one in sampleStep is also built, and every refusal is checked.
func TestONNXBackendTests(t *testing.T) {
	const sampleStep = 12
	refusals := readRefusals(t)
	for _, set := range []string{"node", "simple", "pytorch-converted", "pytorch-operator"} {
		t.Run(set, func(t *testing.T) {
			var folders, exceptional []testfolder.Folder
			for i, folder := range find(t, reference.Zoo(t), "onnx/"+set) {
				if exceptions[folder.Name] != nil {
					exceptional = append(exceptional, folder)
					continue
				}
				_, refused := refusals[folder.Name]
				if refused || isFull() || i%sampleStep == 0 {
					folders = append(folders, folder)
				}
				if refused {
					continue
				}
				if err := errors.Join(evaluate(folder, 0), evaluate(folder, 2)); err != nil {
					t.Errorf("%s, on the evaluator: %v", folder.Name, err)
				}
			}
			verify(t, folders, compile.Options{Level: 2, Targets: []string{"native"}}, refusals)
			if len(exceptional) > 0 {
				checkExceptions(t, exceptional)
			}
		})
	}
}

// The zoo's faults are models that once went wrong, and its jobs the parts of whole tasks.
func TestFaultsAndJobs(t *testing.T) {
	levels := []int{2}
	if isFull() {
		levels = []int{0, 2}
	}
	for _, level := range levels {
		verify(t, find(t, reference.Zoo(t), "faults", "jobs"), compile.Options{Level: level, Targets: []string{"native"}}, nil)
	}
}

// By default, -O0 gets only the models that are small enough to be quick without vector code.
func TestZoo(t *testing.T) {
	const smallModel = 1 << 20
	for _, level := range []int{0, 2} {
		for _, set := range []string{"cases", "models"} {
			t.Run(fmt.Sprintf("%s-O%d", set, level), func(t *testing.T) {
				folders := slices.DeleteFunc(find(t, reference.Zoo(t), set), func(folder testfolder.Folder) bool {
					file, err := os.Stat(folder.Model)
					return err == nil && file.Size() > smallModel && level == 0 && !isFull()
				})
				verify(t, folders, compile.Options{Level: level, Targets: []string{"native"}, Instrument: set == "cases"}, nil)
			})
		}
	}
}
