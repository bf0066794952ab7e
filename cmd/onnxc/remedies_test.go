package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/internal/testing/onnxtext"
)

// Each test here meets a refusal, does what its message says, and expects the command to succeed then.

const compileModel = "compile m.onnx -o m -O0 --target purego "

func (t modelSession) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save writes m.onnx from statements that are parted by "; ".
func (t modelSession) save(statements string) {
	t.Helper()
	_, err := onnx.Save(onnxtext.Parse(strings.ReplaceAll(statements, "; ", "\n")), "m.onnx", false)
	t.check(err)
}

// refused runs a command that must fail, and returns the submatches of remedy in its message.
func (t modelSession) refused(line, remedy string) []string {
	t.Helper()
	var output strings.Builder
	status := execute(strings.Fields(line), &output, &output)
	found := regexp.MustCompile(remedy).FindStringSubmatch(output.String())
	if status == 0 || found == nil {
		t.Fatalf("onnxc %s: got status %d and %q, want a refusal that says %s", line, status, output.String(), remedy)
	}
	return found
}

func (t modelSession) succeeds(line string) {
	t.Helper()
	t.run(line, 0, "")
}

// loopsWithin nests loops, each of which changes the rank of what it carries, in the branch of an If.
func loopsWithin(depth int) string {
	body := "y0 = Identity(x)"
	for i := 1; i <= depth; i++ {
		body = fmt.Sprintf("y%[1]d = Loop(n, _, zero) body={; input i%[1]d int64[]; input c%[1]d bool[]; input s%[1]d float32[]; %[2]s; "+
			"t%[1]d = Add(s%[1]d, y%[3]d); output c%[1]d; output t%[1]d; }", i, body, i-1)
	}
	return fmt.Sprintf("input x float32[size]; input n int64[]; input deep bool[]; const zero float32[] 0; const one int64[] 1; "+
		"size = Size(x); long = Greater(size, one); both = And(long, deep); "+
		"y = If(both) then_branch={; %s; output y%d; } else_branch={; z = Neg(x); output z; }; output y", body, depth)
}

func TestRemediesThatAreFlags(t *testing.T) {
	const ms = "opset com.microsoft 1; "
	for _, c := range []struct {
		model, flags, remedy string
		fixes                []string // each is enough; $1 stands for the remedy's first group
	}{
		{"input x float32; y = GlobalMaxPool(x); output y", "", `has no rank; give one with (--shape \S+)`, []string{"$1", "--shape x=n,3,h,w"}},
		{"input s sequence float32; const i int64[] 0; y = SequenceAt(s, i); output y", "", "give their shape with --shape", []string{"--shape s=n,2"}},
		{"input x float32[2]; y = Neg(x)", "", "name the values to compute with --output", []string{"--output y"}},
		{"opset custom 1; input x float32[2]; h = Neg(x); y = custom.Warp(h); output y", "", "keep only the part before these with --output", []string{"--output h"}},
		{"input x float32[6]; input s int64[rank]; y = Reshape(x, s); output y", "", "fix it with --shape or --const", []string{"--shape s=2", "--const s=2,3"}},
		{"input x float32[1, 1, 4]; input w float32[1, 1, k]; y = ConvTranspose(x, w); output y", "", "give the weight a shape with --shape", []string{"--shape w=1,1,3"}},
		{"opset 27; input x float32[1, c, 4]; input w float32[c, 1, 2]; y = CausalConvWithState(x, w); output y", "", "channels .* give it with --shape",
			[]string{"--shape x=1,3,4", "--shape w=3,1,2"}},
		{ms + "input x float32[1, 4]; input r float32[1, e]; input w float32[e, 4, 4]; y = com.microsoft.MoE(x, r, w, _, w); output y", "", "experts .* give it with --shape",
			[]string{"--shape r=1,3", "--shape w=3,4,4"}},
		{"input x float32[n]; input c bool[]; const one int64[] 1; size = Size(x); long = Greater(size, one); both = And(long, c); " +
			"y = If(both) then_branch={; a = Cast(x) to=7; output a; } else_branch={; b = Neg(x); output b; }; output y",
			"", "settle the condition with --dim, --shape or --const", []string{"--dim n=1", "--shape x=1", "--const c=false"}},
		{loopsWithin(14), "", "fix the sizes or inputs that steer them with --dim or --const", []string{"--dim size=1", "--const deep=false"}},
		{"input x float32[?, 2]; y = Neg(x); output y", "--dim n=1", "fix an input's sizes with --shape", []string{"--shape x=1,2"}},
		{"input x float32[a, b]; y = Neg(x); output y", "--const x=1,2", "give it with --shape", []string{"--const x=1,2 --shape x=1,2"}},
		{"input x float32[2]; y = Neg(x); output y", "--target sse", `choose from (\w+)`, []string{"--target $1"}},
		{"input x float32[2]; y = Neg(x); output y", "--weights file", `the choices are embed, (\w+)`, []string{"--weights $1"}},
		{"input x float32[2]; y = Neg(x); output y", "--disable-pass none", `the passes are (\w+)`, []string{"--disable-pass $1"}},
		{"input x float32[n]; y = Neg(x); output y", "--dim m=1", `the names are "(\w+)"`, []string{"--dim $1=1"}},
		{"input x float32[n]; y = Neg(x); output y", "--check", "run onnxc compile without --check", []string{""}},
	} {
		t.Run(c.remedy, func(t *testing.T) {
			s := newModelSession(t)
			s.save(c.model)
			found := s.refused(compileModel+c.flags, c.remedy)
			for _, fix := range c.fixes {
				s.succeeds(compileModel + strings.ReplaceAll(fix, "$1", found[len(found)-1]))
			}
		})
	}
}

