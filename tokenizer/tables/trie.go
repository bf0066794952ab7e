package tables

import (
	"errors"
	"maps"
	"slices"

	"github.com/onnxc/onnxc/tokenizer/textrt"
)

const (
	// mostNodes is what a base can reach.
	mostNodes = 1 << (32 - textrt.LabelBits)
	// mostHoles bounds the search for a base. Older holes stay empty.
	mostHoles = 512
)

// Trie returns a table of keys and their values. It leaves out the empty key.
func Trie(values map[string]int) (textrt.Trie, error) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return key == "" })
	// A leaf has base 0, which no parent gets. The root's label is no byte's.
	t := doubleArray{nodes: []uint64{1<<textrt.LabelBits - 1}, taken: []bool{true}}
	type subtree struct {
		node, depth int
		keys        []string
	}
	for pending := []subtree{{0, 0, keys}}; len(pending) > 0; {
		s := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if len(s.keys) > 0 && len(s.keys[0]) == s.depth {
			t.nodes[s.node] |= uint64(values[s.keys[0]]+1) << 32
			s.keys = s.keys[1:]
		}
		var labels, starts []int
		for i, key := range s.keys {
			if i == 0 || key[s.depth] != s.keys[i-1][s.depth] {
				labels, starts = append(labels, int(key[s.depth])), append(starts, i)
			}
		}
		if len(labels) == 0 {
			continue
		}
		base := t.place(labels)
		if base >= mostNodes {
			return textrt.Trie{}, errors.New("the tokens have more than 8 million distinct prefixes")
		}
		t.nodes[s.node] |= uint64(base) << textrt.LabelBits
		starts = append(starts, len(s.keys))
		for i, label := range labels {
			pending = append(pending, subtree{base + label, s.depth + 1, s.keys[starts[i]:starts[i+1]]})
		}
	}
	return textrt.Trie{Nodes: Numbers(append(t.nodes, make([]uint64, 256)...))}, nil
}

type doubleArray struct {
	nodes []uint64
	taken []bool // as a base: no two parents share one, so a label tells whose child a node is
	holes []int
}

// place finds room for a parent's children, and returns their base.
func (t *doubleArray) place(labels []int) int {
	fits := func(base int) bool {
		return base > 0 && (base >= len(t.taken) || !t.taken[base]) &&
			!slices.ContainsFunc(labels, func(label int) bool { return base+label < len(t.nodes) && t.nodes[base+label] != 0 })
	}
	base := len(t.nodes) - labels[0]
	if i := slices.IndexFunc(t.holes, func(hole int) bool { return fits(hole - labels[0]) }); i >= 0 {
		base = t.holes[i] - labels[0]
	}
	for !fits(base) {
		base++
	}
	for len(t.nodes) <= base+labels[len(labels)-1] {
		t.holes, t.nodes, t.taken = append(t.holes, len(t.nodes)), append(t.nodes, 0), append(t.taken, false)
	}
	t.taken[base] = true
	for _, label := range labels {
		t.nodes[base+label] = uint64(label + 1)
	}
	t.holes = slices.DeleteFunc(t.holes[max(len(t.holes)-mostHoles, 0):], func(hole int) bool { return t.nodes[hole] != 0 })
	return base
}
