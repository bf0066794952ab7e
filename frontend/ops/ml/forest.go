package ml

import (
	"fmt"
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
	"github.com/onnxc/onnxc/ir/dim"
	"github.com/onnxc/onnxc/ir/library"
	"github.com/onnxc/onnxc/rt/kernels"
)

// splitModes lists the tests that a tree's node can make, in the order that numbers them; then the leaf.
var splitModes = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"}

// forest is a tree ensemble as any of the operators describes it.
type forest struct {
	nodes   []treeNode
	roots   []int
	targets int
}

type treeNode struct {
	mode        string // one of splitModes
	feature     int
	values      []float64 // the threshold, or the members
	missingTrue bool
	yes, no     int
	votes       []treeVote // of a leaf
}

type treeVote struct {
	target int
	weight float64
}

// forestScores returns the votes for each sample, combined by Add, Min or Max.
func forestScores(n *lowering.Node, f forest, x *ir.Value, fn ir.Fn) *ir.Value {
	if f.targets < 1 || f.targets > dim.MaxSize {
		ir.Failf("the number of targets is %d", f.targets)
	}
	p := &forestPacker{forest: f, key: ir.Int32, sum: fn == ir.Add, packed: make([]*packedNode, len(f.nodes)),
		columnOf: map[[2]int64]int64{}, votesAt: map[string]int64{}}
	if x.Elem == ir.Float64 {
		p.key = ir.Int64
	}
	groups := p.packGroups()
	if len(p.table)*p.key.Size() > dim.MaxSize {
		ir.Failf("the trees have too many nodes")
	}
	needed := dim.Of(p.features)
	n.Require(n.Facts().LessEqual(needed, x.Shape[1]), "the trees read %d features, but the input has %d", needed, x.Shape[1])
	table := func(elem ir.DType, values []int64) *ir.Value {
		t := ir.NewTensor(elem, len(values))
		for i, v := range values {
			t.SetInt(i, v)
		}
		return n.Const(t)
	}
	keys := n.Call(library.ForestKeys, ir.TypeOf(p.key, x.Shape[0], dim.Of(1+len(p.columnOf))), []*ir.Value{x, table(p.key, p.columns)})
	return n.Call(library.WalkForest, ir.TypeOf(x.Elem, x.Shape[0], dim.Of(f.targets)), []*ir.Value{
		keys, table(p.key, p.table), table(p.key, groups), table(ir.Int32, p.voteTargets), n.Numbers(x.Elem, p.voteWeights, len(p.voteWeights)),
	}, ir.TextParam(string(fn)))
}

// forestPacker writes a forest in the form that kernels.WalkForest reads.
type forestPacker struct {
	forest
	key    ir.DType
	sum    bool
	packed []*packedNode // by node, once it has been reached

	table       []int64
	features    int
	columns     []int64
	columnOf    map[[2]int64]int64 // by feature and key of NaN
	voteTargets []int64
	voteWeights []float64
	votesAt     map[string]int64 // leaves that vote alike share their votes
}

// packedNode is a node whose children are in the table. It may be placed there many times.
type packedNode struct {
	threshold, column, children int64
	leaves, depth               float64 // below it: their number, and their mean distance
}

func (p *forestPacker) packGroups() []int64 {
	var groups []int64
	for roots := range slices.Chunk(p.roots, kernels.ForestLanes) {
		depth := 0.0
		for lane := range kernels.ForestLanes {
			root := p.leaf(nil)
			if lane < len(roots) {
				root = p.pack(roots[lane])
			}
			groups, depth = append(groups, p.place(root)), max(depth, root.depth)
		}
		groups = append(groups, int64(math.Ceil(depth)))
	}
	return groups
}

// place appends a node to the table and returns its offset.
func (p *forestPacker) place(node packedNode) int64 {
	offset := int64(len(p.table) * p.key.Size())
	if node.column == 0 {
		node.children = offset
	}
	p.table = append(p.table, node.threshold, node.column*int64(p.key.Size()), node.children)
	return offset
}

