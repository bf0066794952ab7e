package report

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// render returns the document of a page after headless Chromium has run it.
func render(t *testing.T, page, fragment string) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if os.Getenv("ONNXC_ZOO") == "" {
		t.Skip("browser tests run with the full suite, when ONNXC_ZOO is set")
	} else if found < 0 {
		t.Fatal("the full suite needs chromium in PATH")
	}
	path := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(path, []byte(page), 0o666); err != nil {
		t.Fatal(err)
	}
	profile := must(os.MkdirTemp("", "chromium"))
	defer func() { _ = os.RemoveAll(profile) }() // the browser's children may still be writing
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + profile, "--window-size=1400,900", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	document, err := exec.CommandContext(ctx, names[found], append(args, "file://"+path+fragment)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(document)
}

func pageOf(t *testing.T, r *Report) string {
	t.Helper()
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

const markup = `</script><img src=x onerror="document.body.remove()">'"&amp;<!--`

// largePage is that of a model of 2,000 nodes in 400 layers, with markup wherever it has text.
func largePage(t *testing.T) string {
	text := "input v0 float32[4, 8]\nconst w float32[8, 8]\noutput v400\n"
	for i := range 400 {
		text += fmt.Sprintf("m%d = MatMul(v%[1]d, w)\ni%[1]d = Identity(m%[1]d)\na%[1]d = Add(i%[1]d, v%[1]d)\nn%[1]d = Abs(a%[1]d)\nv%[2]d = Tanh(n%[1]d)\n", i, i+1)
	}
	m := onnxtext.Parse(text)
	g := m.Graph
	m.Producer, g.Nodes[1999].Name, g.Nodes[1999].Outputs[0], g.Outputs[0].Name = markup, markup, markup, markup
	r := describe(m)
	if !r.Compiles {
		t.Fatal(r.Error)
	}
	return pageOf(t, r)
}

func TestPageIsOfflineAndEscaped(t *testing.T) {
	m := onnxtext.Parse("opset custom 1\ninput x float32[n]\ny = custom.Warp(x) mode=\"\"\noutput y")
	n := m.Graph.Nodes[0]
	m.Producer, n.Name, n.OpType, n.Attrs[0].String, m.Graph.Inputs[0].Type.Shape[0].Name = markup, markup, markup, markup, markup
	page := pageOf(t, describe(m))
	if strings.Contains(page, "<img") || strings.Count(page, "</script>") != 2 || strings.Contains(page, "://") || !strings.Contains(page, "does not compile") {
		t.Errorf("got\n%s", page)
	}
	// The page's own policy must let its script run.
	if document := render(t, page, "#mode-that-is-absent"); strings.Count(document, `class="box unsupported"`) != 2 || !strings.Contains(document, ">0 of 0<") {
		t.Errorf("got\n%s", document)
	}
}

func TestPageInBrowser(t *testing.T) {
	// Without its policy, the page takes our script, and would run any that a name smuggled in.
	page := regexp.MustCompile(`<meta http-equiv="Content-Security-Policy".*>`).ReplaceAllString(largePage(t), "")
	page = strings.Replace(page, "</body>", "<script>"+string(must(os.ReadFile("testdata/drive.js")))+"</script></body>", 1)
	result := regexp.MustCompile(`<output>(.*)</output>`).FindStringSubmatch(render(t, page, ""))
	if result == nil {
		t.Fatal("the scripts did not finish")
	}
	var seen struct {
		Original, Optimized, Blocks, Injected int
		Kernels, KernelRows, Fused            []string
		Details, Matches                      string
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(result[1])), &seen); err != nil {
		t.Fatal(err)
	}
	if seen.Original != 2002 || seen.Optimized != 1602 || seen.Blocks == 0 || seen.Matches != "1 of 800" {
		t.Errorf("the drawings are incomplete: %+v", seen)
	}
	if len(seen.Kernels) == 0 || len(seen.KernelRows) == 0 || !slices.Contains(seen.Fused, "Abs") || !slices.Contains(seen.Fused, "Tanh") {
		t.Errorf("a click did not link the nodes and their kernel: %+v", seen)
	}
	if seen.Injected != 0 || !strings.Contains(seen.Details, markup) {
		t.Errorf("a name did not stay text: %+v", seen)
	}
}
