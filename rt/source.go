// Package rt is the source that generated packages carry: each gets a copy of the declarations
// that it reaches in the folders engine and kernels, merged into its own package.
//
// That source imports the standard library only, builds with Go 1.24, has no init functions,
// and declares no name twice.
package rt

import "embed"

// Source holds the files from which the compiler copies declarations.
//
//go:embed engine/*.go kernels/*.go
var Source embed.FS
