package lowering

import "fmt"

// Refusal is a panic that says that a model cannot be compiled. Unlike a TypeError, it does
// not mean that a run would fail there, so it is never put off until a branch is taken.
type Refusal struct{ Message string }

// Refusef abandons lowering because of a limit of the compiler, not a fault of the model.
func Refusef(format string, args ...any) { panic(Refusal{fmt.Sprintf(format, args...)}) }
