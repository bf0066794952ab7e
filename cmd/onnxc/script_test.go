package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/tensorfile"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"onnxc": main}) }

func runScripts(t *testing.T, dir string) {
	// The scripts' go commands share the caches of the one that runs the tests.
	names := []string{"GOCACHE", "GOMODCACHE", "GOROOT"}
	values, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	checkout, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", dir),
		Setup: func(env *testscript.Env) error {
			for i, value := range strings.Split(strings.TrimSpace(string(values)), "\n") {
				env.Setenv(names[i], strings.TrimSpace(value))
			}
			env.Vars = append(env.Vars, "ZOO="+os.Getenv("ONNXC_ZOO"), "CHECKOUT="+checkout, "GOTOOLCHAIN=local", "GOPROXY=off", "HOME="+env.WorkDir)
			return nil
		},
		Condition: func(name string) (bool, error) { return name == "full" && os.Getenv("ONNXC_FULL") != "", nil },
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"model": makeModel, "tensor": makeTensor, "status": checkStatus, "atmost": checkSize, "cpdir": copyFolder},
	})
}

func TestScripts(t *testing.T) { runScripts(t, "script") }

// These scripts need the zoo, a C compiler, Python and git.
func TestZooScripts(t *testing.T) {
	if os.Getenv("ONNXC_ZOO") == "" {
		t.Skip("ONNXC_ZOO is not set")
	}
	runScripts(t, "zoo")
}

// makeModel is "model TEXT-FILE OUT.onnx".
func makeModel(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[1])), 0o777))
	_, err := onnx.Save(onnxtext.Parse(ts.ReadFile(args[0])), ts.MkAbs(args[1]), false)
	ts.Check(err)
}

// makeTensor is "tensor OUT.pb|OUT.npy TYPE VALUE...".
func makeTensor(ts *testscript.TestScript, _ bool, args []string) {
	t, path := onnxtext.Parse("const t " + strings.Join(args[1:], " ")).Graph.Initializers[0].Tensor, ts.MkAbs(args[0])
	data, err := onnx.MarshalTensor("", t)
	ts.Check(err)
	if filepath.Ext(path) == ".npy" {
		data = tensorfile.EncodeNPY(t)
	}
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, data, 0o666))
}

// checkStatus is "status N ARG...", which runs onnxc and checks its exit status.
func checkStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("onnxc", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// copyFolder is "cpdir FROM TO".
func copyFolder(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// checkSize is "atmost BYTES FILE".
func checkSize(ts *testscript.TestScript, _ bool, args []string) {
	most, _ := strconv.Atoi(args[0])
	if size := len(ts.ReadFile(args[1])); size > most {
		ts.Fatalf("%s has %d bytes", args[1], size)
	} else {
		ts.Logf("%s has %d bytes", args[1], size)
	}
}
