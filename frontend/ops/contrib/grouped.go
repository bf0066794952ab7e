package contrib

import (
	"math"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/frontend/ops"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
)

// decodingStep is the new tokens of an attention whose sequences each have their own length.
type decodingStep struct {
	*lowering.Node
	q, k, v      *ir.Value // [batch, heads, tokens, size]
	starts, ends *ir.Value // of the new tokens in each sequence, as int64
	total        dim.Dim   // the greatest of the ends
}

// newDecodingStep reads the queries, keys and values that GroupQueryAttention and
// SparseAttention begin with. Each sequence ends at its element of lengths, plus excess.
func newDecodingStep(n *lowering.Node, lengths *ir.Value, excess int, total *ir.Value) *decodingStep {
	s := &decodingStep{Node: n, total: n.ReadSize(total)}
	s.q, s.k, s.v = groupedOperands(n)
	fresh := s.q.Shape[2]
	n.Require(n.Facts().LessEqual(fresh, s.total), "%d new tokens exceed the total sequence length %d", fresh, s.total)
	// A prompt starts at 0, however it is padded; later tokens end where their sequence does.
	s.ends = n.Add(n.Cast(n.Reshape(lengths, s.q.Shape[0]), ir.Int64), n.DimScalar(dim.Of(excess)))
	s.starts = n.Mul(n.Sub(s.ends, n.DimScalar(fresh)), n.DimScalar(n.Facts().Less(fresh, s.total)))
	return s
}

// groupedOperands returns the queries, keys and values, split into heads. A layer that shares
// another's cache has keys and values of no tokens.
func groupedOperands(n *lowering.Node) (q, k, v *ir.Value) {
	heads, shared := n.PositiveAttr("num_heads", 0), n.PositiveAttr("kv_num_heads", 0)
	if n.Has(1) {
		q, k = ops.SplitHeads(n, n.In(0), heads), ops.SplitHeads(n, n.In(1), shared)
		shape := ir.WithDim(q.Shape, 1, shared)
		if k.Shape[2] == dim.Zero {
			shape[2] = dim.Zero
		}
		return q, n.Conform(k, shape, "split into heads, the key"), n.Conform(ops.SplitHeads(n, n.In(2), shared), shape, "split into heads, the value")
	}
	all := ops.SplitHeads(n, n.In(0), heads.Add(shared.Times(2)))
	return n.Slice(all, 1, dim.Zero, heads), n.Slice(all, 1, heads, shared), n.Slice(all, 1, heads.Add(shared), shared)
}

func (s *decodingStep) sharesCache() bool { return s.k.Shape[2] != s.q.Shape[2] }

// counting returns [batch, tokens]: each token's place, if the first has that in firsts.
func (s *decodingStep) counting(firsts *ir.Value) *ir.Value {
	return s.Add(s.Unsqueeze(firsts, 1), s.Arange(s.q.Shape[2]))
}

// rotate applies the rotary embedding, if the node asks for it, whose cosines are this input
// and whose sines the next. The positions may be nil.
func (s *decodingStep) rotate(cosines int, positions *ir.Value) {
	s.IgnoreInputs(cosines, cosines+1)
	interleaved := s.Flag("rotary_interleaved")
	if !s.Flag("do_rotary") {
		return
	}
	if positions == nil {
		positions = s.counting(s.starts)
	} else {
		positions = s.givenPositions(positions)
	}
	cos, sin := s.Gather(s.InRank(cosines, 2), 0, positions), s.Gather(s.InRank(cosines+1, 2), 0, positions)
	s.q = ops.Rotate(s.Node, s.q, cos, sin, interleaved)
	if !s.sharesCache() {
		s.k = ops.Rotate(s.Node, s.k, cos, sin, interleaved)
	}
}

// givenPositions returns [batch, tokens] from position IDs. In a prompt only the first ID counts:
// the tokens of every sequence follow on from it.
func (s *decodingStep) givenPositions(ids *ir.Value) *ir.Value {
	tokens := s.q.Shape[2]
	s.Require(s.Facts().LessEqual(tokens, ids.Dim(-1)), "there are %d position IDs for %d tokens", ids.Dim(-1), tokens)
	ids = s.Cast(s.Slice(ids, -1, dim.Zero, tokens), ir.Int64)
	first := s.Gather(s.Reshape(ids, ids.Count()), 0, s.Full(ir.Int64, 0, tokens))
	isPrompt := s.DimTensor(ir.Bool, []dim.Dim{s.Facts().Equal(tokens, s.total)})
	return s.Apply(ir.Select, isPrompt, s.Add(first, s.Arange(tokens)), ids)
}

// ages returns [batch, 1, tokens, keys]: how far each key lies before each token, if the
// first tokens are in these rows of the cache.
func (s *decodingStep) ages(firstRows *ir.Value, keys dim.Dim) *ir.Value {
	return s.Sub(s.Cast(s.Unsqueeze(s.counting(firstRows), 1, 3), ir.Int32), s.Cast(s.Arange(keys), ir.Int32))
}

