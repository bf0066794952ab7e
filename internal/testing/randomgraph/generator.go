package randomgraph

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/onnxc/onnxc/frontend/onnx"
	"github.com/onnxc/onnxc/ir"
)

// Cases generates cases whose value names all start with name. Each draw adds an operator or an idiom.
func Cases(name string) *rapid.Generator[*Case] {
	return rapid.Map(drawLists, func(draws []uint64) *Case { return build(name, draws, false) })
}

var drawLists = rapid.SliceOfN(rapid.Uint64(), 2, 8)

// Numbered returns the case with this seed, which is the same on every run.
func Numbered(seed int) *Case { return Cases(fmt.Sprint("g", seed)).Example(seed) }

// generator proposes nodes at random, and keeps those that evaluate accepts.
type generator struct {
	*Case
	*rand.Rand
	pool        []*Value // what a node may read, oldest first
	maxElements int      // of an input
	dynamic     float64  // the chance that an input's axis is dynamic
	depth       int      // of subgraphs
	smooth      bool     // inside a loop, where only the first iteration is checked for sensitivity
	extreme     bool     // inputs may be huge, infinite or NaN
	exact       bool     // the nodes being added have one right result
	trusted     bool     // their idiom knows its own error
	rounded     bool     // products may round their factors to 16 bits
}

// rejection is the panic that abandons a proposal.
type rejection struct{}

func require(ok bool) {
	if !ok {
		panic(rejection{})
	}
}

func build(name string, draws []uint64, rounded bool) *Case {
	g := &generator{rounded: rounded, Case: &Case{Name: name, values: map[string]*Value{}}}
	// rapid favours small numbers; a stream seeded by all draws so far makes every choice fair.
	state := uint64(0)
	for _, letter := range name {
		state = state*31 + uint64(letter)
	}
	for i, draw := range draws {
		g.Rand = rand.New(rand.NewPCG(state, draw))
		state = g.Uint64()
		if i == 0 {
			g.maxElements = oneOf(g, 60, 200, 200, 600, 600, 600, 2000, 2000, 2000, 10000)
			g.dynamic = oneOf(g, 0, 0, 0.2, 0.4, 0.8)
			g.extreme = g.chance(0.25)
		}
		if i == 0 && rounded {
			g.maxElements = 10000
			for !g.try(g.wideLayer) {
			}
			continue
		}
		g.grow()
	}
	read := map[string]bool{}
	for _, n := range g.nodes {
		for _, name := range n.Reads() {
			read[name] = true
		}
	}
	var outputs []*Value
	for _, n := range g.nodes {
		for _, v := range g.lookup(n.Outputs) {
			if !v.unspecified && (!read[v.Name] || g.chance(0.05)) {
				outputs = append(outputs, v)
			}
		}
	}
	return g.part(outputs, nil)
}

// grow adds one operator or idiom.
func (g *generator) grow() {
	families := []func(){
		g.rearrange, g.rearrange, g.reshape, g.join, g.index, g.unary, g.binary, g.binary, g.discrete, g.reduce, g.normalize,
		g.convolve, g.convolve, g.pooling, g.multiply, g.multiply, g.idiom, g.recurrent, g.quantize, g.control, g.block,
		g.contrib, g.contrib, g.sequence, g.wideRange, func() { oneOf(g, g.longRow, g.maskedSoftmax, g.onAnEdge, g.squeezeAll)() },
	}
	for {
		// A family gets several tries, or those that are often rejected would be rare.
		family := oneOf(g, families...)
		for range 3 {
			if g.try(family) {
				return
			}
		}
	}
}

// try undoes a proposal that is rejected.
func (g *generator) try(propose func()) (ok bool) {
	nodes, pool, depth, smooth := len(g.nodes), slices.Clone(g.pool), g.depth, g.smooth
	defer func() {
		if p := recover(); p != nil && p != (rejection{}) {
			panic(p)
		}
		if !ok {
			g.nodes, g.pool, g.depth, g.smooth = g.nodes[:nodes], pool, depth, smooth
		}
	}()
	propose()
	return len(g.nodes) > nodes
}