func TestRemediesThatAreAnotherExport(t *testing.T) {
	const ms, x = "opset com.microsoft 1; ", "input x float32[1, 2, 4]; output y; "
	const attention = ms + x + "const w float32[4, 12]; const b float32[12]; y = com.microsoft.Attention(x, w, b) num_heads=1 "
	const experts = ms + x + "input r float32[2, 1]; const w uint8[1, 4, 2]; const s float32[1, 4]; y = com.microsoft.QMoE(x, r, w, s, _, w, s) "
	const linear = ms + x + `y = com.microsoft.LinearAttention(x, x, x) q_num_heads=1 kv_num_heads=1 update_rule="linear" `
	const cache = ms + x + "input past %s[1, 1, 3, 4]; input n int32[1]; const s float32[1] 1; y = com.microsoft.GroupQueryAttention(x, x, x, past, past, n, n, _, _, _, _, _, s, s) " +
		`num_heads=1 kv_num_heads=1 k_quant_type="PER_TENSOR" v_quant_type="PER_TENSOR" kv_cache_bit_width=8`
	for _, c := range []struct{ model, remedy, fixed, flags string }{
		{"opset 99; " + x + "y = Neg(x)", `knows is (\d+); export it with an earlier opset`, "opset $1; " + x + "y = Neg(x)", ""},
		{"opset custom 1; " + x + "y = custom.Warp(x)", "export the model with standard operators", x + "y = Neg(x)", ""},
		{"opset custom 1; " + x + "y = custom.Warp(x)", "--custom-op 'custom.Warp=in0'", "opset custom 1; " + x + "y = custom.Warp(x)", "--custom-op custom.Warp=in0"},
		{"opset ai.onnx.preview.training 1; " + x + "h = Neg(x); y = ai.onnx.preview.training.Gradient(h)", "export the model for inference", x + "y = Neg(x)", ""},
		{"opset com.microsoft.nchwc 1; " + x + "y = com.microsoft.nchwc.GlobalMaxPool(x)", "bring the original model", x + "y = GlobalMaxPool(x)", ""},
		{"opset 20; input file uint8[n]; y = ImageDecoder(file); output y", "export the model without it", "input pixels uint8[h, w, 3]; y = Identity(pixels); output y", ""},
		{x + "a = Add(x, y); y = Neg(a)", "make a value that is fed back an input and an output, and connect them with --state",
			x + "input last float32[1, 2, 4]; a = Add(x, last); y = Neg(a)", "--state last=y"},
		{x + "y = Neg(x); y = Abs(x)", "give each value its own name", x + "y = Neg(x); z = Abs(x)", ""},
		{"opset own 1; " + x + "y = own.F(x); function own.F {; input a; b = own.F(a); output b; }", "export the repetition as a Loop",
			x + "input n int64[]; y = Loop(n, _, x) body={; input i int64[]; input c bool[]; input a float32[1, 2, 4]; b = Neg(a); output c; output b; }", ""},
		{attention + "past_present_share_buffer=1", "bring the model as it was before ONNX Runtime optimised it", x + "k = Transpose(x) perm=[0, 2, 1]; s = MatMul(x, k); p = Softmax(s); y = MatMul(p, x)", ""},
		{experts + `quant_type="fp4"`, "build the model for the CPU", experts + `quant_type="int" weights_prepacked=0`, ""},
		{linear + "state_window=2", "build the model for the CPU", linear + "state_window=0", ""},
		{fmt.Sprintf(cache, "float8e4m3fn"), "build the model for the CPU", fmt.Sprintf(cache, "int8"), ""},
	} {
		t.Run(c.remedy, func(t *testing.T) {
			s := newModelSession(t)
			s.save(c.model)
			found := s.refused(compileModel, c.remedy)
			s.save(strings.ReplaceAll(c.fixed, "$1", found[len(found)-1]))
			s.succeeds(compileModel + c.flags)
		})
	}
}