func lowerGroupQueryAttention(n *lowering.Node) {
	s := newDecodingStep(n, n.In(5), 1, n.In(6))
	epsilon := n.Float("qk_norm_epsilon", 1e-6)
	if n.Has(14) || n.Has(15) {
		s.q = ops.ScaleAndShift(n, ops.DivideByRMS(n, s.q, epsilon, -1).Value, n.InRank(14, 1), nil)
		s.k = ops.ScaleAndShift(n, ops.DivideByRMS(n, s.k, epsilon, -1).Value, n.InRank(15, 1), nil)
	}
	s.rotate(7, n.Optional(9))
	window := min(n.Int("local_window_size", -1), dim.MaxSize)
	rows := s.wholeCache()
	if n.Flag("sliding_window_cache") {
		rows = s.slidingCache(window)
	}
	k, presentKeys := s.throughCache(rows, n.Optional(3), s.k, cacheFormatOf(n, "k_quant_type", 12))
	v, presentValues := s.throughCache(rows, n.Optional(4), s.v, cacheFormatOf(n, "v_quant_type", 13))

	scores := ops.SoftCapped(n, ops.AttentionScores(n, s.q, k))
	age := s.ages(rows.firstFresh, rows.visible)
	allowed := n.Apply(ir.LessEqual, n.Like(age, 0), age)
	switch causal := n.Int("causal", 1) != 0; {
	case !causal && window > 0:
		ir.Failf("attribute \"local_window_size\" needs causal attention")
	case !causal:
		allowed = ops.KeysBefore(n, scores, s.ends)
	case window > 0:
		allowed = n.Apply(ir.And, allowed, n.Apply(ir.Less, age, n.Like(age, float64(window))))
	}
	bias := s.biasFor(rows, n.Optional(10))
	probabilities := softmaxWithSink(n, ops.Masked(n, scores, bias, allowed, math.Inf(-1)))
	n.Out(ops.MergeHeads(n, ops.WeighValues(n, probabilities, v)), presentKeys, presentValues)
	switch output := n.Int("qk_output", 0); {
	case output != 0 && rows.evicted != nil:
		ir.Failf("attribute \"qk_output\" does not go with a sliding-window cache")
	case output == 1: // a hidden key has a score of 0
		n.OutAt(3, n.Apply(ir.Select, allowed, ops.PlusBias(n, scores, bias), n.Like(scores, 0)))
	case output == 2:
		n.OutAt(3, probabilities)
	}
}

// biasFor returns the columns of an attention bias, which may be nil, for the visible rows of a cache.
func (s *decodingStep) biasFor(rows cacheRows, bias *ir.Value) *ir.Value {
	if bias == nil {
		return nil
	}
	s.Require(s.Facts().LessEqual(s.total, bias.Dim(-1)), "the attention bias covers %d keys, but there are %d", bias.Dim(-1), s.total)
	bias = s.Slice(bias, -1, dim.Zero, s.total)
	if rows.evicted == nil {
		return bias
	}
	if bias.Rank() != 4 {
		ir.Failf("the attention bias has shape %v, but must have rank 4", bias.Shape)
	}
	// Rows beyond a sequence's end are masked, so any column serves them.
	positions := s.Apply(ir.Min, s.Add(s.Unsqueeze(rows.evicted, 1), s.Arange(rows.visible)), s.DimScalar(s.total.Plus(-1)))
	batchStarts := s.Unsqueeze(s.Mul(s.Arange(bias.Shape[0]), s.DimScalar(s.total)), 1)
	columns := s.Flatten(s.MoveAxis(bias, 3, 1), 0, 2)
	return s.MoveAxis(s.Gather(columns, 0, s.Add(batchStarts, positions)), 1, 3)
}

// softmaxWithSink is a softmax in which one more score, if the node gives it, takes a share.
func softmaxWithSink(n *lowering.Node, scores *ir.Value) *ir.Value {
	sink, smooth := n.Like(scores, 0), n.Int("smooth_softmax", -1) == 1
	if n.Has(11) {
		sink = ops.PerChannel(n, n.In(11), scores, "the head sink")
	} else if !smooth {
		return n.Softmax(scores, -1)
	}
	extended := n.Concat(3, scores, n.Broadcast(sink, ir.WithDim(scores.Shape, 3, dim.One)))
	return n.Slice(n.Softmax(extended, -1), 3, dim.Zero, scores.Shape[3])
}

// lowerSparseAttention lowers causal attention in which each head sees only some blocks of keys.
func lowerSparseAttention(n *lowering.Node) {
	s := newDecodingStep(n, n.In(8), 0, n.In(7))
	s.rotate(9, nil)
	rows := s.wholeCache()
	k, presentKeys := s.throughCache(rows, n.In(3), s.k, cacheFormat{})
	v, presentValues := s.throughCache(rows, n.In(4), s.v, cacheFormat{})

	rowStarts, block := n.InRank(5, 2), n.PositiveAttr("sparse_block_size", 0)
	layouts, blocks := rowStarts.Shape[0], s.total.CeilDiv(block)
	columns := n.Conform(n.In(6), []dim.Dim{layouts, n.InRank(6, 2).Shape[1]}, "block_col_indices")
	n.Require(n.Facts().Less(blocks, rowStarts.Shape[1]), "a sequence of %d tokens is longer than the sparse layout", s.total)
	seen := n.Call(library.SparseToMask, ir.TypeOf(ir.Bool, layouts, blocks, blocks), []*ir.Value{rowStarts, columns})
	blockOf := func(positions *ir.Value) *ir.Value { return n.Div(positions, n.DimScalar(block)) }
	seen = n.Gather(n.Gather(seen, 1, blockOf(s.counting(s.starts))), 3, blockOf(n.Arange(s.total)))
	seen = n.MoveAxis(n.Gather(seen, 0, n.Apply(ir.Mod, n.Arange(s.q.Shape[1]), n.DimScalar(layouts))), 0, 1)

	age := s.ages(s.starts, s.total)
	allowed := n.Apply(ir.And, seen, n.Apply(ir.LessEqual, n.Like(age, 0), age))
	scores := ops.Masked(n, ops.AttentionScores(n, s.q, k), nil, allowed, math.Inf(-1))
	n.Out(ops.MergeHeads(n, ops.WeighValues(n, n.Softmax(scores, -1), v)), presentKeys, presentValues)
}