func oneOf[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

func (g *generator) chance(p float64) bool { return g.Float64() < p }

// between returns a number from lo to hi inclusive.
func (g *generator) between(lo, hi int) int {
	require(lo <= hi)
	return lo + g.IntN(hi-lo+1)
}

// axis returns an axis of x.
func (g *generator) axis(x *Value) int { return g.between(0, x.rank()-1) }

// size returns an awkward size of at most limit: small, prime, or next to the size of a tile.
func (g *generator) size(limit int) int {
	sizes := []int{1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 11, 12, 13, 15, 16, 16, 17, 23, 24, 25, 31, 32, 32, 33, 47, 48, 49, 63, 64, 65, 96, 127, 128, 129, 257, 513, 1031}
	count, _ := slices.BinarySearch(sizes, max(limit, 1)+1)
	return sizes[g.IntN(count)]
}

func (g *generator) newValue() *Value {
	v := &Value{Name: fmt.Sprintf("%s_%d", g.Name, len(g.values))}
	g.values[v.Name] = v
	return v
}

func (g *generator) fill(elem ir.DType, scale float64, shape ...int) *ir.Tensor {
	t := ir.NewTensor(elem, shape...)
	for i := range t.Len() {
		switch {
		case elem.IsFloat():
			t.SetFloat(i, scale*float64(2*g.Float64()-1))
		case elem == ir.Bool:
			t.SetInt(i, g.Int64N(2))
		case elem.Size() == 1:
			t.SetInt(i, g.Int64N(256))
		default:
			t.SetInt(i, g.Int64N(19)-9)
		}
	}
	return t
}

// newShape returns a shape of this rank, with some dynamic sizes.
func (g *generator) newShape(rank int) []extent {
	shape, budget := make([]extent, rank), g.maxElements
	for i, axis := range g.Perm(rank) {
		limit := min(budget, int(2.5*math.Pow(float64(budget), 1/float64(rank-i))))
		shape[axis] = fixed(g.size(limit))
		if g.chance(g.dynamic) {
			shape[axis][g.IntN(Sets)] = g.size(limit)
		}
		if g.chance(0.01) {
			shape[axis][g.IntN(Sets)] = 0
		} else if g.chance(0.003) {
			shape[axis] = fixed(0)
		}
		budget /= max(slices.Max(shape[axis][:]), 1)
	}
	return shape
}

func (g *generator) input(elem ir.DType, shape ...extent) *Value {
	v := g.newValue()
	for set := range Sets {
		sizes, count := make([]int, len(shape)), 1
		for axis, e := range shape {
			sizes[axis], count = e[set], count*e[set]
		}
		require(count <= 16*g.maxElements)
		v.Tensors[set] = g.fill(elem, 2, sizes...)
		if g.extreme && elem == ir.Float32 {
			g.exaggerate(v.Tensors[set])
		}
	}
	for axis, e := range shape {
		d := onnx.Dim{Size: int64(e[0])}
		if !e.isFixed() || g.chance(g.dynamic/4) {
			// Exporters also give one name to axes that differ.
			d = onnx.Dim{Size: -1, Name: oneOf(g, "", fmt.Sprint(g.Name, e), fmt.Sprint(g.Name, "axis", len(shape)-axis))}
		}
		v.declared = append(v.declared, d)
	}
	g.pool = append(g.pool, v)
	return v
}

func (g *generator) constant(t *ir.Tensor) *Value {
	v := g.newValue()
	v.constant = true
	for set := range Sets {
		v.Tensors[set] = t
	}
	return v
}

func (g *generator) random(elem ir.DType, scale float64, shape ...int) *Value {
	count := 1
	for _, size := range shape {
		count *= size
	}
	require(count <= 16*g.maxElements)
	return g.constant(g.fill(elem, scale, shape...))
}

// positive returns a float32 constant with elements from a half to one and a half times typical.
func (g *generator) positive(typical float64, shape ...int) *Value {
	v := g.random(ir.Float32, typical/2, shape...)
	for i, x := range ir.Data[float32](v.Tensors[0]) {
		v.Tensors[0].SetFloat(i, float64(x)+typical)
	}
	return v
}

func (g *generator) scalar(elem ir.DType, x float64) *Value {
	t := ir.NewTensor(elem)
	t.SetFloat(0, x)
	return g.constant(t)
}

func widened(ns []int) []int64 {
	wide := make([]int64, len(ns))
	for i, n := range ns {
		wide[i] = int64(n)
	}
	return wide
}

func (g *generator) ints(ns ...int) *Value { return g.constant(ir.VectorOf(widened(ns)...)) }

// sizes is ints for an operand that may also be an input, which makes the result's shape depend on data.
func (g *generator) sizes(ns ...int) *Value {
	v := g.ints(ns...)
	v.constant = g.chance(0.9)
	return v
}

// find returns a value that fits, most often the newest, or nil.
func (g *generator) find(fits func(*Value) bool) *Value {
	candidates := slices.DeleteFunc(slices.Clone(g.pool), func(v *Value) bool { return !fits(v) })
	switch {
	case len(candidates) == 0:
		return nil
	case g.chance(0.7):
		return candidates[len(candidates)-1]
	}
	return oneOf(g, candidates...)
}

// floats returns a float32 value with a rank in this range.
func (g *generator) floats(least, most int) *Value {
	if v := g.find(func(v *Value) bool { return v.elem() == ir.Float32 && least <= v.rank() && v.rank() <= most }); v != nil {
		return v
	}
	return g.input(ir.Float32, g.newShape(g.between(least, min(most, max(least, 4))))...)
}

// anything returns a value of any type with at least this rank.
func (g *generator) anything(least int) *Value {
	if v := g.find(func(v *Value) bool { return v.rank() >= least }); v != nil {
		return v
	}
	return g.input(oneOf(g, ir.Float32, ir.Float32, ir.Float32, ir.Float32, ir.Float32, ir.Int32, ir.Int64, ir.Uint8), g.newShape(g.between(least, max(least, 4)))...)
}

// fixedSize returns the size of an axis, which must be the same in all data sets.
func fixedSize(x *Value, axis int) int {
	e := x.shape()[ir.Axis(axis, x.rank())]
	require(e.isFixed())
	return e[0]
}

// operands is a node's inputs, nil where one is left out.
type operands = []*Value

// add appends a node with one output.
func (g *generator) add(op string, inputs operands, attrs ...*onnx.Attr) *Value {
	return g.addN(op, 1, inputs, attrs...)[0]
}

// apply is add without attributes.
func (g *generator) apply(op string, inputs ...*Value) *Value { return g.add(op, inputs) }

func (g *generator) addN(op string, outputs int, inputs operands, attrs ...*onnx.Attr) []*Value {
	n := &onnx.Node{OpType: op, Opset: opset, Attrs: attrs, Inputs: make([]string, len(inputs))}
	if name, ok := strings.CutPrefix(op, contribDomain+"."); ok {
		n.Domain, n.OpType, n.Opset = contribDomain, name, 1
	}
	for i, v := range inputs {
		if v != nil {
			n.Inputs[i] = v.Name
		}
	}
	results := make([]*Value, outputs)
	for i := range results {
		results[i] = g.newValue()
		n.Outputs = append(n.Outputs, results[i].Name)
	}
	n.Name = n.Outputs[0]
	require(g.evaluate(n, results))
	// An empty value empties most of what follows it, which would then test little.
	require(!results[0].isEmpty() || slices.ContainsFunc(g.lookup(n.Inputs), (*Value).isEmpty) || g.chance(0.15))
	g.nodes = append(g.nodes, n)
	for _, v := range slices.Backward(results) {
		g.pool = append(g.pool, v)
	}
	return results
}

// maybe returns what create does, or nil for an input that is left out.
func (g *generator) maybe(create func() *Value) *Value {
	if g.chance(0.3) {
		return nil
	}
	return create()
}
