package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/onnxc/onnxc/frontend/onnx"
)

// expandStates spells out each pair such as past.*=present.*, in which the star stands for
// the same text on both sides.
func expandStates(states [][2]string, graph *onnx.Graph) ([][2]string, error) {
	var pairs [][2]string
	inputs := graph.RunInputs()
	for _, state := range states {
		prefix, suffix, starred := strings.Cut(state[0], "*")
		if !starred || slices.ContainsFunc(inputs, func(input *onnx.ValueInfo) bool { return input.Name == state[0] }) {
			pairs = append(pairs, state)
			continue
		}
		count := len(pairs)
		for _, input := range inputs {
			rest, starts := strings.CutPrefix(input.Name, prefix)
			if middle, ends := strings.CutSuffix(rest, suffix); starts && ends {
				pairs = append(pairs, [2]string{input.Name, strings.Replace(state[1], "*", middle, 1)})
			}
		}
		if len(pairs) == count {
			return nil, fmt.Errorf("--state: no input matches %q", state[0])
		}
	}
	return pairs, nil
}

// abbreviate returns one pair with stars if that stands for exactly these many, and otherwise them.
func abbreviate(pairs [][2]string, inputs []string) [][2]string {
	if len(pairs) < 4 {
		return pairs
	}
	prefixes := pairs[0]
	for _, pair := range pairs {
		for side, name := range pair {
			for !strings.HasPrefix(name, prefixes[side]) {
				prefixes[side] = prefixes[side][:len(prefixes[side])-1]
			}
		}
	}
	var expanded [][2]string
	for _, input := range inputs {
		if rest, ok := strings.CutPrefix(input, prefixes[0]); ok {
			expanded = append(expanded, [2]string{input, prefixes[1] + rest})
		}
	}
	if !slices.Equal(expanded, pairs) {
		return pairs
	}
	return [][2]string{{prefixes[0] + "*", prefixes[1] + "*"}}
}
