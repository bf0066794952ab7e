package cells

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/weights"
	"github.com/onnxc/onnxc/ir"
)

// panelColumns of the weights lie together: eight accumulators of AVX2 for a lone row.
const panelColumns = 64

// storedLayer is where a layer's constants lie, within one operand that has all of them.
type storedLayer struct {
	extras   int            // offset of [directions, extras, padded hidden]
	matrices [][]storedPart // by the index in shape.matrices
}

// storedPart is some columns of a matrix, for every direction: its whole panels, or a narrower last one.
type storedPart struct {
	weights.Format
	firstColumn, panels int
	data                int // offset of [directions, panels]
	scales              int // offset of [directions, panels, Width], or -1
}

// constants joins tensors into one operand, so that a call takes few pointers.
type constants struct {
	parts []*ir.Tensor
	bytes int
}

// add returns the offset at which a tensor will lie.
func (c *constants) add(t *ir.Tensor) int {
	offset := c.bytes
	c.parts, c.bytes = append(c.parts, t), offset+roundUp(t.Len()*t.Elem.Size(), target.CacheLine)
	return offset
}

func (c *constants) operand() kernel.Operand {
	return kernel.Weights(ir.Derive("joined in cache lines", c.parts, func(parts []*ir.Tensor) []*ir.Tensor {
		joined, offset := ir.NewTensor(ir.Int32, c.bytes/4), 0
		for _, part := range parts {
			offset += roundUp(copy(joined.Bytes()[offset:], part.Bytes()), target.CacheLine)
		}
		return []*ir.Tensor{joined}
	})[0])
}

// store packs a layer's weights, extra input and scales.
func (p *layout) store(all *constants, recurrent, extra, scales *ir.Tensor) storedLayer {
	directions, gateRows := recurrent.Shape[0], recurrent.Shape[1]
	layer := storedLayer{extras: all.add(padded(extra, weights.Multiples(directions*p.extras, p.hidden), p.hidden, p.paddedBytes()/4))}
	depth := ir.Iota(p.hidden)
	if p.paired {
		depth = weights.PairHalves(depth)
	}
	matrices, _ := p.matrices()
	for _, m := range matrices {
		var parts []storedPart
		whole := m.columns / panelColumns * panelColumns
		for _, cut := range []struct{ from, to, width int }{{0, whole, panelColumns}, {whole, m.columns, m.columns - whole}} {
			if cut.from == cut.to {
				continue
			}
			count, starts := min(cut.to, m.gates*p.hidden)-cut.from, weights.Multiples(directions, gateRows)
			source := weights.Matrices{From: recurrent, Columns: weights.Multiples(count, p.hidden), Depth: depth}
			for d := range starts {
				starts[d] += m.firstGate*p.hidden + cut.from
				source.Starts = append(source.Starts, starts[d]*p.hidden)
			}
			packed := weights.Layout{Width: cut.width, Rounded: p.paired}.Pack(source)
			part := storedPart{packed.Format, cut.from, (cut.to - cut.from) / cut.width, all.add(packed.Data), -1}
			switch {
			case scales.Len() > 0: // the weights are integers, so rounding has left them as they are
				part.scales = all.add(padded(scales, starts, count, cut.to-cut.from))
			case p.rounded:
				part.scales = all.add(padded(packed.Scales, weights.Multiples(directions, count), count, cut.to-cut.from))
			}
			parts = append(parts, part)
		}
		layer.matrices = append(layer.matrices, parts)
	}
	return layer
}

// padded returns count floats from each start, with zeros after them up to size.
func padded(t *ir.Tensor, starts []int, count, size int) *ir.Tensor {
	return t.Rearrange(fmt.Sprint("padded ", starts, count, size), func(t *ir.Tensor) *ir.Tensor {
		runs := make([]float32, len(starts)*size)
		for i, start := range starts {
			copy(runs[i*size:], ir.Data[float32](t)[start:start+count])
		}
		return ir.VectorOf(runs...)
	})
}

// cellWeights is one direction's [gates*hidden, hidden] weights and [extras, hidden] extra input.
type cellWeights struct{ recurrent, extra []float32 }

// inRegisterOrder packs the weights and the extra input of each layer for cells that fit the registers.
func (s shape) inRegisterOrder(layers []*ir.Tensor) kernel.Operand {
	return kernel.Weights(ir.Derive(fmt.Sprint("cells in registers ", s.Cell), layers, func(layers []*ir.Tensor) []*ir.Tensor {
		var all []cellWeights
		for layer := range slices.Chunk(layers, 2) {
			recurrent, extra := ir.Data[float32](layer[0]), ir.Data[float32](layer[1])
			for d := range layer[0].Shape[0] {
				all = append(all, cellWeights{recurrent[d*s.Cell.Gates()*s.hidden*s.hidden:], extra[d*s.extras*s.hidden:]})
			}
		}
		return []*ir.Tensor{s.packRegisters(all)}
	})[0])
}
