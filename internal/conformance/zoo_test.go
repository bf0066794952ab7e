package conformance

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/reference"
	"github.com/onnxc/onnxc/internal/testfolder"
)

// noisyExpectations are the tests whose expected values hold the rounding error of NumPy's
// float32 transform, 1.9e-7 where the true value is 0, while they allow a difference of 1e-7.
// They are held to the true value instead: within 1e-7 of 0 is within 3e-7 of what they expect.
var noisyExpectations = map[string]float64{"test_dft_inverse": 3e-7, "test_dft_inverse_opset19": 3e-7}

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

func TestONNXBackendTests(t *testing.T) {
	refusals := readRefusals(t)
	for _, set := range []string{"node", "simple", "pytorch-converted", "pytorch-operator"} {
		t.Run(set, func(t *testing.T) {
			var folders []testfolder.Folder
			for _, folder := range find(t, reference.Zoo(t), "onnx/"+set) {
				if atol, noisy := noisyExpectations[folder.Name]; noisy {
					checkWithin(t, folder, atol)
					continue
				}
				folders = append(folders, folder)
				if _, refused := refusals[folder.Name]; !refused {
					if err := evaluate(folder, 0); err != nil {
						t.Errorf("%s, on the evaluator: %v", folder.Name, err)
					}
				}
			}
			verify(t, folders, compile.Options{Level: 2, Targets: []string{"native"}}, refusals)
		})
	}
}

func checkWithin(t *testing.T, folder testfolder.Folder, atol float64) {
	workspace, err := harness.New(harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	test, err := workspace.AddFolder(folder, compile.Options{Level: 2})
	if err == nil {
		test.Tolerance.Atol = atol
		err = errors.Join(workspace.Build(t.Context()), test.Check(t.Context(), 1))
	}
	if err := errors.Join(err, workspace.Close()); err != nil {
		t.Errorf("%s: %v", folder.Name, err)
	}
}

func TestZoo(t *testing.T) {
	for _, level := range []int{0, 2} {
		for _, set := range []string{"cases", "models"} {
			t.Run(fmt.Sprintf("%s-O%d", set, level), func(t *testing.T) {
				verify(t, find(t, reference.Zoo(t), set), compile.Options{Level: level, Targets: []string{"native"}, Instrument: set == "cases"}, nil)
			})
		}
	}
}
