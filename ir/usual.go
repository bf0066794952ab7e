package ir

import "github.com/onnxc/onnxc/ir/dim"

// General is the program for the inputs that another, faster one does not take.
type General struct {
	// Program has the same ports. Its parameters have all of the other's symbols, at the same axes.
	Program *Program
	// Unless is the condition on those symbols under which the faster program serves.
	Unless dim.Dim
}

// Presumer chooses what a program may take for granted about the sizes of its inputs, because a
// general program serves the runs in which it is not so. It decides speed, never results.
type Presumer interface {
	// LikelyEqual reports whether two dims that meet in a broadcast are equal in most runs.
	LikelyEqual(x, y dim.Dim) bool
	// Grant reports whether a condition that holds in most runs may be taken for granted.
	Grant(cond dim.Dim) bool
}

// Presume reports whether a condition that holds in most runs is known to from here on. If not,
// the caller must build for both cases.
func (b *Builder) Presume(cond dim.Dim) bool {
	cond = b.Facts().decide(cond)
	if cond.IsConst() {
		return cond == dim.One
	}
	if b.Presumer == nil || !b.Presumer.Grant(cond) {
		return false
	}
	b.Learn(cond)
	return true
}

// Versions returns the program, and then its general one if it has any.
func (p *Program) Versions() []*Program {
	if p.General == nil {
		return []*Program{p}
	}
	return []*Program{p, p.General.Program}
}
