package ops

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// A random number is a hash of the run's randomness, the node, the iterations of the loops around
// it, and the element's row-major index. That makes it a value like any other: no pass can fold it,
// or merge two nodes, and it does not depend on threads or on the order of the steps.
var randomOperators = []lowering.Operator{
	{Name: "Bernoulli", Since: 15, Lower: lowerBernoulli},
	{Name: "Dropout", Since: 1, Lower: lowerDropout},
	{Name: "Multinomial", Since: 7, Lower: lowerMultinomial},
	{Name: "RandomNormal", Since: 1, Lower: ofGivenShape(normal)},
	{Name: "RandomNormalLike", Since: 1, Lower: likeInput(normal)},
	{Name: "RandomUniform", Since: 1, Lower: ofGivenShape(uniform)},
	{Name: "RandomUniformLike", Since: 1, Lower: likeInput(uniform)},
}

// blockLength is how many consecutive elements share keys. Plain Go makes the keys, and
// vector code hashes each element's place in its block with them.
const blockLength = 256

// noise is a node's random numbers, as [blocks, length]. Arithmetic on them fuses into one kernel until they are shaped.
type noise struct {
	*lowering.Node
	shape  []dim.Dim
	places *ir.Value // a word for each place in a block
	keys   *ir.Value // [blocks, words for an element, 2]
	taken  int       // of those words
}

// maxWords is the most words that an element takes: two for each of two float64.
const maxWords = 4

func newNoise(n *lowering.Node, shape []dim.Dim) *noise {
	count, length := dim.Product(shape...), blockLength
	if known, ok := count.Const(); ok {
		length = min(max(known, 1), blockLength)
	}
	// Far-apart words for the places keep one block's inputs to the hash from being another's, shifted.
	places, generator := make([]int32, length), rand.NewPCG(1, 1)
	for i := range places {
		places[i] = int32(generator.Uint64() >> 32)
	}
	// Value names are unique in a model, and the same however it is compiled.
	name := fnv.New64a()
	for _, output := range n.Source.Outputs {
		_, _ = name.Write(append([]byte(output), 0)) // cannot fail
	}
	identity := []uint64{name.Sum64(), 0, 0}
	if n.HasAttr("seed") {
		identity[1], identity[2] = math.Float64bits(n.NumberList("seed")[0]), 1
	}
	iterations := []*ir.Value{n.DimVector()}
	for _, iteration := range n.Iterations {
		iterations = append(iterations, n.Unsqueeze(iteration, 0))
	}
	keys := n.Call(library.RandomKeys, ir.TypeOf(ir.Int32, count.CeilDiv(dim.Of(length)), dim.Of(maxWords), dim.Of(2)),
		[]*ir.Value{n.Program.RandomSource(), n.Const(ir.VectorOf(identity...)), n.Concat(0, iterations...)})
	return &noise{Node: n, shape: shape, places: n.Const(ir.VectorOf(places...)), keys: keys}
}

// fractions returns new numbers that are uniform in [0, 1): multiples of 2^-24, or for float64 of 2^-48.
func (r *noise) fractions(elem ir.DType) *ir.Value {
	if elem == ir.Float64 {
		high, low := r.Cast(r.fractions(ir.Float32), elem), r.Cast(r.fractions(ir.Float32), elem)
		return r.Add(high, ScaledBy(r.Node, low, 0x1p-24))
	}
	keys, word := r.Index(r.keys, 1, dim.Of(r.taken)), r.places
	r.taken++
	for round := range 2 {
		word = r.Apply(ir.Scramble, r.Add(word, r.Slice(keys, 1, dim.Of(round), dim.One)))
	}
	// With its low byte clear, the word converts exactly, so every processor gives the same bits.
	signed := r.Cast(r.Mul(word, r.Like(word, 256)), ir.Float32)
	return r.Add(ScaledBy(r.Node, signed, 0x1p-32), r.Like(signed, 0.5))
}

// shaped gives what has been computed from the numbers the shape that was asked for.
func (r *noise) shaped(x *ir.Value) *ir.Value {
	return r.Reshape(r.Slice(r.Flatten(x, 0, 2), 0, dim.Zero, dim.Product(r.shape...)), r.shape...)
}

// uniformIn returns numbers in [0, 1) of this shape, at the precision of elem.
func uniformIn(n *lowering.Node, elem ir.DType, shape []dim.Dim) *ir.Value {
	r := newNoise(n, shape)
	return r.shaped(r.fractions(elem))
}

// distribution computes numbers of a floating-point type, by the node's attributes.
type distribution func(r *noise, elem ir.DType) *ir.Value

