package frontend

import (
	"math"
	"slices"

	"github.com/onnxc/onnxc/ir"
)

// treeAggregates lists the values of aggregate_function, in the order that numbers them.
var treeAggregates = []string{"AVERAGE", "SUM", "MIN", "MAX"}

// parallelInts returns a list of integers that must have this length.
func (n *node) parallelInts(name string, length int) []int {
	list := n.ints(name)
	checkLength(name, len(list), length)
	return list
}

// parallelNumbers is parallelInts for numbers, which the first name or one of the others gives.
func (n *node) parallelNumbers(length int, names ...string) []float64 {
	list := n.numberList(names...)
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
func (n *node) treeNodes(modes []string, thresholds ...string) []treeNode {
	n.ignore("nodes_hitrates", "nodes_hitrates_as_tensor") // hints for speed
	count := len(modes)
	features, values := n.parallelInts("nodes_featureids", count), n.parallelNumbers(count, thresholds...)
	yes, no := n.parallelInts("nodes_truenodeids", count), n.parallelInts("nodes_falsenodeids", count)
	missing := n.ints("nodes_missing_value_tracks_true")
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
func (n *node) forestByIDs(prefix string, targets int) forest {
	f := forest{nodes: n.treeNodes(n.texts("nodes_modes"), "nodes_values", "nodes_values_as_tensor"), targets: targets}
	trees, ids := n.parallelInts("nodes_treeids", len(f.nodes)), n.parallelInts("nodes_nodeids", len(f.nodes))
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
	voted := n.ints(prefix + "_ids")
	voterTrees, voters := n.parallelInts(prefix+"_treeids", len(voted)), n.parallelInts(prefix+"_nodeids", len(voted))
	for i, weight := range n.parallelNumbers(len(voted), prefix+"_weights", prefix+"_weights_as_tensor") {
		leaf := &f.nodes[find(voterTrees[i], voters[i])]
		leaf.votes = append(leaf.votes, treeVote{voted[i], weight})
	}
	return f
}

// aggregateTrees combines the trees' votes by one of treeAggregates.
func (n *node) aggregateTrees(f forest, aggregate string) *ir.Value {
	fn := map[string]ir.Fn{"AVERAGE": ir.Add, "SUM": ir.Add, "MIN": ir.Min, "MAX": ir.Max}[aggregate]
	scores := n.forestScores(f, n.samples(), fn)
	if aggregate == "AVERAGE" {
		return n.Div(scores, n.Like(scores, float64(len(f.roots))))
	}
	return scores
}

func (n *node) plusBaseValues(scores *ir.Value) *ir.Value {
	if base := n.optionalList("base_values", "base_values_as_tensor"); base != nil {
		return n.Add(scores, n.perFeature(scores, base))
	}
	return scores
}

func lowerTreeRegressor(n *node) {
	f := n.forestByIDs("target", n.int("n_targets", 1))
	n.regress(n.plusBaseValues(n.aggregateTrees(f, n.choice("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX"))))
}

func lowerTreeClassifier(n *node) {
	labels := n.listAttr("classlabels_int64s", "classlabels_strings")
	f := n.forestByIDs("class", labels.Len())
	voted := n.ints("class_ids")
	if labels.Len() != 2 || len(voted) == 0 || slices.Min(voted) != slices.Max(voted) {
		scores := n.plusBaseValues(n.aggregateTrees(f, "SUM"))
		n.classify(labels, scores, scores)
		return
	}
	// Of two classes, exporters score only the second, whichever ID they give it: with a
	// probability if no weight is negative, and else with a margin.
	score := n.Gather(n.plusBaseValues(n.aggregateTrees(f, "SUM")), 1, n.Const(ir.VectorOf(int64(voted[0]))))
	transform := n.postTransform()
	isProbability := transform == "PROBIT" || transform == "NONE" && slices.Min(n.numberList("class_weights", "class_weights_as_tensor")) >= 0
	scores := n.bothClasses(score, isProbability)
	n.classify(labels, scores, scores)
}

func lowerTreeEnsemble(n *node) {
	var modes []string
	for _, number := range n.numberList("nodes_modes") {
		modes = append(modes, numberedChoice("nodes_modes", int(number), splitModes[:len(splitModes)-1]))
	}
	f := forest{nodes: n.treeNodes(modes, "nodes_splits"), roots: n.ints("tree_roots"), targets: n.int("n_targets", 1)}
	yesLeaf, noLeaf := n.parallelInts("nodes_trueleafs", len(modes)), n.parallelInts("nodes_falseleafs", len(modes))
	members := n.numberList("membership_values")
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
	targets := n.ints("leaf_targetids")
	for i, weight := range n.parallelNumbers(len(targets), "leaf_weights") {
		f.nodes = append(f.nodes, treeNode{mode: "LEAF", votes: []treeVote{{targets[i], weight}}})
	}
	scores := n.aggregateTrees(f, numberedChoice("aggregate_function", n.int("aggregate_function", 1), treeAggregates))
	n.out(n.Cast(n.transformScores(scores, numberedChoice("post_transform", n.int("post_transform", 0), scoreTransforms)), n.in(0).Elem))
}