func TestRemediesForFiles(t *testing.T) {
	s := newModelSession(t)
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		s.check(err)
		return data
	}
	model, weights := read("a.onnx"), read("a.onnx.data")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(model)
	s.check(err)
	s.check(packer.Close())
	pointer := []byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1600\n")
	const compile = "compile a.onnx -o a -O0 --target purego"
	// Each of these remedies ends with the whole file in its place.
	for _, c := range []struct {
		path        string
		wrong, good []byte
		remedy      string
	}{
		{"a.onnx", nil, model, "empty .* download or export the model again"},
		{"a.onnx", model[:len(model)/2], model, "download or copy it again"},
		{"a.onnx", pointer, model, "git lfs pull"},
		{"a.onnx", packed.Bytes(), model, "unpack it first"},
		{"a.onnx", []byte("<!DOCTYPE html><html>"), model, `direct \(raw\) link`},
		{"a.onnx.data", weights[:len(weights)/2], weights, "download or copy it again"},
		{"a.onnx.data", pointer, weights, "git lfs pull"},
	} {
		s.check(os.WriteFile(c.path, c.wrong, 0o666))
		s.refused(compile, c.remedy)
		s.check(os.WriteFile(c.path, c.good, 0o666))
		s.succeeds(compile)
	}

	elsewhere := filepath.Join(t.TempDir(), "a.onnx.data")
	s.check(os.WriteFile(elsewhere, weights, 0o666))
	s.check(os.Remove("a.onnx.data"))
	s.refused(compile, "copy it into the model's folder")
	if os.Symlink(elsewhere, "a.onnx.data") == nil { // not everyone may make links
		s.refused(compile, "replace the link with a copy")
		s.check(os.Remove("a.onnx.data"))
	}
	s.check(os.WriteFile("a.onnx.data", weights, 0o666))
	s.succeeds(compile)

	s.succeeds("inspect " + s.refused("inspect .", `name the model file, such as (\S+)`)[1])

	s.check(os.Mkdir("mine", 0o777))
	s.check(os.WriteFile("mine/model.go", []byte("package mine\n"), 0o666))
	s.refused("compile a.onnx -o mine", "move it, or choose another folder with -o")
	s.succeeds("compile a.onnx -o another")
	s.check(os.Rename("mine/model.go", "mine/own.go"))
	s.succeeds("compile a.onnx -o mine")
}

func TestRemediesOfOptimize(t *testing.T) {
	s := newModelSession(t)
	s.save("opset 8; input x float32[2]; y = Scale(x) scale=2.0; output y float32[2]")
	s.refused("optimize m.onnx -o n.onnx --opset 12", "cannot be raised to opset 10: .* ask for a lower opset")
	s.succeeds("optimize m.onnx -o n.onnx --opset 9")

	s.save("opset 99; input x float32[2]; y = Neg(x); output y float32[2]")
	newest := s.refused("optimize m.onnx -o n.onnx", `knows opsets up to (\d+); export it with a lower one`)[1]
	s.save("opset " + newest + "; input x float32[2]; y = Neg(x); output y float32[2]")
	s.succeeds("optimize m.onnx -o n.onnx")

	s.refused("optimize a.onnx -o .", "name the .onnx file to write")
	s.refused("optimize a.onnx -o a.onnx.data", "is not an ONNX model; move it, or choose another name")
	s.succeeds("optimize a.onnx -o b.onnx")
}