func (p *forestPacker) pack(i int) packedNode {
	if i < 0 || i >= len(p.nodes) {
		ir.Failf("a tree refers to a node that does not exist")
	}
	if known := p.packed[i]; known != nil {
		if known.leaves == 0 {
			ir.Failf("the nodes of a tree form a cycle")
		}
		return *known
	}
	p.packed[i] = &packedNode{} // without leaves, while its children are packed
	if node := p.nodes[i]; node.mode == "LEAF" {
		*p.packed[i] = p.leaf(node.votes)
	} else {
		*p.packed[i] = p.split(node, p.pack(node.yes), p.pack(node.no))
	}
	return *p.packed[i]
}

func (p *forestPacker) leaf(votes []treeVote) packedNode {
	for _, v := range votes {
		if v.target < 0 || v.target >= p.targets {
			ir.Failf("a leaf votes for target %d of %d", v.target, p.targets)
		}
	}
	votes = slices.DeleteFunc(slices.Clone(votes), func(v treeVote) bool { return p.sum && v.weight == 0 })
	// Every leaf needs a vote, so one without gets a vote that changes nothing.
	if len(votes) == 0 && p.sum {
		votes = []treeVote{{}}
	} else if len(votes) == 0 {
		votes = []treeVote{{weight: math.NaN()}}
	}
	key := fmt.Sprint(votes)
	if _, ok := p.votesAt[key]; !ok {
		p.votesAt[key] = int64(len(p.voteTargets))
		for _, v := range votes {
			p.voteTargets, p.voteWeights = append(p.voteTargets, int64(v.target)), append(p.voteWeights, v.weight)
		}
		p.voteTargets[len(p.voteTargets)-1] ^= -1 // the complement marks a leaf's last vote
	}
	return packedNode{threshold: p.votesAt[key], leaves: 1}
}

// split turns any test into a search among the keys at which its answer changes.
func (p *forestPacker) split(node treeNode, yes, no packedNode) packedNode {
	if node.feature < 0 || node.feature >= dim.MaxSize {
		ir.Failf("a tree reads feature %d", node.feature)
	}
	p.features = max(p.features, node.feature+1)
	cuts, startsTrue := p.cuts(node)
	// A NaN takes whichever extreme key gives its answer. If neither does, the least key gets an answer of its own.
	least := int64(-1) << (p.key.Bits() - 1)
	nan := least
	switch missingTrue := node.missingTrue || node.mode == "BRANCH_NEQ"; {
	case missingTrue == startsTrue:
	case len(cuts)%2 == 1:
		nan = ^least
	default:
		cuts, startsTrue = slices.Insert(cuts, 0, least), missingTrue
	}
	column := [2]int64{int64(node.feature), nan}
	if p.columnOf[column] == 0 {
		p.columns = append(p.columns, column[:]...)
		p.columnOf[column] = int64(len(p.columns) / 2)
	}
	var search func(first, end int) packedNode
	search = func(first, end int) packedNode {
		if first == end {
			if startsTrue == (first%2 == 0) {
				return yes
			}
			return no
		}
		middle := (first + end) / 2
		low, high := search(first, middle), search(middle+1, end)
		children := p.place(low)
		p.place(high)
		share := low.leaves / (low.leaves + high.leaves)
		// The conversions forbid a fused multiply-add, so that every host writes the same table.
		depth := 1 + float64(share*low.depth) + float64((1-share)*high.depth)
		return packedNode{cuts[middle], p.columnOf[column], children, min(low.leaves+high.leaves, 1<<53), depth}
	}
	return search(0, len(cuts))
}

// cuts returns, in order, the keys just after which a test's answer changes, and its first answer.
func (p *forestPacker) cuts(node treeNode) (cuts []int64, startsTrue bool) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(node.values))) {
		if math.IsNaN(value) {
			continue
		}
		nearest, atMost := value, kernels.OrderedKey[int64](value)
		if p.key == ir.Int32 {
			nearest = float64(float32(value))
			atMost = int64(kernels.OrderedKey[int32](nearest))
		}
		below := atMost
		if nearest >= value {
			below--
		}
		if nearest > value {
			atMost--
		}
		switch node.mode {
		case "BRANCH_LEQ", "BRANCH_GT":
			return []int64{atMost}, node.mode == "BRANCH_LEQ"
		case "BRANCH_LT", "BRANCH_GTE":
			return []int64{below}, node.mode == "BRANCH_LT"
		}
		cuts = append(cuts, below, atMost)
	}
	return cuts, node.mode == "BRANCH_NEQ"
}
