package assembly

import (
	"fmt"
	"strings"
	"testing"
)

func TestRepeatedStepsBecomeAMacro(t *testing.T) {
	body, calls := "#include \"textflag.h\"\ndepth1:\n", ""
	for step := range 8 {
		body += fmt.Sprintf("\tVMOVUPS %d(AX), Y1\n\tVFMADD231PS %[1]d(AX), Y1, Y0\n\tWORD $0x1 // a note\n\tVFMADD231PS (BX)(CX*4), Y1, Y2\n", 32*step)
		calls += fmt.Sprintf("\tMULTIPLY_1(%d(AX))\n", 32*step)
	}
	const definition = "#define MULTIPLY_1(a0) \\\n\tVMOVUPS a0, Y1 \\\n\tVFMADD231PS a0, Y1, Y0 \\\n\tWORD $0x1 \\ // a note\n\tVFMADD231PS (BX)(CX*4), Y1, Y2\n"
	if got := string(WithMacros([]byte(body + "\tRET\n"))); !strings.HasSuffix(got, definition+"depth1:\n"+calls+"\tRET\n") {
		t.Errorf("got\n%s", got)
	}
}
