package contrib

import (
	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// cacheRows says where a step's tokens lie in its caches. Values have an element for each sequence.
type cacheRows struct {
	firstFresh *ir.Value // the row of the first new token
	visible    dim.Dim   // how many rows attention reads

	// The rest is for a cache that holds only the latest positions.
	capacity      dim.Dim
	evicted       *ir.Value // how many positions had gone before the step
	dropped, kept *ir.Value // how many rows the step removes, and how many it leaves
}

// wholeCache describes caches that have a row for every position.
func (s *decodingStep) wholeCache() cacheRows {
	return cacheRows{firstFresh: s.starts, visible: s.total}
}

// slidingCache describes caches that hold at least the last window of positions. When one is
// full, it drops at once as many as it can spare. One with less room than that, such as
// the empty one that a stream starts with, grows.
func (s *decodingStep) slidingCache(window int) cacheRows {
	if window < 1 || s.sharesCache() {
		ir.Failf("a sliding-window cache needs a positive \"local_window_size\", and keys of its own")
	}
	room := s.Unify(s.InRank(3, 4).Shape[2], s.InRank(4, 4).Shape[2], "the caches have room for %d keys and %d values")
	capacity := s.Facts().Max(room, dim.Of(window))
	spare := s.DimScalar(capacity.Plus(1 - window))
	evictedAt := func(length *ir.Value) *ir.Value {
		beyond := s.Apply(ir.Max, s.Sub(length, s.DimScalar(dim.Of(window))), s.Like(length, 0))
		return s.Mul(s.Div(beyond, spare), spare)
	}
	before, after := evictedAt(s.starts), evictedAt(s.ends)
	return cacheRows{
		firstFresh: s.Sub(s.starts, before),
		visible:    s.Facts().Min(s.total, capacity.Add(s.q.Shape[2])),
		capacity:   capacity,
		evicted:    before,
		dropped:    s.Sub(after, before),
		kept:       s.Sub(s.ends, after),
	}
}

// throughCache adds fresh keys or values to past, which may be nil. It returns what attention
// reads, and the cache for the next step.
func (s *decodingStep) throughCache(rows cacheRows, past, fresh *ir.Value, format cacheFormat) (visible, present *ir.Value) {
	stored := format.encode(s.Node, fresh)
	if past == nil {
		past = s.Slice(stored, 2, dim.Zero, dim.Zero)
	}
	past = s.Conform(past, ir.WithDim(stored.Shape, 2, past.Dim(-2)), "the cache")
	withRows := func(count dim.Dim) ir.Type { return ir.TypeOf(stored.Elem, ir.WithDim(stored.Shape, 2, count)...) }
	switch {
	case s.sharesCache():
		s.Require(s.Facts().LessEqual(s.total, past.Shape[2]), "the total sequence length is %d, but the shared cache holds %d", s.total, past.Shape[2])
		visible, present = s.Slice(past, 2, dim.Zero, s.total), past
	case rows.evicted != nil:
		visible = s.Call(library.AppendToCache, withRows(rows.visible), []*ir.Value{past, stored, rows.firstFresh})
		present = s.Call(library.SlideCache, withRows(rows.capacity), []*ir.Value{visible, rows.dropped, rows.kept})
	default:
		present = s.Call(library.AppendToCache, withRows(s.Facts().Max(s.total, past.Shape[2])), []*ir.Value{past, stored, rows.firstFresh})
		visible = s.Slice(present, 2, dim.Zero, s.total)
	}
	return s.Cast(format.decode(s.Node, visible), fresh.Elem), present
}

// cacheFormat is how a cache holds its numbers: as they are if scale is nil, and else as
// multiples of scale, in int8 or in the halves of a uint8, with 8 added.
type cacheFormat struct {
	scale *ir.Value
	bits  int
}

// cacheFormatOf reads the format that an attribute names, whose scale is this input.
func cacheFormatOf(n *lowering.Node, attribute string, scale int) cacheFormat {
	bits := n.Int("kv_cache_bit_width", 0)
	kind := n.Choice(attribute, "NONE", "PER_TENSOR", "PER_CHANNEL")
	if kind == "NONE" {
		return cacheFormat{}
	}
	if bits != 4 && bits != 8 {
		ir.Failf("attribute \"kv_cache_bit_width\" is %d, but must be 4 or 8", bits)
	}
	if n.Has(3) && !n.In(3).Elem.IsInteger() {
		lowering.Refusef("a cache of %v is for GPUs; build the model for the CPU", n.In(3).Elem)
	}
	if kind == "PER_TENSOR" {
		return cacheFormat{n.Reshape(n.In(scale)), bits}
	}
	heads := n.PositiveAttr("kv_num_heads", 0)
	return cacheFormat{n.Reshape(n.In(scale), heads, dim.One, n.In(scale).Count().Div(heads)), bits}
}

func (f cacheFormat) encode(n *lowering.Node, x *ir.Value) *ir.Value {
	switch {
	case f.scale == nil:
		return x
	case f.bits == 8:
		return ops.Quantized(n, x, f.scale, n.Scalar(ir.Int8, 0))
	}
	halves := n.Retype(ops.Quantized(n, x, f.scale, n.Scalar(ir.Uint4, 8)), ir.Uint8)
	pairs := n.SplitAxis(halves, 3, x.Shape[3].Div(dim.Of(2)), dim.Of(2))
	return n.Add(n.Index(pairs, 4, dim.Zero), n.Mul(n.Index(pairs, 4, dim.One), n.Like(pairs, 16)))
}

func (f cacheFormat) decode(n *lowering.Node, stored *ir.Value) *ir.Value {
	switch {
	case f.scale == nil:
		return stored
	case f.bits == 8:
		return ops.Dequantized(n, stored, f.scale, n.Scalar(ir.Int8, 0))
	}
	return ops.Dequantized(n, n.Unpack(stored, 4), f.scale, n.Scalar(ir.Uint8, 8))
}
