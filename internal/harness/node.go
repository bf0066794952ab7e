package harness

import "github.com/onnxc/onnxc/codegen/vec/wasm"

// UnderNode returns the options that run packages of the target wasm in Node, with a list of further build tags.
func UnderNode(tags string) Options {
	return Options{Env: wasm.Env, Exec: wasm.Node, Flags: []string{"-tags=" + wasm.Tag + "," + tags}}
}
