package ml

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/frontend/lowering"
	"github.com/onnxc/onnxc/ir"
)

// treeAggregates lists the values of aggregate_function, in the order that numbers them.
var treeAggregates = []string{"AVERAGE", "SUM", "MIN", "MAX"}

// parallelInts returns a list of integers that must have this length.
func parallelInts(n *lowering.Node, name string, length int) []int {
	list := n.Ints(name)
	checkLength(name, len(list), length)
	return list
}

// parallelNumbers is parallelInts for numbers, which the first name or one of the others gives.
func parallelNumbers(n *lowering.Node, length int, names ...string) []float64 {
	list := n.NumberList(names...)
	checkLength(names[0], len(list), length)
	return list
}

func checkLength(name string, have, want int) {
	if have != want {
		ir.Failf("attribute %q has %d values, but must have %d", name, have, want)
	}
}

// numberedChoice returns the option that a number stands for.
func numberedChoice(name string, number int, options []string) string {
	if number < 0 || number >= len(options) {
		ir.Failf("attribute %q holds %d, but must be from 0 to %d", name, number, len(options)-1)
	}
	return options[number]
}

// treeNodes reads what all the tree operators say alike of their nodes.
func treeNodes(n *lowering.Node, modes []string, thresholds ...string) []treeNode {
	n.Ignore("nodes_hitrates", "nodes_hitrates_as_tensor") // hints for speed
	count := len(modes)
	features, values := parallelInts(n, "nodes_featureids", count), parallelNumbers(n, count, thresholds...)
	yes, no := parallelInts(n, "nodes_truenodeids", count), parallelInts(n, "nodes_falsenodeids", count)
	missing := n.Ints("nodes_missing_value_tracks_true")
	nodes := make([]treeNode, count)
	for i, mode := range modes {
		if !slices.Contains(splitModes, mode) {
			ir.Failf("a node's mode is %q, but must be one of %q", mode, splitModes)
		}
		nodes[i] = treeNode{mode: mode, feature: features[i], values: values[i : i+1], missingTrue: i < len(missing) && missing[i] != 0, yes: yes[i], no: no[i]}
	}
	return nodes
}

// forestByIDs reads trees whose nodes have IDs, and whose votes are in attributes with this prefix.
func forestByIDs(n *lowering.Node, prefix string, targets int) forest {
	f := forest{nodes: treeNodes(n, n.Texts("nodes_modes"), "nodes_values", "nodes_values_as_tensor"), targets: targets}
	trees, ids := parallelInts(n, "nodes_treeids", len(f.nodes)), parallelInts(n, "nodes_nodeids", len(f.nodes))
	positions := make(map[[2]int]int, len(ids))
	for i, id := range ids {
		positions[[2]int{trees[i], id}] = i
	}
	if len(positions) != len(ids) {
		ir.Failf("two nodes of a tree have the same ID")
	}
	find := func(tree, id int) int {
		i, ok := positions[[2]int{tree, id}]
		if !ok {
			ir.Failf("tree %d has no node %d", tree, id)
		}
		return i
	}
	isChild := make([]bool, len(ids))
	for i := range f.nodes {
		if node := &f.nodes[i]; node.mode != "LEAF" {
			node.yes, node.no = find(trees[i], node.yes), find(trees[i], node.no)
			isChild[node.yes], isChild[node.no] = true, true
		}
	}
	// A root has no parent, and is a leaf only if it comes first in its tree.
	rooted, seen := map[int]bool{}, map[int]bool{}
	for i, tree := range trees {
		if !isChild[i] && !rooted[tree] && (!seen[tree] || f.nodes[i].mode != "LEAF") {
			f.roots, rooted[tree] = append(f.roots, i), true
		}
		seen[tree] = true
	}
	if slices.ContainsFunc(trees, func(tree int) bool { return !rooted[tree] }) {
		ir.Failf("the nodes of a tree form a cycle")
	}
	voted := n.Ints(prefix + "_ids")
	voterTrees, voters := parallelInts(n, prefix+"_treeids", len(voted)), parallelInts(n, prefix+"_nodeids", len(voted))
	for i, weight := range parallelNumbers(n, len(voted), prefix+"_weights", prefix+"_weights_as_tensor") {
		leaf := &f.nodes[find(voterTrees[i], voters[i])]
		leaf.votes = append(leaf.votes, treeVote{voted[i], weight})
	}
	return f
}

