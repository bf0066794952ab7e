// Package weights lays constants out as kernels read them: in panels, and in the narrowest
// form that changes no value.
//
// It is part of the compiler's insides, not an API.
package weights

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// Panels returns from[start+column+k] in the order start, panel of columns, k, column.
// The last panel is filled up with zeros.
func Panels[T ir.Element](from []T, starts, columns, depth []int, width int) []T {
	packed := make([]T, len(starts)*(len(columns)+width-1)/width*width*len(depth))
	at := 0
	for _, start := range starts {
		for panel := range slices.Chunk(columns, width) {
			for _, k := range depth {
				for j, column := range panel {
					packed[at+j] = from[start+column+k]
				}
				at += width
			}
		}
	}
	return packed
}
