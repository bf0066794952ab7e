package vec_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/onnxc/onnxc/codegen/kernel/multiply"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/neon"
	"github.com/onnxc/onnxc/codegen/vec/x86"
)

// encodedWords gives each distinct encoded instruction of the test kernels, and what it claims to be.
func encodedWords(t *testing.T) (code []byte, spellings []string) {
	var kernels []vec.Kernel
	for _, c := range allCases() {
		kernels = append(kernels, c.kernel())
	}
	text, err := neon.Assembly(kernels)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, match := range regexp.MustCompile(`WORD \$(\w+) // (.*)`).FindAllStringSubmatch(string(text), -1) {
		word, err := strconv.ParseUint(match[1], 0, 32)
		if err != nil {
			t.Fatal(err)
		}
		if !seen[match[0]] {
			seen[match[0]] = true
			code, spellings = binary.LittleEndian.AppendUint32(code, uint32(word)), append(spellings, match[2])
		}
	}
	if len(spellings) < 1000 {
		t.Fatalf("only %d encoded instructions were found", len(spellings))
	}
	return code, spellings
}

func sameInstruction(a, b string) bool {
	return strings.Join(strings.Fields(a), "") == strings.Join(strings.Fields(b), "")
}

func TestNEONEncodingsAgainstGoDisassembler(t *testing.T) {
	code, spellings := encodedWords(t)
	for i, want := range spellings {
		if strings.HasPrefix(want, "sdot") || strings.Contains(want, "smmla") { // newer than this disassembler
			continue
		}
		decoded, err := arm64asm.Decode(code[4*i:])
		if got := arm64asm.GNUSyntax(decoded); err != nil || !sameInstruction(got, want) {
			t.Fatalf("%q is encoded as %q (%v)", want, got, err)
		}
	}
}

func TestNEONEncodingsAgainstBinutils(t *testing.T) {
	const objdump = "aarch64-linux-gnu-objdump"
	needTool(t, objdump)
	code, spellings := encodedWords(t)
	compareWithObjdump(t, objdump, "aarch64", code, spellings)
}

func compareWithObjdump(t *testing.T, objdump, machine string, code []byte, spellings []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "words")
	if err := os.WriteFile(path, code, 0o666); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(objdump, "-D", "-b", "binary", "-m", machine, path).Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile(`(?m)^ *\w+:\t[\w ]+\t(.*)`).FindAllStringSubmatch(string(listing), -1)
	if len(lines) != len(spellings) {
		t.Fatalf("%d instructions are listed, want %d", len(lines), len(spellings))
	}
	for i, want := range spellings {
		if got := lines[i][1]; !sameInstruction(got, want) {
			t.Fatalf("%q is encoded as %q", want, got)
		}
	}
}

func TestAVXVNNIEncodingsAgainstBinutils(t *testing.T) {
	needTool(t, "objdump")
	text, err := x86.Assembly([]vec.Kernel{dotCase().kernel()}, []target.Machine{target.AVX2VNNI})
	if err != nil {
		t.Fatal(err)
	}
	var code []byte
	var spellings []string
	for _, match := range regexp.MustCompile(`LONG \$(\w+); BYTE \$(\w+) // (.*)`).FindAllStringSubmatch(string(text), -1) {
		head, _ := strconv.ParseUint(match[1], 0, 32)
		last, _ := strconv.ParseUint(match[2], 0, 8)
		code, spellings = append(binary.LittleEndian.AppendUint32(code, uint32(head)), byte(last)), append(spellings, match[3])
	}
	if len(spellings) < 36 {
		t.Fatalf("only %d encoded instructions were found", len(spellings))
	}
	compareWithObjdump(t, "objdump", "i386:x86-64", code, spellings)
}

// A change made for one processor can double another's instructions and leave its results right.
func TestProductsTakeTheFewestInstructions(t *testing.T) {
	const rows, vectors = 4, 2
	for _, c := range []struct {
		machine    target.Machine
		arithmetic multiply.Arithmetic
		each       []string // the arithmetic of one product
	}{
		{target.NEON, multiply.Floats, []string{"fmla"}},
		{target.NEON, multiply.Pairs, []string{"smlal", "smlal2"}},
		{target.NEONDot, multiply.Bytes, []string{"sdot"}},
		{target.NEONI8MM, multiply.Blocks, []string{"usmmla"}},
		{target.NEONI8MM, multiply.SignedBlocks, []string{"smmla"}},
		{target.AVX2, multiply.Pairs, []string{"vpmaddwd", "vpaddd"}},
		{target.AVX2VNNI, multiply.Pairs, []string{"vpdpwssd"}},
		{target.AVX2VNNI, multiply.Bytes, []string{"vpdpbusd"}},
		{target.AVX512, multiply.Floats, []string{"vfmadd231ps"}},
		{target.AVX512VNNI, multiply.Bytes, []string{"vpdpbusd"}},
	} {
		k := vec.Kernel{Name: "tile", Pointers: 1, Traits: vec.Traits{Uses: target.Dots | target.Blocks}, Body: func(b *vec.Builder) {
			if b.Machine != c.machine {
				return
			}
			p, sums := b.Pointer(0), multiply.NewTile(b, rows, vectors)
			b.Repeat(vec.Const(9), func() {
				sums.Add(b, c.arithmetic, func(row int) vec.Vec { return b.Broadcast(p.At(4 * row)) }, func(v int) vec.Vec { return b.Load(p.At(64 * v)) })
			})
			for i, sum := range slices.Concat(sums...) {
				b.Store(p.At(64*i), sum)
			}
		}}
		text, err := neon.Assembly([]vec.Kernel{k})
		if c.machine.Family == target.X86 {
			text, err = x86.Assembly([]vec.Kernel{k}, []target.Machine{c.machine})
		}
		if err != nil {
			t.Fatal(err)
		}
		arithmetic := regexp.MustCompile(`\b(fmla|fmul|fadd|u?sm\w+|sdot|addp|add v|vp(dp|madd|add)\w+|vfmadd\w+|vmulps|vaddps)\b`)
		got, want := arithmetic.FindAllString(strings.ToLower(string(text)), -1), slices.Repeat(c.each, rows*vectors)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s multiplies with %v, want %v", c.machine.Name, got, want)
		}
	}
}
