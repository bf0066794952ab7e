// Package passes has the rewrites that need no knowledge of kernels: folding, simplification,
// fusion and layout. Package pipeline orders them.
package passes
