package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/target"
	"github.com/onnxc/onnxc/codegen/vec"
	"github.com/onnxc/onnxc/ir"
)

// Shared is what the plans of one package have in common. It grows with each that is built.
type Shared struct {
	// Machines, if set before the first plan, are as in kernel.Launch.
	Machines []target.Machine

	Kernels []vec.Kernel // distinct, and named uniquely
	// Weights are the constants, in order of Place, which is a multiple of 64.
	Weights          []*kernel.Buffer
	WeightBytes      int
	Slots, TextSlots int // the most that any plan has

	kernelNames  map[vec.Key]string
	launchKeys   map[vec.Key]bool                  // of each launch's code with all of its constants
	kernelCounts map[string]int                    // by the name without its number
	constants    map[uint32][]*kernel.Buffer       // the distinct ones, by checksum
	equals       map[*kernel.Buffer]*kernel.Buffer // see firstEqual
	places       map[*kernel.Buffer]int            // of the distinct constants
}

// NewShared returns what a package has before its first plan.
func NewShared() *Shared {
	return &Shared{
		kernelNames:  map[vec.Key]string{},
		launchKeys:   map[vec.Key]bool{},
		kernelCounts: map[string]int{},
		constants:    map[uint32][]*kernel.Buffer{},
		equals:       map[*kernel.Buffer]*kernel.Buffer{},
		places:       map[*kernel.Buffer]int{},
	}
}

// Digest identifies where each of the weights lies, what it is computed from, and the kernels
// that read them. It depends neither on names nor on the values of sealed tensors.
func (s *Shared) Digest() ir.Digest {
	var text []byte
	for _, buffer := range s.Weights {
		text = fmt.Appendf(text, "%d %x\n", buffer.Place, buffer.Data.Digest())
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.launchKeys), func(a, b vec.Key) int { return slices.Compare(a[:], b[:]) }) {
		text = append(text, key[:]...)
	}
	return sha256.Sum256(text)
}
