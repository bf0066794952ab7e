// Package choose has the recognisers, which replace operations by those of a kernel family.
// Package pipeline orders them.
//
// It is part of the compiler's insides, not an API.
package choose
