// Package choose has the recognisers, which replace operations by those of a kernel family.
// Package pipeline orders them.
package choose
