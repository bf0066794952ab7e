package choose

import (
	"fmt"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// minSharedWeights is the fewest elements for which one copy is worth more than the best layout for each use.
const minSharedWeights = 1 << 14

// MarkShared finds the weights of matrix products that other programs of the package multiply by
// too. Later passes then lay them out in a way that does not depend on the number of rows, and
// merge only those that the other programs can merge.
func MarkShared(p *ir.Program, others []*ir.Program) {
	if len(others) == 0 {
		return
	}
	uses := map[fingerprint][]int{} // the inputs that each multiplies elsewhere, by number
	inputs := map[*ir.Value]int{}
	for _, other := range others {
		other.Body.Walk(func(n *ir.Node) {
			x, weights := factorsOf(n)
			if weights == nil {
				return
			}
			if _, seen := inputs[x]; !seen {
				inputs[x] = len(inputs)
			}
			key := fingerprintOf(weights)
			uses[key] = append(uses[key], inputs[x])
		})
	}
	groups := map[string]int{}
	p.SharedWeights = map[*ir.Tensor]int{}
	p.Body.Walk(func(n *ir.Node) {
		_, weights := factorsOf(n)
		if weights == nil {
			return
		}
		if elsewhere := uses[fingerprintOf(weights)]; elsewhere != nil && p.Budget.Spend() {
			key := fmt.Sprint(elsewhere)
			if groups[key] == 0 {
				groups[key] = len(groups) + 1
			}
			p.SharedWeights[weights] = groups[key]
		}
	})
}

// sharing returns the number that MarkShared gave the weights of a matrix product, or 0.
func sharing(p *ir.Program, n *ir.Node) int {
	if len(p.SharedWeights) == 0 {
		return 0
	}
	_, weights := factorsOf(n)
	return p.SharedWeights[weights]
}

// factorsOf returns the input and the stored weights of a matrix product by a large constant, or nil.
// Sealed weights are each graph's own.
func factorsOf(n *ir.Node) (x *ir.Value, weights *ir.Tensor) {
	switch n.Op.(type) {
	case *ir.MatMul, *ir.BlockMatMul:
	default:
		return nil, nil
	}
	x, w := n.Inputs[0], n.Inputs[1]
	if x.IsConstant() {
		x, w = w, x
	}
	if x.IsConstant() || !w.IsConstant() {
		return nil, nil
	}
	weights = largestSource(w, map[*ir.Value]bool{})
	if weights == nil || weights.IsSealed() || weights.Len() < minSharedWeights {
		return nil, nil
	}
	return x, weights
}

// largestSource returns the largest tensor that a constant is computed from, or nil.
func largestSource(v *ir.Value, seen map[*ir.Value]bool) *ir.Tensor {
	if seen[v] || v.Node == nil {
		return nil
	}
	seen[v] = true
	if c, ok := ir.OpOf[*ir.Const](v); ok {
		return c.Tensor
	}
	var largest *ir.Tensor
	for _, input := range v.Node.Inputs {
		if t := largestSource(input, seen); t != nil && (largest == nil || t.Len() > largest.Len()) {
			largest = t
		}
	}
	return largest
}

// fingerprint is equal for tensors that have the same elements in any order, as a matrix and its
// transpose do. A mistake costs only speed.
type fingerprint struct {
	bytes int
	sum   uint64
}

func fingerprintOf(t *ir.Tensor) fingerprint {
	data := t.Bytes()
	f := fingerprint{bytes: len(data)}
	for element := range slices.Chunk(data, t.Elem.Size()) {
		mixed := uint64(1)
		for _, b := range element {
			mixed = (mixed ^ uint64(b)) * 0x9e3779b97f4a7c15
		}
		f.sum += mixed ^ mixed>>29
	}
	return f
}

// chooseFor is choose for weights with a number from sharing. Shared ones get vectors along their columns.
func (c costModel) chooseFor(shared int, forms []productForm) (productForm, float64) {
	if i := slices.IndexFunc(forms, func(f productForm) bool { return f.w.IsConstant() }); shared != 0 && i >= 0 {
		forms = forms[i : i+1]
	}
	best, cycles := c.choose(forms)
	best.shared = shared
	return best, cycles
}
