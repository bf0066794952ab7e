package passes

import (
	"hash/maphash"
	"math"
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
	linkRegions(p.Body, outer)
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

// linkRegions notes, for each region within r, the one that encloses it.
func linkRegions(r *ir.Region, outer map[*ir.Region]*ir.Region) {
	for _, n := range r.Nodes {
		for _, inner := range n.Regions {
			outer[inner] = r
			linkRegions(inner, outer)
		}
	}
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
	return reflect.DeepEqual(a.Op, b.Op) && sameSigns(reflect.ValueOf(a.Op).Elem(), reflect.ValueOf(b.Op).Elem())
}

// sameSigns reports whether the floats in two deeply equal attributes agree in sign, as 0 and -0 do not.
func sameSigns(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Signbit(a.Float()) == math.Signbit(b.Float())
	case reflect.Struct:
		for i := range a.NumField() {
			if !sameSigns(a.Field(i), b.Field(i)) {
				return false
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range a.Len() {
			if !sameSigns(a.Index(i), b.Index(i)) {
				return false
			}
		}
	}
	return true
}
