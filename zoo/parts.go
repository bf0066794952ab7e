package main

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// What the zoo installs from conda-forge and npm.
var (
	referencePackages = []string{"python=3.11", "onnxruntime=1.26=*cpu*", "onnx=1.22"}
	exportPackages    = []string{
		"python=3.11", "onnxruntime=1.26=*cpu*", "onnx", "onnxscript=0.5.6", "pytorch=2.9.1=cpu*", "torchvision=0.24.1=cpu*",
		"transformers=5.17", "skl2onnx=1.20", "scikit-learn", "pillow",
	}
	openVINOPackages = []string{"libopenvino=2026.4", "libopenvino-intel-cpu-plugin", "libopenvino-onnx-frontend"}
	webPackages      = []string{"onnxruntime-web@1.31.1"}
)

//go:embed cases.txt
var caseList string

// parts lists each part after those that it needs.
func (z *zoo) parts() []part {
	parts := []part{
		z.conda("reference", referencePackages),
		z.conda("export", exportPackages),
		{name: "web", folders: []string{"env/web"}, recipe: webPackages, build: func(ctx context.Context) error {
			return execute(ctx, "npm", append([]string{"install", "--ignore-scripts", "--prefix", z.path("env/web")}, webPackages...)...)
		}},
		{name: "onnx", folders: []string{"onnx"}, build: func(context.Context) error {
			return os.Symlink("env/reference/lib/python3.11/site-packages/onnx/backend/test/data", z.path("onnx"))
		}},
		{
			name: "cases", folders: []string{"cases", "faults", "unsolved", "quantizing", "bad"}, recipe: referencePackages,
			sources: []string{"testdata", "zoo/testdata", "zoo/cases.txt", "zoo/export/faults.py", "zoo/export/layout.py"},
			build: func(ctx context.Context) error {
				if err := z.copyCases(); err != nil {
					return err
				}
				return z.export(ctx, "reference", "faults")
			},
		},
		{
			name: "models", folders: []string{"models", "jobs", "loads", "operators"}, recipe: exportPackages,
			sources: []string{"zoo/export", "zoo/downloads.txt"}, build: z.exportModels,
		},
	}
	if runtime.GOARCH == "amd64" { // the only processors that this plugin is for
		parts = append(parts, z.conda("openvino", openVINOPackages))
	}
	return parts
}

func (z *zoo) conda(name string, packages []string) part {
	return part{name: name, folders: []string{"env/" + name}, recipe: packages, build: func(ctx context.Context) error {
		return execute(ctx, "micromamba", append([]string{"create", "-y", "-q", "-p", z.path("env", name), "-c", "conda-forge"}, packages...)...)
	}}
}

// copyCases copies in the test folders that the repository stores.
func (z *zoo) copyCases() error {
	from := map[string]string{".": "zoo/testdata", "bad": "testdata/bad"}
	for _, row := range rows(caseList) {
		from[row[0]] = "testdata/cases/" + path.Base(row[0])
	}
	for folder, source := range from {
		if err := os.CopyFS(z.path(folder), os.DirFS(filepath.Join(z.checkout, source))); err != nil {
			return err
		}
	}
	return nil
}

// exportModels runs two processes, since exporting is mostly Python on one thread. Each peaks at about 4 GB.
func (z *zoo) exportModels(ctx context.Context) error {
	var first, second error
	var both sync.WaitGroup
	both.Go(func() { first = z.export(ctx, "export", "models", "jobs") })
	both.Go(func() { second = z.export(ctx, "export", "trained", "operators", "whisper", "loads") })
	both.Wait()
	return errors.Join(first, second)
}

// export runs modules of zoo/export with the Python of an environment.
func (z *zoo) export(ctx context.Context, environment string, modules ...string) error {
	script := filepath.Join(z.checkout, "zoo", "export", "main.py")
	return execute(ctx, z.path("env", environment, "bin", "python"), slices.Concat([]string{"-B", script, z.dir}, modules)...)
}
