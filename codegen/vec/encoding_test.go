package vec_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/codegen/vec/neon"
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
		if strings.HasPrefix(want, "sdot") { // newer than this disassembler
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
	path := filepath.Join(t.TempDir(), "words")
	if err := os.WriteFile(path, code, 0o666); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(objdump, "-D", "-b", "binary", "-m", "aarch64", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile(`(?m)^ *\w+:\t\w{8} \t(.*)`).FindAllStringSubmatch(string(listing), -1)
	if len(lines) != len(spellings) {
		t.Fatalf("%d instructions are listed, want %d", len(lines), len(spellings))
	}
	for i, want := range spellings {
		if got := lines[i][1]; !sameInstruction(got, want) {
			t.Fatalf("%q is encoded as %q", want, got)
		}
	}
}
