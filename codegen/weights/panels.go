// Package weights lays constants out as kernels read them: in panels, and in the narrowest
// form that changes no value. Each step is a recipe, as in ir.Derive, so it serves sealed tensors too.
package weights

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/onnxc/onnxc/ir"
)

// Matrices picks matrices out of a constant: element k of a column lies at From[start+column+k].
type Matrices struct {
	From                   *ir.Tensor
	Starts, Columns, Depth []int
}

// Panels returns the elements in the order start, panel of columns, word, column, element of the
// word. A word is so many consecutive elements of a column. The last panel is filled up with zeros.
func (m Matrices) Panels(width, word int) *ir.Tensor {
	return m.From.Rearrange(fmt.Sprint("panels", m.Starts, m.Columns, m.Depth, width, word), func(from *ir.Tensor) *ir.Tensor {
		panels := (len(m.Columns) + width - 1) / width
		packed := ir.NewTensor(from.Elem.Storage(), len(m.Starts)*panels*width*len(m.Depth))
		copyBySize := [...]func(to, from []byte, m Matrices, width, word int){
			1: interleave[uint8], 2: interleave[uint16], 4: interleave[uint32], 8: interleave[uint64],
		}
		copyBySize[from.Elem.Size()](packed.Bytes(), from.Bytes(), m, width, word)
		return packed
	})
}

func interleave[Bits uint8 | uint16 | uint32 | uint64](toBytes, fromBytes []byte, m Matrices, width, word int) {
	cast := func(bytes []byte) []Bits {
		return unsafe.Slice((*Bits)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(Bits(0))))
	}
	to, from := cast(toBytes), cast(fromBytes)
	for _, start := range m.Starts {
		for panel := range slices.Chunk(m.Columns, width) {
			for i, k := range m.Depth {
				line := to[i/word*word*width+i%word:]
				for j, column := range panel {
					line[j*word] = from[start+column+k]
				}
			}
			to = to[width*len(m.Depth):]
		}
	}
}

// Multiples lists the first count multiples of step, from 0.
func Multiples(count, step int) []int {
	list := make([]int, count)
	for i := range list {
		list[i] = i * step
	}
	return list
}
