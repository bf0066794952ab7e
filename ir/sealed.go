package ir

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// A sealed tensor is a weight that may be replaced once the code has been generated, or is
// computed from one. Reading its elements panics, so they cannot shape the code. What can be
// known of it holds for any values: its type, its Bounds and its Digest.

// Digest identifies the bytes of a tensor. That of a sealed one covers only its recipe: the
// weights that it comes from, and how it is computed.
type Digest [sha256.Size]byte

type seal struct {
	recipe Digest
	bounds Bounds
}

// Sealed returns t as a weight that may be replaced. Different weights need different names.
func (t *Tensor) Sealed(name string) *Tensor {
	return t.withSeal(&seal{sha256.Sum256([]byte("weight " + name)), boundsOfType(t.Elem)})
}

// IsSealed reports whether the elements of t may not be read.
func (t *Tensor) IsSealed() bool { return t.seal != nil }

// Revealed returns t with its elements readable. It is for writing them out: nothing may be decided by them.
func (t *Tensor) Revealed() *Tensor { return t.withSeal(nil) }

func (t *Tensor) withSeal(s *seal) *Tensor {
	other := *t
	other.seal = s
	return &other
}

// elements returns the slice that t wraps, unless t is sealed.
func (t *Tensor) elements() reflect.Value {
	if t.IsSealed() {
		panic("ir: the values of a swappable weight cannot be read")
	}
	return t.data
}

// Digest identifies the bytes of t, which does not hold strings.
func (t *Tensor) Digest() Digest {
	if t.IsSealed() {
		return t.seal.recipe
	}
	return sha256.Sum256(t.Bytes())
}

// SameBytes reports whether t and u, which do not hold strings, have the same bytes whatever the weights are.
func (t *Tensor) SameBytes(u *Tensor) bool {
	if !t.IsSealed() && !u.IsSealed() {
		return bytes.Equal(t.Bytes(), u.Bytes())
	}
	if !t.IsSealed() || !u.IsSealed() || t.seal.recipe != u.seal.recipe {
		return false
	}
	if !bytes.Equal(t.Revealed().Bytes(), u.Revealed().Bytes()) {
		panic("ir: one recipe has two results")
	}
	return true
}

// Derive returns what compute makes of the inputs, all of which it may read. If one is sealed,
// so are the results. Their types and shapes must then follow from those of the inputs, and
// recipe must spell out everything else that compute depends on.
func Derive(recipe string, inputs []*Tensor, compute func(inputs []*Tensor) []*Tensor) []*Tensor {
	if !slices.ContainsFunc(inputs, (*Tensor).IsSealed) {
		return compute(inputs)
	}
	results := compute(revealAll(inputs))
	text := fmt.Appendf(nil, "%q", recipe)
	for _, t := range inputs {
		if t.Elem == String {
			text = fmt.Appendf(text, " %v%q", t.Shape, Data[string](t.Revealed()))
		} else {
			text = fmt.Appendf(text, " %v%v %x", t.Elem.Storage(), t.Shape, t.Digest())
		}
	}
	for i, t := range results {
		digest := sha256.Sum256(fmt.Appendf(text, " result %d %v%v", i, t.Elem.Storage(), t.Shape))
		results[i] = t.withSeal(&seal{digest, boundsOfType(t.Elem.Storage())})
	}
	return results
}

// Derive is the function Derive for one input and one result. It sees t as a vector, so
// tensors that differ only in shape share the result.
func (t *Tensor) Derive(recipe string, compute func(*Tensor) *Tensor) *Tensor {
	return Derive(recipe, []*Tensor{t.Reshaped(t.Len())}, func(inputs []*Tensor) []*Tensor {
		return []*Tensor{compute(inputs[0])}
	})[0]
}

// Rearrange is Derive for a result that has only elements of t, and zeros.
func (t *Tensor) Rearrange(recipe string, compute func(*Tensor) *Tensor) *Tensor {
	result := t.Derive(recipe, compute)
	if t.IsSealed() {
		result.seal.bounds = t.seal.bounds.union(integerBounds(0, 0))
	}
	return result
}

func revealAll(tensors []*Tensor) []*Tensor {
	revealed := make([]*Tensor, len(tensors))
	for i, t := range tensors {
		revealed[i] = t.Revealed()
	}
	return revealed
}

// fold evaluates a constant node whose inputs have been evaluated, and seals what comes from sealed ones.
func (e *evaluator) fold(n *Node) error {
	if op, ok := n.Op.(*Const); ok {
		e.set(n.Outputs, []*Tensor{op.Tensor})
		return nil
	}
	inputs := e.tensors(n.Inputs)
	if !slices.ContainsFunc(inputs, (*Tensor).IsSealed) {
		return e.node(n)
	}
	// What leaves the bytes as they are keeps the recipe too.
	_, reshapes := n.Op.(*Reshape)
	viewsOneElement := isRearrangement(n.Op) && inputs[0].Len() == 1 && n.Output().Count().Is(1)
	if reshapes || viewsOneElement {
		e.set(n.Outputs, []*Tensor{inputs[0].Reshaped(e.ints(n.Output().Shape)...)})
		return nil
	}
	outputs, err := e.compute(n, revealAll(inputs))
	if err != nil {
		return err
	}
	recipe := n.Op.Name() + " " + formatFields(reflect.ValueOf(n.Op).Elem())
	outputs = Derive(recipe, inputs, func([]*Tensor) []*Tensor { return outputs })
	outputs[0].seal.bounds = boundsOfResult(n, inputs)
	e.set(n.Outputs, outputs)
	return nil
}

// Admits reports whether every element of t passes a test that a rewrite depends on. The choice
// must not depend on a sealed tensor, so one that fails is an error, which says what the elements must be.
func (b *Builder) Admits(t *Tensor, what string, test func(x float64) bool) bool {
	passes := true
	if revealed := t.Revealed(); t.Elem.Storage() == Float32 {
		passes = !slices.ContainsFunc(Data[float32](revealed), func(x float32) bool { return !test(float64(x)) })
	} else {
		for i := 0; passes && i < t.Len(); i++ {
			passes = test(revealed.Float(i))
		}
	}
	if passes || !t.IsSealed() {
		return passes
	}
	if len(b.Origins) == 0 {
		Failf("swappable weights must be %s", what)
	}
	Failf("%v: its swappable weights must be %s", b.Origins[0], what)
	return false
}

// AdmitsFinite is Admits for the test that an element is neither NaN nor infinite.
func (b *Builder) AdmitsFinite(t *Tensor) bool {
	return b.Admits(t, "finite", func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 })
}
