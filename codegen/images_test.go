package codegen_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/internal/compile"
	"github.com/onnxc/onnxc/internal/harness"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
	"github.com/onnxc/onnxc/internal/testing/tiers"
)

const (
	// picturesModel hands back each of its inputs.
	picturesModel = `input plain float32[batch, 3, height, width]
input smooth float32[count, 3, rows, columns]
input boxed float32[1, 20, 30, 3]
input corner uint8[3, 20, 30]
input gray float32[n, 9, 11]
input cubic float32[many, 3, high, wide]
input cropped float32[1, 3, tall, long]
a = Identity(plain)
b = Identity(smooth)
c = Identity(boxed)
d = Identity(corner)
e = Identity(gray)
f = Identity(cubic)
g = Identity(cropped)
output a
output b
output c
output d
output e
output f
output g`
	resizeModel = `opset 19
input x float32[1, 3, height, width]
input sizes int64[4]
plain = Resize(x, _, _, sizes) mode="linear"
smooth = Resize(x, _, _, sizes) mode="linear" antialias=1
cubic = Resize(x, _, _, sizes) mode="cubic"
output plain
output smooth
output cubic`
)

func picturesWorkspace(t *testing.T, env ...string) *harness.Workspace {
	w := newWorkspace(t, env...)
	add(t, w, onnxtext.Parse(picturesModel), compile.Options{Package: "seen", Level: 1, Images: map[string]string{
		"plain": "scale=1", "smooth": "antialias,scale=1", "corner": "letterbox=topleft", "gray": "gray",
		"cubic": "bicubic,scale=1,background=10:120:250", "cropped": "crop=24,scale=1,pad=7,background=0",
		"boxed": "bgr,letterbox,pad=114,scale=1/255,mean=0.1:0.2:0.3,std=0.5:0.25:2",
	}})
	add(t, w, onnxtext.Parse(resizeModel), compile.Options{Package: "resize", Targets: []string{"purego"}})
	addTests(t, w, "pictures")
	return w
}

func TestImages(t *testing.T) {
	w := picturesWorkspace(t)
	runGo(t, w, "vet", "./seen")
	runGo(t, w, "test", "-c", "-vet=off", "-o", "pictures.exe", "./pictures")
	for _, tier := range append(tiers.OnHost(), tiers.Tier{GODEBUG: "cpu.all=off"}) {
		command := exec.CommandContext(t.Context(), filepath.Join(w.Dir, "pictures.exe"))
		command.Env = append(os.Environ(), "GODEBUG="+tier.GODEBUG)
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("GODEBUG=%s: %v\n%s", tier.GODEBUG, err, output)
		}
	}
}

func TestImagesUnderScrutiny(t *testing.T) {
	zooFolder(t)
	runGo(t, picturesWorkspace(t), "test", "-race", "-vet=off", "-count=1", "-timeout=10m", "./pictures")
	runGo(t, picturesWorkspace(t, "GOARCH=386"), "test", "-vet=off", "-count=1", "-timeout=10m", "./pictures")
	runGo(t, picturesWorkspace(t, "GOARCH=arm64"), "test", "-exec=qemu-aarch64", "-vet=off", "-count=1", "-timeout=10m", "-run=Matches|Crop|Options", "./pictures")
}

func TestOnlyImageInputsImportImage(t *testing.T) {
	for name, source := range generate(t, onnxtext.Parse(picturesModel), compile.Options{Targets: []string{"purego"}}) {
		if bytes.Contains(source, []byte(`"image"`)) || bytes.Contains(source, []byte("ImageSpec")) {
			t.Errorf("%s has code for pictures", name)
		}
	}
}

func TestImageOptionsAreChecked(t *testing.T) {
	for _, c := range []struct{ input, options, want string }{
		{"float32[1, 3, 8, 8]", "cmyk", `no option "cmyk"`},
		{"float32[1, 3, 8, 8]", "rgb,bgr", "given twice"},
		{"float32[1, 3, 8, 8]", "mean=1:2", "or three"},
		{"float32[1, 3, 8, 8]", "scale=1/0", "want a number"},
		{"float32[1, 3, 8, 8]", "std=1:0:1", "must not be 0"},
		{"float32[1, 3, 8, 8]", "pad=114", "needs letterbox"},
		{"float32[1, 3, 8, 8]", "crop", "such as crop=256"},
		{"float32[1, 3, 8, 8]", "crop=0", "such as crop=256"},
		{"float32[1, 3, 8, 8]", "crop=9,letterbox", "choose one"},
		{"float32[1, 3, 8, 8]", "background=0:0:256", "from 0 to 255"},
		{"float32[1, 3, 8, 8]", "background=0.5", "from 0 to 255"},
		{"float32[1, 3, 8, 8]", "gray", "must be [batch, 1, height, width]"},
		{"float32[1, 1, 8, 8]", "gray,mean=1:2:3", "one channel"},
		{"float32[1, 1, 8, 8]", "", "gray has 1"},
		{"float32[8]", "", "must be [batch, 3"},
		{"int64[1, 3, 8, 8]", "", "holds int64"},
	} {
		_, err := compile.Model(onnxtext.Parse("input x "+c.input+"\ny = Identity(x)\noutput y"), compile.Options{Images: map[string]string{"x": c.options}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %q: got %v, want %q", c.input, c.options, err, c.want)
		}
	}
}

// BenchmarkImages prints the benchmarks of testdata/pictures_speed, which need a generated package.
func BenchmarkImages(b *testing.B) {
	w, err := harness.New(harness.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := w.Close(); err != nil {
			b.Error(err)
		}
	})
	model := onnxtext.Parse("input x float32[1, 3, 640, 640]\nconst first int64[] 0\ny = Gather(x, first) axis=3\noutput y")
	for name, options := range map[string]string{"plain": "", "smooth": "antialias", "cropped": "crop=640,bicubic,antialias"} {
		if _, err := w.Add(model, compile.Options{Package: name, Level: 2, Images: map[string]string{"x": options}}); err != nil {
			b.Fatal(err)
		}
	}
	// The workspace becomes a module with this one's requirements, which include x/image.
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join("..", name))
		if err == nil {
			err = w.WriteFile(name, strings.Replace(string(text), "github.com/onnxc/onnxc", harness.Module, 1))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	if err := os.CopyFS(filepath.Join(w.Dir, "speed"), os.DirFS(filepath.Join("testdata", "pictures_speed"))); err != nil {
		b.Fatal(err)
	}
	output, err := w.Go(b.Context(), "test", "-bench=.", "-benchtime=0.3s", "-count=3", "./speed")
	if err != nil {
		b.Fatal(err, output)
	}
	fmt.Print(output)
	b.SkipNow()
}
