// Package weights lays constants out as kernels read them: in panels, and in the narrowest
// form that changes no value. Each step is a recipe, as in ir.Derive, so it serves sealed tensors too.
//
// It is part of the compiler's insides, not an API.
package weights

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// Panels returns from[start+column+k] in the order start, panel of columns, k, column.
// The last panel is filled up with zeros. The elements are float32, int16 or int8.
func Panels(from *ir.Tensor, starts, columns, depth []int, width int) *ir.Tensor {
	return from.Rearrange(fmt.Sprint("panels", starts, columns, depth, width), func(from *ir.Tensor) *ir.Tensor {
		switch from.Elem.Storage() {
		case ir.Int8:
			return panelsOf(ir.Data[int8](from), starts, columns, depth, width)
		case ir.Int16:
			return panelsOf(ir.Data[int16](from), starts, columns, depth, width)
		}
		return panelsOf(ir.Data[float32](from), starts, columns, depth, width)
	})
}

func panelsOf[T ir.Element](from []T, starts, columns, depth []int, width int) *ir.Tensor {
	panels := (len(columns) + width - 1) / width
	packed := make([]T, len(starts)*panels*width*len(depth))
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
	return ir.VectorOf(packed...)
}

// Multiples lists the first count multiples of step, from 0.
func Multiples(count, step int) []int {
	list := make([]int, count)
	for i := range list {
		list[i] = i * step
	}
	return list
}
