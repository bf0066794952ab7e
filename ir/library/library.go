// Package library names the functions of rt/kernels that an ir.Call can apply. The names are
// generated from that package, so a pass that looks for a renamed function does not build.
package library

// Func is a function of rt/kernels.
type Func string
