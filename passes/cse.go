package passes

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// ShareCommon computes equal nodes once.
func ShareCommon(p *ir.Program) {
	type key struct {
		op          string
		first, last *ir.Value
		attributes  uint64
	}
	type candidate struct {
		node   *ir.Node
		region *ir.Region
	}
	outer := map[*ir.Region]*ir.Region{}
	var link func(r *ir.Region)
	link = func(r *ir.Region) {
		for _, n := range r.Nodes {
			for _, inner := range n.Regions {
				outer[inner] = r
				link(inner)
			}
		}
	}
	link(p.Body)
	seed := maphash.MakeSeed()
	seen := map[key][]candidate{}
	p.Rewrite(func(b *ir.Builder, n *ir.Node) []*ir.Value {
		if len(n.Regions) > 0 || n.HasEffect() {
			return nil
		}
		k := key{op: n.Op.Name(), attributes: hashAttributes(seed, n)}
		if len(n.Inputs) > 0 {
			k.first, k.last = n.Inputs[0], n.Inputs[len(n.Inputs)-1]
		}
		for _, c := range seen[k] {
			for r := b.Region; r != nil; r = outer[r] {
				if r == c.region && sameNode(c.node, n) {
					return c.node.Outputs
				}
			}
		}
		seen[k] = append(seen[k], candidate{n, b.Region})
		return nil
	})
}

// hashAttributes spreads nodes with the same operation and inputs; it need not tell all apart.
func hashAttributes(seed maphash.Seed, n *ir.Node) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	if c, ok := n.Op.(*ir.Const); ok && c.Tensor.IsSealed() {
		maphash.WriteComparable(&h, c.Tensor.Digest())
	} else if ok && c.Tensor.Elem != ir.String {
		bytes := c.Tensor.Bytes()
		_, _ = h.Write(bytes[:min(len(bytes), 4096)]) // cannot fail
	}
	for _, d := range slices.Concat(ir.DimsOf(n.Op), n.Output().Shape) {
		maphash.WriteComparable[dim.Dim](&h, d)
	}
	return h.Sum64()
}

func sameNode(a, b *ir.Node) bool {
	sameType := func(v, w *ir.Value) bool { return v.Elem == w.Elem && slices.Equal(v.Shape, w.Shape) }
	if !slices.Equal(a.Inputs, b.Inputs) || !slices.EqualFunc(a.Outputs, b.Outputs, sameType) {
		return false
	}
	if c, ok := a.Op.(*ir.Const); ok {
		return c.Tensor.Equal(b.Op.(*ir.Const).Tensor)
	}
	return reflect.DeepEqual(a.Op, b.Op)
}
