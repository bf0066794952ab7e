package emit

import (
	"fmt"
	"strings"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec/wasm"
)

const wasmCalls = `import "unsafe"

const %s = %s

// The host provides these two; see onnxc's manual on JavaScript.

//go:wasmimport onnxc load
func vecLoad(code unsafe.Pointer, length uint32) (module uint32)

//go:wasmimport onnxc run
//go:noescape
func vecRun(module, kernel uint32, arguments, local unsafe.Pointer)

var vecModule = vecLoad(unsafe.Pointer(unsafe.StringData(vecCode)), uint32(len(vecCode)))

// vecLocal stands for the kernels' stack. There is one thread, and a kernel is never interrupted.
var vecLocal = make([]byte, %d)
`

// wasmFile writes the module of the kernels, and the functions that call them.
func (w writer) wasmFile() ([]byte, error) {
	module, localBytes := wasm.Module(w.kernels)
	var text strings.Builder
	fmt.Fprintf(&text, "package %s\n\n"+wasmCalls, w.Package, TierVariable, TierName(target.Wasm), max(localBytes, target.CacheLine))
	for i, k := range w.kernels {
		pointers, ints := paramNames(k)
		fmt.Fprintf(&text, "\n%s {\narguments := struct{ p [%d]unsafe.Pointer; e [%d]int }{[...]unsafe.Pointer{%s}, [...]int{%s}}\n",
			fastSignature(k), k.Pointers, k.Ints, strings.Join(pointers, ", "), strings.Join(ints, ", "))
		fmt.Fprintf(&text, "vecRun(vecModule, %d, unsafe.Pointer(&arguments), unsafe.Pointer(&vecLocal[0]))\n}\n", i)
	}
	fmt.Fprintf(&text, "\n// vecCode is a WebAssembly module.\nconst vecCode = %+q\n", module)
	return []byte(text.String()), nil
}