func uniform(r *noise, elem ir.DType) *ir.Value {
	low, high := r.Float("low", 0), r.Float("high", 1)
	u := r.fractions(elem)
	// Half of the width is finite wherever both ends are.
	half := ScaledBy(r.Node, u, high/2-low/2)
	x := CastTo(r.Node, r.Add(r.Add(half, r.Like(u, low)), half), elem)
	if low >= high {
		return x
	}
	// Rounding may reach the upper end, which is not in the range.
	return r.Apply(ir.Select, r.Apply(ir.Less, x, r.Like(x, high)), x, CastTo(r.Node, r.Like(u, low), elem))
}

// normal is the Box-Muller transform.
func normal(r *noise, elem ir.DType) *ir.Value {
	u, turn := r.fractions(elem), r.fractions(elem)
	radius := r.Apply(ir.Sqrt, ScaledBy(r.Node, r.Apply(ir.Log, r.Sub(r.Like(u, 1), u)), -2))
	x := r.Mul(radius, r.Apply(ir.Cos, ScaledBy(r.Node, turn, 2*math.Pi)))
	return CastTo(r.Node, r.Add(ScaledBy(r.Node, x, r.Float("scale", 1)), r.Like(x, r.Float("mean", 0))), elem)
}

func ofGivenShape(draw distribution) func(*lowering.Node) {
	return func(n *lowering.Node) {
		n.Need("shape")
		shape := n.AsSizes(dim.List(n.Ints("shape")...), "a size")
		checkedRank(len(shape))
		drawFloats(n, draw, ir.TypeOf(ir.Float32, shape...))
	}
}

func likeInput(draw distribution) func(*lowering.Node) {
	return func(n *lowering.Node) { drawFloats(n, draw, n.In(0).Type) }
}

// drawFloats gives the node an output of type t, unless an attribute names other elements.
func drawFloats(n *lowering.Node, draw distribution, t ir.Type) {
	elem := n.DType("dtype", t.Elem)
	if !elem.IsFloat() {
		ir.Failf("the output must hold floating-point numbers, not %v", elem)
	}
	r := newNoise(n, t.Shape)
	n.Out(r.shaped(draw(r, elem)))
}

func lowerBernoulli(n *lowering.Node) {
	p := floatInput(n)
	n.Out(n.Cast(n.Apply(ir.Less, uniformIn(n, p.Elem, p.Shape), p), n.DType("dtype", p.Elem)))
}

func lowerMultinomial(n *lowering.Node) {
	n.InRank(0, 2)
	logits, elem := floatInput(n), n.DType("dtype", ir.Int32)
	if elem != ir.Int32 && elem != ir.Int64 {
		ir.Failf("the output must hold int32 or int64, not %v", elem)
	}
	weights := n.Apply(ir.Exp, n.Sub(logits, n.Reduce(ir.Max, logits, 1)))
	shape := ir.WithDim(logits.Shape, 1, n.PositiveAttr("sample_size", 1))
	drawn := n.CallN(library.DrawClasses, []ir.Type{ir.TypeOf(ir.Int64, shape...), ir.TypeOf(ir.Float64, logits.Shape[1])},
		[]*ir.Value{weights, uniformIn(n, ir.Float64, shape)})
	n.Out(n.Cast(drawn[0], elem))
}

func lowerDropout(n *lowering.Node) {
	n.Ignore("seed", "ratio", "is_test") // before opset 12, running a model is inference
	n.IgnoreInputs(1)                    // and only training has a ratio
	x, mask := n.In(0), ir.Bool
	if n.Opset < 10 {
		mask = x.Elem
	}
	if !n.Has(2) || n.In(2).IsSplat(0) || n.Has(1) && n.In(1).IsSplat(0) {
		n.Out(x, n.Full(mask, 1, x.Shape...))
		return
	}
	ratio := n.Like(floatInput(n), 0.5)
	if n.Has(1) {
		ratio = n.Cast(n.Reshape(n.In(1)), x.Elem)
	}
	zero, one := n.Like(x, 0), n.Like(x, 1)
	ratio = n.Apply(ir.Select, n.Reshape(n.In(2)), ratio, zero)
	valid := n.Apply(ir.And, n.Apply(ir.LessEqual, zero, ratio), n.Apply(ir.Less, ratio, one))
	n.Require(n.Facts().Equal(n.ReadDims(valid)[0], dim.One), "the ratio must be at least 0 and less than 1")
	kept := n.Apply(ir.LessEqual, ratio, uniformIn(n, x.Elem, x.Shape))
	n.Out(n.Mul(x, n.Apply(ir.Select, kept, n.Div(one, n.Sub(one, ratio)), zero)), kept)
}
