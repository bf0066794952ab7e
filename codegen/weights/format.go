package weights

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Format is how a product's constant matrices lie in memory. Each is cut into panels of columns.
// A panel is a run of lines, and a line has one word of each column, which a kernel loads as a lane.
type Format struct {
	Form      // of a word
	Width int // columns in a panel
	Word  int // consecutive elements of a column in a word
	Lines int // in a panel: the words of a column
	// ColumnSums has one more line follow each panel: 128 times each column's sum, as an int32.
	ColumnSums bool
	// Halves is set if a word has, in place of two consecutive elements, one from each half of the column.
	Halves bool
}

// LineBytes is the distance from one word of a column to the next.
func (f Format) LineBytes() int { return f.Width * f.Elem.Size() }

// PanelBytes is the distance from one panel to the next.
func (f Format) PanelBytes() int {
	if f.ColumnSums {
		return (f.Lines + 1) * f.LineBytes()
	}
	return f.Lines * f.LineBytes()
}

// Offset returns the byte at which element k of a column of the first matrix lies.
func (f Format) Offset(column, k int) int {
	size := f.Elem.Size()
	if f.Halves {
		k = k%f.Lines*2 + k/f.Lines
	}
	return column/f.Width*f.PanelBytes() + k/f.Word*f.LineBytes() + column%f.Width*size + k%f.Word*size/f.Word
}

// Packed is matrices in a format.
type Packed struct {
	Format
	Data *ir.Tensor
	// Scales, for rounded matrices, has the float32 by which to multiply each column of each.
	Scales *ir.Tensor
}

// packExactly lays out matrices exactly. Small integers fill words of 32 bits. Panels
// of several columns take the narrowest form that a product can load.
func (m Matrices) packExactly(width int) Packed {
	if m.From.Elem.Size() >= 4 && m.From.Elem.Storage() != ir.Float32 {
		return m.PackWords(width)
	}
	word := 4 / m.From.Elem.Size()
	f := Format{Form: Form{Elem: vec.I32}, Width: width, Word: word, Lines: len(m.Depth) / word}
	panels := m.Panels(width, word)
	switch {
	case panels.Elem == ir.Int8:
		f.ColumnSums = true
		return Packed{Format: f, Data: panels.Derive(fmt.Sprint("column sums ", f.Lines, width), f.withColumnSums)}
	case width > 1:
		f.Form = ForProduct(panels)
	case panels.Elem == ir.Float32:
		f.Elem = vec.F32
	}
	return Packed{Format: f, Data: f.Store(panels)}
}

func (f Format) withColumnSums(panels *ir.Tensor) *ir.Tensor {
	size := f.Lines * f.LineBytes()
	extended := make([]int8, 0, panels.Len()/size*f.PanelBytes())
	for panel := range slices.Chunk(ir.Data[int8](panels), size) {
		totals := make([]int32, f.Width)
		for line := range slices.Chunk(panel, f.LineBytes()) {
			for i, w := range line {
				totals[i/4] += 128 * int32(w)
			}
		}
		extended = append(extended, panel...)
		for _, total := range totals {
			extended = append(extended, int8(total), int8(total>>8), int8(total>>16), int8(total>>24))
		}
	}
	return ir.VectorOf(extended...)
}

// PackWords lays out matrices of elements that are a lane each. Float32 takes the first of the offered forms that changes none.
func (m Matrices) PackWords(width int, offered ...vec.Type) Packed {
	f, panels := Format{Form: Form{Elem: vec.I32}, Width: width, Word: 1, Lines: len(m.Depth)}, m.Panels(width, 1)
	switch {
	case panels.Elem == ir.Float32:
		f.Form = Narrowest(panels, offered...)
		panels = f.Store(panels)
	case panels.Elem == ir.Float64:
		f.Elem = vec.F64
	case panels.Elem.Size() == 8:
		f.Elem = vec.I64
	}
	return Packed{Format: f, Data: panels}
}
