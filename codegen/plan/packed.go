package plan

import (
	"slices"

	"github.com/onnxc/onnxc/codegen/kernel"
	"github.com/onnxc/onnxc/codegen/kernel/attention"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
	"github.com/onnxc/onnxc/rt/engine"
)

// A stream keeps a cache packed (see engine.PackRows) if attention that may round reads it. Run's
// caches are floats, and operands describe them so. Each step that touches one therefore has a
// second form for streams, which takes the same rows as int16.

// leastPackedSize is the shortest row that repays its scale.
const leastPackedSize = 8

// cacheReaders sorts the nodes that read a state.
type cacheReaders struct {
	users    map[*ir.Value][]*ir.Node
	size     dim.Dim // of a row
	attended bool
	// needsFloats is set if a node neither attends to whole rows nor copies them.
	needsFloats bool
}

// follow visits the readers of a value that lies at some place in the state.
func (r *cacheReaders) follow(v *ir.Value, place kernel.Operand) {
	const keys, values = 1, 2
	if !hasWholeRows(place, r.size) {
		r.needsFloats = true
		return
	}
	for _, n := range r.users[v] {
		switch op := n.Op.(type) {
		case *ir.View:
			r.follow(n.Output(), place.View(op, n.Output().Shape))
		case *ir.Reshape, *ir.Dense:
			if strides, inPlace := ir.AliasStrides(n, place.Strides); inPlace {
				r.follow(n.Output(), kernel.Operand{Type: n.Output().Type, Offset: place.Offset, Strides: strides})
			}
		case *ir.Concat:
			r.needsFloats = r.needsFloats || op.Axis == v.Rank()-1
		case *ir.Call:
			r.needsFloats = r.needsFloats || op.Func != library.AppendToCache
		case *attention.Op:
			r.attended = true
			r.needsFloats = r.needsFloats || !op.Rounded || slices.Contains(n.Inputs[:keys], v) || slices.Contains(n.Inputs[values+1:], v)
		default:
			r.needsFloats = true
		}
	}
}

// hasWholeRows reports whether an operand's last axis runs through rows of some size, and the others from row to row.
func hasWholeRows(o kernel.Operand, size dim.Dim) bool {
	last := o.Rank() - 1
	if last < 1 || o.Shape[last] != size || o.Strides[last] != dim.One {
		return false
	}
	_, ok := packedOperand(o)
	return ok
}

// packedOperand returns where the rows of an operand lie if its buffer is packed, and whether it has only whole ones.
func packedOperand(o kernel.Operand) (kernel.Operand, bool) {
	size, whole := o.Dim(-1), true
	pack := func(floats dim.Dim) dim.Dim {
		rows, exact := floats.DivExact(size)
		whole = whole && exact
		return rows.Mul(size.Plus(engine.ScaleElements))
	}
	o.Elem, o.Offset, o.Strides = ir.Int16, pack(o.Offset), slices.Clone(o.Strides)
	for axis, stride := range o.Strides[:o.Rank()-1] {
		if o.Shape[axis] == dim.One {
			stride = dim.Zero
		}
		o.Strides[axis] = pack(stride)
	}
	return o, whole
}

// suitsPacking reports whether a state is a cache that the usual program only attends to and copies.
func suitsPacking(state State, past, next *ir.Value, users map[*ir.Value][]*ir.Node) bool {
	if past.Elem != ir.Float32 || past.Rank() < 2 || state.Axis < 0 && !state.Once || state.Axis == past.Rank()-1 {
		return false
	}
	if size, _ := past.Dim(-1).Const(); size < leastPackedSize || size%2 != 0 {
		return false
	}
	readers, shape := cacheReaders{users: users, size: past.Dim(-1)}, past.Shape
	if state.Axis >= 0 {
		shape = ir.WithDim(shape, state.Axis, state.InputCapacity)
	}
	readers.follow(past, kernel.Operand{Type: past.Type, Strides: ir.RowMajor(shape)})
	for _, v := range next.Alternatives() {
		if state.Axis >= 0 && v.AppendAxis(past) == state.Axis {
			readers.follow(v, kernel.Operand{Type: v.Type, Strides: ir.RowMajor(ir.WithDim(v.Shape, state.Axis, state.OutputCapacity))})
		}
	}
	return readers.attended && !readers.needsFloats
}

