package lowering

import (
	"slices"

	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
)

// Undecided is the panic with which a lowering asks to be run once for each answer to a
// question about sizes.
type Undecided struct{ Cond dim.Dim }

// Decide returns whether a condition holds, for a lowering whose result takes its rank from that.
// The condition's symbols must be older than the node.
func Decide(b *ir.Builder, cond dim.Dim) bool {
	if b.Facts().Holds(cond) {
		return true
	}
	if !b.Facts().Holds(dim.Not(cond)) {
		panic(Undecided{cond})
	}
	return false
}

// AnyRank is a tensor whose rank depends on the run. No operator sees one: the driver lowers
// its readers once for each rank.
type AnyRank struct {
	Padded *ir.Value // with leading axes of size 1, up to the greatest rank
	Rank   *ir.Value // an int64 scalar
	Ranks  []int     // those that it may have, ascending
}

func (AnyRank) isValue() {}

// Settle returns the tensor at the rank that it has here.
func (a AnyRank) Settle(b *ir.Builder) Tensor {
	rank, last := b.ReadDims(a.Rank)[0], len(a.Ranks)-1
	for _, candidate := range a.Ranks[:last] {
		if Decide(b, b.Facts().Equal(rank, dim.Of(candidate))) {
			return a.at(b, candidate)
		}
	}
	return a.at(b, a.Ranks[last])
}

// Require returns the tensor, which must have this rank, for a place that takes no other.
func (a AnyRank) Require(b *ir.Builder, rank int, what string) Tensor {
	actual := b.ReadDims(a.Rank)[0]
	if !slices.Contains(a.Ranks, rank) {
		ir.Failf("%s has one of the ranks %v, but must have rank %d", what, a.Ranks, rank)
	}
	b.Require(b.Facts().Equal(actual, dim.Of(rank)), what+" has rank %d in this run, but must have rank %d", actual, dim.Of(rank))
	return a.at(b, rank)
}

func (a AnyRank) at(b *ir.Builder, rank int) Tensor {
	return Tensor{b.Squeeze(a.Padded, ir.Iota(a.Padded.Rank()-rank)...)}
}

// padTo returns the parts of an AnyRank for a Tensor or an AnyRank of at most this rank.
func padTo(b *ir.Builder, v Value, rank int) []*ir.Value {
	a, ok := v.(AnyRank)
	if !ok {
		x := v.(Tensor).Value
		a = AnyRank{Padded: x, Rank: b.DimScalar(dim.Of(x.Rank()))}
	}
	return []*ir.Value{b.Unsqueeze(a.Padded, ir.Iota(rank-a.Padded.Rank())...), a.Rank}
}

func unionOf(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// ByRank builds a tensor for each of the ranks that a dim may be, and returns the one that
// applies. A rank for which build is ill-typed becomes an error of the run.
func ByRank(b *ir.Builder, rank dim.Dim, ranks []int, build func(b *ir.Builder, rank int) *ir.Value) Value {
	if len(ranks) == 1 {
		return Tensor{build(b, ranks[0])}
	}
	isFirst := b.Facts().Equal(rank, dim.Of(ranks[0]))
	branches := b.Branch(b.DimTensor(ir.Bool, []dim.Dim{isFirst}))
	var values [2]Value
	split := [2][]int{ranks[:1], ranks[1:]}
	for i, some := range split {
		if fault := ir.Catch(func() { values[i] = ByRank(branches.Arms[i], rank, some, build) }); fault != nil {
			b.Require(dim.Equal(isFirst, dim.Of(i)), "at rank %d, "+fault.Error(), rank)
			return ByRank(b, rank, split[1-i], build)
		}
	}
	form, _ := JoinRanks(FormOf(values[0]), FormOf(values[1]))
	for i, arm := range branches.Arms {
		arm.Region.Results = form.Spread(arm, values[i])
	}
	joined, _ := form.collect(branches.Join())
	return joined
}
