package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"text/template"

	"github.com/onnxc/onnxc/ir"
)

// vocabulary is the number of different words in strings.
const vocabulary = 5000

func word(i int) string { return "Word" + strconv.Itoa(i) }

// fill sets a tensor's elements as a case describes them:
//
//	nothing     floats from -2 to 2, bytes of any value, other integers below 100, or words
//	LOW..HIGH   at random from LOW up to HIGH; for strings, decimal numbers
//	1 2 3       these, over and over
//	counting    0, 1, 2, or the words of those numbers
//	boxes       corners of small boxes in an image of 640 by 640, after a batch index in rows of five
//	sentences   twelve words each
func fill(t *ir.Tensor, values string, random *rand.Rand) {
	if t.Elem == ir.String {
		fillStrings(ir.Data[string](t), values, random)
		return
	}
	next := numbers(t, values, random)
	for i := range t.Len() {
		switch x := next(i); {
		case !t.Elem.IsFloat():
			t.SetInt(i, int64(math.Floor(x)))
		case t.Elem.IsNarrow():
			t.SetFloat(i, math.Round(8*x)/8)
		default:
			t.SetFloat(i, x)
		}
	}
}

var usualRanges = map[ir.DType]string{ir.Bool: "0..2", ir.Uint8: "0..256", ir.Int8: "-64..64"}

// numbers returns a function that gives each element in turn.
func numbers(t *ir.Tensor, values string, random *rand.Rand) func(i int) float64 {
	switch {
	case values == "counting":
		return func(i int) float64 { return float64(i) }
	case values == "boxes":
		return func(i int) float64 {
			switch width := t.Shape[len(t.Shape)-1]; i%width - (width - 4) {
			case -1:
				return 0
			case 0, 1:
				return 540 * random.Float64()
			}
			return t.Float(i-2) + 10 + 90*random.Float64()
		}
	case values != "":
	case usualRanges[t.Elem] != "":
		values = usualRanges[t.Elem]
	case t.Elem.IsFloat():
		values = "-2..2"
	default:
		values = "0..100"
	}
	var list []float64
	for text := range strings.FieldsSeq(strings.Replace(values, "..", " ", 1)) {
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			panic(err) // a test reads every case
		}
		list = append(list, x)
	}
	if strings.Contains(values, "..") {
		return func(int) float64 { return list[0] + (list[1]-list[0])*random.Float64() }
	}
	return func(i int) float64 { return list[i%len(list)] }
}

func fillStrings(texts []string, values string, random *rand.Rand) {
	anyWord := func(int) string { return word(random.IntN(vocabulary)) }
	for i := range texts {
		switch values {
		case "":
			texts[i] = anyWord(i)
		case "counting":
			texts[i] = word(i)
		case "sentences":
			texts[i] = joined(12, " ", anyWord)
		default:
			texts[i] = strconv.FormatFloat(numbers(nil, values, random)(i), 'f', 3, 64)
		}
	}
}

func joined(count int, separator string, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func list(count int, item func(i int) string) string { return "[" + joined(count, ", ", item) + "]" }

func integers(count int, item func(i int) int) string {
	return list(count, func(i int) string { return strconv.Itoa(item(i)) })
}

// attributeLists has the functions that write attributes too long to spell out.
func attributeLists(random *rand.Rand) template.FuncMap {
	number := func(int) string { return fmt.Sprintf("%.4f", 2*random.Float64()-1) }
	return template.FuncMap{
		"floats":    func(count int) string { return list(count, number) },
		"multiples": func(count, step int) string { return integers(count, func(i int) int { return i * step }) },
		"words":     func(count int) string { return list(count, func(i int) string { return strconv.Quote(word(i)) }) },
		"forest":    func(prefix string, targets int) string { return forestByIDs(prefix, targets, random, number) },
		"ensemble":  func() string { return ensemble(random, number) },
	}
}

// The forests have full trees, whose nodes are numbered level by level.
const (
	trees, features = 100, 30
	treeLeaves      = 256
	treeBranches    = treeLeaves - 1
	treeNodes       = treeBranches + treeLeaves
)

// forestByIDs returns the attributes of a TreeEnsembleClassifier or TreeEnsembleRegressor.
func forestByIDs(prefix string, targets int, random *rand.Rand, number func(int) string) string {
	const nodes, leaves = trees * treeNodes, trees * treeLeaves
	child := func(which int) string {
		return integers(nodes, func(i int) int {
			if i%treeNodes >= treeBranches {
				return 0
			}
			return 2*(i%treeNodes) + which
		})
	}
	modes := list(nodes, func(i int) string {
		if i%treeNodes >= treeBranches {
			return `"LEAF"`
		}
		return `"BRANCH_LEQ"`
	})
	return strings.Join([]string{
		"nodes_treeids=" + integers(nodes, func(i int) int { return i / treeNodes }),
		"nodes_nodeids=" + integers(nodes, func(i int) int { return i % treeNodes }),
		"nodes_featureids=" + integers(nodes, func(int) int { return random.IntN(features) }),
		"nodes_values=" + list(nodes, number), "nodes_modes=" + modes, "nodes_truenodeids=" + child(1), "nodes_falsenodeids=" + child(2),
		prefix + "_treeids=" + integers(leaves, func(i int) int { return i / treeLeaves }),
		prefix + "_nodeids=" + integers(leaves, func(i int) int { return treeBranches + i%treeLeaves }),
		prefix + "_ids=" + integers(leaves, func(int) int { return random.IntN(targets) }),
		prefix + "_weights=" + list(leaves, number),
	}, " ")
}

// ensemble returns the attributes of a TreeEnsemble, which numbers branches and leaves apart.
func ensemble(random *rand.Rand, number func(int) string) string {
	const branches, leaves = trees * treeBranches, trees * treeLeaves
	child := func(side string, which int) string {
		local := func(i int) int { return 2*(i%treeBranches) + which }
		ids := integers(branches, func(i int) int {
			if local(i) >= treeBranches {
				return i/treeBranches*treeLeaves + local(i) - treeBranches
			}
			return i/treeBranches*treeBranches + local(i)
		})
		return fmt.Sprintf("nodes_%snodeids=%s nodes_%[1]sleafs=%[3]s", side, ids, integers(branches, func(i int) int { return min(local(i)/treeBranches, 1) }))
	}
	return strings.Join([]string{
		"n_targets=1 tree_roots=" + integers(trees, func(i int) int { return i * treeBranches }), child("true", 1), child("false", 2),
		"nodes_featureids=" + integers(branches, func(int) int { return random.IntN(features) }),
		fmt.Sprintf("nodes_modes=uint8[%d]%s", branches, strings.Repeat(" 0", branches)),
		fmt.Sprintf("nodes_splits=float32[%d] %s", branches, joined(branches, " ", number)),
		fmt.Sprintf("leaf_weights=float32[%d] %s", leaves, joined(leaves, " ", number)),
		"leaf_targetids=" + integers(leaves, func(int) int { return 0 }),
	}, " ")
}