// widenForOtherReaders makes floats of a packed parameter that needs them, which one of the general program may.
func (p *planner) widenForOtherReaders(param *ir.Value) {
	place := p.operands[param]
	if !p.isPacked(place) {
		return
	}
	readers := cacheReaders{users: p.users, size: p.Inputs[place.Buffer.Place].Shape[place.Rank()-1]}
	if readers.follow(param, place); readers.needsFloats {
		p.operands[param] = p.dense(place)
	}
}

// isPacked reports whether an operand of floats lies in a state that a stream has packed.
func (p *planner) isPacked(o kernel.Operand) bool {
	k, extended := p.extended[o.Buffer]
	if o.Buffer.Kind == kernel.Input {
		k = slices.IndexFunc(p.States, func(s State) bool { return s.Input.Place == o.Buffer.Place })
	}
	return (extended || o.Buffer.Kind == kernel.Input && k >= 0) && p.States[k].Packed && o.Elem == ir.Float32
}

// packedBuffer returns a state's buffer as a stream has it.
func (p *planner) packedBuffer(b *kernel.Buffer) *kernel.Buffer {
	packed, last := *b, len(b.Shape)-1
	packed.Elem, packed.Shape = ir.Int16, ir.WithDim(b.Shape, last, b.Shape[last].Plus(engine.ScaleElements))
	if k, ok := p.extended[b]; ok {
		p.extended[&packed] = k
	}
	p.reserved[&packed] = true
	return &packed
}

// inStream returns where an operand lies in a stream's step.
func (p *planner) inStream(o kernel.Operand) kernel.Operand {
	if !p.isPacked(o) {
		return o
	}
	packed, _ := packedOperand(o)
	packed.Buffer = p.packedBuffer(o.Buffer)
	return packed
}

// byCaller adds the steps of one function for a stream, and those of another for Run.
func (p *planner) byCaller(stream, run func()) {
	p.add(&If{Cond: p.Appends, Then: p.block(stream), Else: p.block(run)})
}

// convert copies floats to packed rows, or the reverse.
func (p *planner) convert(dst, src kernel.Operand) {
	p.launchGenerator(&attention.Convert{}, []kernel.Operand{src}, []kernel.Operand{dst})
}

// copyCache is copy where an operand is packed.
func (p *planner) copyCache(dst, src kernel.Operand) {
	if p.isPacked(dst) && p.isPacked(src) {
		src = p.dense(src)
	}
	cache := dst.Buffer
	if p.isPacked(src) {
		cache = src.Buffer
	}
	// The other operand's rows may not be known to have a fixed size.
	dst.Shape = ir.WithDim(dst.Shape, dst.Rank()-1, cache.Shape[len(cache.Shape)-1])
	src.Shape = dst.Shape
	p.byCaller(func() { p.convert(p.inStream(dst), p.inStream(src)) }, func() { p.copyElements(dst, src) })
}

// attendToCache is generate for attention with an operand that is packed.
func (p *planner) attendToCache(op kernel.Generator, inputs, outputs []kernel.Operand) {
	p.byCaller(func() {
		packed := make([]kernel.Operand, len(inputs))
		for i, o := range inputs {
			packed[i] = p.inStream(o)
		}
		p.launchGenerator(op, packed, outputs)
	}, func() { p.launchGenerator(op, inputs, outputs) })
}

// packedRows returns a dense copy of some floats as packed rows, with their scales.
func (p *planner) packedRows(floats kernel.Operand) kernel.Operand {
	last := floats.Rank() - 1
	rows := kernel.Temp(ir.Int16, ir.WithDim(floats.Shape, last, floats.Shape[last].Plus(engine.ScaleElements))...)
	p.convert(rows.Slice(last, dim.Zero, floats.Shape[last]), floats)
	return rows
}
