package rt

import "embed"

// Source holds this package's files, from which the compiler copies declarations.
//
//go:embed *.go
var Source embed.FS
