// Package wasm encodes kernels as a WebAssembly module with 128-bit SIMD.
//
// The module imports the Go program's memory as go.memory, and exports
//
//	run(kernel, arguments, local i32)
//
// kernel is an index, arguments points to that kernel's parameters, eight bytes each, and local to memory for
// its vec.Builder.Local. A generated package embeds the module, and has its host instantiate it; see Host.
package wasm

import (
	"encoding/binary"
	"slices"

	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
)

// The sections of a module, in their order.
const (
	customSection   = 0
	typeSection     = 1
	importSection   = 2
	functionSection = 3
	tableSection    = 4
	exportSection   = 7
	elementSection  = 9
	codeSection     = 10
)

// The indices of the function types.
const (
	kernelType = iota
	runType
)

// Module returns the module for some kernels, and the local memory that they need.
// One that the machine never calls keeps its index, and is empty.
func Module(kernels []vec.Kernel) (module []byte, localBytes int) {
	var types, indices, bodies, names [][]byte
	for i, k := range kernels {
		body := []byte{0, byte(end)}
		if k.RunsOn(target.Wasm) {
			p := k.Build(target.Wasm)
			body, localBytes = encode(p), max(localBytes, p.LocalBytes)
		}
		types, indices = append(types, []byte{kernelType}), append(indices, unsigned(i))
		bodies, names = append(bodies, sized(body)), append(names, slices.Concat(unsigned(i), text(k.Name)))
	}
	const function, functionReference, memory, noMaximum, functionNames = 0x60, 0x70, 2, 0, 1
	run := []byte{0, byte(localGet), 1, byte(localGet), 2, byte(localGet), 0, byte(callIndirect), kernelType, 0, byte(end)}
	return slices.Concat(
		[]byte("\x00asm\x01\x00\x00\x00"),
		section(typeSection, []byte{function, 2, i32, i32, 0}, []byte{function, 3, i32, i32, i32, 0}),
		section(importSection, slices.Concat(text("go"), text("memory"), []byte{memory, noMaximum, 0})),
		section(functionSection, append(types, []byte{runType})...),
		section(tableSection, slices.Concat([]byte{functionReference, noMaximum}, unsigned(len(kernels)))),
		section(exportSection, slices.Concat(text("run"), []byte{0}, unsigned(len(kernels)))),
		section(elementSection, slices.Concat([]byte{0, byte(i32Const), 0, byte(end)}, list(indices))),
		section(codeSection, append(bodies, sized(run))...),
		[]byte{customSection}, sized(slices.Concat(text("name"), section(functionNames, names...))), // for profiles
	), localBytes
}

func unsigned(n int) []byte      { return binary.AppendUvarint(nil, uint64(n)) }
func sized(data []byte) []byte   { return append(unsigned(len(data)), data...) }
func text(s string) []byte       { return sized([]byte(s)) }
func list(items [][]byte) []byte { return append(unsigned(len(items)), slices.Concat(items...)...) }

func section(id byte, items ...[]byte) []byte { return append([]byte{id}, sized(list(items))...) }

// appendSigned appends signed LEB128, which is not the zigzag of binary.AppendVarint.
func appendSigned(code []byte, n int64) []byte {
	for ; n < -64 || n >= 64; n >>= 7 {
		code = append(code, byte(n)|0x80)
	}
	return append(code, byte(n)&0x7f)
}