// aggregateTrees combines the trees' votes by one of treeAggregates.
func aggregateTrees(n *lowering.Node, f forest, aggregate string) *ir.Value {
	fn := map[string]ir.Fn{"AVERAGE": ir.Add, "SUM": ir.Add, "MIN": ir.Min, "MAX": ir.Max}[aggregate]
	scores := forestScores(n, f, samples(n), fn)
	if aggregate == "AVERAGE" {
		return n.Div(scores, n.Like(scores, float64(len(f.roots))))
	}
	return scores
}

func plusBaseValues(n *lowering.Node, scores *ir.Value) *ir.Value {
	if base := n.OptionalList("base_values", "base_values_as_tensor"); base != nil {
		return n.Add(scores, perFeature(n, scores, base))
	}
	return scores
}

func lowerTreeRegressor(n *lowering.Node) {
	f := forestByIDs(n, "target", n.Int("n_targets", 1))
	regress(n, plusBaseValues(n, aggregateTrees(n, f, n.Choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"))))
}

func lowerTreeClassifier(n *lowering.Node) {
	labels := n.ListAttr("classlabels_int64s", "classlabels_strings")
	f := forestByIDs(n, "class", labels.Len())
	voted := n.Ints("class_ids")
	if labels.Len() != 2 || len(voted) == 0 || slices.Min(voted) != slices.Max(voted) {
		scores := plusBaseValues(n, aggregateTrees(n, f, "SUM"))
		classify(n, labels, scores, scores)
		return
	}
	// Of two classes, exporters score only the second, whichever ID they give it: with a
	// probability if no weight is negative, and else with a margin.
	score := n.Gather(plusBaseValues(n, aggregateTrees(n, f, "SUM")), 1, n.Const(ir.VectorOf(int64(voted[0]))))
	transform := postTransform(n)
	isProbability := transform == "PROBIT" || transform == "NONE" && slices.Min(n.NumberList("class_weights", "class_weights_as_tensor")) >= 0
	scores := bothClasses(n, score, isProbability)
	classify(n, labels, scores, scores)
}

func lowerTreeEnsemble(n *lowering.Node) {
	var modes []string
	for _, number := range n.NumberList("nodes_modes") {
		modes = append(modes, numberedChoice("nodes_modes", int(number), splitModes[:len(splitModes)-1]))
	}
	f := forest{nodes: treeNodes(n, modes, "nodes_splits"), roots: n.Ints("tree_roots"), targets: n.Int("n_targets", 1)}
	yesLeaf, noLeaf := parallelInts(n, "nodes_trueleafs", len(modes)), parallelInts(n, "nodes_falseleafs", len(modes))
	members := n.NumberList("membership_values")
	for i := range f.nodes {
		node := &f.nodes[i]
		node.yes, node.no = node.yes+yesLeaf[i]*len(modes), node.no+noLeaf[i]*len(modes) // leaves follow the other nodes
		if node.mode == "BRANCH_MEMBER" {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				end = len(members)
			}
			node.values, members = members[:end], members[min(end+1, len(members)):]
		}
	}
	targets := n.Ints("leaf_targetids")
	for i, weight := range parallelNumbers(n, len(targets), "leaf_weights") {
		f.nodes = append(f.nodes, treeNode{mode: "LEAF", votes: []treeVote{{targets[i], weight}}})
	}
	scores := aggregateTrees(n, f, numberedChoice("aggregate_function", n.Int("aggregate_function", 1), treeAggregates))
	n.Out(n.Cast(transformScores(n, scores, numberedChoice("post_transform", n.Int("post_transform", 0), scoreTransforms)), n.In(0).Elem))
}
