package target

import "slices"

// Wasm is WebAssembly with 128-bit SIMD, as an engine runs it on x86-64, which has the fewest registers. The engine keeps
// one of those, and a product takes another on its way to its sum, since there is no multiply-add.
var Wasm = Machine{Name: "wasm", Family: WebAssembly, Lanes: 4, Registers: 14, Pace: 32, Core: zen5}

// All is Machines, and then those that a package has only if it asks.
var All = append(slices.Clip(Machines), Wasm)

// FusesProducts reports whether a multiply-add is sure to round only once.
func (m Machine) FusesProducts() bool { return m.Family == X86 || m.Family == Arm }
