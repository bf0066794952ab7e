package plan

import (
	"hash/crc32"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/ir"
)

// firstEqual returns the first constant that has the bytes of this one. If that has its type too, they
// share their tensor from now on, so weights that are packed twice are not held twice.
func (p *planner) firstEqual(buffer *kernel.Buffer) *kernel.Buffer {
	if first := p.equals[buffer]; first != nil {
		return first
	}
	first, hash := buffer, checksum(buffer.Data)
	if i := slices.IndexFunc(p.constants[hash], func(old *kernel.Buffer) bool { return old.Data.SameBytes(buffer.Data) }); i >= 0 {
		first = p.constants[hash][i]
	} else {
		p.constants[hash] = append(p.constants[hash], buffer)
	}
	if first.Data.Elem == buffer.Data.Elem && slices.Equal(first.Data.Shape, buffer.Data.Shape) {
		buffer.Data = first.Data
	}
	p.equals[buffer] = first
	return first
}

// checksum is equal for tensors that are known to have the same bytes.
func checksum(t *ir.Tensor) uint32 {
	if t.IsSealed() {
		recipe := t.Digest()
		return crc32.ChecksumIEEE(recipe[:])
	}
	return crc32.ChecksumIEEE(t.Bytes())
}

func isWeights(b *kernel.Buffer) bool { return b.Kind == kernel.Constant && b.Elem != ir.String }

// placeWeights lays the constants out in order of first use, equal ones once.
func (p *planner) placeWeights() {
	places := p.places
	for _, life := range Lifetimes(p.AllSteps()) {
		buffer := life.Buffer
		if !isWeights(buffer) {
			continue
		}
		first := p.firstEqual(buffer)
		if _, placed := places[first]; !placed {
			places[first] = aligned(p.WeightBytes)
			p.Weights = append(p.Weights, buffer)
			p.WeightBytes = places[first] + buffer.Data.ByteCount()
		}
		buffer.Place = places[first]
	}
}
